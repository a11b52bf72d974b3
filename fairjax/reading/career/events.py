"""The race that each of an athlete's earlier results is from: its code, date, format and course."""

import logging
import math
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Integers
from fairjax.reading.cells import courses, dates, parsing, vocabulary
from fairjax.reading.club import columns, races
from fairjax.reading.club.columns import Found
from fairjax.reading.faults import Faults
from fairjax.reading.tables.formats import NAMES
from fairjax.strings import TEXT

_UNNAMED = "(no name)"


def describe(table: pd.DataFrame, found: Found, others: Found, faults: Faults) -> dict[str, Any]:
    """Return arrays [row] of the `race`, `year`, `format`, `km` and `climb_m`.

    `found` are the columns that a club's table would have, and `others` those that a triathlon's would.
    """
    cells: dict[str, Any] = {role: columns.texts(table, found[role]) for role in ("race", "date") if role in found}
    cells["race"] = pd.Series(cells.get("race"), pd.RangeIndex(len(table)), TEXT).fillna(_UNNAMED).array
    race, runnings = races.of_rows(cells)
    for running in runnings:
        running.when = running.when or dates.split_name(running.title)[1]
    for caution in races.settle_dates([runnings], None, faults.source):
        logging.getLogger("fairjax").warning("%s: %s", faults.source, caution)
    numbers, runnings = races.merged(runnings)
    race = numbers[race]
    year = np.array([running.year for running in runnings])[race]

    kind, kinds, km = _courses(table, found, others, faults)
    climb = np.full(len(table), np.nan)
    for column in found.get("climb", []):
        climb = courses.climb(table.iloc[:, column.position], column, faults)
    # A course may be typed on a race's first row alone, and one name may stand for several courses on a day.
    if "race" in found:
        kind = np.nan_to_num(_shared(np.where(kind > 0, kind, np.nan), race)).astype(np.intp)
        km, climb = _shared(km, race), _shared(climb, race)
    length, lengths = pd.factorize(km, use_na_sentinel=False)
    race = pd.factorize((race * len(kinds) + kind) * len(lengths) + length)[0]
    return {"race": race, "year": year, "format": pd.array(kinds, dtype=TEXT).take(kind), "km": km, "climb_m": climb}


def _courses(table: pd.DataFrame, found: Found, others: Found, faults: Faults) -> tuple[Integers, list[str], Any]:
    """Return each row's position among the formats, the formats with the empty one first, and the km [row]."""
    kind, kinds, km = np.zeros(len(table), np.intp), {"": 0}, np.full(len(table), np.nan)

    def coded(cells: pd.Series, known_only: bool) -> Integers:
        codes, distinct = pd.factorize(cells)
        words = [vocabulary.plain(cell) for cell in distinct.tolist()]
        names = [NAMES.get(word, "" if known_only or word in vocabulary.UNKNOWN else word) for word in words]
        return np.array([*(kinds.setdefault(name, len(kinds)) for name in names), 0])[codes]

    for header, cells in table.items():
        if vocabulary.heading(str(header)) == "format":
            kind = coded(cells, known_only=False)
    for column in found.get("distance", []):
        cells = table.iloc[:, column.position]
        words = coded(cells, known_only=True)
        if not others.keys() & {"swim_s", "bike_s"}:  # in a runner's table, Half is a half marathon
            words[cells.astype(TEXT).str.strip().str.lower().isin(["half", "70.3", "140.6"]).to_numpy()] = 0
        kind, km = np.where(kind > 0, kind, words), courses.kilometres(cells.where(words == 0), column, faults)
    legs = [others[name][0] for name in ("swim_km", "bike_km", "run_km") if name in others]
    if len(legs) > 1 and "distance" not in found:
        km = np.sum([parsing.kilometres(table.iloc[:, leg.position], leg, faults) for leg in legs], axis=0)
    return kind, list(kinds), km


def _shared(values: Any, race: Integers) -> Any:
    """Fill the blanks among `values` [row] in each race whose other rows agree."""
    if (blank := np.isnan(values)).all() or not blank.any():
        return values
    groups = pd.Series(values).groupby(race)
    least, most = groups.transform("min").to_numpy(), groups.transform("max").to_numpy()
    return np.where(blank, np.where(least == most, least, math.nan), values)
