"""The ways a row of times can be meant, and what the readers of legs and of splits share in choosing among them."""

import itertools
import logging
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import durations, vocabulary
from fairjax.reading.cells.durations import Times
from fairjax.reading.cells.units import DAY, HOUR
from fairjax.reading.faults import FRAME, Faults
from fairjax.reading.formats.header import CLOCK
from fairjax.reading.hints import LAYOUTS, Hints
from fairjax.reading.tables.columns import Column
from fairjax.strings import TEXT

UNITS = {1.0: "seconds", 60.0: "minutes", 3600.0: "hours", float(DAY): "days"}
GIVE_START = 'Add a Start column to count from, or name it with `Hints(columns={"start": "HEADER"})`.'
# A column with fewer times than this may hold only stray ones.
FEW = 5
_SAMPLE = 2000


class Reading(NamedTuple):
    """A layout, and the seconds in a bare number if there are any without a unit."""

    layout: str
    unit: float | None

    def __str__(self) -> str:
        return LAYOUTS[self.layout] + (f", in {UNITS[self.unit]}" if self.unit else "")


def readings(times: Iterable[Times], hints: Hints, has_start: bool) -> list[Reading]:
    """Return every pair of a layout and a unit that the hints leave open for these `times`."""
    units: list[Any] = list(UNITS) if any(column.bare for column in times) else [None]
    layouts = [hints.layout] if hints.layout else [layout for layout in LAYOUTS if has_start or layout != "clock"]
    return [Reading(layout, unit) for layout in layouts for unit in units]


