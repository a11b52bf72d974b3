"""A running race's splits, from a table of cells to elapsed seconds at known distances."""

import itertools
import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import durations, people, spreadsheet, statuses
from fairjax.reading.cells.units import MARATHON_KM
from fairjax.reading.faults import FRAME, Faults
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import Hints
from fairjax.reading.table import without_other_rows
from fairjax.reading.tables import (
    checkpoints,
    duplicates,
    entrants,
    halfway,
    layouts,
    repairs,
    split_layout,
    start_times,
)
from fairjax.reading.tables.checkpoints import HALFWAY
from fairjax.reading.tables.columns import Column, meaning
from fairjax.reading.tables.halfway import GIVE_LENGTH
from fairjax.reading.tables.multisport import Multisport
from fairjax.reading.tables.tidy import passed_through
from fairjax.strings import TEXT

MAX_MATS = 200
NO_MATS = (
    "found no header with a checkpoint's distance, such as 5km or 10 mi. If checkpoints are named by place, give "
    'each one\'s distance, as in `Hints(columns={"21.1km": "Bridge"})`.'
)
# A mat this near the race's length, as a share of it, is the finish: a marathon's may be headed 42km.
_AT_FINISH = 0.008
# In seconds a km.
_USUAL_PACE = 360


@dataclass(frozen=True)
class Splits:
    """The `table` as it came, and elapsed `seconds` [mat, runner] at rising `km`.

    `length` is the race's, if that is known; the last mat is then the finish. `implied` is the length that a
    halfway mat shows, and `unfinished` says that a column for the finish is there and still empty.
    `ages` [2, runner] are the least and the most that each may be. `status` [runner] is what the table states, as a
    position in `statuses.NAMES`, and `faults` are its cells that could not be read. `start` [runner] has the seconds
    after midnight at which each began, if the table says; unless `gun_given`, small ones count from the gun instead.
    A `multisport` race's `km` do not rise in a transition. Where a row has a part's own time past its last known
    elapsed time, `unplaced` [runner] has the km of the furthest such, and otherwise 0.
    """

    table: pd.DataFrame
    source: str
    km: Floats
    seconds: Floats
    length: float | None
    implied: float | None
    unfinished: bool
    sex: Any
    ages: Floats | None
    taken: dict[str, Column]
    status: Any
    faults: Faults
    start: Floats | None = None
    multisport: Multisport | None = None
    gun_given: bool = False
    unplaced: Any = 0

    @property
    def labels(self) -> list[str]:
        """The mats' names, which are also their keys in `taken`."""
        return self.multisport.labels if self.multisport else [label(km) for km in self.km]

    def tidy(self) -> pd.DataFrame:
        """Return the tidy frame: labels, other columns, any `sex`, `age` and `status`, and a column for each mat."""
        labels = {
            name: self.table.iloc[:, self.taken[name].position].array for name in ("bib", "name") if name in self.taken
        }
        tidy = {} if self.sex is None else {"sex": self.sex}
        tidy |= {} if self.ages is None else {"age": self.ages.mean(axis=0)}
        if (self.status != statuses.UNSTATED).any():
            tidy["status"] = pd.array([*statuses.NAMES, None], dtype=TEXT).take(self.status)
        tidy |= dict(zip(self.labels, self.seconds, strict=True))
        kept = [
            name
            for name in ("sex", "age")
            if name in self.taken and (meaning(self.taken[name].header) or [""])[0] != name
        ]
        used = [column.position for name, column in self.taken.items() if name not in (*kept, "start")]
        frame = pd.DataFrame(labels | passed_through(self.table, used, labels | tidy) | tidy, copy=False)
        frame.attrs["source"] = self.source
        return frame

    def name(self, position: int) -> str:
        """Return a runner's bib and name or, with neither, their number in the table."""
        cells = [self.table.iloc[position, self.taken[name].position] for name in ("bib", "name") if name in self.taken]
        return " ".join(str(cell).strip()[:60] for cell in cells if pd.notna(cell)) or f"Runner {position + 1}"


def label(km: float) -> str:
    """Return a mat's tidy name."""
    return f"{km:.8g}km"


def header(hints: Hints) -> Header:
    """Return the row that names the most checkpoints."""

    def score(row: list[str]) -> float:
        mats, others = checkpoints.find(row, hints)
        # A title such as "Spring 10km" names no column.
        plainly = (
            any(not found.named for cell in row if (found := checkpoints.mat(cell))) or len(mats) + len(others) > 1
        )
        return (len(mats) + len(others) / 2) * bool(mats and (plainly or hints.columns))

    def numeric(row: list[str]) -> set[int]:
        return {column.position for columns in checkpoints.find(row, hints)[0].values() for column in columns}

    return Header(score, NO_MATS, numeric)


