"""Central intervals of draws."""

from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from fairjax.errors import InputError

DEFAULT_LEVEL = 0.9


def check_level(level: float) -> None:
    """Refuse a level that is not a probability."""
    if not isinstance(level, Real) or not 0 < level < 1:
        raise InputError(f"level must lie between 0 and 1, as in 0.9 for a 90% interval; got {level!r}.")


def interval(draws: NDArray[Any], level: float) -> dict[str, NDArray[np.float64]]:
    """Median, lower and upper along the last axis. Each is one of the draws, so an infinite draw spoils no other."""
    check_level(level)
    values = np.quantile(np.sort(draws), [0.5, (1 - level) / 2, (1 + level) / 2], axis=-1, method="inverted_cdf")
    return dict(zip(("median", "lower", "upper"), values.astype(float), strict=True))
