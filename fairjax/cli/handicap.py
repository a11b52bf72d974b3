"""`fairjax handicap`."""

import dataclasses
import logging
import re
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import fairjax
from fairjax.cli import flags, options, reporting
from fairjax.errors import ConvergenceWarning, InputError, require_choice

_SHOWN = ("times", "sheet", "races", "runners", "names")
# A chance of winning this many times the average is worth a remark.
_UNEVEN = 4
_log = logging.getLogger("fairjax")


def handicap(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE",
            help="Results: one table, or a file or sheet for each race, or a folder. With --fit, later results to add. "
            "With none, a simulated example.",
        ),
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="default, or published for least squares.")] = None,
    aliases: Annotated[Path | None, Option(metavar="FILE", help="Which names are one person.")] = None,
    show: Annotated[str | None, Option(metavar="|".join(_SHOWN), help="The table to print.  [default: times]")] = None,
    predict: Annotated[Path | None, Option(metavar="ENTRIES", help="Print times for a coming race.")] = None,
    start_list: Annotated[
        str | None, Option(metavar="RACE", help="Print staggered starts for a race like this one.")
    ] = None,
    typical: Annotated[
        str | None, Option(metavar="TIME", help="Or for one that takes the average runner this long.")
    ] = None,
    entrants: Annotated[
        Path | None, Option(metavar="FILE", help="Who starts. Alone, it prints starts for the race that it describes.")
    ] = None,
    every: Annotated[str | None, Option(metavar="TIME", help="Round the starts to this, as in 10s.")] = None,
    equal_chances: Annotated[bool, Option("--equal-chances", help="Start so that all are as likely to win.")] = False,
    equivalents: Annotated[
        str | None, Option(metavar="DISTANCES", help="Print times at these flat distances, as in 10km,13.1mi.")
    ] = None,
    distance: Annotated[
        str | None, Option(metavar="LENGTH", help="For that, the races' length if the results lack it.")
    ] = None,
    backtest: Annotated[bool, Option("--backtest", help="Replay past races, beside the usual rules.")] = False,
    form: Annotated[list[str] | None, Option(metavar="RUNNER", help="Add a runner's form to --plots.")] = None,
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

    files, hints = files or [], options.hints(column, time_unit, None, sheet, encoding)
    inputs = [*files, aliases, predict, entrants, saved]
    # A fit that takes new results may be saved over itself.
    options.check_outputs(inputs[:-1] if files else inputs, save=save, report=report)
    require_choice("--show", show or "times", _SHOWN)
    starting = bool(start_list or typical or entrants)
    asked = {"--show": show, "--predict": predict, "--equivalents": equivalents, "--backtest": backtest}
    if len(tables := [name for name, given in (asked | {"a start list": starting}).items() if given]) > 1:
        raise InputError(
            f"{tables[0]} and {tables[1]} each print a table. Use --save and --fit to ask one fit for both."
        )
    if (every or equal_chances) and not starting:
        raise InputError(
            "--every and --equal-chances are for a start list, which needs --start-list, --typical or --entrants."
        )
    if distance and not equivalents:
        raise InputError("--distance is for --equivalents.")
    if form and not plots:
        raise InputError("--form adds a plot, so it needs --plots and a folder.")
    given: dict[str, Any] = {"model": model, "screen": False if no_screen else None, "seed": seed, "chains": chains}
    settings = options.given(given | {"draws": draws, "backend": backend, "precision": precision})
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        fit = _updated(saved, files, aliases, hints, settings) if saved else _fitted(files, aliases, hints, settings)

    # A fit that failed is kept for inspection, but never in place of one that did not.
    if save and (fit.converged or not (saved and save.exists() and save.samefile(saved))):
        fit.save(save)
    elif saved and files and not save:
        _log.info("%s is as it was. To keep the new results in it, add --save.", saved)
    fit.require_converged()
    starts = None
    if starting:
        rules = {"every": every or "1s", "equal_chances": equal_chances, "level": level, "hints": hints}
        table = starts = fit.start_list(start_list, typical=typical, entrants=entrants, **rules)
    elif predict:
        table = fit.predict(predict, level, hints=hints)
    elif equivalents:
        table = fit.equivalents(re.split(r"(?<=[^\d\s]) *[,;] *", equivalents), level, distance=distance)
    else:
        table = fit.backtest(level) if backtest else _shown(fit, show, level)
    if plots:
        figures = {"form-" + "-".join(re.findall(r"\w+", name)): fit.plot_form(name, level) for name in form or []}
        output.write_plots({"races": fit.plot_races(level), "checks": fit.plot_checks()} | figures, plots)
    if report:
        from fairjax.handicap import report as layout

        page = fit.page(level, starts)
        details = layout.predictions(table, level) if predict else layout.backtest(table) if backtest else page.details
        answer = [*map(flags.with_flags, page.answer)]
        reporting.write(dataclasses.replace(page, answer=answer, details=details), report, inputs)
    if starts is not None and not equal_chances and (chances := starts["p_win"]).max() * chances.count() > _UNEVEN:
        favourite = starts["runner"][chances.idxmax()], 100 * chances.max()
        _log.info(
            "%r has a %.0f%% chance of winning, being hard to predict. --equal-chances evens that out.", *favourite
        )
    _log.info("%s %s", fit.describe(), fit.verdict())
    output.print_csv(table if show == "sheet" else output.for_people(table))


def _fitted(files: list[Path], aliases: Path | None, hints: Any, settings: dict[str, Any]) -> Any:
    if not files:
        _log.info("No file was given, so this is a simulated club.")
    return fairjax.handicap.fit(files or fairjax.handicap.example_times(), aliases=aliases, hints=hints, **settings)


def _updated(saved: Path, files: list[Path], aliases: Path | None, hints: Any, settings: dict[str, Any]) -> Any:
    """Open a saved fit, and add the results in any `files`."""
    if aliases and not files:
        raise InputError("Aliases change who is who, so give the results again with --aliases, and without --fit.")
    if settings:
        raise InputError("--fit goes on from a saved fit, so it takes no options for fitting.")
    fit = options.load(saved, "handicap")
    return fit.update(files, aliases=aliases, hints=hints) if files else fit


def _shown(fit: Any, show: str | None, level: float) -> Any:
    """Return the table that --show names. By default that is every runner in every race, unless those are too many."""
    from fairjax.handicap.tables import MAX_PAIRS
    from fairjax.reading.writing import with_clock_times

    if show is None and len(fit.coords["runner"]) * len(fit.coords["race"]) > MAX_PAIRS:
        _log.info("There are too many pairs of a runner and a race to print, so these are the runners' ratings.")
        show = "runners"
    if show == "sheet":
        return with_clock_times(fit.sheet(), {race: f"{race} (h:mm:ss)" for race in fit.coords["race"]})
    if show == "names":
        return fit.names()
    return {"times": fit.predict, "races": fit.races, "runners": fit.runners}[show or "times"](level=level)
