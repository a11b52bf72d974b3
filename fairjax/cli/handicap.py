"""`fairjax handicap`."""

import logging
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import fairjax
from fairjax.cli import options, reporting
from fairjax.errors import ConvergenceWarning, InputError, require_choice


def handicap(
    file: Annotated[
        Path | None,
        typer.Argument(
            metavar="FILE",
            help="Runner, race and time, or a sheet of runners by races. With none, a simulated example.",
        ),
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="default, or published for least squares.")] = None,
    show: Annotated[
        str | None, Option(metavar="times|sheet|races|runners", help="The table to print.  [default: times]")
    ] = None,
    start_list: Annotated[
        str | None, Option(metavar="RACE", help="Print staggered starts for a race like this one.")
    ] = None,
    typical: Annotated[
        str | None, Option(metavar="TIME", help="Or for one that takes the average runner this long.")
    ] = None,
    entrants: Annotated[Path | None, Option(metavar="FILE", help="Who starts.  [default: everyone]")] = None,
    every: Annotated[str | None, Option(metavar="TIME", help="Round the starts to this, as in 10s.")] = None,
    no_screen: options.NoScreen = False,
    column: options.Columns = None,
    time_unit: options.TimeUnit = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    level: options.Level = 0.9,
    seed: options.Seed = None,
    chains: options.Chains = None,
    draws: options.Draws = None,
    backend: options.Metropolis = None,
    precision: options.Precision = None,
    save: options.Save = None,
    saved: options.Saved = None,
    plots: options.Plots = None,
    report: options.Report = None,
) -> None:
    """Find what each of a club's runners would do in each race."""
    from fairjax.cli import output
    from fairjax.reading.writing import with_clock_times

    inputs, hints = [file, entrants, saved], options.hints(column, time_unit, None, sheet, encoding)
    options.check_outputs(inputs, save=save, report=report)
    require_choice("--show", show or "times", ("times", "sheet", "races", "runners"))
    if (starting := bool(start_list or typical)) and show:
        raise InputError("--show and a start list each print a table. Use --save and --fit to ask one fit for both.")
    if (entrants or every) and not starting:
        raise InputError("--entrants and --every are for a start list, which needs --start-list or --typical.")
    given: dict[str, Any] = {"model": model, "screen": False if no_screen else None, "seed": seed, "chains": chains}
    settings = options.given(given | {"draws": draws, "backend": backend, "precision": precision})
    if saved and (file or settings):
        raise InputError("--fit answers from a saved fit, so it takes no file and no options for fitting.")
    log = logging.getLogger("fairjax")
    if not (saved or file):
        log.info("No file was given, so this is a simulated club.")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit = (
            options.load(saved, "handicap")
            if saved
            else fairjax.handicap.fit(file or fairjax.handicap.example_times(), hints=hints, **settings)
        )

    if save:
        fit.save(save)
    fit.require_converged()
    starts = (
        fit.start_list(start_list, typical=typical, entrants=entrants, every=every or "1s", level=level, hints=hints)
        if starting
        else None
    )
    tables = {"times": fit.predict, "sheet": lambda _: fit.sheet(), "races": fit.races, "runners": fit.runners}
    table = tables[show or "times"](level) if starts is None else starts
    if plots:
        output.write_plots({"races": fit.plot_races(level), "checks": fit.plot_checks()}, plots)
    if report:
        reporting.write(fit.page(level, starts), report, inputs)
    log.info("%s %s", fit.describe(), fit.verdict())
    if show == "sheet":
        output.print_csv(with_clock_times(table, {race: f"{race} (h:mm:ss)" for race in fit.coords["race"]}))
    else:
        output.print_csv(output.for_people(table))
