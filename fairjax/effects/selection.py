"""The rows of one group that are fitted, with an account of the others."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Integers
from fairjax.effects import checks, observations
from fairjax.effects.columns import Columns
from fairjax.effects.design import Design
from fairjax.errors import InputError
from fairjax.inference import compilation
from fairjax.mixed import core, estimation
from fairjax.mixed.search import Mode
from fairjax.reading import outliers, screening

_ROUNDS = 10
# An outlier's studentised residual is over this, and it raises the residuals' SD by this share.
_GROSS, _INFLATION = 6.0, 0.03


class Selection(NamedTuple):
    """The `design` of the rows kept, its covariates' `levels`, the `counts` of rows, and the design's `mode`."""

    design: Design
    levels: dict[str, list[str]]
    counts: dict[str, Any]
    mode: Mode


def select(
    rows: pd.DataFrame,
    group: str,
    columns: Columns,
    build: Callable[[pd.DataFrame], tuple[Design, dict[str, list[str]]]],
    screen: bool,
    trend: bool,
    progress: bool,
) -> Selection:
    """Set aside the tidy rows that cannot be used and, with `screen`, the outliers.

    `build` makes a design of rows, and `trend` says whether its model will have one.
    """
    prefix, reasons = group and f"{group}: ", observations.unusable(rows, columns, screen, trend)
    keep, set_aside = screening.count(reasons, prefix, None, rows.index)
    kept = keep.copy()
    try:
        for attempt in range(_ROUNDS + 1):
            checks.require_rows(int(kept.sum()), set_aside)
            design, levels = build(rows[kept])
            mode = estimation.find_mode(design.mixed, progress)
            if not screen or attempt == _ROUNDS or not len(found := _outliers(design, mode)):
                break
            kept[np.flatnonzero(kept)[found]] = False
    except InputError as error:
        raise InputError(f"{prefix}{error}") from None

    removed = rows[keep & ~kept]
    outliers.report(named := outliers.name(removed.index, removed["athlete"], removed[["seconds"]].to_numpy()), prefix)
    if named:
        set_aside[outliers.REASON] = len(named)
    counts = {"read": len(rows), "used": int(kept.sum()), "set_aside": set_aside, "screened": bool(screen)}
    return Selection(design, levels, counts | ({"outliers": named} if named else {}), mode)


def _outliers(design: Design, mode: Mode) -> Integers:
    """Return the positions of the rows to set aside next, by how far each is from what the others predict.

    An outlier makes its neighbours look odd too, so only the worst row of any athlete or race is given, and the caller
    asks again without those.
    """
    mixed, count = design.mixed, len(design.response)
    mean, variance = map(mixed.layout.in_rows, compilation.to_host(mode.point.cavity))
    squares = (mixed.observed.y - mean) ** 2 / (variance + core.variances(mode.point.parameters, mixed.priors).residual)
    size = np.sqrt(squares * (count - 1) / np.maximum(squares.sum() - squares, 1e-300))
    t_correction = 1 + 2.5 / max(count - len(design.observed.labels["athlete"]), 3)  # as Student's t is than the normal
    rows = np.flatnonzero((size > _GROSS * t_correction) & (size**2 / (2 * count) > _INFLATION))
    rows = rows[np.argsort(-size[rows], kind="stable")]
    for factor in ("athlete", "race"):
        if len(design.observed.labels[factor]) > 1:
            rows = rows[np.sort(np.unique(design.observed.codes[factor][rows], return_index=True)[1])]
    return rows
