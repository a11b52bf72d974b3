"""What each header means."""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

from fairjax.errors import InputError
from fairjax.results import vocabulary
from fairjax.results.units import KILOMETRES, SECONDS

# Parts of a header that do not change its meaning: a format such as (h:mm:ss), and a length such as 1.5km.
_REMARKS = re.compile(r"\b(?:h?h:)?mm:ss\b|(?<![\w.,])\d{1,6}(?:[.,]\d{1,6})? ?(?:km|k|mi|miles|m|yd)\b", re.IGNORECASE)
_MAX_HEADER = 200
_PARTS = vocabulary.LEGS | vocabulary.TRANSITIONS


class Column(NamedTuple):
    """Where a column stands in the file, and the size of its unit in seconds or km if its header gives one."""

    position: int
    header: str
    unit: float | None = None


def candidates(headers: Sequence[object], legs: Collection[str] = ()) -> dict[str, list[Column]]:
    """For each tidy name, the columns whose headers can mean it. `legs` are those that the user has named."""
    named = {f"{vocabulary.plain(leg).replace(' ', '')}s": f"{leg}_s" for leg in legs if leg not in _PARTS}
    found: dict[str, list[Column]] = {}
    for position, header in enumerate(map(str, headers)):
        if len(header) <= _MAX_HEADER and (meaning := _meaning(header)):
            name = named.get(meaning[0].replace("_", ""), meaning[0])
            found.setdefault(name, []).append(Column(position, header.strip(), meaning[1]))
    if total := next((found[name] for word in vocabulary.TOTALS if (name := f"total:{word}") in found), None):
        found["total_s"] = total

    def known(name: str) -> bool:
        """A leg outside the vocabulary must be named, or have both a time and a distance with units."""
        part, _, unit = name.rpartition("_")
        if part in (*_PARTS.values(), *legs) or name in ("total_s", *vocabulary.LABELS.values()):
            return part not in vocabulary.TRANSITIONS.values() or unit == "s"
        return part != "total" and f"{part}_km" in found and any(column.unit for column in found.get(f"{part}_s", []))

    return {name: columns for name, columns in found.items() if known(name)}


def identify(headers: Sequence[object], source: str, legs: Collection[str] = ()) -> dict[str, Column]:
    """The one column for each tidy name. A header that is the tidy name itself wins over its synonyms."""
    chosen = {}
    for name, columns in candidates(headers, legs).items():
        first, *others = [column for column in columns if column.header == name] or columns
        if others and (name == "status" or name not in vocabulary.LABELS.values()):
            raise InputError(
                f"{source}: the columns {first.header!r} and {others[0].header!r} could both be {name}. "
                "Remove or rename one."
            )
        chosen[name] = first
    return chosen


def _meaning(header: str) -> tuple[str, float | None] | None:
    words = vocabulary.plain(_REMARKS.sub(" ", header)).split()
    if label := vocabulary.LABELS.get(" ".join(words)):
        return label, None
    if not words:
        return None
    unit = words.pop() if len(words) > 1 and (words[-1] in SECONDS or words[-1] in KILOMETRES) else ""
    if unit in KILOMETRES or vocabulary.DISTANCE_WORDS.intersection(words):
        name = " ".join(word for word in words if word not in vocabulary.DISTANCE_WORDS)
        return f"{_PARTS.get(name, name.replace(' ', '_'))}_km", KILOMETRES.get(unit)
    name = " ".join(word for word in words if word not in vocabulary.TIME_WORDS)
    if name in vocabulary.TOTALS:
        return f"total:{name}", SECONDS.get(unit)
    return f"{_PARTS.get(name, name.replace(' ', '_'))}_s", SECONDS.get(unit)
