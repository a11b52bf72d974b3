"""When each athlete began, from the table's own column and from the gun or the waves that the user gives."""

import logging
import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.reading.cells import vocabulary
from fairjax.reading.cells.durations import Times
from fairjax.reading.cells.units import DAY, HOUR, TimeOfDay, format_duration, parse_time_of_day
from fairjax.reading.faults import some_rows
from fairjax.reading.tables import layouts, named
from fairjax.reading.tables.columns import candidates
from fairjax.strings import TEXT

Start = TimeOfDay | Mapping[Any, TimeOfDay] | None

# Starts are offsets from the gun if the first and the last are within these.
_FIRST_OFFSET, _LAST_OFFSET = HOUR, 4 * HOUR
# How long before and after its gun the front of a field may cross the line.
_EARLY, _LATE = 120, 900
_WAVE_WORDS = {"wave", "corral", "pen", "heat", "start", "group", "block", "startblock", "welle", "vague", "sas"}
_BEFORE_WAVE = re.compile(rf"^(?:(?:{'|'.join(sorted(_WAVE_WORDS))})(?: |(?=\d)))+")
_MOST_WAVES = 500


def are_offsets(start: Floats | None) -> bool:
    """Return whether these starts [row] are counted from the gun, and not from midnight."""
    if start is None or np.isnan(start).all():
        return False
    return bool(np.nanmin(start) < _FIRST_OFFSET and np.nanquantile(start, 0.99) < _LAST_OFFSET)


def merged(table: pd.DataFrame, stated: Floats | None, given: Start, source: str) -> Floats | None:
    """Return each row's start [row] in seconds after midnight, from those `stated` in the table and the one `given`."""
    if given is None:
        return stated
    if isinstance(given, Mapping):
        guns = _of_waves(table, given, source)
    else:
        guns = np.full(len(table), parse_time_of_day(given))
    if stated is None or np.isnan(stated + guns).all():
        return guns
    delays = pd.Series((stated - guns + DAY / 2) % DAY - DAY / 2).groupby(guns)
    front = delays.quantile(0.05, interpolation="lower").dropna()
    wrong = front[(front < -_EARLY) | (delays.min().dropna() > _LATE)]
    if wrong.empty:
        return stated
    if not are_offsets(stated):
        gun = float(wrong.index[0])
        raise InputError(
            f"{source} has its own start times, which begin at {format_duration((gun + wrong.iloc[0]) % DAY)} where "
            f"`start=...` says {format_duration(gun)}. Correct it or leave it out, or leave the column unread with "
            '`Hints(columns={"ignore": "HEADER"})`.'
        )
    _require_hours(table, source)
    # Offsets may all be from the first gun, or each from that of its own wave.
    first = np.nanmin(guns)
    from_first = layouts.most(first + stated >= guns - _EARLY, (guns > first) & ~np.isnan(stated), 0.95)
    return (first if from_first else guns) + stated


def origin(stated: Floats | None, start: Floats | None, marks: Sequence[Times], usual: Floats) -> Floats | None:
    """Return what the `marks` are counted from if they rise: nothing, the `stated` starts or the `merged` ones.

    A start does not show that the times include it. The first two marks do, since only the right origin leaves the
    first in proportion to the second.

    Args:
        stated: The table's own starts [row], which may be offsets from the gun.
        start: What `merged` makes of them.
        marks: The columns of times, in race order.
        usual: A typical elapsed time at each of those [mark].
    """
    timed = [index for index, times in enumerate(marks) if not np.isnan(times.values).all()][:2]
    if start is None or not timed or any(marks[index].bare for index in timed):
        return start if stated is None else stated
    rows, offsets = layouts.sample_each([marks[index] for index in timed]), are_offsets(stated)
    cells, lengths = np.array([marks[index].values[rows] for index in timed]), np.diff(usual[timed], prepend=0)
    origins = [*([stated] if offsets else []), start, None]
    levels, misfits = [], []
    for each in origins:
        seconds = layouts.elapsed(cells, None if each is None else each[rows])
        logs = np.log(np.maximum(np.diff(seconds, axis=0, prepend=0), 1) / lengths[:, None])
        ratios = logs[0] - logs[1] if np.isfinite(logs[1:] + logs[0]).sum() > 4 else logs[0]
        middle = layouts.median(ratios)
        # An offset moves the level little, and scatters the athletes much.
        scatter = 8 * layouts.median(np.abs(ratios - middle)) if offsets else 0
        levels.append(abs(layouts.median(logs[0])))
        misfits.append(scatter + abs(middle) + levels[-1] / 2 + 0.05 * (each is None))
    level = np.nan_to_num(levels, nan=99)
    return origins[int(np.argmin(np.nan_to_num(misfits, nan=99) + 99 * (level > level.min() + 1)))]


