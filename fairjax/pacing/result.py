"""A fitted way to project finish times, and the questions it answers."""

import dataclasses
import datetime
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.display import Shown, View
from fairjax.errors import InputError
from fairjax.files import PathLike
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.pacing import cutoff, projection, qualifying, record, report, states
from fairjax.pacing import intake as intakes
from fairjax.pacing.field import Field
from fairjax.pacing.intake import Intake
from fairjax.pacing.methods import DEFAULT, WITH_INTERVALS, Answer, Ask, Network, Published
from fairjax.reading import Source, Sources, parse_distance, parse_duration, read_splits
from fairjax.reading.cells import statuses, vocabulary
from fairjax.reading.cells.units import Date, written_seconds
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.tables.splits import Splits
from fairjax.report import provenance
from fairjax.report.page import Page

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Duration = str | datetime.timedelta
_SAME_MAT_KM = 0.05


@dataclasses.dataclass(frozen=True, repr=False)
class PacingFit(Shown):
    """A `method` that is ready to project. `spec` is plain JSON data on how it was made; its `km` are the mats."""

    method: Network | Published
    spec: dict[str, Any]
    # Nothing is sampled, so nothing can fail to converge.
    converged = True

    @property
    def length(self) -> float | None:
        """The km of the race that the fit is for; None for a rule that holds for any."""
        return self.spec["km"][-1] if self.spec["km"] else None

    def project(
        self,
        splits: Sources | Splits,
        *,
        distance: str | None = None,
        level: float = DEFAULT_LEVEL,
        quantiles: Sequence[float] = (),
        target: Duration | None = None,
        standards: Source | None = None,
        race_date: Date | None = None,
        age_on: Date | None = None,
        margin: Duration | None = None,
        at: Duration | None = None,
        dropouts: bool = False,
        hints: Hints = NO_HINTS,
    ) -> pd.DataFrame:
        """Give every row as it came, with `finish_s`, `lower_s`, `upper_s`, `projected`, `state` and `note`.

        A state is `finished`, `racing`, `overdue`, `dnf`, `dns` or `dq`. Only the first two have a time.

        Args:
            splits: A file or a DataFrame, with a row for each runner and a column such as `5km` for each mat.
            distance: The race's length, if it is not the history's and the file does not show it.
            level: The probability inside the interval.
            quantiles: Others to give, such as 0.25, which adds `q25_s`.
            target: A time such as `4:00:00`, which adds `p_target`, the chance of finishing within it.
            standards: A table of qualifying times by sex and age, or a Boston Marathon such as `boston-2026`. It adds
                `standard`, `standard_s`, `margin_s` (the time to spare) and `p_qualify`.
            race_date: The day of this race, as in `2025-04-27`, where the standards go by age on another.
            age_on: That other day. For Boston it is by default the day of the race entered. It adds `p_qualify_lower`
                and `p_qualify_upper`, which differ where the standard depends on an unknown birthday.
            margin: The time to spare that acceptance takes, such as `4:34`, which adds `p_accepted`. It is built in for
                the Boston Marathons of 2024 to 2026.
            at: The elapsed time at which the file ends. By default that is found from the file, if there is one.
            dropouts: Whether runners who are `overdue` or `dnf` get the time that they would have run by going on.
            hints: Overrides for the reading.
        """
        chances = self._chances(level, quantiles, target)
        rules = qualifying.rules(standards, race_date, age_on, margin)
        intake = self.take(splits, distance, hints)
        intakes.log_length(intake.splits, intake.field.km[-1])
        field, assigned = intake.field, rules and qualifying.assign(rules, intake.splits)
        targets = np.full((1, len(field)), np.nan if target is None else parse_duration(target))
        if rules and assigned:
            targets = np.vstack([targets, qualifying.targets(rules, assigned)])

        ask = Ask(chances, targets, intake.typical, None if at is None else parse_duration(at))
        answer = self.answer(field, ask)
        state = states.of(intake, answer.cutoff)
        times, chance = projection.settle(field, intake.raw, answer, targets)
        stopped, out = np.isin(state, (states.OVERDUE, states.DNF)), state > states.RACING
        times[:, out], chance[:, out] = np.nan, np.where(state[out] == states.OVERDUE, np.nan, 0)
        untimed = (state == states.FINISHED) & np.isnan(intake.raw[-1])
        times[:, untimed], chance[:, untimed] = np.nan, np.nan
        if dropouts and (rows := np.flatnonzero(stopped & (field.last >= 0) & np.isnan(intake.raw[-1]))).size:
            times[:, rows] = self.had_they_gone_on(field.take(rows), chances, answer)

        added: dict[str, Any] = dict(zip(projection.names(quantiles), times, strict=True))
        if target is not None:
            added["p_target"] = chance[0]
        if rules and assigned:
            uncertain = intake.repeated | intake.ignored[-1] | (intake.splits.status == statuses.UNKNOWN)
            chance[:, uncertain] = np.nan
            added |= qualifying.columns(rules, assigned, np.where(out | uncertain, np.nan, times[0]), chance[1:])
        projected = np.isnan(intake.raw[-1]) & ~np.isnan(times[0])
        notes = projection.notes(intake, state, projected, self.spec["model"], self._unlike(field))
        projection.account(intake, state, projected, answer.cutoff)
        return projection.beside(intake, added | {"projected": projected, "state": states.labels(state), "note": notes})

    def had_they_gone_on(self, runners: Field, chances: Floats, today: Answer) -> Floats:
        """Give the `runners`' finish times [chance, runner] at these `chances`, under the conditions of `today`.

        Nothing is read into a runner's absence.
        """
        ask = Ask.times_only(chances, runners, None)
        if isinstance(self.method, Network) and not self.method.day:
            answer = Network(self.method.model, today.day).project(runners, ask)
        else:
            answer = self.answer(runners, ask)
        return projection.settle(runners, runners.seconds, answer, ask.target)[0]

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
        """Project one runner, as in a tracker, from `splits` such as `{"5km": "25:10", "10km": 3020}`.

        Numbers are seconds, and the keywords are those of `project`.

        With `at`, the time on the runner's clock, the answer also says whether they are `overdue`.
        """
        chances = self._chances(level, quantiles, target)
        given = {parse_distance(mat): _seconds(mat, time) for mat, time in splits.items()}
        length = self.length if distance is None else parse_distance(distance)
        if length is None or not given or max(given) > length + _SAME_MAT_KM:
            raise InputError("Give one or more splits, and the race's length (`distance=...`) if there is no history.")
        # The history's mats tell where the runner would be seen next.
        later = [km for km in self.spec["km"][:-1] if max(given) + _SAME_MAT_KM < km < length - _SAME_MAT_KM]
        km = np.array([*sorted(given), *later, *([length] if max(given) < length - _SAME_MAT_KM else [])])
        raw = np.array([[given.get(place, np.nan)] for place in km])
        seconds = intakes.believable(km, raw, np.zeros(1, bool))
        if np.isnan(seconds).all():
            raise InputError(f"None of the splits is a possible time: {dict(splits)!r}.")
        code = {"F": 1.0, "M": -1.0}.get(vocabulary.SEXES.get(vocabulary.plain(sex), ""), 0.0)
        field = Field(km, seconds, np.array([code]), np.nan_to_num(np.array([age or 0], float)))
        wanted = np.array([[np.nan if target is None else parse_duration(target)]])
        now = None if at is None else parse_duration(at)
        answer = self.answer(field, Ask(chances, wanted, None, now))
        times, chance = projection.settle(field, raw, answer, wanted)
        found = dict(zip(projection.names(quantiles), times[:, 0].tolist(), strict=True))
        if now is not None:
            found["overdue"] = bool(cutoff.overdue(field, answer.cutoff)[0])
        return found | ({} if target is None else {"p_target": float(chance[0, 0])})

    def adapt(self, splits: Sources | Splits, *, distance: str | None = None, hints: Hints = NO_HINTS) -> Self:
        """Give this fit with the day's conditions as these `splits` show them, to project others at the same mats."""
        if not isinstance(self.method, Network):
            raise InputError(f"Only the default learns the day's conditions, and this is {self.spec['model']}.")
        fresh = dataclasses.replace(self, method=Network(self.method.model))
        intake = self.take(splits, distance, hints)
        ask = Ask.times_only(projection.chances(DEFAULT_LEVEL, ()), intake.field, intake.typical)
        day = fresh.answer(intake.field, ask).day
        spec = self.spec | {"km": intake.field.km.tolist(), "day": intake.splits.source}
        return type(self)(Network(self.method.model, day), spec)

    def take(self, splits: Sources | Splits, distance: str | None = None, hints: Hints = NO_HINTS) -> Intake:
        """Read and screen today's runners. The arguments are those of `project`."""
        splits = self._read(splits, distance, hints)
        length = intakes.race_length(splits, self.length)
        return intakes.take(splits, length)

    def _read(self, splits: Sources | Splits, distance: str | None, hints: Hints) -> Splits:
        return splits if isinstance(splits, Splits) else read_splits(splits, distance, hints, self.length)

    def _chances(self, level: float, quantiles: Sequence[float], target: object) -> Floats:
        if (name := self.spec["model"]) != DEFAULT and target is not None:
            raise InputError(f"Chances of a `target=...` need the default method, and this is {name}.")
        if len(quantiles) and name not in WITH_INTERVALS:
            raise InputError(f"{name} gives no quantiles. These do: {', '.join(WITH_INTERVALS)}.")
        return projection.chances(level, quantiles)

    def answer(self, field: Field, ask: Ask) -> Answer:
        """Do the work of `project` on arrays: answer what is asked about the runners of this `field`."""
        if self.length and self.spec["rows"]:
            intakes.require_like(self.length, field.km[-1])
        if isinstance(self.method, Network) and self.method.day:  # whose corrections are for its own mats
            km = np.array(self.spec["km"])
            places = np.abs(km[:, None] - field.km).argmin(axis=0)
            if (apart := np.abs(km[places] - field.km) > _SAME_MAT_KM).any():
                raise InputError(f"The day that this fit has learnt had no mat at {field.km[apart][0]:g} km.")
            seconds = np.full((len(km), len(field)), np.nan)
            seconds[places] = field.seconds
            field = Field(km, seconds, field.sex, field.age)
        return self.method.project(field, ask)

    def _unlike(self, field: Field) -> Any:
        """The runners whose pace is outside the history's range."""
        pace = np.fmax.reduce(field.seconds) / field.km[field.last]
        least, most = self.spec["paces_s"] or (0, np.inf)
        return (pace < 0.9 * least) | (pace > 1.1 * most)

    def describe(self) -> str:
        """Say in one line what the method is, and what its history was."""
        line = f"The {self.spec['model']} method"
        if rows := self.spec["rows"]:
            line += f", from {rows['used']:,} finishers over {self.length:g} km"
            line += self.spec["source"] and f" in {self.spec['source']}"
        return line + (", with the day's conditions fixed." if "day" in self.spec else ".")

    def verdict(self) -> str:
        """Say in one line what the intervals mean."""
        if self.spec["model"] not in WITH_INTERVALS:
            return "It gives no intervals."
        return "Its times and intervals are for a runner who goes on to finish."

    def view(self) -> View:
        """Give what a terminal or a notebook shows."""
        following = ".project(splits), .project_one(), .plot_runner(), .report(), .save()"
        return View([self.describe(), self.verdict()], None, following)

    def summary(self) -> pd.DataFrame:
        """Give one row, under the method's name, on the history that it rests on.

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
        race = self._read(splits, question.pop("distance", None), question.get("hints", NO_HINTS))
        row = None if fan is None else report.runner(race, str(fan))
        page = self.page(race, self.project(race, level=level, **question), row, level, question.get("target"))
        history = [f"The history: {line}" for line in recorded.account]
        today = f"The race has {len(race.table):,} rows, with times at {', '.join(f'{km:g}' for km in race.km)} km."
        page.write(path, recorded._replace(account=[today, *history]))

    def page(self, splits: Splits, table: pd.DataFrame, row: int | None, level: float, target: Duration | None) -> Page:
        """Lay out the page that `report` writes, from the `table` that `project` gave at this `level` and `target`."""
        return report.page(self, splits, table, self.figures(splits, table, row), level, target)

    def figures(self, splits: Splits, table: pd.DataFrame, row: int | None = None) -> dict[str, Figure]:
        """Draw the `finishes` in the `table` of `project`, and the `fan` of the runner in `row`, or the middle one."""
        row = report.middle_runner(table) if row is None else row
        return {"finishes": self.plot_finishes(table)} | ({} if row is None else {"fan": self.plot_runner(splits, row)})

    def plot_finishes(self, table: pd.DataFrame) -> Figure:
        """Plot the finish times, real and projected, in the `table` of `project`."""
        from fairjax.pacing import plots

        return plots.finishes(table[report.once(table)], self)

    def plot_runner(
        self, splits: Sources | Splits, row: int, *, distance: str | None = None, hints: Hints = NO_HINTS
    ) -> Figure:
        """Plot a fan chart for the runner at this position in the table, counted from 0."""
        from fairjax.pacing import plots

        intake = self.take(splits, distance, hints)
        return plots.fan(intake.field, row, self._projections_by_mat(intake, row), intake.splits.name(row), self)

    def _projections_by_mat(self, intake: Intake, row: int) -> Floats:
        """One runner's finish times [quantile, mat], as projected at each mat where they were seen."""
        field = intake.field
        if not 0 <= row < len(field) or not len(mats := np.flatnonzero(field.seen[:-1, row])):
            raise InputError(
                f"The fan chart needs one of the {len(field):,} runners who has a split before the finish."
            )
        chances = projection.chances(0.9, (0.25, 0.75))
        now = self.answer(field, whole := Ask.times_only(chances, field, intake.typical))
        # The earlier projections use the day's conditions as they are known now.
        past = field.take(np.full(len(mats), row)).showing(np.arange(len(field.km))[:, None] <= mats)
        times = self.had_they_gone_on(past, chances, now)
        if states.of(intake, now.cutoff)[row] == states.RACING:
            times[:, -1] = projection.settle(field, intake.raw, now, whole.target)[0][:, row]
        return times

    def save(self, path: PathLike) -> None:
        """Write one netCDF file, whole or not at all, for `fairjax.load`. A published method's holds its history."""
        from fairjax.inference import storage

        storage.write(storage.to_datatree(record.to_groups(self.method), {}, self.spec), path)


def _require_no_question(question: Mapping[str, Any]) -> None:
    if question:
        raise InputError(f"`{next(iter(question))}=...` asks about a race, so give its splits too.")


def _seconds(mat: str, time: Any) -> float:
    if isinstance(time, datetime.timedelta):
        return time.total_seconds()
    if time is None or isinstance(time, Real):
        return float(time or np.nan)
    if (seconds := written_seconds(str(time))) is None:
        raise InputError(f"The split at {mat} is {time!r}. Give seconds as a number, or text such as 25:10 or 1:02:03.")
    return seconds or np.nan
