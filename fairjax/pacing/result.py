"""A fitted way to project finish times, and the questions it answers."""

from __future__ import annotations

import dataclasses
import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fairjax.display import Shown, View
from fairjax.errors import InputError
from fairjax.files import PathLike
from fairjax.inference import compilation
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.pacing import cutoff, legs, projection, questions, record, report, targets, tracking
from fairjax.pacing import intake as intakes
from fairjax.pacing.answers import Answer, Ask
from fairjax.pacing.field import Field
from fairjax.pacing.intake import Intake
from fairjax.pacing.live import Live
from fairjax.pacing.methods import DEFAULT, WITH_INTERVALS, Network, Published
from fairjax.pacing.questions import Duration, Question
from fairjax.reading import Source, Sources, parse_distance, parse_duration, read_splits, with_starts
from fairjax.reading.cells.units import Date
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.tables.splits import Splits
from fairjax.report import provenance

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclasses.dataclass(frozen=True, repr=False)
class PacingFit(Shown):
    """A fitted method for projecting finish times, which `fit` returns.

    Attributes:
        method: The fitted method itself.
        spec: Plain JSON data on how the fit was made. Under `km` it has the distances of the history's mats.
    """

    method: Network | Published
    spec: dict[str, Any]
    # Nothing is sampled, so nothing can fail to converge.
    converged = True

    @property
    def length(self) -> float | None:
        """The length in km of the race that the fit is for, or None for a rule that holds for any length."""
        if course := self._course.multisport:
            return sum(course.km)
        return self.spec["km"][-1] if self.spec["km"] else None

    @property
    def distances(self) -> dict[str, str] | None:
        """The legs of the multisport race that the fit is for; None for a running race."""
        course = self._course.multisport
        return course and {leg: f"{km:g}km" for leg, km in zip(course.parts[::2], course.km[::2], strict=True)}

    @functools.cached_property
    def _course(self) -> Field:
        """A field with no runners, at the mats of the history or of the day that was learnt."""
        return record.course(self.spec)

    def project(
        self,
        splits: Sources | Splits,
        *,
        distance: str | None = None,
        distances: Mapping[str, str] | None = None,
        level: float = DEFAULT_LEVEL,
        quantiles: Sequence[float] = (),
        target: Duration | None = None,
        careers: Any = None,
        start: Any = None,
        cutoffs: Mapping[str, Duration] | None = None,
        closes: Mapping[str, Any] | None = None,
        standards: Source | None = None,
        race_date: Date | None = None,
        age_on: Date | None = None,
        margin: Duration | None = None,
        at: Duration | None = None,
        now: Any = None,
        dropouts: bool = False,
        hints: Hints = NO_HINTS,
    ) -> pd.DataFrame:
        """Project the finish time of each runner who is still racing, with an interval.

        The result has every row as it came, with `finish_s`, `lower_s`, `upper_s`, `projected`, `state` and `note`. A
        state is `finished`, `racing`, `overdue`, `dnf`, `dns` or `dq`. Only the first two have a time. `p_finish` is
        the chance of finishing, if the history shows who dropped out. The default adds `next_mat`, with `next_s`,
        `next_lower_s` and `next_upper_s`.

        Args:
            splits: A file or a DataFrame, with a row for each runner and a column such as `5km` for each mat.
            distance: The race's length, if it is not the history's and the file does not show it.
            distances: A multisport race's legs, as in `{"swim": "1.9km", ...}`, if they are not the history's.
            level: The probability inside the interval.
            quantiles: Others to give, such as 0.25, which adds `q25_s`.
            target: A time such as `4:00:00`, which adds `p_target`, the chance of finishing within it.
            careers: The athletes' earlier results: a file, a table, `read_careers` of one, or a handicap fit.
            start: The time of day of the gun, or of each wave as in `{"A": "9:00"}`. With it or a column of starts,
                each time is also given as a time of day.
            cutoffs: The elapsed time allowed to each of some mats, as in `{"30km": "4:30:00"}`. Each adds a column
                such as `p_cutoff_30km`, the chance of making it.
            closes: The same, as the times of day at which mats close.
            standards: A table of qualifying times by sex and age, or a Boston Marathon such as `boston-2026`. It adds
                `standard`, `standard_s`, `margin_s` (the time to spare) and `p_qualify`.
            race_date: The day of this race, as in `2025-04-27`, where the standards go by age on another. Only
                careers from before it are used.
            age_on: That other day. For Boston it is by default the day of the race entered. It adds `p_qualify_lower`
                and `p_qualify_upper`, which differ where the standard depends on an unknown birthday.
            margin: The time to spare that acceptance takes, such as `4:34`, which adds `p_accepted`. It is built in for
                the Boston Marathons of 2024 to 2026.
            at: The elapsed time at which the file ends. By default that is found from the file, if there is one.
            now: The same moment as a time of day.
            dropouts: Whether runners who are `overdue` or `dnf` get the time that they would have run by going on.
            hints: Overrides for the reading.
        """
        question = Question(
            level,
            quantiles,
            target,
            careers,
            cutoffs,
            closes,
            standards,
            race_date,
            age_on,
            margin,
            at,
            now,
            dropouts,
        )
        return self.ask(self.read(splits, distance, hints, distances, start, careers is not None), question).table

    def live(
        self,
        splits: Sources | Splits,
        *,
        distance: str | None = None,
        distances: Mapping[str, str] | None = None,
        start: Any = None,
        hints: Hints = NO_HINTS,
        **question: Any,
    ) -> Live:
        """Project a race, and return a `Live` that also gives arrivals, overdue runners and the flow at each mat.

        The arguments are those of `project`.
        """
        asked = Question(**question, whole=True)
        return self.ask(self.read(splits, distance, hints, distances, start, asked.careers is not None), asked)

    def ask(self, splits: Splits, question: Question) -> Live:
        """Project a race that has been read. The result gives the flow only if `question.whole` is set."""
        self._require_answerable(question)
        intake = self.take(splits)
        intakes.log_length(splits, intake.km[-1])
        return questions.answer(self._for(intake.field), self.spec, intake, question, self)

    def target_splits(
        self, target: Duration, splits: Sources | Splits | None = None, *, sex: str | None = None, **reading: Any
    ) -> pd.DataFrame:
        """Give the time at each mat, and each segment's time and pace, of the median runner who finishes in `target`.

        Args:
            target: The finish time wanted, such as `4:00:00`.
            splits: A race whose mats to use in place of the history's.
            sex: The runner's, if known.
            reading: The keywords `distance`, `distances` and `hints` of `project`.
        """
        if not isinstance(self.method, Network) or self.method.background is None:
            raise InputError("Target splits need the default method, fitted by fairjax 0.8.0 or later.")
        course = self._course if splits is None else self.take(splits, **reading).field
        intakes.require_same_race(self._course, course)
        km = legs.positions(course.multisport, np.array(course.multisport.km)) if course.multisport else course.km
        return targets.splits(self.method.background, course, km, parse_duration(target), tracking.sex_code(sex))

    def project_one(
        self,
        splits: Mapping[str, Duration | float | None],
        *,
        sex: str | None = None,
        age: float | None = None,
        distance: str | None = None,
        level: float = DEFAULT_LEVEL,
        quantiles: Sequence[float] = (),
        target: Duration | None = None,
        at: Duration | None = None,
    ) -> dict[str, float]:
        """Project one runner's finish time, as a tracker does, and return a dict of it and its interval in seconds.

        Args:
            splits: The runner's elapsed time at each mat so far, such as `{"5km": "25:10", "10km": 3020}`. Numbers are
                seconds. In a multisport race they are the times at the ends of its parts, such as `swim` and `t1`.
            sex: The runner's sex, such as `F` or `M`, if it is known.
            age: The runner's age in years, if it is known.
            distance, level, quantiles, target: As for `project`.
            at: The time now on the runner's clock. With it, the answer also says whether they are `overdue`.
        """
        self._require_answerable(question := Question(level, quantiles, target))
        length = self.length if distance is None else parse_distance(distance)
        course, raw = tracking.one_runner(self._course, splits, length)
        seconds = intakes.possible(course.km, course.multisport, raw, np.zeros(1, bool))
        if np.isnan(seconds).all():
            raise InputError(f"None of the splits is a possible time: {dict(splits)!r}.")
        field = course.replace(
            seconds=seconds, sex=np.array([tracking.sex_code(sex)]), age=np.nan_to_num(np.array([age or 0], float))
        )
        wanted = np.array([[np.nan if target is None else parse_duration(target)]])
        now = None if at is None else parse_duration(at)
        answer = self.answer(field, Ask(question.chances, wanted, None, now, questions.unlike(self.spec, field)[1]))
        times, chance = projection.settle(field, raw, answer, wanted)
        found = dict(zip(projection.names(quantiles), times[:, 0].tolist(), strict=True))
        if now is not None:
            found["overdue"] = bool(cutoff.overdue(field, answer.cutoff)[0])
        return found | ({} if target is None else {"p_target": float(chance[0, 0])})

    def adapt(
        self, splits: Sources | Splits, *, distance: str | None = None, hints: Hints = NO_HINTS, **reading: Any
    ) -> Self:
        """Return a fit that has learnt the day's conditions from a race, to project other runners at the same mats.

        Only the default method can do this.

        Args:
            splits: The race so far, as a file or a table with a row for each runner and a column for each mat.
            distance: The race's length, such as `42.195km`, if it is not the history's and the file does not show it.
            hints: Overrides for the reading.
            reading: The keywords `distances` and `start` of `project`.
        """
        if not isinstance(self.method, Network):
            raise InputError(f"Only the default learns the day's conditions, and this is {self.spec['model']}.")
        fresh = dataclasses.replace(self, method=dataclasses.replace(self.method, day=None))
        intake = self.take(splits, distance, hints, **reading)
        ask = Ask.times_only(projection.chances(DEFAULT_LEVEL, ()), intake.field, intake.typical)
        day = compilation.to_host(fresh.answer(intake.field, ask).day)
        spec = self.spec | record.described(intake.field) | {"day": intake.splits.source}
        return type(self)(dataclasses.replace(self.method, day=day), spec)

    def take(
        self, splits: Sources | Splits, distance: str | None = None, hints: Hints = NO_HINTS, **reading: Any
    ) -> Intake:
        """Read and screen today's runners. The arguments are those of `project`."""
        splits = self.read(splits, distance, hints, **reading)
        return intakes.take(splits, intakes.race_length(splits, self.length))

    def read(
        self,
        splits: Sources | Splits,
        distance: str | None = None,
        hints: Hints = NO_HINTS,
        distances: Mapping[str, str] | None = None,
        start: Any = None,
        entries: bool = False,
    ) -> Splits:
        """Read a race that is taken to be like the history's. A list of `entries` may have no times at all."""
        if isinstance(splits, Splits):
            return with_starts(splits, start)
        legs = distances or self.distances
        return read_splits(splits, distance, hints, self.length, distances=legs, start=start, start_list=entries)

    def _require_answerable(self, question: Question) -> None:
        name = self.spec["model"]
        if name != DEFAULT and question.target is not None:
            raise InputError(f"Chances of a `target=...` need the default method, and this is {name}.")
        if name != DEFAULT and (question.careers is not None or question.cutoffs or question.closes):
            raise InputError(f"Earlier races and the chances of cut-offs need the default method, and this is {name}.")
        if len(question.quantiles) and name not in WITH_INTERVALS:
            raise InputError(f"{name} gives no quantiles. These do: {', '.join(WITH_INTERVALS)}.")

    def answer(self, field: Field, ask: Ask) -> Answer:
        """Do the work of `project` on arrays: answer what is asked about the runners of this `field`."""
        return self._for(field).project(field, ask)

    def _for(self, field: Field) -> Network | Published:
        """Return the method, having checked that it can speak for this field."""
        if self.length and self.spec["rows"]:
            intakes.require_same_race(self._course, field)
        if not (isinstance(self.method, Network) and (day := self.method.day)):
            return self.method
        # A day's corrections are for its own mats.
        km = self._course.km
        places = np.abs(km[:, None] - field.km).argmin(axis=0)
        if (apart := np.abs(km[places] - field.km) > tracking.SAME_MAT_KM).any():
            raise InputError(f"The day that this fit has learnt had no mat at {np.array(field.labels)[apart][0]}.")
        return dataclasses.replace(self.method, day=day.at(places))

    def describe(self) -> str:
        """Say in one line what the method is, and what its history was."""
        line = f"The {self.spec['model']} method"
        if rows := self.spec["rows"]:
            line += f", from {rows['used']:,} finishers over {self.spec.get('history_km', self.length):g} km"
            line += self.spec["source"] and f" in {self.spec['source']}"
        line += f", stretched to {self.length:g} km" if "history_km" in self.spec else ""
        return line + (", with the day's conditions fixed." if "day" in self.spec else ".")

    def verdict(self) -> str:
        """Say in one line what the intervals mean."""
        if self.spec["model"] not in WITH_INTERVALS:
            return "It gives no intervals."
        return "Its times and intervals are for a runner who goes on to finish."

    def view(self) -> View:
        """Give what a terminal or a notebook shows."""
        following = (
            ".project(splits), .live(splits), .project_one(), .target_splits(), .plot_runner(), .report(), .save()"
        )
        return View([self.describe(), self.verdict()], None, following)

    def summary(self) -> pd.DataFrame:
        """Describe the earlier races that the method learnt from, in one row under the method's name.

        The columns are `finishers`, `length_km`, `mats`, `fastest_s_per_km` and `slowest_s_per_km`. What a rule with no
        history lacks is NaN.
        """
        fastest, slowest = self.spec["paces_s"] or (None, None)
        row = {"finishers": (self.spec["rows"] or {}).get("used"), "length_km": self.length}
        row |= {"mats": len(self.spec["km"]) or None, "fastest_s_per_km": fastest, "slowest_s_per_km": slowest}
        return pd.DataFrame([row], pd.Index([self.spec["model"]], name="method"), dtype=float)

    def to_dict(
        self, splits: Sources | Splits | None = None, *, level: float = DEFAULT_LEVEL, **question: Any
    ) -> dict[str, Any]:
        """Give the method and its history as plain data and, with `splits`, the `states` and `runners` of that race.

        The arguments are those of `project`.
        """
        method = report.method_to_dict(self, self.spec)
        if splits is None:
            _require_no_question(question)
            return method
        return method | report.to_dict(self.project(splits, level=level, **question), level)

    def report(
        self,
        path: PathLike,
        splits: Sources | Splits | None = None,
        *,
        level: float = DEFAULT_LEVEL,
        fan: str | None = None,
        **question: Any,
    ) -> None:
        """Write a race's projections, their plots and the checks to `path`, as one HTML page.

        Args:
            path: The page to write.
            splits: The race, as for `project`. With none, the page only describes the method.
            level: The probability inside each interval.
            fan: The bib or name of the runner whose fan chart is drawn. By default it is the middle one projected.
            question: The other keywords of `project`.
        """
        recorded = provenance.recorded(self.spec)
        if splits is None:
            _require_no_question(question | ({} if fan is None else {"fan": fan}))
            report.method_page(self, self.summary()).write(path, recorded)
            return
        race = self.read(
            splits,
            question.pop("distance", None),
            question.get("hints", NO_HINTS),
            question.pop("distances", None),
            question.pop("start", None),
            question.get("careers") is not None,
        )
        row = None if fan is None else report.runner(race, str(fan))
        live = self.live(race, level=level, **question)
        page = report.page(live, self.figures(live, row), level, question.get("target"))
        history = [f"The history: {line}" for line in recorded.account]
        today = f"The race has {len(race.table):,} rows, with times at {', '.join(race.labels)}."
        page.write(path, recorded._replace(account=[today, *history]))

    def figures(self, live: Live, row: int | None = None, mat: str = "finish") -> dict[str, Figure]:
        """Draw a race's `finishes`, the `fan` of the runner in `row` or the middle one, and the `flow` at a `mat`."""
        row = report.middle_runner(live.table) if row is None else row
        found = {"finishes": self.plot_finishes(live.table)}
        if row is not None:
            found["fan"] = self._fan(live, row)
        return found | ({"flow": live.plot_flow(mat)} if isinstance(self.method, Network) else {})

    def plot_finishes(self, table: pd.DataFrame) -> Figure:
        """Plot the finish times, real and projected, in the `table` of `project`."""
        from fairjax.pacing import plots

        return plots.finishes(table[report.once(table)], self)

    def plot_runner(
        self,
        splits: Sources | Splits,
        row: int,
        *,
        distance: str | None = None,
        hints: Hints = NO_HINTS,
        **reading: Any,
    ) -> Figure:
        """Plot one runner's race so far, with intervals that fan out to the finish, and the projection at each mat.

        Args:
            splits: The race so far, as a file or a table with a row for each runner and a column for each mat.
            row: The runner's position in that table, counted from 0. They need a split before the finish.
            distance: The race's length, such as `42.195km`, if it is not the history's and the file does not show it.
            hints: Overrides for the reading.
            reading: Other keywords of `project`, such as `distances` and `start`.
        """
        live = self.live(splits, distance=distance, hints=hints, **reading)
        return self._fan(live, row)

    def _fan(self, live: Live, row: int) -> Figure:
        from fairjax.pacing import plots

        times = tracking.projections_by_mat(self._for(live.intake.field), live, row)
        name = live.intake.splits.name(row)
        number = name.removesuffix(".0")  # A blank among a frame's bibs makes floats of the rest.
        return plots.fan(
            live.field if live.intake.field.multisport and live.answer.day else live.intake.field,
            row,
            times,
            f"Bib {number}" if number.isdigit() else name,
            self,
        )

    def save(self, path: PathLike) -> None:
        """Write the fit to one netCDF file, whole or not at all. `fairjax.load` opens it.

        For a published method, the file holds the history's splits.

        Args:
            path: The file to write, such as `fit.nc`. One that exists is replaced.
        """
        from fairjax.inference import storage

        storage.write(storage.to_datatree(record.to_groups(self.method), {}, self.spec), path)


def _require_no_question(question: Mapping[str, Any]) -> None:
    if question:
        raise InputError(f"`{next(iter(question))}=...` asks about a race, so give its splits too.")
