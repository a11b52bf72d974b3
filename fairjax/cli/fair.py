"""`fairjax fair`."""

import warnings
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import fairjax
from fairjax.cli import options, reporting
from fairjax.errors import ConvergenceWarning, InputError, require_choice

_DISTANCES = (
    f"{options.DISTANCES_HELP} Give it once, or once for each such file. With limits and no file, the present course."
)


def fair(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="Files of results. With none, the reference fit answers."),
    ] = None,
    anchor: options.Anchor = None,
    sd: Annotated[str | None, Option(metavar="TIME", help="Or give every leg this SD, as in 8min.")] = None,
    total: Annotated[str | None, Option(metavar="TIME", help="Or fix the legs' mean total, as in 2h30m.")] = None,
    criterion: options.Criterion = "sd",
    shortest: Annotated[str | None, Option("--min", metavar="LEG=DISTANCE,...", help="Lower bounds on legs.")] = None,
    longest: Annotated[str | None, Option("--max", metavar="LEG=DISTANCE,...", help="Upper bounds on legs.")] = None,
    lap: Annotated[str | None, Option(metavar="LEG=DISTANCE,...", help="Legs made of whole laps this long.")] = None,
    distances: Annotated[
        list[str] | None,
        Option(
            metavar="LEG=DISTANCE,...",
            help=_DISTANCES,
        ),
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="hierarchical (the default), thesis or published.")
    ] = None,
    curve: Annotated[str | None, Option(metavar="NAME", help="power (the default), shifted or thesis.")] = None,
    only: options.Only = None,
    prior: Annotated[
        list[str] | None, Option(metavar="LEG.NAME=MEAN,SD", help="Change a thesis prior, as in swim.alpha=20,10.")
    ] = None,
    no_screen: options.NoScreen = False,
    no_reference: Annotated[bool, Option("--no-reference", help="Fit the files alone, however few the races.")] = False,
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
    save: options.Save = None,
    saved: options.Saved = None,
    plots: options.Plots = None,
    report: options.Report = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the distances at which every leg's time has the same SD."""
    from fairjax.cli import output, race_files
    from fairjax.inference.intervals import check_level
    from fairjax.triathlon import report as answers
    from fairjax.triathlon.fair import CRITERIA, parse_target

    files = files or []
    leg = options.by_leg(anchor, "--anchor")
    limits = {"shortest": options.by_leg(shortest, "--min"), "longest": options.by_leg(longest, "--max")}
    limits["laps"] = options.by_leg(lap, "--lap")
    if not (designing := any(limits.values())):
        parse_target(list(leg or ()), leg, sd, total)
    elif sd:
        raise InputError("Within limits the legs' SDs may differ, so give --anchor or --total in place of --sd.")
    require_choice("criterion", criterion, CRITERIA)
    check_level(level)
    options.check_outputs([*files, saved], save=save, report=report)
    hints = options.hints(column, time_unit, layout, sheet, encoding)

    given: dict[str, Any] = {"model": model, "seed": seed, "chains": chains, "draws": draws, "backend": backend}
    given |= {
        "precision": precision,
        "curve": curve,
        "subset": options.subset(only),
        "reference": False if no_reference else None,
        "priors": _priors(prior) if prior else None,
        "screen": False if no_screen else None,
    }
    settings = options.given(given)
    present = options.distances(distances.pop()) if designing and not files and distances else None
    if saved:
        if files or distances or settings.keys() - {"reference"}:
            raise InputError("--fit answers from a saved fit, so it takes no files and no options for fitting.")
        fit = options.load(saved, "triathlon")
    else:
        if not files and distances:
            raise InputError("--distances describes a file of results, and none was given.")
        results = race_files.read_files(files, distances or [], options.subset(only), hints) if files else None
        if not files and model != "published" and (model == "thesis" or prior or no_reference):
            results = fairjax.triathlon.example_results()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = fairjax.triathlon.fit(results, **settings)

    if save:
        fit.save(save)
    if designing and not isinstance(fit, fairjax.triathlon.HierarchicalFit):
        raise InputError("--min, --max and --lap need the hierarchical model.")
    answer = fit.answer(level, anchor=leg, sd=sd, total=total, criterion=criterion, present=present, **limits)
    if plots:
        output.write_plots(fit.figures(answer), plots)
    if report:
        typed = [leg] if leg else map(options.distances, distances or ())
        reporting.write(fit.page(answer, miles=any(map(answers.in_miles, typed))), report, [*files, saved])
    if as_json:
        output.print_json(answers.to_dict(fit, answer))
    elif fit.converged:
        output.print_lines(answers.as_lines(fit, answer))
    fit.require_converged()


def _priors(texts: list[str]) -> dict[str, dict[str, tuple[float, ...]]]:
    priors: dict[str, dict[str, tuple[float, ...]]] = {}
    for key, moments in options.pairs(",".join(texts), "--prior", "swim.alpha=20,10").items():
        leg, _, name = key.partition(".")
        try:
            priors.setdefault(leg, {})[name] = tuple(map(float, moments.split(",")))
        except ValueError:
            raise InputError(f"--prior takes a mean and an SD, as in swim.alpha=20,10; got {moments!r}.") from None
    return priors
