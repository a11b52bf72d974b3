"""A course's distance and climb, as people type them."""

import math
import re
import unicodedata
from typing import Any

import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import parsing, vocabulary
from fairjax.reading.cells.units import KILOMETRES, KM_PER_MILE, MARATHON_KM, parse_distance
from fairjax.reading.faults import Faults
from fairjax.reading.tables.columns import Column

_METRES = {"m": 1.0, "metres": 1.0, "meters": 1.0, "ft": 0.3048, "feet": 0.3048, "'": 0.3048}
_NAMED = dict.fromkeys(vocabulary.HALF_MARATHONS | {"half"}, MARATHON_KM / 2)
_NAMED |= {"marathon": MARATHON_KM, "mile": KM_PER_MILE}
_HEIGHT = re.compile(r"(-?\d[\d., ]*?) ?([a-z]+|')?\.?")
_THOUSANDS = re.compile(r"(?<=\d)[.,\s](?=\d{3}\b)")
# No race is 50 m long, so 5M is five miles.
_SHORTEST_KM = 0.05


def distance(text: str) -> float:
    """Return the kilometres in a race's distance, such as `5 miles`, `5M`, `10K` or `half marathon`."""
    km = _NAMED.get(words := vocabulary.plain(text)) or parse_distance(text)
    return km * 1000 * KM_PER_MILE if km <= _SHORTEST_KM and words.endswith("m") else km


def kilometres(cells: pd.Series, column: Column, faults: Faults) -> Floats:
    """Parse `cells` [row] as distances in kilometres. A bare number takes the unit that ends the header."""
    unit = KILOMETRES.get(_last_word(column))

    def parse(cell: Any) -> float:
        cell = _narrow(cell)
        if vocabulary.plain(cell) in vocabulary.UNKNOWN or (value := parsing.bare(cell)) == 0:
            return math.nan
        if value is None:
            return distance(str(cell))
        if unit is None:
            raise InputError("a distance needs a unit. Put one in the header, as in distance_km or Distance (miles).")
        return parse_distance(f"{cell}m") if unit == KILOMETRES["m"] and value > 0 else value * unit

    return parsing.each(cells, column, faults, parse)


def climb(cells: pd.Series, column: Column, faults: Faults) -> Floats:
    """Parse `cells` [row] as heights in metres. A bare number takes the unit that ends the header."""

    def parse(cell: Any) -> float:
        if (words := vocabulary.plain(cell)) in vocabulary.UNKNOWN:
            return math.nan
        text = "0" if words == "flat" else str(_narrow(cell)).strip().lower().replace("\u2019", "'")
        match = _HEIGHT.fullmatch(_THOUSANDS.sub("", text) if isinstance(cell, str) else text)
        if not match or (value := parsing.bare(match[1])) is None:
            raise InputError("that is not a climb. Write a number with a unit, as in 350m or 1200ft.")
        if (unit := _METRES.get(match[2] or _last_word(column))) is None and value:
            raise InputError("a climb needs a unit. Put one in the header, as in climb_m or Climb (ft).")
        return value * (unit or 1)

    return parsing.each(cells, column, faults, parse)


def _narrow(cell: Any) -> Any:
    """Return a cell with any full-width characters in their usual form."""
    return unicodedata.normalize("NFKC", cell) if isinstance(cell, str) else cell


def _last_word(column: Column) -> str:
    return vocabulary.heading(column.header).rpartition(" ")[2]
