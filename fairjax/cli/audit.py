"""`fairjax audit`."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import fairjax
from fairjax.cli import options, reporting
from fairjax.errors import InputError


def audit(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="One race's results. With none, a planned course is audited.")
    ] = None,
    distances: Annotated[str | None, Option(metavar="LEG=DISTANCE,...", help=options.DISTANCES_HELP)] = None,
    anchor: options.Anchor = None,
    criterion: options.Criterion = "sd",
    only: options.Only = None,
    no_screen: options.NoScreen = False,
    standings: Annotated[Path | None, Option(metavar="FILE.csv", help="Write each place on the fair course.")] = None,
    saved: Annotated[Path | None, Option("--fit", metavar="FILE.nc", help="Use this fit as the reference.")] = None,
    column: options.Columns = None,
    time_unit: options.TimeUnit = None,
    layout: options.Layout = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    level: options.Level = 0.9,
    seed: options.Seed = None,
    chains: options.Chains = None,
    draws: options.Draws = None,
    backend: options.Backend = None,
    precision: options.Precision = None,
    report: options.Report = None,
    as_json: options.AsJson = False,
) -> None:
    """Show which leg decides a race, and what a fair version of it would be."""
    from fairjax.cli import output
    from fairjax.triathlon import audit_report

    options.check_outputs([file, saved], report=report, others=[standings])
    hints = options.hints(column, time_unit, layout, sheet, encoding)
    if standings and not file:
        raise InputError("--standings needs a file of results.")
    course = None if distances is None else options.distances(distances)
    given: dict[str, Any] = {"seed": seed, "chains": chains, "draws": draws, "backend": backend, "precision": precision}
    found = fairjax.triathlon.audit(
        file,
        course,
        population=options.load(saved, "triathlon") if saved else None,
        anchor=options.by_leg(anchor, "--anchor"),
        criterion=criterion,
        subset=options.subset(only),
        screen=not no_screen,
        level=level,
        hints=hints,
        **options.given(given),
    )
    if as_json:
        output.print_json(found.to_dict())
    else:
        output.print_lines(audit_report.as_lines(found))
    if report:
        reporting.write(found.page(), report, [file, saved])
    if standings:
        if found.standings is None:
            raise InputError(f"There is no fair version of this race, so {standings} was not written.")
        output.write_csv(output.for_people(found.standings), standings, "the standings")
