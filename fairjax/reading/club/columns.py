"""What each header of a club's table means."""

import functools
import itertools
from collections.abc import Sequence
from typing import Any

import pandas as pd

from fairjax.reading.cells import vocabulary
from fairjax.reading.cells.units import KILOMETRES, SECONDS
from fairjax.reading.hints import IGNORE, Hints, find_all, matching
from fairjax.reading.tables import named
from fairjax.reading.tables.columns import Column, candidates

Found = dict[str, list[Column]]


def _phrases(*parts: Sequence[str]) -> list[str]:
    """Return every header that has a word from each part. An empty word leaves its part out."""
    return [" ".join(filter(None, words)) for words in itertools.product(*parts)]


def _labels(role: str) -> list[str]:
    return [word for word, meaning in vocabulary.LABELS.items() if meaning == role]


_HOLDERS = ("runner", "athlete", "member", "membership", "person", "participant", "competitor", "licence", "license")
_DECLARED = ("declared", "estimated", "est", "expected", "predicted", "entry", "seed")
_CLIMBS = ("climb", "total climb", "ascent", "total ascent", "elevation gain", "elevation", "height gain", "denivele")
# The headers for each role, in order of preference.
ROLES: dict[str, Sequence[str]] = {
    "runner": (*vocabulary.RUNNERS, "athlete name", "entrant"),
    "race": vocabulary.RACES,
    "date": ["date", "race date", "event date", *sorted(vocabulary.DATES)],
    "event": ("event", "event name", "course", "course name"),
    "id": [
        *_phrases(_HOLDERS, ["id"]),
        *_phrases(("member", "membership", "licence", "license", "registration"), ("no", "number", "nr")),
        *("runnerid", "athleteid", "memberid", "licence", "license", "urn", "ea urn", "ea number", "barcode", "id"),
    ],
    "sex": _labels("sex"),
    "age": [*sorted(vocabulary.AGES), "age years", "age on day", "age on race day"],
    "age_from": ("age from",),
    "age_to": ("age to",),
    "category": ["category", "cat", "age cat", "age band", *sorted(vocabulary.DIVISIONS - {"wave", "field"})],
    "born": [*sorted(vocabulary.BIRTHS), "d o b"],
    "club": ("club", "club name", "team", "club team", "affiliation", "verein", "klub", "societa", "vereniging"),
    "distance": [
        *_phrases(("", "race", "course"), sorted(vocabulary.DISTANCE_WORDS), [*KILOMETRES, ""]),
        *("km", "kilometres", "kilometers", "miles"),
    ],
    "climb": _phrases(_CLIMBS, ("m", "metres", "meters", "ft", "feet", "")),
    "declared": [*_phrases(_DECLARED, ["time"], [*SECONDS, ""]), *_phrases(["declared"], [*SECONDS, ""])],
    "declared_distance": _phrases(_DECLARED, ("distance", "dist", "over", "time distance", ""), [*KILOMETRES, ""]),
}
ROLES["declared_distance"] = [header for header in ROLES["declared_distance"] if header not in _DECLARED]
PERSONAL = ("id", "sex", "age", "age_from", "age_to", "category", "born", "club")
_CHOICES = (*ROLES, "time", "status")


def find(headers: Sequence[Any], hints: Hints) -> Found:
    """Return the columns for each role that the headers show. A name may take two, and the best time comes first."""
    roles, found = hints.roles(headers), dict[str, list[int]]()
    words = {_heading(str(header)): i for i, header in reversed(list(enumerate(headers))) if i not in roles}
    for role in ROLES:
        known = sorted((_ranks(role)[word], i) for word, i in words.items() if word in _ranks(role))
        found[role] = [i for i in roles if roles[i] == role] or [i for _, i in known[:1]]
    first, last = (
        [words[word] for word in sorted(known & words.keys())][:1]
        for known in (vocabulary.FORENAMES, vocabulary.SURNAMES)
    )
    if last and not first and "first" in words:
        first = [words["first"]]
    if "runner" not in roles.values() and (first or last) and not (first and last and found["runner"]):
        # Beside Vorname or Prénom, Name and Nom are the surname.
        found["runner"] = sorted({*first, *last, *found["runner"]}, key=lambda i: i not in first)
    columns = {role: [Column(i, str(headers[i]).strip()) for i in places] for role, places in found.items() if places}
    as_totals = Hints(
        columns={
            IGNORE: [f"#{i + 1}" for i in roles if roles[i] != "time"],
            "total": [f"#{i + 1}" for i in roles if roles[i] == "time"],
        }
    )
    totals = candidates(headers, (), as_totals).get("total_s", [])
    times = [c for c in totals if c.position in roles or vocabulary.plain(c.header) != "overall"]
    return columns | ({"time": times} if times else {})


def check(table: pd.DataFrame, hints: Hints, source: str) -> None:
    """Refuse hints that name a role which a club's table does not have, or a header that this one does not."""
    hints.check(list(table.columns), source, _CHOICES.__contains__, ", ".join(_CHOICES))


def check_somewhere(headers: Sequence[Any], hints: Hints, source: str) -> None:
    """Refuse hints that name a header which is not among those of any table."""
    given = [each for value in hints.columns.values() for each in ([value] if isinstance(value, str) else value)]
    find_all(headers, [header for header in given if not matching(headers, header)], source)


def present(hints: Hints, headers: Sequence[Any]) -> Hints:
    """Return the hints less the columns that this table lacks, for tables that may each have their own layout."""
    roles = hints.roles(headers)
    columns = {role: [f"#{i + 1}" for i in roles if roles[i] == role] for role in hints.columns}
    return Hints(columns=columns, time_unit=hints.time_unit, sheet=hints.sheet, encoding=hints.encoding)


def texts(table: pd.DataFrame, columns: Sequence[Column]) -> Any:
    """Return the labels [row] in these columns, joined by spaces."""
    parts = [pd.Series(named.labels(table.iloc[:, column.position])) for column in columns]
    return named.labels(parts[0].str.cat(parts[1:], sep=" ", na_rep="")) if len(parts) > 1 else parts[0].array


@functools.lru_cache(4096)
def _heading(header: str) -> str:
    """Return a header's words, with its unit only once if a row of units has repeated it."""
    return " ".join(word for word, _ in itertools.groupby(vocabulary.heading(header).split()))


@functools.cache
def _ranks(role: str) -> dict[str, int]:
    return {header: rank for rank, header in reversed(list(enumerate(ROLES[role])))}