def from_table(
    table: pd.DataFrame,
    faults: Faults,
    length: float | None,
    hints: Hints,
    expected: float | None = None,
    given: start_times.Start = None,
) -> Splits:
    """Read a running race's splits from a table of cells.

    Args:
        table: The cells under their headers, with a row for each runner.
        faults: The faults found so far, which takes any more.
        length: The race's km, if that is given. Otherwise the table may show it.
        hints: Overrides for the reading.
        expected: The race's likely km, which is taken if the times agree with it.
        given: The start, as `with_starts` takes it.
    """
    source = faults.source
    found, others = _find_columns(table, source, hints)
    names_first = "name" in others and others["name"][0].position == 0
    table = without_other_rows(table, found[min(found)][0].position, faults, names_first)
    if table.empty:
        raise InputError(f"{source} has a header but no results.")
    parsed, totals, status, stated, start_column = _parse(table, found, others, faults, hints, given is None)
    began = start_times.merged(table, stated, given, source)
    start = _origin(stated, began, parsed, length or expected, hints)

    implied = None
    if HALFWAY in parsed:
        half = (length or halfway.race_length(parsed, start, source, hints, expected)) / 2
        # A last column headed Half Marathon may be the finish of one.
        if totals or max(parsed) > half or not checkpoints.names_half_marathon(parsed[HALFWAY][0].header):
            expected = implied = 2 * half
        same_mat = next((km for km in parsed if abs(km - half) < 0.005 * half), half)
        parsed.setdefault(same_mat, parsed.pop(HALFWAY))

    mats = {km: parsed[km][0] for km in sorted(parsed)}
    km = np.array([*mats])
    reading, seconds = _elapsed(table, [*mats.values()], [parsed.pop(km)[1] for km in mats], km, start, faults, hints)
    taken = {label(km): column for km, column in mats.items()}
    taken |= {"start": start_column} if start_column and reading.layout == "clock" else {}
    if length and km[-1] > length * (1 + _AT_FINISH):
        raise InputError(
            f"{source} has a checkpoint at {km[-1]:g} km, past the race's {length:g} km. Check `distance=...`."
        )

    # The finish becomes the last mat, unless it is one already.
    unfinished = bool(totals) and all(np.isnan(total.values).all() for total in totals.values())
    totals = {column: total for column, total in totals.items() if not np.isnan(total.values).all()}
    if length is None and expected and abs(km[-1] / expected - 1) < _AT_FINISH:
        length = km[-1]
    if totals and not (length and km[-1] > length * (1 - _AT_FINISH)):
        column, finish, length = _finish(totals, seconds, km, start, reading, source, length, expected)
        if km[-1] < length * (1 - _AT_FINISH):
            km, seconds = np.append(km, length), np.vstack([seconds, finish])
            taken[label(length)] = column
    elif length and km[-1] < length * (1 - _AT_FINISH):
        km, seconds = np.append(km, length), np.vstack([seconds, np.full(len(table), np.nan)])
        if "total_s" in others and table.iloc[:, others["total_s"][0].position].isna().all():
            taken[label(length)] = others["total_s"][0]
    if repairs.sections(table, np.fmax.reduce(seconds)) is not None:
        raise InputError(f"{source} holds races of different lengths, one below the other. Save each as its own file.")

    sex, sex_column = people.sexes(table, others.get("sex", []))
    age, age_column = people.ages(table, others.get("age", []))
    taken |= {name: column for name, column in (("sex", sex_column), ("age", age_column)) if column}
    taken |= {name: others[name][-1 if name == "status" else 0] for name in ("bib", "name", "status") if name in others}
    layouts.forget_unused(totals, taken.values(), faults)
    layouts.log_columns(table, source, taken, itertools.chain(*found.values()), reading, hints)
    faults.report()
    length, began = length and float(km[-1]), entrants.blank_unless(began, table, others.get("start_s", []))
    return Splits(table, source, km, seconds, length, implied, unfinished, sex, age, taken, status, faults, began)


def _origin(
    stated: Floats | None,
    start: Floats | None,
    mats: dict[float, tuple[Column, durations.Times]],
    length: float | None,
    hints: Hints,
) -> Floats | None:
    """Return the starts [row] that the times may be counted from: the table's own, those `merged`, or none."""
    if hints.layout == "clock" or (start is stated and not start_times.are_offsets(stated)):
        return start
    times = {(length or MARATHON_KM) / 2 if km == HALFWAY else km: each for km, (_, each) in mats.items()}
    km = np.array(sorted(times))
    return start_times.origin(stated, start, [times[each] for each in km], _USUAL_PACE * km)


def _find_columns(
    table: pd.DataFrame, source: str, hints: Hints
) -> tuple[dict[float, list[Column]], dict[str, list[Column]]]:
    """Return the columns for each mat by its km, and the other columns by their tidy names."""

    def known(role: str) -> bool:
        return any(checkpoints.find([role], Hints()))

    hints.check(list(table.columns), source, known, "a distance such as 10km, finish, start, sex, age, status")
    mats, others = checkpoints.find(list(table.columns), hints)
    if not mats:
        raise InputError(f"{source}: {NO_MATS}")
    if len(mats) > MAX_MATS:
        raise InputError(f"{source} is over the limit of {MAX_MATS} checkpoints.")
    return mats, others