def sample(times: Sequence[Times]) -> Any:
    """Return the positions of an evenly spread sample of the rows that have a time."""
    rows = np.flatnonzero(np.any([~np.isnan(column.values) for column in times], axis=0))
    return rows[:: 1 + len(rows) // _SAMPLE]


def sample_each(times: Sequence[Times]) -> Any:
    """Return the positions of a sample of rows that has some of every column's times, however few those are."""
    each = [np.flatnonzero(~np.isnan(column.values)) for column in times]
    return np.unique(np.concatenate([rows[:: 1 + len(rows) * len(each) // (_SAMPLE - len(each))] for rows in each]))


def parse_totals(table: pd.DataFrame, columns: Sequence[Column], faults: Faults, hints: Hints) -> dict[Column, Times]:
    """Return the columns that may hold the total, without those that turn out to hold places or words."""
    totals = {}
    for column in columns:
        values = table.iloc[:, column.position]
        vague = vocabulary.heading(column.header) in vocabulary.VAGUE_TOTALS
        if (
            vague
            and values.dtype.kind == "O"
            and not values.astype(TEXT).str.contains(r"\d[:.,h']\d|\d{4}", na=False).any()
        ):
            continue
        times = durations.parse(values, column, faults, hints.unit)
        # Places are whole numbers that start near 1.
        numbers = times.values / (hints.unit or 1)
        if not ((times.bare or vague) and not np.any(numbers % 1 > 0) and np.any(numbers < 3)):
            totals[column] = times
    # One that cannot be read matters only if no other can.
    readable = {column: times for column, times in totals.items() if not faults.is_fatal(column.position)}
    forget_unused(columns, readable or totals, faults)
    return readable or totals


def forget_unused(columns: Iterable[Column], used: Collection[Column], faults: Faults) -> None:
    """Drop the faults of those of these columns that are not `used`."""
    for column in columns:
        if column not in used:
            faults.forget(column.position)


def start_times(
    table: pd.DataFrame,
    columns: Sequence[Column],
    totals: Iterable[Times],
    first: Times,
    faults: Faults,
    hints: Hints,
    required: bool = True,
) -> tuple[Any, Column | None]:
    """Return each row's start as a time of day, and the one of these `columns` that gives it, or None if there is none.

    With no such column, two `totals` give it if one is a time of day, and it then comes just before the `first` mark.
    Times of day with no start are an error if one is `required`.
    """
    for column in columns:
        values = _with_seconds(table.iloc[:, column.position])
        start = durations.parse(values, column, faults)
        timed = not np.isnan(start.values).all() and (not start.bare or np.nanmax(start.values) < 1)
        if timed and not faults.is_fatal(column.position):
            # A start has no seconds more often than no hours, and may be at midnight.
            codes, distinct = pd.factorize(values, use_na_sentinel=False)
            texts = pd.Series(distinct).astype(TEXT)
            short = without_seconds(texts)[codes]
            midnight = texts.str.fullmatch(r"\s*(?:0 days )?0[0:.]*\s*", na=False).to_numpy(bool)[codes]
            return np.where(midnight, 0, start.seconds(DAY) * np.where(short, 60, 1)), column
        faults.forget(column.position)  # such a header may stand over the names of waves
    written = [times.values for times in totals if not times.bare and not first.bare]
    for own, clock in itertools.permutations(written, 2):
        began = (clock - own) % DAY
        if HOUR < median(began) < DAY - HOUR and 0 < median((first.values - began) % DAY / own) < 0.6:
            return began, None
    if hints.layout == "clock" and required:
        raise InputError(f"{faults.source} has no start times. {GIVE_START}")
    return None, None


def without_seconds(starts: pd.Series) -> Any:
    """Return a mask of the texts that are taken for h:mm. None are, if several such as 35:10 show them to be mm:ss."""
    minutes = starts[starts.str.fullmatch(r"\s*[3-9]\d:[0-5]\d\s*", na=False)].nunique() > 1
    return starts.str.fullmatch(r"\s*[012]?\d:\d\d\s*", na=False).to_numpy(bool) & (not minutes)


def _with_seconds(starts: pd.Series) -> pd.Series:
    """Return the cells with seconds added to times such as `9:30 am` and `2026-04-26 09:30`."""
    if starts.dtype.kind != "O" or not starts.dropna().iloc[:50].astype(TEXT).str.contains(r"[ mMT]", na=False).any():
        return starts
    texts = starts.astype(TEXT).str.replace(r"^(\s*\d\d?)[:.](\d\d)(\s*[aApP]\.?[mM])", r"\1:\2:00\3", regex=True)
    return texts.str.replace(r"^(\S{8,10}[ T]\d\d?:\d\d)(\s*(?:[aApP]\.?[mM]\.?)?)$", r"\1:00\2", regex=True)


def note_missing_starts(start: Floats, marks: Sequence[Times], index: pd.Index, faults: Faults) -> None:
    """Note the rows that have times of day, and no start to count them from."""
    timed = np.any([~np.isnan(times.values) for times in marks], axis=0)
    faults.note_rows(index[timed & np.isnan(start)], "it has times of day, and no start to count from")


def contradicted(table: pd.DataFrame, first: Column, seconds: Floats) -> bool:
    """Return whether the table's written times contradict the `seconds` [row] guessed for the `first` column.

    Any column whose ranks correlate with those is evidence, whatever its header. They are contradicted if one falls as
    they rise, as beside speeds, or if none comes near their size, as beside paces.
    """
    rows, sizes = np.flatnonzero(seconds > 0)[:_SAMPLE], []
    for position in (i for i, kind in enumerate(table.dtypes) if kind.kind not in "biuf" and i != first.position):
        header, values = table.columns[position], table.iloc[rows, position]
        if looks_timed(values) and vocabulary.NOT_TIMES.isdisjoint(vocabulary.heading(str(header)).split()):
            other = durations.parse(values, Column(position, str(header)), Faults(FRAME)).values
            ranks = pd.DataFrame({"own": seconds[rows], "other": other}).dropna().rank()
            follows = ranks.corr(min_periods=8).iloc[0, 1]
            if follows < -0.7:
                return True
            sizes += [median(other)] * bool(follows > 0.7 and median(other) > HOUR / 4)
    return bool(sizes) and max(sizes) < median(seconds[rows]) / 2


def elapsed(marks: Floats, start: Any = None) -> Floats:
    """Turn `marks` [mat, row] into times since `start` [row]. A fall of half a day or more is a 24-hour wrap."""
    marks = marks if start is None else (marks - start) % DAY
    if np.any(marks > DAY / 2) and np.any(marks[1:] < np.fmax.accumulate(marks)[:-1] - DAY / 2):
        marks, latest = marks.copy(), np.zeros(marks.shape[1])
        for times in marks:
            days = np.ceil((latest - times) / DAY)
            # A stray late time is not a day's wrap: the next would then be over half a day away.
            times += DAY * np.where((days > 0) & (times + DAY * days - latest < DAY / 2), days, 0)
            latest = np.where(np.isnan(times), latest, times)
    return marks


def most(holds: Any, among: Any, share: float = 0.5) -> bool:
    """Return whether something holds for more than this share of the rows in a mask, or the mask is empty."""
    return not among.any() or bool(np.count_nonzero(holds & among) > share * np.count_nonzero(among))


def median(values: Floats) -> float:
    """Return the median of the values that are not missing, or NaN if all are."""
    values = values[~np.isnan(values)]
    return float(np.median(values)) if len(values) else np.nan


def refuse_dotted(table: pd.DataFrame, columns: Sequence[Column], times: Sequence[Times], faults: Faults) -> None:
    """Refuse guessed minutes or hours whose decimals never reach .60, as those of `25.07` for 25:07 do not."""
    for found in times:
        hundredths = np.round(found.values[~np.isnan(found.values)] % 1 * 100, 6) if found.bare else np.zeros(0)
        if np.any(hundredths % 1) or np.any(hundredths >= 60):
            return
    if sum(np.unique(found.values[found.values % 1 > 0]).size for found in times if found.bare) >= 12:
        column, found = next(pair for pair in zip(columns, times, strict=True) if pair[1].bare)
        reason = (
            "no decimals reach .60, so the point may stand for a colon. Write colons, or confirm with "
            "`Hints(time_unit=...)`."
        )
        faults.note_cells(~np.isnan(found.values), table.iloc[:, column.position], column, reason, fatal=True)
        faults.check()


def log_columns(
    table: pd.DataFrame,
    source: str,
    taken: Mapping[str, Column],
    duplicates: Iterable[Column],
    reading: Reading,
    hints: Hints,
) -> None:
    """Log which column was taken for what and in which unit, and any unread column of times but the `duplicates`."""
    if source == FRAME:
        return

    def listed(name: str, column: Column) -> str:
        unit = f" (in {UNITS[column.unit]})" if column.unit in UNITS and not name.endswith("_km") else ""
        return f"{column.header!r} as {name}{unit}"

    renamed = ", ".join(listed(name, column) for name, column in taken.items() if column.header != name)
    if str(table.columns[0]) == "#1":
        renamed += f"; found no header, so the results start at row {table.index[0]}"
    how = f"{reading}{f', with bare numbers in {UNITS[hints.unit]}' if hints.unit else ''}"
    log = logging.getLogger("fairjax")
    log.info("%s: %s rows, which give %s%s.", source, f"{len(table):,}", how, renamed and f"; read {renamed}")
    used = {column.position for column in (*taken.values(), *duplicates)}
    others = [position for position in range(table.shape[1]) if position not in used]
    if unread := [repr(str(table.columns[i]).strip()) for i in others if looks_timed(table.iloc[:50, i])]:
        log.info(
            "%s: left the times in %s unread. To use them, name them with `Hints(columns=...)`.",
            source,
            ", ".join(unread),
        )


def looks_timed(values: pd.Series) -> bool:
    """Return whether most of the cells that are filled are written times."""
    if values.dtype.kind in "biufm":
        return values.dtype.kind == "m"
    filled = values.dropna()
    return 2 * filled.astype(TEXT).str.match(CLOCK, na=False).sum() > len(filled)
