"""The rows of one group that are fitted, with an account of the others."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.effects import checks, influence, observations
from fairjax.effects.observations import Columns
from fairjax.errors import InputError
from fairjax.inference.compilation import one_blas_thread
from fairjax.mixed.design import Design
from fairjax.mixed.estimation import Search
from fairjax.reading import outliers, screening

_ROUNDS = 10


class Selection(NamedTuple):
    """The `design` of the rows kept, its covariates' `levels`, the `counts` of rows, and the `search` for its modes."""

    design: Design
    levels: dict[str, list[str]]
    counts: dict[str, Any]
    search: Search


def select(
    rows: pd.DataFrame,
    group: str,
    columns: Columns,
    build: Callable[[pd.DataFrame], tuple[Design, dict[str, list[str]]]],
    screen: bool,
    precision: str,
) -> Selection:
    """Set aside the tidy rows that cannot be used and, with `screen`, the outliers. `build` makes a design of rows."""
    prefix, reasons = group and f"{group}: ", observations.unusable(rows, columns, screen)
    keep, set_aside = screening.count(reasons, prefix, None, rows.index)
    kept = keep.copy()
    try:
        for attempt in range(_ROUNDS + 1):
            checks.require_rows(int(kept.sum()), set_aside)
            design, levels = build(rows[kept])
            with one_blas_thread():
                search = Search.of(design, precision)
                checks.require_noise(design, sd := search.sd)
                if not screen or attempt == _ROUNDS or not len(found := influence.outliers(design, sd)):
                    break
            kept[np.flatnonzero(kept)[found]] = False
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None

    removed = rows[keep & ~kept]
    outliers.report(named := outliers.name(removed.index, removed["athlete"], removed[["seconds"]].to_numpy()), prefix)
    if named:
        set_aside[outliers.REASON] = len(named)
    counts = {"read": len(rows), "used": int(kept.sum()), "set_aside": set_aside, "screened": bool(screen)}
    return Selection(design, levels, counts | ({"outliers": named} if named else {}), search)
