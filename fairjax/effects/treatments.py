"""A treatment column that holds names, such as those of shoes, and which of them are compared."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import vocabulary
from fairjax.reading.tables import named

_MOST_LISTED = 12


def as_list(control: str | Sequence[str] | None, treated: str | None) -> list[str]:
    """Check the argument `control` against `treated`, and return it as a list of names."""
    names = [] if control is None else [*map(str, control if isinstance(control, list | tuple) else [control])]
    if names and treated is None:
        raise InputError("`control=...` needs `treated=...`, the value that it is compared with.")
    if treated is not None and (named.positions(pd.Series([treated]), names) >= 0).any():
        raise InputError(f"{treated!r} cannot be both treated and a control.")
    return names


def levels(values: pd.Series) -> Any:
    """Return each row's treatment as a label, which is missing if unknown. The word `None` is a treatment."""
    codes, distinct = pd.factorize(named.labels(values))
    unknown = vocabulary.UNKNOWN - {"none"}
    return pd.array([*(None if vocabulary.plain(name) in unknown else name for name in distinct), None], "str").take(
        codes
    )


def coded(names: Any, treated: str, control: Sequence[str]) -> Floats:
    """Code the `names` [row] as 1 if treated, 0 if a control, and otherwise NaN. With no `control`, all others are."""
    places = named.positions(pd.Series(names), [treated, *control])
    controls = places > 0 if control else pd.notna(names)
    return np.select([places == 0, controls], [1.0, 0.0], np.nan)


def controls(names: pd.Series, column: str, treated: str, control: Sequence[str]) -> list[str]:
    """Return the names that `treated` is compared with: those in `control`, or else the only other one.

    `names` [row] are the treatments in the data, and `column` is their header, for messages.
    """
    counts = names.value_counts()
    keys = named.keys(counts.index.to_series())
    # Spellings of one name are counted together, under the commonest.
    counts = counts.groupby(keys.array, sort=False).transform("sum")[~keys.duplicated().to_numpy()]
    listed = ", ".join(f"{name!r} ({count:,})" for name, count in counts[:_MOST_LISTED].items())
    wanted = pd.Series([treated, *control])
    if (missing := wanted[named.positions(wanted, list(counts.index)) < 0]).size:
        raise InputError(f"No row has the {column} {' or '.join(map(repr, missing))}. Its values are {listed}.")
    others = list(counts.index[named.positions(counts.index.to_series(), [treated]) < 0])
    if not control and len(others) > 1:
        raise InputError(
            f"The column {column!r} has {len(counts):,} values: {listed}. Say which {treated!r} is compared with, as "
            f"in `control={others[0]!r}`. Give several to pool them; other rows are set aside."
        )
    if control and (left := np.array(others, object)[named.positions(pd.Series(others), list(control)) < 0].tolist()):
        logging.getLogger("fairjax").info("Not compared: %s.", ", ".join(map(repr, left[:_MOST_LISTED])))
    return list(control or others)
