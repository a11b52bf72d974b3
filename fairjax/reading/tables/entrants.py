"""Who is in a race, apart from their times: all that an entry list says before the gun."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import people, vocabulary
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import Hints
from fairjax.reading.tables import layouts
from fairjax.reading.tables.columns import Column, candidates, meaning
from fairjax.strings import TEXT

Others = Mapping[str, Sequence[Column]]

# An entry list may have times under a header with one of these words.
_BEFORE_THE_GUN = vocabulary.DERIVED | vocabulary.HANDICAPS | {"wave", "corral", "seed", "entry", "declared", "goal"}
_BEFORE_THE_GUN |= {"qualifying", "previous", "last", "date", "registered"}


def allowing(header: Header, hints: Hints) -> Header:
    """Extend a header to entry lists, whose own scores less than any that names a time."""

    def score(row: list[str]) -> float:
        return header.score(row) or 1e-3 * _names_athletes(row, hints) * (1 + len(candidates(row, (), hints)))

    return header._replace(score=score, missing=f"{header.missing} An entry list needs a column Name or Athlete.")


def require_list(table: pd.DataFrame, others: Others, allowed: bool, refusal: str, hints: Hints) -> None:
    """Raise the `refusal` for a table with no mats, unless it is an entry list and one is `allowed`."""
    if not allowed or not _names_athletes(list(table.columns), hints):
        raise InputError(refusal)
    known = {column.position for column in others.get("start_s", [])} | hints.roles(list(table.columns)).keys()
    totals = {column.position for column in others.get("total_s", [])}
    for position, (header, cells) in enumerate(table.items()):
        filled = cells.dropna().iloc[:50]
        timed = filled.astype(TEXT).str.contains("[1-9]", na=False).any() and (
            position in totals or layouts.looks_timed(filled)
        )
        if timed and position not in known and _BEFORE_THE_GUN.isdisjoint(vocabulary.heading(str(header)).split()):
            ignoring = {"ignore": str(header).strip()}
            raise InputError(
                f"{refusal} If this is an entry list, leave its times unread with `Hints(columns={ignoring!r})`."
            )


def names_first(table: pd.DataFrame) -> bool:
    """Return whether the first column holds names, so that a row with nothing else is still an athlete."""
    first = str(table.columns[0])
    return bool(people.naming([first])) and (meaning(first) or [""])[0] != "bib"


def describe(table: pd.DataFrame, others: Others) -> tuple[Any, Floats | None, dict[str, Column]]:
    """Return the sexes [row], the least and most ages [2, row], and the columns taken for all that is not a time."""
    sex, sex_column = people.sexes(table, others.get("sex", []))
    age, age_column = people.ages(table, others.get("age", []))
    if age is None:
        age, age_column = people.bands(table)
    taken = {name: column for name, column in (("sex", sex_column), ("age", age_column)) if column}
    taken |= {name: others[name][-1 if name == "status" else 0] for name in ("bib", "name", "status") if name in others}
    return sex, age, taken


def blank_unless(start: Floats | None, table: pd.DataFrame, columns: Sequence[Column]) -> Floats | None:
    """Return the starts [row] or, if there are none and one of their `columns` is still empty, blanks."""
    if start is None and any(table.iloc[:, column.position].isna().all() for column in columns):
        return np.full(len(table), np.nan)
    return start


def _names_athletes(headers: Sequence[object], hints: Hints) -> bool:
    roles = hints.roles(headers)
    texts = [roles.get(position, str(header)) for position, header in enumerate(headers)]
    return bool(people.naming(texts)) or "id" in map(vocabulary.heading, texts)
