"""A race at one moment, and what its timer, its crew and its medical team ask of it."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.pacing import clock, states
from fairjax.pacing.answers import Answer
from fairjax.pacing.background import Background
from fairjax.pacing.core import quantiles
from fairjax.pacing.field import Field
from fairjax.pacing.intake import Intake
from fairjax.reading import parse_distance
from fairjax.report.protocols import Captioned
from fairjax.strings import TEXT

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# The probabilities at which a whole distribution is kept. They are the last of those that a method is asked for.
GRID = quantiles.LEVELS
# Between the next mat and the finish, a forecast's spread grows as this power of the share of the way.
_GROWTH, _MULTISPORT_GROWTH = 1.3, 1.25
# A runner is listed as overdue if one who was still racing would so seldom be unseen.
_UNLIKELY = 0.003
# Each runner's time at a mat is spread over this many equally likely values, to count how many pass when.
_SPREAD, _MOST_PERIODS = 40, 5_000
# In a larger field, the flow is worked out from a systematic sample of about this many.
_FLOW_RUNNERS = 2_000
_LIMITS = ("arrival_s", "lower_s", "upper_s")


@dataclasses.dataclass(eq=False, repr=False)
class Live:
    """A projected race. `PacingFit.live` makes it, and its `table` is what `PacingFit.project` gives.

    Times in seconds are on each runner's own clock, unless their description says otherwise.
    """

    table: pd.DataFrame
    intake: Intake
    state: Integers
    answer: Answer
    background: Background | None
    caption: Captioned

    def arrivals(self) -> pd.DataFrame:
        """Give a row for each racing runner and each mat still ahead, with `arrival_s`, `lower_s` and `upper_s`.

        If the start is known, they are also given as times of day.
        """
        mat, runner = np.nonzero(self._racing & (np.arange(len(self.field.km))[:, None] > self.field.last))
        times = np.hstack([self.at(each, runner[mat == each], 3) for each in range(len(self.field.km))]).round()
        order = np.argsort(runner, kind="stable")
        runner, columns = runner[order], dict(zip(_LIMITS, times[:, order], strict=True))
        labelled = self._who(runner) | {"mat": self._labels.take(mat[order])}
        return pd.DataFrame(labelled | columns | clock.columns(self.intake, columns, runner), copy=False)

    def overdue(self) -> pd.DataFrame:
        """List the runners who should have been seen by now, with the least likely absence first.

        `p_absence` is the chance that one who is still racing would not have been seen since their `last_mat`, and
        `late_s` is how long ago they were due at the next.
        """
        field, ahead, runner = self.field, self._ahead, self.overdue_rows
        last, due = field.last[runner], self.due(runner)
        times = {"last_s": np.where(last < 0, 0, field.seconds[last, runner]), "due_s": due.round()}
        names = pd.array(["start", *self._labels], dtype=TEXT)
        columns = self._who(runner) | {"last_mat": names.take(last + 1), "next_mat": names.take(last + 2)}
        columns |= times | {"late_s": np.maximum(self.answer.cutoff.reached(field)[runner] - due, 0).round()}
        columns |= {
            "p_absence": np.nan_to_num(ahead.absence[runner]).round(4),
            "p_finish": ahead.finishing[runner].round(4),
        }
        table = pd.DataFrame(columns | clock.columns(self.intake, times, runner))
        return table.sort_values(["p_absence", "late_s"], ascending=[True, False], ignore_index=True)

    def flow(self, mat: str | None = None, minutes: float = 15) -> pd.DataFrame:
        """Count how many have `passed` a mat in each period of so many `minutes`, and how many are still `expected`.

        With no `mat`, the table has each in turn. `from_s` counts from the first gun, and the periods start on the
        clock's own quarter hours if the start is known.
        """
        if not 0 < minutes <= 24 * 60:
            raise InputError(f"A period is from a moment to a day long; got {minutes!r} minutes.")
        mats = range(len(self.field.km)) if mat is None else [self.mat(mat)]
        return pd.concat([self._flow(each, 60 * minutes) for each in mats], ignore_index=True)

    def plot_flow(self, mat: str = "finish", minutes: float = 15) -> Figure:
        """Plot how many have passed a mat in each period, and how many are expected.

        Args:
            mat: The mat's name or distance, such as `30km`, or `finish`.
            minutes: The length of each period, in minutes.
        """
        from fairjax.pacing import plots

        return plots.flow(
            self.flow(mat, minutes).assign(mat="the finish" if mat == "finish" else mat), minutes, self.caption
        )

    def mats(self) -> pd.DataFrame:
        """Give each mat's stated `km`, how many have `passed` it, and in a running race the `estimated_km`."""
        columns = {"mat": self._labels, "km": self.intake.km, "passed": self.field.seen.sum(axis=1)}
        return pd.DataFrame(columns | ({} if self.field.multisport else {"estimated_km": self.field.km.round(2)}))

    def mat(self, name: str) -> int:
        """Return the number of the mat with this name or distance, or of the `finish`."""
        labels = [*self.intake.field.labels[:-1], "finish", self.intake.field.labels[-1]]
        plain = "_".join(str(name).lower().replace(" km", "km").split())
        if plain in labels:
            return min(labels.index(plain), len(labels) - 2)
        if not self.field.multisport and plain[:1].isdigit():
            apart = np.abs(self.intake.km - parse_distance(name))
            if apart.min() < 0.06 + 0.002 * self.intake.km[apart.argmin()]:
                return int(apart.argmin())
        raise InputError(f"There is no mat {name!r}. The mats are {', '.join(labels[:-1])}.")

    def at(self, mat: int, runners: Integers, count: int | None = None) -> Floats:
        """Return the first `count` quantiles [quantile, runner] of these `runners`' times at a mat ahead."""
        following, finish = (times[:count].take(runners, axis=1) for times in (self._following, self.answer.times))
        if mat == len(self.field.km) - 1:
            return finish
        way = self._way(mat, runners)
        power = np.where(self.field.last[runners] < 0, 1, _MULTISPORT_GROWTH if self.field.multisport else _GROWTH)
        beyond = finish - following
        return np.maximum(following + beyond[0] * way + (beyond - beyond[0]) * way**power, following)

    @property
    def overdue_rows(self) -> Integers:
        """The positions of the runners whom `overdue` lists."""
        unlikely = (self.state == states.RACING) & (self._ahead.absence < _UNLIKELY)
        return np.flatnonzero(
            (unlikely | (self.state == states.OVERDUE)) & ~(self.intake.repeated | self.intake.unplaced)
        )

    def due(self, runners: Integers) -> Floats:
        """Return the elapsed time at which runners were due at their next mat, at the usual pacing."""
        last = self.field.last[runners]
        due = self.field.seconds[last, runners] * self._shares[last + 1, runners] / self._shares[last, runners]
        return np.where(last < 0, self.usual_time(0), due)

    def usual_time(self, mat: int) -> float:
        """Return roughly the middle runner's elapsed time at a mat, or 0 if nobody has a time."""
        return float(np.nan_to_num(pd.Series(self.answer.times[0] * self._shares[mat]).median()))

    def chance(self, mat: int, deadline: Floats) -> Floats:
        """Return each runner's chance [runner] of being at a mat by their `deadline` [runner] in elapsed seconds."""
        field = self.field
        passed, runners = field.last >= mat, np.flatnonzero(self._racing & (field.last < mat))
        found = np.where(passed, field.filled[mat] <= deadline, np.where(self.state > states.OVERDUE, 0, np.nan))
        grid = self.at(mat, runners)[-len(GRID) :]
        steps = np.clip((deadline[runners] - grid[:-1]) / np.maximum(np.diff(grid, axis=0), 1e-3), 0, 1)
        levels = np.interp(steps.sum(axis=0), np.arange(len(GRID)), np.r_[0, GRID[1:-1], 1])
        found[runners] = levels * self._reaching(mat, runners)
        return found.round(4)

    @functools.cached_property
    def field(self) -> Field:
        """The runners, with the mats where they seem to be."""
        return self.intake.field.replace(km=self._day.km)

    @property
    def _day(self) -> Any:
        if self.answer.day is None:
            raise InputError("Only the default method says what happens on the way to the finish.")
        return self.answer.day

    @property
    def _ahead(self) -> Any:
        return self._day and self.answer.ahead

    @functools.cached_property
    def _labels(self) -> Any:
        return pd.array(self.intake.field.labels, dtype=TEXT)

    @functools.cached_property
    def _racing(self) -> Any:
        """A mask [runner] of those who are racing and have a projection, each once."""
        return (self.state == states.RACING) & ~np.isnan(self.answer.times[0]) & ~self.intake.repeated

    @functools.cached_property
    def _by_finish(self) -> Integers:
        """The positions of those runners, by their last mat and then by their projected finish since the gun."""
        runners = np.flatnonzero(self._racing)
        return runners[np.argsort((1e7 * self.field.last + self.answer.times[0] + self.field.delay)[runners])]

    @functools.cached_property
    def _shares(self) -> Floats:
        """The share of their time that each runner should have used at each mat, on today's course [mat, runner]."""
        field = self.field
        shares = (field.km / field.km[-1])[:, None] * np.ones(len(field))
        if self.background:
            finish = np.nan_to_num(np.log(self.answer.times[0]), nan=self.background.typical)
            shares = self.background.shares(field, finish, field.sex)
        used = np.cumsum(
            np.maximum(np.diff(shares, axis=0, prepend=0), 1e-6) * np.exp(self._day.anomalies)[:, None], axis=0
        )
        return used / used[-1]

    @functools.cached_property
    def _following(self) -> Floats:
        """The quantiles of the time at each runner's next mat, which is never after the finish [quantile, runner]."""
        last, finish = self.field.last, self.answer.times
        following = np.where(last < 0, finish * self._shares[0], self._ahead.following)
        following = np.maximum(following, self.answer.cutoff.reached(self.field) * self.field.working[0])
        return np.where(last >= len(self.field.km) - 2, finish, np.minimum(following, finish))

    def _way(self, mat: int, runners: Integers) -> Floats:
        """Return how far a mat is along each runner's way from their next mat to the finish, in time [runner]."""
        start = self._shares[self.field.last[runners] + 1, runners]
        return np.clip((self._shares[mat, runners] - start) / np.maximum(1 - start, 1e-9), 0, 1)

    def _reaching(self, mat: int, runners: Integers) -> Floats:
        """Return each runner's chance of getting to a mat at all [runner], which is 1 if nothing is known of it."""
        finishing, continuing = self._ahead.finishing[runners], self._ahead.continuing[runners]
        way = 1 if mat == len(self.field.km) - 1 else self._way(mat, runners)
        return np.nan_to_num(continuing + (finishing - continuing) * way, nan=1)

    def _flow(self, mat: int, period: float) -> pd.DataFrame:
        field = self.field
        everyone = self._by_finish[field.last[self._by_finish] < mat]
        step = len(everyone) // _FLOW_RUNNERS + 1
        runners = everyone[step // 2 :: step]
        coming = _between_levels() @ self.at(mat, runners)[-len(GRID) :] + field.delay[runners]
        reaching = self._reaching(mat, runners) * len(everyone) / max(len(runners), 1)
        weights = np.broadcast_to(reaching / _SPREAD, coming.shape)
        unseen, shares = self._unseen_times(mat)
        coming, weights = np.hstack([coming, unseen]), np.hstack([weights, shares])
        passed = (field.filled[mat] + field.delay)[(field.last >= mat) & ~self.intake.repeated]
        origin = -((self.intake.gun or 0) % period)
        coming, passed = (
            np.minimum((each - origin) / period, _MOST_PERIODS).astype(np.intp) for each in (coming, passed)
        )
        size = max(coming.max(initial=0), passed.max(initial=0)) + 1
        counts: dict[str, Any] = {"passed": np.bincount(passed, minlength=size)}
        counts["expected"] = np.bincount(coming.ravel(), weights.ravel(), size).round(1)
        busy = np.flatnonzero(counts["passed"] + counts["expected"])
        rows = np.arange(busy[0], busy[-1] + 1) if len(busy) else busy
        columns: dict[str, Any] = {"mat": self._labels[mat], "from_s": origin + period * rows}
        columns |= {name: values[rows] for name, values in counts.items()}
        if self.intake.gun is not None:
            columns["from_clock"] = clock.written(self.intake.gun + columns["from_s"])
        return pd.DataFrame(columns)

    def _unseen_times(self, mat: int) -> tuple[Floats, Floats]:
        """Return times since the gun at a mat, and their weights [value, runner], for those with no projection yet.

        They are taken to be like the history's finishers who would not yet have come to the first mat or, if all
        of those would have, not to have started.
        """
        field, background = self.field, self.background
        runners = np.flatnonzero((self.state == states.RACING) & (field.last < 0) & np.isnan(self.answer.times[0]))
        if background is None or not len(runners):
            return np.zeros((_SPREAD, 0)), np.zeros((_SPREAD, 0))
        times = background.typical_times(field, _SPREAD)
        now = max(self.answer.cutoff.passed, field.last_time) - field.delay[runners]
        later = times[0][:, None] >= now
        return times[mat][:, None] + field.delay[runners], later / np.maximum(later.sum(axis=0), 1)

    def _who(self, runners: Integers) -> dict[str, Any]:
        """Return the columns that say which runners these are."""
        splits = self.intake.splits
        named = {name: splits.taken[name].position for name in ("bib", "name") if name in splits.taken}
        return {"row": splits.table.index[runners]} | {
            name: splits.table.iloc[:, position].array.take(runners) for name, position in named.items()
        }

    def columns(self, cutoffs: Mapping[int, Floats]) -> dict[str, Any]:
        """Return what the default adds to the table: the next mat, and the chance of making each mat's deadline."""
        field, racing = self.field, self._racing
        times = np.where(racing, self._following[:3], np.nan).round()
        mats = self._labels.take(np.where(racing, field.last + 1, -1), allow_fill=True)
        found = {"next_mat": mats} | dict(zip(("next_s", "next_lower_s", "next_upper_s"), times, strict=True))
        return found | {f"p_cutoff_{self._labels[mat]}": self.chance(mat, cutoffs[mat]) for mat in sorted(cutoffs)}


@functools.cache
def _between_levels() -> Floats:
    """Return the matrix [value, level] from quantiles at the `GRID` to `_SPREAD` equally likely values."""
    scores = normal_quantiles((np.arange(_SPREAD) + 0.5) / _SPREAD)
    return np.array([np.interp(scores, quantiles.SCORES, unit) for unit in np.eye(len(GRID))]).T
