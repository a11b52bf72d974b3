"""`fairjax validate`."""

from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import fairjax
from fairjax.cli import options


def validate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Splits of past races, the oldest first.")],
    method: Annotated[
        list[str] | None, Option(metavar="NAME|all", help="May be repeated.  [default: default, knn, constant-pace]")
    ] = None,
    design: Annotated[
        str, Option(metavar="cut|stop|paper", help="Hide splits from random mats, after one time, or as the paper did.")
    ] = "cut",
    at: Annotated[
        str | None, Option(metavar="TIME", help="The time of the stop.  [default: the median finish]")
    ] = None,
    hold_out: Annotated[
        int, Option(metavar="N", help="Project this many of the last races, each from those before.")
    ] = 1,
    masks: Annotated[int, Option(metavar="N", help="Repeat the random hiding this often.")] = 1,
    distance: options.Distance = None,
    column: options.Columns = None,
    time_unit: options.TimeUnit = None,
    layout: options.Layout = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    level: options.Level = 0.9,
    seed: options.Seed = None,
    plots: options.Plots = None,
    as_json: options.AsJson = False,
) -> None:
    """Score the projection methods on runners whose finish is known."""
    from fairjax.cli import output
    from fairjax.pacing import validation_report
    from fairjax.pacing.validation import COMPARED

    names = [name.strip() for text in method or COMPARED for name in text.split(",")]
    table = fairjax.pacing.validate(
        files,
        fairjax.pacing.METHODS if "all" in names else names,
        design=design,
        at=at,
        hold_out=hold_out,
        masks=masks,
        level=level,
        distance=distance,
        seed=seed or 0,
        hints=options.hints(column, time_unit, layout, sheet, encoding),
    )
    if plots:
        output.write_plots({"errors": fairjax.pacing.plot_errors(table)}, plots)
    if as_json:
        output.print_json(validation_report.to_dict(table))
    else:
        output.print_lines(validation_report.as_lines(table))
