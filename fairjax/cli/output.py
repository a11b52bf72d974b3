"""Tables as text and as JSON, and plots as files, for any command."""

import logging
import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fairjax.errors import InputError


def rows(frame: pd.DataFrame) -> dict[str, Any]:
    """Each row by its label, with null for what JSON has no number for."""
    frame = frame.replace([math.inf, -math.inf], math.nan)
    return frame.astype(object).where(frame.notna(), None).to_dict("index")


def aligned(lines: Sequence[Sequence[str]]) -> list[str]:
    """Cells in columns: the first to the left, and the others to the right."""
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return ["   ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]).rstrip() for line in lines]


def write_plots(figures: Mapping[str, Any], folder: Path) -> None:
    """Each figure as NAME.png."""
    from fairjax.report.style import save

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    for name, figure in figures.items():
        save(figure, folder / f"{name}.png")
    logging.getLogger("fairjax").info(
        "Wrote %s to %s.", ", ".join(f"{name}.png" for name in figures) or "nothing", folder
    )
