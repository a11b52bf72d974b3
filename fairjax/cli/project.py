"""`fairjax project`."""

import dataclasses
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import fairjax
from fairjax.cli import options
from fairjax.errors import InputError, require_choice
from fairjax.files import require_distinct

_METHODS = "default, knn, rescaled-knn, linear, anova, svd, split-ratio, soft-impute, britt or constant-pace."


def project(
    file: Annotated[
        Path | None, typer.Argument(metavar="FILE", help="Today's splits. With none, a simulated example.")
    ] = None,
    history: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An earlier year's splits. May be repeated.")
    ] = None,
    distance: options.Distance = None,
    distances: options.Legs = None,
    careers: options.Careers = None,
    start: Annotated[
        str | None, Option(metavar="CLOCK|WAVE=CLOCK,...", help="The time of day of the gun, or of each wave.")
    ] = None,
    method: Annotated[str | None, Option(metavar="NAME", help=_METHODS)] = None,
    level: options.Level = 0.9,
    quantile: Annotated[
        list[float] | None, Option(metavar="P", help="Also give this quantile. May be repeated.")
    ] = None,
    target: Annotated[
        str | None, Option(metavar="TIME", help="Give the chance of beating this, as in 4:00:00.")
    ] = None,
    standards: Annotated[
        Path | None, Option(metavar="FILE|boston-YEAR", help="Qualifying times by sex and age.")
    ] = None,
    race_date: Annotated[
        str | None, Option(metavar="DATE", help="The day of this race, as in 2025-04-27, for ages and careers.")
    ] = None,
    age_on: Annotated[
        str | None, Option(metavar="DATE", help="When ages count.  [default: this race's day, or Boston's]")
    ] = None,
    margin: Annotated[
        str | None, Option(metavar="TIME", help="The time to spare that acceptance takes, as in 4:34.")
    ] = None,
    qualifiers: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write the counts who meet each standard.")
    ] = None,
    at: Annotated[
        str | None,
        Option(metavar="TIME", help="The time since the gun at which the file ends.  [default: found from it]"),
    ] = None,
    now: Annotated[str | None, Option(metavar="CLOCK", help="The same moment, as a time of day.")] = None,
    cutoff: Annotated[
        list[str] | None,
        Option(metavar="MAT=TIME,...", help="Give the chance of reaching a mat in this time, as in 30km=4:30:00."),
    ] = None,
    closes: Annotated[
        list[str] | None, Option(metavar="MAT=CLOCK,...", help="The same for a time of day, as in bike=17:30.")
    ] = None,
    arrivals: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write each runner's arrival at every mat ahead.")
    ] = None,
    overdue: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write who is overdue, the least likely absence first.")
    ] = None,
    flow: Annotated[
        Path | None, Option(metavar="FILE.csv", help="Write how many pass each mat in each quarter of an hour.")
    ] = None,
    flow_at: Annotated[
        str | None, Option(metavar="MAT", help="The mat whose flow is plotted.  [default: finish]")
    ] = None,
    pace_for: Annotated[
        str | None, Option(metavar="TIME", help="Print the splits to aim for, to finish in this time, instead.")
    ] = None,
    sex: Annotated[str | None, Option(metavar="F|M", help="That of the runner of --pace-for.")] = None,
    output: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the table here, and print nothing.")] = None,
    watch: Annotated[bool, Option("--watch", help="Rewrite the outputs whenever FILE changes.")] = False,
    dropouts: Annotated[
        bool, Option("--dropouts", help="Also give drop-outs the time that they would have run.")
    ] = False,
    review: Annotated[Path | None, Option(metavar="FILE.csv", help="Write the segments for a person to check.")] = None,
    fan: Annotated[str | None, Option(metavar="BIB|NAME", help="The runner whose fan chart is drawn.")] = None,
    column: options.Columns = None,
    time_unit: options.TimeUnit = None,
    layout: options.Layout = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    seed: options.Seed = None,
    precision: options.Precision = None,
    save: options.Save = None,
    saved: options.Saved = None,
    plots: options.Plots = None,
    report: options.Report = None,
) -> None:
    """Project the finish time of every runner who is still racing, with an interval."""
    from fairjax.cli import projecting, watching

    hints = options.hints(column, time_unit, layout, sheet, encoding)
    outputs = projecting.Outputs(output, arrivals, overdue, flow, qualifiers, review, report, plots, save, fan, flow_at)
    inputs = [*(history or []), standards, saved, careers]
    options.check_outputs([file, *inputs], save=save, report=report, others=outputs.tables)
    if saved and (history or method or seed is not None or precision):
        raise InputError("--fit answers from a saved fit, so it takes no history and no options for fitting.")
    if qualifiers and not standards:
        raise InputError("--qualifiers needs --standards.")
    if (fan or flow_at) and not (plots or report):
        raise InputError(f"{'--fan' if fan else '--flow-at'} chooses a plot, so it needs --plots or --report.")
    if sex and not pace_for:
        raise InputError("--sex is that of the runner of --pace-for, so it needs that too.")
    if watch and not (file and output and not (at or now or pace_for)):
        raise InputError("--watch needs a FILE to follow and --output, and takes no --at, --now or --pace-for.")
    require_choice("method", method or "default", fairjax.pacing.METHODS)
    given: dict[str, Any] = {"method": method, "seed": seed, "precision": precision}
    settings, legs = options.given(given), options.distances(distances) if distances else None

    question: dict[str, Any] = {"level": level, "quantiles": quantile or (), "target": target, "dropouts": dropouts}
    question |= {"standards": standards, "race_date": race_date, "age_on": age_on, "margin": margin}
    question |= {"at": at, "now": now, "careers": options.careers(careers)}
    question["cutoffs"] = options.labelled(cutoff, "--cutoff", "30km=4:30:00")
    question["closes"] = options.labelled(closes, "--closes", "bike=17:30")
    reading: dict[str, Any] = {"distance": distance, "distances": legs, "hints": hints}
    reading["start"] = options.labelled([start], "--start", "A=9:00,B=9:20") if start and "=" in start else start

    fit = options.load(saved, "pacing") if saved else None
    if history:
        require_distinct(history)
        races = [_past(past, distance, legs, hints) for past in history]
        # Only a triathlon's network learns what earlier races say.
        learns = races[0].multisport and getattr(question["careers"], "has_legs", False)
        fit = fairjax.pacing.fit(races, careers=question["careers"] if learns else None, **settings)
    job = projecting.Job(fit, settings, reading, question, outputs, inputs)
    if pace_for:
        job.pace(file, pace_for, sex)
    elif file and watch:
        watching.watch(file, job.update)
    else:
        job.update(file)


def _past(file: Path, distance: str | None, legs: dict[str, str] | None, hints: Any) -> Any:
    """An earlier year's file may be laid out as today's is, or not."""
    from fairjax.reading import Hints, read_splits

    try:
        return read_splits(file, distance, dataclasses.replace(hints, sheet=None), distances=legs)
    except InputError:
        return read_splits(file, distance, Hints(), distances=legs)
