"""When a runner who has not finished will finish, or would have."""

from __future__ import annotations

from typing import TYPE_CHECKING

from fairjax.pacing.careers import read_careers
from fairjax.pacing.example import example_splits, example_triathlon
from fairjax.pacing.fitting import fit
from fairjax.pacing.flags import review
from fairjax.pacing.live import Live
from fairjax.pacing.methods import METHODS
from fairjax.pacing.qualifying import count_qualifiers
from fairjax.pacing.replay import validate_live
from fairjax.pacing.result import PacingFit
from fairjax.pacing.validation import validate

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

__all__ = [
    "METHODS",
    "Live",
    "PacingFit",
    "count_qualifiers",
    "example_splits",
    "example_triathlon",
    "fit",
    "plot_errors",
    "read_careers",
    "review",
    "validate",
    "validate_live",
]


def plot_errors(table: pd.DataFrame) -> Figure:
    """Plot each method's mean absolute error and coverage by checkpoint, from the `table` that `validate` returns."""
    from fairjax.pacing import plots

    return plots.errors(table)
