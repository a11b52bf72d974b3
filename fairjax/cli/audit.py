"""`fairjax audit`."""

import logging
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import fairjax
from fairjax.cli import options
from fairjax.errors import InputError
from fairjax.files import replacing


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
    level: options.Level = 0.9,
    seed: options.Seed = None,
    chains: options.Chains = None,
    draws: options.Draws = None,
    backend: options.Backend = None,
    precision: options.Precision = None,
    as_json: options.AsJson = False,
) -> None:
    """Show which leg decides a race, and what a fair version of it would be."""
    from fairjax.cli import audit_output
    from fairjax.results import read_results, to_csv

    options.check_output(standings, list(filter(None, [file, saved])))
    if standings and not file:
        raise InputError("--standings needs a file of results.")
    course = None if distances is None else options.distances(distances)
    given: dict[str, Any] = {"seed": seed, "chains": chains, "draws": draws, "backend": backend, "precision": precision}
    found = fairjax.triathlon.audit(
        read_results(file, course) if file else None,
        None if file else course,
        population=options.load(saved, "triathlon") if saved else None,
        anchor=options.by_leg(anchor, "--anchor"),
        criterion=criterion,
        subset=options.subset(only),
        screen=not no_screen,
        level=level,
        **{name: value for name, value in given.items() if value is not None},
    )
    print(audit_output.as_json(found, level) if as_json else audit_output.as_text(found, level))
    if standings:
        if found.standings is None:
            raise InputError(f"There is no fair version of this race, so {standings} was not written.")
        with replacing(standings) as scratch:
            scratch.write_text(to_csv(found.standings), encoding="utf-8")
        logging.getLogger("fairjax").info("Wrote the standings to %s.", standings)