def _parse(
    table: pd.DataFrame,
    mats: dict[float, list[Column]],
    others: dict[str, list[Column]],
    faults: Faults,
    hints: Hints,
    needs_start: bool,
) -> tuple[dict[float, tuple[Column, durations.Times]], dict[Column, durations.Times], Any, Any, Column | None]:
    """Parse and repair the cells of the columns that `_find_columns` gives.

    `needs_start` says that times of day can be counted only from a start in the table.

    Returns:
        Each mat's column and times; the times of each column that may be the finish; the stated statuses [row]; and the
        start times [row] and their column, each None if there is none.
    """
    parsed = {
        km: duplicates.times(table, "half" if km == HALFWAY else label(km), mats[km], hints, faults, mat=True)
        for km in sorted(mats)
    }
    totals = layouts.parse_totals(table, others.get("total_s", []), faults, hints)
    words = [times.words for _, times in parsed.values()] + [times.words for times in totals.values()]
    status = statuses.stated(table, others.get("status", []), words, hints, faults)
    first = next((times for km, (_, times) in parsed.items() if km > 0), parsed[min(parsed)][1])
    starts = others.get("start_s", [])
    start, start_column = layouts.start_times(table, starts, totals.values(), first, faults, hints, needs_start)
    faults.check()
    _repair(parsed, totals, table.index, faults.source)
    return parsed, totals, status, start, start_column


def concatenate(parts: Sequence[Splits], expected: float | None) -> Splits:
    """Join the splits of several tables that each hold some runners of one race, whose likely length is `expected`."""
    lengths = [length for part in parts if (length := part.length)]
    if lengths and max(part.km[-1] for part in parts) > min(lengths) * (1 + _AT_FINISH):
        sources = ", ".join(part.source for part in parts)
        raise InputError(f"These results are of races of different lengths, so take each by itself: {sources}.")
    table = pd.concat([part.tidy() for part in parts], ignore_index=True)
    implied = next((part.implied for part in parts if part.implied), None)
    joined = from_table(table, Faults(FRAME), min(lengths, default=None), Hints(layout="elapsed"), expected)
    starts = [np.full(len(part.table), np.nan) if part.start is None else part.start for part in parts]
    start = None if all(part.start is None for part in parts) else np.concatenate(starts)
    return replace(joined, implied=implied, unfinished=all(part.unfinished for part in parts), start=start)


def _repair(
    mats: dict[float, tuple[Column, durations.Times]],
    totals: dict[Column, durations.Times],
    index: pd.Index,
    source: str,
) -> None:
    """Undo in place what a spreadsheet has done to written times. The finish lies at least as far as the last mat."""
    written = {km: times.values for km, (column, times) in mats.items() if km > 0 and not (times.bare or column.unit)}
    if written:
        finishes = [times.values for column, times in totals.items() if not (times.bare or column.unit)]
        km = np.array([*written])
        spreadsheet.repair_splits([*written.values(), *finishes], np.pad(km, (0, len(finishes)), "edge"), index, source)
        if len(written) == len(mats):
            spreadsheet.repair_elapsed([*written.values()], km, index, source)


def _elapsed(
    table: pd.DataFrame,
    columns: list[Column],
    times: list[durations.Times],
    km: Floats,
    start: Any,
    faults: Faults,
    hints: Hints,
) -> tuple[layouts.Reading, Floats]:
    """Return how the `times` of these columns at rising `km` are meant, and their elapsed seconds [mat, runner]."""
    reading = split_layout.choose(times, km, start, faults.source, hints)
    seconds = split_layout.apply(times, start, reading)
    if reading.unit and layouts.contradicted(table, columns[0], seconds[0]):
        raise InputError(f"{faults.source}: {split_layout.SPEEDS}")
    if reading.unit in (60, 3600):
        layouts.refuse_dotted(table, columns, times, faults)
    if reading.layout == "clock":
        layouts.note_missing_starts(start, times, table.index, faults)
    return reading, seconds


def _finish(
    totals: dict[Column, durations.Times],
    seconds: Floats,
    km: Floats,
    start: Any,
    reading: layouts.Reading,
    source: str,
    length: float | None,
    expected: float | None,
) -> tuple[Column, Floats, float]:
    """Return the first column that can hold the finish, its elapsed seconds, and the race's length."""
    for column, total in totals.items():
        if found := split_layout.finish_times(total, seconds, km, start, reading, length):
            finish, suggested = found
            if length is None:
                length = split_layout.standard_length(km[-1], suggested, expected)
                if length is None:
                    raise InputError(f"{source}: the finish seems to lie at about {suggested:.0f} km. {GIVE_LENGTH}")
                if source != FRAME:
                    logging.getLogger("fairjax").info("%s: the finish times fit a race of %g km.", source, length)
            return column, finish, length
    raise InputError(
        f"{source}: the times under {next(iter(totals)).header!r} do not follow from the splits"
        f"{f' in a race of {length:g} km' if length else ''}. Check `distance=...`, name the finish with "
        '`Hints(columns={"finish": "HEADER"})`, or leave it unread with `Hints(columns={"ignore": "HEADER"})`.'
    )
