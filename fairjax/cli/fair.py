"""`fairjax fair`."""

import warnings
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import fairjax
from fairjax.cli import options
from fairjax.errors import ConvergenceWarning, InputError

if TYPE_CHECKING:
    import pandas as pd


def fair(
    files: Annotated[
        list[Path] | None,
        typer.Argument(metavar="FILE", help="CSV files of results. With none, a simulated example is used."),
    ] = None,
    anchor: Annotated[str | None, Option(metavar="LEG=DISTANCE", help="Fix one leg, as in run=10km.")] = None,
    sd: Annotated[str | None, Option(metavar="TIME", help="Or give every leg this SD, as in 8min.")] = None,
    total: Annotated[str | None, Option(metavar="TIME", help="Or fix the legs' mean total, as in 2h30m.")] = None,
    distances: Annotated[
        list[str] | None,
        Option(metavar="LEG=DISTANCE,...", help=f"{options.DISTANCES_HELP} Give it once, or once for each such file."),
    ] = None,
    model: Annotated[str | None, Option(metavar="NAME", help="thesis (the default) or published.")] = None,
    prior: Annotated[
        list[str] | None, Option(metavar="LEG.NAME=MEAN,SD", help="Change a prior, as in swim.alpha=20,10.")
    ] = None,
    no_screen: Annotated[bool, Option("--no-screen", help="Keep times that look impossible.")] = False,
    no_reference: Annotated[bool, Option("--no-reference", help="Fit the files alone, as thesis always does.")] = False,
    level: options.Level = 0.9,
    seed: options.Seed = None,
    chains: options.Chains = None,
    draws: options.Draws = None,
    backend: Annotated[str | None, Option(metavar="NAME", help="blackjax (the default) or numpyro.")] = None,
    precision: options.Precision = None,
    save: options.Save = None,
    saved: options.Saved = None,
    plots: options.Plots = None,
    as_json: options.AsJson = False,
) -> None:
    """Find the distances at which every leg's time has the same SD."""
    from fairjax.cli import fair_output
    from fairjax.inference.intervals import check_level
    from fairjax.triathlon.fair import parse_target

    files = files or []
    leg = None if anchor is None else options.pairs(anchor, "--anchor", "run=10km")
    target: dict[str, Any] = {"anchor": leg, "sd": sd, "total": total, "level": level}
    parse_target(list(leg or ()), leg, sd, total)
    check_level(level)
    options.check_save(save, files)

    given: dict[str, Any] = {"model": model, "seed": seed, "chains": chains, "draws": draws, "backend": backend}
    given |= {
        "precision": precision,
        "priors": _priors(prior) if prior else None,
        "screen": False if no_screen else None,
    }
    settings = {name: value for name, value in given.items() if value is not None}
    if saved:
        if files or distances or settings:
            raise InputError("--fit answers from a saved fit, so it takes no files and no options for fitting.")
        fit = options.load(saved, "triathlon")
    else:
        if not files and distances:
            raise InputError("--distances describes a file of results, and none was given.")
        results = _read(files, distances or []) if files or model != "published" else None
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            fit = fairjax.triathlon.fit(results, **settings)

    table = fit.fair_distances(**target) if fit.converged else None
    if save:
        fit.save(save)
    if plots:
        fair_output.write_plots(fit, target, plots)
    if as_json:
        print(fair_output.as_json(fit, table, level))
    elif table is not None:
        print(fair_output.as_text(fit, table))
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


def _read(files: list[Path], distances: list[str]) -> "pd.DataFrame":
    """The files as one frame. Each --distances goes to the next file that lacks them, or a single one to all."""
    import pandas as pd

    from fairjax.results import leg_names, read_results, require_distances, with_distances

    if not files:
        return fairjax.triathlon.example_results()
    if len({file.resolve() for file in files}) < len(files):
        raise InputError("A file is named twice, which would count its athletes twice.")
    frames = [read_results(file) for file in files]
    lacking = [i for i, frame in enumerate(frames) if any(f"{leg}_km" not in frame for leg in leg_names(frame))]
    takers = lacking or list(range(len(frames)))
    if len(distances) not in (0, 1, len(takers)):
        raise InputError(
            f"--distances is given {len(distances)} times, but {len(lacking)} of the files lack distances."
        )
    for index, text in zip(takers, distances * len(takers), strict=False):
        frames[index] = with_distances(frames[index], options.distances(text))

    legs = leg_names(frames[0])
    for file, frame in zip(files, frames, strict=True):
        require_distances(frame)
        if set(leg_names(frame)) != set(legs):
            raise InputError(
                f"{file} has the legs {', '.join(leg_names(frame))}, but {files[0]} has {', '.join(legs)}."
            )
    needed = ["status", "total_s", *(f"{leg}_{unit}" for leg in legs for unit in ("s", "km"))]
    results = pd.concat([frame.filter(needed) for frame in frames], ignore_index=True)
    results.attrs["source"] = ", ".join(file.name for file in files) if len(files) < 4 else f"{len(files)} files"
    return results
