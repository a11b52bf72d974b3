"""The distances that a triathlon's format, such as half or full, stands for."""

import logging

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.reading.cells import vocabulary

_LEGS = ("swim", "bike", "run")
# Sprints are not here, since their lengths vary too much.
_KM = {"olympic": (1.5, 40.0, 10.0), "half": (1.9, 90.0, 21.1), "full": (3.8, 180.0, 42.2)}


def standard_distances(table: pd.DataFrame, legs: list[str], source: str) -> dict[str, Floats]:
    """Return each leg's km [row], if a column `format` names only standard triathlons. A blank one gives NaN."""
    columns = [cells for header, cells in table.items() if vocabulary.heading(str(header)) == "format"]
    if len(columns) != 1 or tuple(legs) != _LEGS:
        return {}
    codes, distinct = pd.factorize(columns[0])
    formats = [vocabulary.plain(cell) for cell in distinct]
    if not formats or not set(formats) <= _KM.keys():
        return {}
    listed = ", ".join(f"{name} is {'/'.join(f'{km:g}' for km in _KM[name])} km" for name in _KM if name in formats)
    logging.getLogger("fairjax").warning(
        "%s gives no distances, so they are taken from its format: %s.", source, listed
    )
    return dict(zip(_LEGS, np.array([*(_KM[name] for name in formats), [np.nan] * 3]).T[:, codes], strict=True))
