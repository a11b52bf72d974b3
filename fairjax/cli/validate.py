"""`fairjax validate`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import fairjax
from fairjax.cli import options
from fairjax.errors import InputError, require_choice

_DESIGNS = "Hide splits from random mats, after one time, or as the paper did; or score every live answer."


def validate(
    files: Annotated[list[Path], typer.Argument(metavar="FILE", help="Splits of past races, the oldest first.")],
    method: Annotated[
        list[str] | None, Option(metavar="NAME|all", help="May be repeated.  [default: default, knn, constant-pace]")
    ] = None,
    design: Annotated[str, Option(metavar="cut|stop|paper|live", help=_DESIGNS)] = "cut",
    at: Annotated[
        str | None,
        Option(metavar="TIME", help="The time of the stop; for live, several.  [default: the median finish]"),
    ] = None,
    hold_out: Annotated[
        int, Option(metavar="N", help="Project this many of the last races, each from those before.")
    ] = 1,
    masks: Annotated[int, Option(metavar="N", help="Repeat the random hiding this often.")] = 1,
    distance: options.Distance = None,
    distances: options.Legs = None,
    careers: options.Careers = None,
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
    from fairjax.pacing.validation import COMPARED, DESIGNS

    require_choice("design", design, (*DESIGNS, "live"))
    shared: dict[str, Any] = {"level": level, "distance": distance, "seed": seed or 0}
    shared["distances"] = options.distances(distances) if distances else None
    shared["hints"] = options.hints(column, time_unit, layout, sheet, encoding)
    if design == "live":
        if method or plots or (hold_out, masks) != (1, 1):
            raise InputError(
                "--design live scores the default, so it takes no --method, --hold-out, --masks or --plots."
            )
        moments = at.split(",") if at else None
        table = fairjax.pacing.validate_live(files, at=moments, careers=options.careers(careers), **shared)
    elif careers:
        raise InputError("--careers needs --design live.")
    else:
        names = [name.strip() for text in method or COMPARED for name in text.split(",")]
        methods = fairjax.pacing.METHODS if "all" in names else names
        table = fairjax.pacing.validate(files, methods, design=design, at=at, hold_out=hold_out, masks=masks, **shared)
    if plots:
        output.write_plots({"errors": fairjax.pacing.plot_errors(table)}, plots)
    if as_json:
        output.print_json(validation_report.to_dict(table))
    else:
        output.print_lines((validation_report.live_lines if design == "live" else validation_report.as_lines)(table))
