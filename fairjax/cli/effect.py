"""`fairjax effect`."""

import logging
import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import fairjax
from fairjax.cli import options, reporting
from fairjax.errors import ConvergenceWarning, InputError, require_choice

_MODELS = "default, log, additive, m1 to m5, cornell, cornell_log or cornell_first_version."


def effect(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Files with a row for each result. With none, a simulated example."),
    ] = None,
    time: Annotated[str | None, Option(metavar="COLUMN", help="The times.")] = None,
    time_unit: options.TimeUnit = None,
    treatment: Annotated[
        list[str] | None, Option(metavar="COLUMN", help="Yes or no, names, or amounts. May be repeated.")
    ] = None,
    treated: Annotated[
        list[str] | None, Option(metavar="VALUE", help="The value that means yes, if it is a name. May be repeated.")
    ] = None,
    control: Annotated[
        list[str] | None, Option(metavar="VALUE", help="What it is compared with, among several. May be repeated.")
    ] = None,
    athlete: Annotated[str | None, Option(metavar="COLUMN", help="Who ran.")] = None,
    course: Annotated[str | None, Option(metavar="COLUMN", help="Where.")] = None,
    race: Annotated[str | None, Option(metavar="COLUMN", help="Which running of the course, such as the year.")] = None,
    date: Annotated[str | None, Option(metavar="COLUMN", help="Dates or years, for trends and adoption.")] = None,
    formula: Annotated[str | None, Option(metavar="TERMS", help="Further terms, as in 'age + (1 | coach)'.")] = None,
    covariate: Annotated[list[str] | None, Option(metavar="COLUMN", help="Adjust for this. May be repeated.")] = None,
    by: Annotated[str | None, Option(metavar="COLUMN|file", help="Fit each group apart, and compare them.")] = None,
    model: Annotated[str | None, Option(metavar="NAME", help=_MODELS)] = None,
    residuals: Annotated[str | None, Option(metavar="NAME", help="skewed, student or normal.")] = None,
    no_trend: Annotated[bool, Option("--no-trend", help="Allow for no trends over the dates.")] = False,
    no_slopes: Annotated[bool, Option("--no-slopes", help="Fit one effect for all athletes and courses.")] = False,
    prior_scale: Annotated[float | None, Option(metavar="X", help="Multiply the scale of every prior.")] = None,
    no_screen: options.NoScreen = False,
    compare: Annotated[bool, Option("--compare", help="Also test whether the effect varies.")] = False,
    sensitivity: Annotated[bool, Option("--sensitivity", help="Also refit under other models and priors.")] = False,
    within: Annotated[bool, Option("--within", help="Also estimate it within the athletes who switched.")] = False,
    ability: Annotated[bool, Option("--ability", help="Also give the effect for fast and slow athletes.")] = False,
    event_study: Annotated[bool, Option("--event-study", help="Also give each race around adoption.")] = False,
    each: Annotated[
        str | None, Option(metavar="athlete|course", help="Print each one's effect instead, as CSV.")
    ] = None,
    predict: Annotated[Path | None, Option(metavar="FILE", help="Print times for these rows instead, as CSV.")] = None,
    column: options.Columns = None,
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
    as_json: options.AsJson = False,
) -> None:
    """Find what a treatment, such as a shoe, does to a time."""
    from fairjax.cli import output
    from fairjax.effects import text
    from fairjax.inference.intervals import check_level

    files = files or []
    check_level(level)
    options.check_outputs([*files, predict, saved], save=save, report=report)
    hints = options.hints(column, None, None, sheet, encoding)
    if each is not None:
        require_choice("--each", each, ("athlete", "course"))
    plotted = {"sensitivity": sensitivity, "event_study": event_study}
    asked = plotted | {"compare": compare, "within": within, "ability": ability}
    if sum(map(bool, (each, predict, as_json or any(asked.values())))) > 1:
        raise InputError("--each and --predict print a CSV table alone. Use --save and --fit to ask one fit for more.")

    given: dict[str, Any] = {"time": time, "treatment": treatment or None, "athlete": athlete, "course": course}
    given |= {"race": race, "date": date}
    for role, headers in hints.columns.items():
        require_choice("What --column names", role, [*given, "ignore"])
        given |= {} if role == "ignore" else {role: headers[-1]}
    given |= {
        "time_unit": time_unit,
        "treated": treated or None,
        "covariates": covariate or None,
        "by": by,
        "model": model,
    }
    given |= {
        "control": control or None,
        "formula": formula,
        "residuals": residuals,
        "trend": False if no_trend else None,
    }
    given |= {"slopes": False if no_slopes else None, "screen": False if no_screen else None}
    given |= {"prior_scale": prior_scale, "seed": seed, "chains": chains, "draws": draws}
    given |= {"backend": backend, "precision": precision}
    settings = options.given(given)
    if saved and (files or settings):
        raise InputError("--fit answers from a saved fit, so it takes no files and no options for fitting.")
    fit = options.load(saved, "effects") if saved else _fit(files, settings | {"hints": hints})

    if save:
        fit.save(save)
    if plots:
        output.write_plots(fit.figures(level, **plotted), plots)
    answer = fit.to_dict(level, **asked) if report or not (each or predict) else {}
    if report:
        reporting.write(fit.page(answer), report, [*files, saved])
    if each or predict:
        table = fit.effect_by(each, level).reset_index() if each else fit.predict(predict, level)
        output.print_csv(table if each else output.for_people(table))
        logging.getLogger("fairjax").info("%s %s", fit.describe(), fit.verdict())
        return
    if as_json:
        output.print_json(answer)
    elif fit.converged:
        output.print_lines(text.as_lines(answer))
    fit.require_converged()


def _fit(files: list[Path], settings: dict[str, Any]) -> Any:
    from fairjax.effects import example

    if not files:
        if named := [name for name in ("time", "treatment", "athlete", "course", "race", "date") if name in settings]:
            raise InputError(f"--{named[0]} names a column of a file of results, and none was given.")
        settings = example.EXAMPLE_COLUMNS | settings
    if missing := [f"--{name}" for name in ("time", "treatment", "athlete") if name not in settings]:
        raise InputError(f"Name the column for each of {', '.join(missing)}.")
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return fairjax.effects.fit(files or example.example_results(), **settings)
