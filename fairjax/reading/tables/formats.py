"""The distances that a triathlon's format, such as half or full, stands for."""

import logging

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.reading.cells import vocabulary

_LEGS = ("swim", "bike", "run")
# Sprints are not here, since their lengths vary too much.
STANDARD_KM = {"olympic": (1.5, 40.0, 10.0), "half": (1.9, 90.0, 21.1), "full": (3.8, 180.0, 42.2)}
# What people call each format, as `vocabulary.plain` leaves it.
_CALLED = {
    "sprint": ("sprint", "sprint distance"),
    "olympic": ("olympic", "olympic distance", "oly", "standard", "standard distance"),
    "half": ("half", "half distance", "half ironman", "half iron", "middle", "middle distance", "70 3", "ironman 70 3"),
    "full": ("full", "full distance", "full ironman", "ironman", "iron", "140 6", "ironman 140 6"),
}
NAMES = {word: name for name, words in _CALLED.items() for word in words}


def standard_distances(table: pd.DataFrame, legs: list[str], source: str) -> dict[str, Floats]:
    """Return each leg's km [row], if a column `format` names only standard triathlons. A blank one gives NaN."""
    columns = [cells for header, cells in table.items() if vocabulary.heading(str(header)) == "format"]
    if len(columns) != 1 or tuple(legs) != _LEGS:
        return {}
    codes, distinct = pd.factorize(columns[0])
    formats = [vocabulary.plain(cell) for cell in distinct]
    if not formats or not set(formats) <= STANDARD_KM.keys():
        return {}
    listed = ", ".join(
        f"{name} is {'/'.join(f'{km:g}' for km in STANDARD_KM[name])} km" for name in STANDARD_KM if name in formats
    )
    logging.getLogger("fairjax").warning(
        "%s gives no distances, so they are taken from its format: %s.", source, listed
    )
    return dict(zip(_LEGS, np.array([*(STANDARD_KM[name] for name in formats), [np.nan] * 3]).T[:, codes], strict=True))
