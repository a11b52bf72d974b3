"""What each header of a triathlon's results means."""

import functools
import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fairjax.reading.cells import vocabulary
from fairjax.reading.cells.units import KILOMETRES, SECONDS
from fairjax.reading.hints import IGNORE, NO_HINTS, Hints

# Parts of a header that do not change its meaning: a format such as (h:mm:ss), and a length such as 1.5km.
FORMAT = re.compile(r"\b(?:h?h:)?mm:ss\b", re.IGNORECASE)
LENGTH = re.compile(r"(?<![\w.,])\d{1,6}(?:[.,]\d{1,6})? ?(?:km|k|mi|miles?|m|yd)\b", re.IGNORECASE)
MAX_HEADER, _VAGUE = 200, 2
_PARTS = vocabulary.LEGS | vocabulary.TRANSITIONS
_BEFORE = {"swim": "start", "bike": "t1", "run": "t2"}
_TIMED = {*_PARTS.values(), "total", "start"}


class Column(NamedTuple):
    """Where a column stands in the file, and the size of its unit in seconds or km if its header gives one."""

    position: int
    header: str
    unit: float | None = None


class Meaning(NamedTuple):
    """A tidy name, a unit, and a rank among the headers that can mean that name: the lowest counts."""

    name: str
    unit: float | None = None
    rank: int = 0


def candidates(
    headers: Sequence[object], legs: Collection[str] = (), hints: Hints = NO_HINTS
) -> dict[str, list[Column]]:
    """Return the columns whose headers best mean each tidy name. `legs` are those that the user has named."""
    named = {f"{vocabulary.plain(leg).replace(' ', '')}s": f"{leg}_s" for leg in legs if leg not in _PARTS}
    roles = hints.roles(headers)
    ranked: dict[str, list[tuple[int, Column]]] = {}
    for position, header in enumerate(map(str, headers)):
        if roles.get(position) != IGNORE and (meant := meaning(roles.get(position, header))):
            name = named.get(meant.name.replace("_", ""), meant.name)
            rank = -2 if position in roles else -1 if header.strip() == name else meant.rank
            unit = meant.unit or (own.unit if position in roles and (own := meaning(header)) else None)
            ranked.setdefault(name, []).append((rank, Column(position, header.strip(), unit)))
    found = {
        name: [
            column
            for rank, column in sorted(pairs)
            if rank == min(pairs)[0] or (name == "total_s" and min(pairs)[0] >= 0)
        ]
        for name, pairs in ranked.items()
    }

    def known(name: str) -> bool:
        """A leg outside the vocabulary must be named, or have both a time and a distance with units."""
        part, _, unit = name.rpartition("_")
        if part in (*_TIMED, *legs) or name in (*vocabulary.LABELS.values(), "age"):
            return part not in ("t1", "t2", "total", "start") or unit == "s"
        return f"{part}_km" in found and any(column.unit for column in found.get(f"{part}_s", []))

    # A word for both the run and the race is the run only after the bike.
    if (
        "run_s" in found
        and min(ranked["run_s"])[0] == _VAGUE
        and not ("bike_s" in found and found["bike_s"] < found["run_s"])
    ):
        del found["run_s"]
    return {name: columns for name, columns in found.items() if known(name)}


@functools.lru_cache(4096)
def meaning(header: str) -> Meaning | None:
    """Return what a header may mean, short of a checkpoint."""
    text = vocabulary.spaced(header) if len(header) <= MAX_HEADER else ""
    words = vocabulary.plain(LENGTH.sub(" ", FORMAT.sub(" ", text))).split()
    if label := vocabulary.LABELS.get(" ".join(words)) or ("age" if " ".join(words) in vocabulary.AGES else None):
        return Meaning(label)
    if not words:
        return None
    if len(words) > 1 and words[0] in vocabulary.ORDINALS:  # the first run is run 1
        words[:2] = words[1], vocabulary.ORDINALS[words[0]]
    unit = words.pop() if len(words) > 1 and (words[-1] in SECONDS or words[-1] in KILOMETRES) else ""
    if unit in KILOMETRES or vocabulary.DISTANCE_WORDS.intersection(words):
        name = " ".join(word for word in words if word not in vocabulary.DISTANCE_WORDS)
        return Meaning(f"{_PARTS.get(name, name.replace(' ', '_'))}_km", KILOMETRES.get(unit))

    size, words = SECONDS.get(unit), [_without_time(word) for word in words if word not in vocabulary.TIME_WORDS]
    name = " ".join(words)
    if name in vocabulary.TOTALS or (words and set(words) <= set(vocabulary.TOTALS)):
        ranks = [vocabulary.TOTALS.index(word) for word in words or [""]]
        # "Gun finish" is a gun time, and "chip total" a chip time.
        return Meaning("total_s", size, max(ranks) if max(ranks) > vocabulary.TOTALS.index("overall") else min(ranks))
    if name in vocabulary.STARTS:
        return Meaning("start_s", size)
    if name in vocabulary.RUN_OR_RACE:
        return Meaning("run_s", size, _VAGUE)
    for leg, edge in ((words[:-1], words[-1]), (words[1:], words[0])):
        if (part := vocabulary.LEGS.get(" ".join(leg))) and edge in vocabulary.ENDS | vocabulary.STARTS:
            return Meaning(f"{part if edge in vocabulary.ENDS else _BEFORE[part]}_s", size, 1)
    return Meaning(f"{_PARTS.get(name, name.replace(' ', '_'))}_s", size)


def _without_time(word: str) -> str:
    """Return the leg or total in a compound such as Schwimmzeit or nettotijd."""
    stem = re.sub(r"(?:zeit|tijd|time)$", "", word)
    return next(
        (known for known in (stem, f"{stem}en") if stem and known in (*_PARTS, *vocabulary.TOTALS, "start")), word
    )


def without_projections(found: dict[str, list[Column]], headers: Sequence[object]) -> dict[str, list[Column]]:
    """Return the columns that were `found`, less the finishes that an earlier projection added to the table."""
    if "lower_s" not in headers or "total_s" not in found:
        return found
    projected = ("finish_s", "finish_hms", "finish_clock")
    return found | {"total_s": [column for column in found["total_s"] if column.header not in projected]}
