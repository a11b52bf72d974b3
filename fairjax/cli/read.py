"""`fairjax read`."""

import sys
from pathlib import Path
from typing import Annotated

import typer

from fairjax.cli import options


def read(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="A CSV file of results, gzipped or not.")],
    distances: Annotated[str | None, typer.Option(metavar="LEG=DISTANCE,...", help=options.DISTANCES_HELP)] = None,
) -> None:
    """Print a file of results as tidy CSV, in seconds and km."""
    from fairjax.results import read_results, to_csv

    sys.stdout.write(to_csv(read_results(file, None if distances is None else options.distances(distances))))