def _require_hours(table: pd.DataFrame, source: str) -> None:
    """Refuse offsets such as 0:30, which may be hours or minutes."""
    for column in candidates(list(table.columns)).get("start_s", []):
        cells = table.iloc[:, column.position].dropna().drop_duplicates().astype(TEXT)
        if len(short := cells[layouts.without_seconds(cells) & cells.str.contains("[1-9]", na=False)]):
            raise InputError(
                f"{source}: under {column.header!r}, an offset from the gun such as {short.iloc[0]!r} may be h:mm or "
                "mm:ss. Write h:mm:ss."
            )


def _of_waves(table: pd.DataFrame, waves: Mapping[Any, TimeOfDay], source: str) -> Floats:
    """Return the time [row] of each row's wave, or NaN where it has none."""
    times = {_wave(name): parse_time_of_day(time) for name, time in waves.items()}
    if len(times) < len(waves) or not times:
        raise InputError(f"`start=...` must give each wave one time; got {list(waves)!r}.")
    header, codes, names = _wave_column(table, times, source)
    if lacking := [repr(name) for name in names if _wave(name) not in times]:
        listed = ", ".join(lacking[:10]) + ", ..." * (len(lacking) > 10)
        raise InputError(f"{source}: `start=...` gives no time for the wave {listed}, in the column {header!r}.")
    if (blank := codes < 0).any():
        logging.getLogger("fairjax").warning(
            "%s: row %s (%s in all) has no wave under %r, so its start is not known.",
            *(source, some_rows(table.index, blank), blank.sum(), header),
        )
    return np.array([*(times[_wave(name)] for name in names), np.nan])[codes]


def _wave_column(table: pd.DataFrame, times: Mapping[str, float], source: str) -> tuple[str, Integers, list[str]]:
    """Return the header of the column that holds the waves' names, each row's code in it, and its distinct names."""
    found = []
    for header, cells in table.items():
        if cells.iloc[: 4 * _MOST_WAVES].nunique() > _MOST_WAVES or not 0 < cells.nunique() <= _MOST_WAVES:
            continue
        codes, distinct = pd.factorize(named.labels(cells))
        if (known := np.array([*(_wave(name) in times for name in distinct), False])).any():
            headed = not _WAVE_WORDS.isdisjoint(vocabulary.heading(str(header)).split())
            rank = headed, known[codes].sum() / np.sum(codes >= 0), known.sum()
            found.append((rank, str(header).strip(), codes, list(distinct)))
    if not found:
        raise InputError(f"{source} has no column that holds the waves named in `start=...`.")
    best, *others = sorted(found, key=lambda each: each[0], reverse=True)
    for rank, header, codes, names in others:
        if rank == best[0] and not (np.array_equal(codes, best[2]) and [*map(_wave, names)] == [*map(_wave, best[3])]):
            raise InputError(f"{source}: both {best[1]!r} and {header!r} could hold the waves. Head just one Wave.")
    return best[1:]


def _wave(name: Any) -> str:
    """Return what the spellings of a wave's name share, as `Wave A` and `a` do."""
    return _BEFORE_WAVE.sub("", vocabulary.plain(name))
