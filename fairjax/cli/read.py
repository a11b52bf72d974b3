"""`fairjax read`."""

from pathlib import Path
from typing import Annotated

import typer

from fairjax.cli import options


def read(
    file: Annotated[Path, typer.Argument(metavar="FILE", help="Results as CSV, a workbook, JSON, HTML or Parquet.")],
    distances: Annotated[str | None, typer.Option(metavar="LEG=DISTANCE,...", help=options.DISTANCES_HELP)] = None,
    distance: options.Distance = None,
    only: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN=VALUE,...", help="The rows that --distances are for.")
    ] = None,
    column: options.Columns = None,
    time_unit: options.TimeUnit = None,
    layout: options.Layout = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
) -> None:
    """Print a file of results as tidy CSV, in seconds and km."""
    from fairjax.cli import output
    from fairjax.reading import read_results

    if distances and "=" not in distances and distance is None:
        distances, distance = None, distances
    legs, hints = (
        None if distances is None else options.distances(distances),
        options.hints(column, time_unit, layout, sheet, encoding),
    )
    output.print_csv(read_results(file, legs, distance=distance, subset=options.subset(only), hints=hints))
