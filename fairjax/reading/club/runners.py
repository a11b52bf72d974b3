"""What a club's table says of the runner in each row."""

import datetime
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.reading.cells import births, parsing, people, vocabulary
from fairjax.reading.club import columns
from fairjax.reading.club.columns import Found
from fairjax.reading.faults import Faults
from fairjax.reading.tables.columns import Column

# A sex is kept as a sign, so that a runner's rows can be summed. Zero is neither, or unknown.
SIGNS = {"M": 1, "F": -1}
_YOUNGEST, _OLDEST = 3, 105
_NARROWEST_BAND, _WIDEST_BAND = 5, 10


def details(table: pd.DataFrame, found: Found, race: Integers, faults: Faults) -> dict[str, Any]:
    """Return arrays [row] of who ran: `runner`, `id`, `club` and `born` as text, the `sex` as a sign, and the age.

    The age is at least `age_from`, and under `age_to`. Of the texts, those that the table lacks are left out. `race`
    [row] numbers the races, since each may have its own age bands.
    """
    sex, least, limit = np.zeros(len(table), np.int8), *np.full((2, len(table)), np.nan)
    if "sex" in found and (stated := people.sexes(table, found["sex"])[0]) is not None:
        codes, words = pd.factorize(stated)
        sex = np.array([*(SIGNS.get(word) or SIGNS.get(people.category(word)[0], 0) for word in words), 0], np.int8)
        sex = sex[codes]
    for role in ("age", "age_from", "category"):
        if role in found:
            signs, low, high = _ages(table, found[role][0], role, faults)
            if role == "age_from" and "age_to" in found:
                high = _ages(table, found["age_to"][0], "age", faults)[2]
            wanted = np.isnan(least)
            sex, least, limit = np.where(sex, sex, signs), np.where(wanted, low, least), np.where(wanted, high, limit)
    words = {role: columns.texts(table, found[role]) for role in ("runner", "id", "club", "born") if role in found}
    return words | {"sex": sex.astype(np.int8), "age_from": least, "age_to": _band_ends(least, limit, race, sex)}


def with_births(rows: pd.DataFrame, day_first: bool | None, source: str) -> pd.DataFrame:
    """Replace the text in `born` with the decimal years `born_from` and `born_to`, which are NaN where it is blank."""
    if "born" not in rows:
        return rows
    (codes, cells), today = pd.factorize(rows["born"]), datetime.date.today()
    bounds = np.array([*(births.born(cell, day_first, today) for cell in cells), (np.nan, np.nan)]).T[:, codes]
    faults = Faults(source, lenient=True)
    faults.note_cells(np.isnan(bounds[0]) & (codes >= 0), rows["born"], Column(0, "born"), "that is no date of birth.")
    faults.report()
    return rows.drop(columns="born").assign(born_from=bounds[0], born_to=bounds[1])


def _ages(table: pd.DataFrame, column: Column, role: str, faults: Faults) -> Floats:
    """Return the sign of the sex, the least age and the age not yet reached [3, row] in one column."""

    def parse(cell: Any) -> tuple[float, float, float]:
        if role != "category" and (years := parsing.bare(cell)) is not None:
            return 0, years or np.nan, years + (not years % 1) if years and role == "age" else np.nan
        sex, least, limit = people.category(str(cell))
        if role == "age" and np.isnan(least) and not sex and vocabulary.plain(cell) not in vocabulary.UNKNOWN:
            least = -1
        return SIGNS.get(sex, 0), least, limit

    codes, distinct = pd.factorize(cells := table.iloc[:, column.position])
    parsed = np.array([*map(parse, distinct.tolist()), (0, np.nan, np.nan)]).T
    wrong = (parsed[1] < _YOUNGEST) | (parsed[1] > _OLDEST) | (parsed[2] < parsed[1])
    faults.note_cells(wrong[codes], cells, column, "that is not a possible age.")
    parsed[1:, wrong] = np.nan
    parsed[2, parsed[2] - parsed[1] > 3 * _WIDEST_BAND] = np.nan  # as in 60-99
    return parsed[:, codes]


def _band_ends(least: Floats, limit: Floats, race: Integers, sex: Any) -> Floats:
    """Fill in the end of each band that gives only its start. It is where that race's next band for the sex starts."""
    if not (open_ended := ~np.isnan(least) & np.isnan(limit)).any():
        return limit
    # The bands of different races and sexes are put on one scale, further apart than any two ages.
    codes, starts = pd.factorize(((3 * race + sex) * 1000.0 + least)[open_ended], sort=True)
    ends = limit.copy()
    ends[open_ended] = least[open_ended] + np.diff(starts, append=np.inf).clip(_NARROWEST_BAND, _WIDEST_BAND)[codes]
    return ends
