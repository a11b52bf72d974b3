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
    f"{options.DISTANCES_HELP} Give it once, or once for each such file. "
    "With no file, the present course, whose field is resized."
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
    cutoff: options.Cutoff = None,
    distances: Annotated[list[str] | None, Option(metavar="LEG=DISTANCE,...", help=_DISTANCES)] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="hierarchical (the default), thesis or published.")
    ] = None,
    curve: Annotated[str | None, Option(metavar="NAME", help="power (the default), shifted or thesis.")] = None,
    only: options.Only = None,
    covariates: Annotated[
        str | None,
        Option("--covariates", "--covariate", metavar="FORMULA", help="Columns that describe a race: wetsuit+climb."),
    ] = None,
    at: Annotated[
        str | None, Option(metavar="NAME=VALUE,...", help="Answer at these covariates, as in wetsuit=yes.")
    ] = None,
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
    from fairjax.triathlon import cutoffs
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
    times = options.cutoff(cutoff)
    if times is not None:  # Its durations are checked now, and its legs once they are known.
        cutoffs.parse(times, [key for key in times if key != cutoffs.TRANSITIONS])
    setting = None if at is None else options.pairs(at, "--at", "wetsuit=yes")
    if setting and not (covariates or saved):
        raise InputError("--at needs a fit with covariates: give results and --covariates, or such a fit as --fit.")
    require_choice("criterion", criterion, CRITERIA)
    check_level(level)
    options.check_outputs([*files, saved], save=save, report=report)
    hints = options.hints(column, time_unit, layout, sheet, encoding)

    given: dict[str, Any] = {"model": model, "seed": seed, "chains": chains, "draws": draws, "backend": backend}
    given |= {
        "precision": precision,
        "curve": curve,
        "covariates": covariates,
        "subset": options.subset(only),
        "reference": False if no_reference else None,
        "priors": _priors(prior) if prior else None,
        "screen": False if no_screen else None,
    }
    settings = options.given(given)
    courses = [options.distances(text) for text in distances or ()]
    if not files and len(courses) > 1:
        raise InputError("With no file of results, --distances is the present course, so give it once.")
    present = courses[0] if courses and not files else None
    if saved:
        options.refuse_fitting(files, {name: value for name, value in settings.items() if name != "reference"})
        fit = options.load(saved, "triathlon")
    else:
        results = race_files.read_files(files, distances or [], options.subset(only), hints) if files else None
        if not files and model != "published" and (model == "thesis" or prior or no_reference):
            results = fairjax.triathlon.example_results()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = fairjax.triathlon.fit(results, **settings)

    if save:
        fit.save(save)
    if not isinstance(fit, fairjax.triathlon.HierarchicalFit):
        if designing:
            raise InputError("--min, --max and --lap need the hierarchical model.")
        if present or setting:
            raise InputError("--at, and --distances with no file of results, need the hierarchical model.")
    elif setting:
        fit = fit.at(setting)
    question: dict[str, Any] = {"anchor": leg, "sd": sd, "total": total, "criterion": criterion, **limits}
    answer = fit.answer(level, **question, present=present, cutoff=times)
    if plots:
        output.write_plots(fit.figures(answer), plots)
    if report:
        typed = [leg] if leg else courses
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
