"""The tidy frame: a row for each athlete, LEG_s and LEG_km for each leg, and optionally t1_s, t2_s and total_s."""

import functools
from collections.abc import Collection, Iterable
from typing import Any

import pandas as pd

from fairjax.reading.cells import vocabulary

_TRIATHLON = ("swim", "bike", "run")
_NOT_LEGS = ("t1_s", "t2_s", "total_s")


def leg_names(columns: Iterable[str]) -> list[str]:
    """Return the legs among a tidy frame's columns: swim, bike and run or, if there are others, all as they come."""
    names = list(map(str, columns))
    timed = [name.removesuffix("_s") for name in names if name.endswith("_s") and name not in _NOT_LEGS]
    others = [leg for leg in timed if leg not in _TRIATHLON and f"{leg}_km" in names]
    return [leg for leg in (timed if others else _TRIATHLON) if leg in timed and leg in (*_TRIATHLON, *others)]


@functools.lru_cache(256)
def sport(leg: str) -> str:
    """Return the sport of a leg: `run` for `run2` and `run_1`."""
    bare = leg.rstrip("0123456789_ ")
    return vocabulary.LEGS.get(vocabulary.plain(bare), bare)


def passed_through(table: pd.DataFrame, used: Collection[int], taken: Collection[str]) -> dict[str, Any]:
    """Return the columns at other positions, as typed.

    One whose header is blank, repeated or `taken` gets its number.
    """
    others: dict[str, Any] = {}
    for position, (header, values) in enumerate(table.items()):
        label = str(header).strip()
        if position not in used and (label or values.notna().any()):
            clash = not label or label in others or label in taken
            others[f"{label} ({position + 1})".strip() if clash else label] = values.array
    return others


def arranged(frame: pd.DataFrame) -> pd.DataFrame:
    """Return the columns in their standard order: labels, those passed through, status, distances, times."""
    legs = leg_names(frame)
    times = [f"{leg}_s" for leg in legs]
    times = [times[0], "t1_s", times[1], "t2_s", *times[2:], "total_s"]
    labels = [name for name in dict.fromkeys(vocabulary.LABELS.values()) if name != "status"]
    measures = ["status", *(f"{leg}_km" for leg in legs), *times]
    return frame.filter([*labels, *(name for name in frame if name not in labels + measures), *measures])
