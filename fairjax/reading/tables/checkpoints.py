"""What each header of a running race's splits means."""

import functools
import re
from collections.abc import Sequence
from typing import NamedTuple

from fairjax.reading.cells import vocabulary
from fairjax.reading.cells.units import KILOMETRES, KM_PER_MILE, MARATHON_KM, SECONDS, parse_distance
from fairjax.reading.hints import IGNORE, Hints
from fairjax.reading.tables.columns import FORMAT, MAX_HEADER, Column, candidates, without_projections

# The place of the halfway mat, until the race's length is known.
HALFWAY = -1.0
_NUMBER = r"\d{1,5}(?:[.,]\d{1,6})?"
_UNIT = "|".join(sorted(KILOMETRES, key=len, reverse=True))
# As in 5K, 5-10 km and, where the unit comes first, KM 5 or Mile 20.
_AFTER = re.compile(rf"(?<![\d.,/])(?:{_NUMBER} ?(?:{_UNIT})? ?(?:-|\u2013|to) ?)?({_NUMBER})[ _]?({_UNIT})(?![a-z])")
_BEFORE = re.compile(rf"(?<![a-z/])(km|kilomet(?:re|er)|mile|mi)\.?[ _]?({_NUMBER})(?![\d])")


class Mat(NamedTuple):
    """A checkpoint's distance, the unit of its times if the header gives one, and whether it has other words."""

    km: float
    unit: float | None
    named: bool


@functools.lru_cache(4096)
def mat(header: str) -> Mat | None:
    """Return the checkpoint that a header means, if any."""
    text = FORMAT.sub(" ", vocabulary.spaced(header)).lower() if len(header) <= MAX_HEADER else ""
    if re.search(r"/ ?(?:km|mi|h)|\d:\d\d", text):
        return None
    km, text = distance_in(text)
    words = vocabulary.plain(text).split()
    unit = SECONDS[words.pop()] if words and words[-1] in SECONDS else None
    rest = [word for word in words if word not in vocabulary.MAT_WORDS]
    if km is None:
        return Mat(HALFWAY, unit, False) if " ".join(rest) in vocabulary.HALVES else None
    # Under 200 m, the M is more likely a division's, as in 40M.
    if vocabulary.NOT_TIMES.intersection(rest) or vocabulary.LEGS.keys() & rest or (0 < km < 0.2):
        return None
    return Mat(km, unit, bool(rest))


def distance_in(text: str) -> tuple[float | None, str]:
    """Return the km that a header in lower case names, if any, and the rest of its text."""
    if not (match := _AFTER.search(text) or _BEFORE.search(text)):
        return None, text
    number, size = match.groups() if match.re is _AFTER else match.groups()[::-1]
    km = parse_distance(f"{number}{size}") if re.search("[1-9]", number) else 0.0
    km = _unrounded(km) if KILOMETRES[size] == KM_PER_MILE and re.search(r"[.,]\d*[1-9]", number) else km
    return km, f"{text[: match.start()]} {text[match.end() :]}"


def _unrounded(km: float) -> float:
    """Return the usual mat that tenths of a mile stand for, as 3.1 does for 5 km, or else the distance itself."""
    usual = min((5.0 * max(round(km / 5), 1), MARATHON_KM / 2, MARATHON_KM), key=lambda each: abs(each - km))
    return usual if abs(usual - km) < 0.06 * KM_PER_MILE else km


def names_half_marathon(header: str) -> bool:
    """Return whether a halfway mat's header gives its distance, as Half Marathon does and Halfway does not."""
    return any(f" {name} " in f" {vocabulary.heading(header)} " for name in vocabulary.HALF_MARATHONS)


def find(headers: Sequence[object], hints: Hints) -> tuple[dict[float, list[Column]], dict[str, list[Column]]]:
    """Return the columns that best mean each mat by its km, and those for the finish, the start, sex and age."""
    roles = hints.roles(headers)
    ranked: dict[float, list[tuple[int, Column]]] = {}
    for position, header in enumerate(map(str, headers)):
        if roles.get(position) != IGNORE and (found := mat(roles.get(position, header))):
            rank = -1 if position in roles else int(found.named)
            ranked.setdefault(found.km, []).append((rank, Column(position, header.strip(), found.unit)))
    mats = {km: [column for rank, column in pairs if rank == min(pairs)[0]] for km, pairs in ranked.items()}
    placed = {column.position for pairs in ranked.values() for _, column in pairs}
    others = {
        name: left
        for name, columns in candidates(headers, (), hints).items()
        if (left := [column for column in columns if column.position not in placed])
    }
    others = without_projections(others, headers)
    if 0 in mats:
        others["start_s"] = mats.pop(0) + others.get("start_s", [])
    return mats, others
