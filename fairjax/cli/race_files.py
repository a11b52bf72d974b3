"""The files of triathlon results that a command names."""

from pathlib import Path

import pandas as pd

from fairjax.cli import options
from fairjax.reading import Hints, read_triathlons
from fairjax.reading.subsets import Subset


def read_files(files: list[Path], distances: list[str], subset: Subset | None, hints: Hints) -> pd.DataFrame:
    """Read the files as one frame, given the text of each --distances."""
    return read_triathlons(files, [options.distances(text) for text in distances], subset, hints)
