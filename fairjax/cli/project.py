"""`fairjax project`."""

import dataclasses
import logging
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import fairjax
from fairjax.cli import options, reporting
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
        str | None, Option(metavar="DATE", help="The day of this race, as in 2025-04-27, to tell ages on a later one.")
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
    from fairjax.cli import output
    from fairjax.pacing.report import runner
    from fairjax.reading import read_splits

    inputs, hints = (
        [file, *(history or []), standards, saved],
        options.hints(column, time_unit, layout, sheet, encoding),
    )
    options.check_outputs(inputs, save=save, report=report, others=[qualifiers, review])
    if saved and (history or method or seed is not None or precision):
        raise InputError("--fit answers from a saved fit, so it takes no history and no options for fitting.")
    if qualifiers and not standards:
        raise InputError("--qualifiers needs --standards.")
    if fan and not (plots or report):
        raise InputError("--fan chooses a plot, so it needs --plots or --report.")
    require_choice("method", method or "default", fairjax.pacing.METHODS)
    given: dict[str, Any] = {"method": method, "seed": seed, "precision": precision}
    settings = options.given(given)

    fit = options.load(saved, "pacing") if saved else None
    if history:
        require_distinct(history)
        fit = fairjax.pacing.fit([_past(past, distance, hints) for past in history], **settings)
    if file is None:
        logging.getLogger("fairjax").info("No file was given, so this is a simulated marathon, stopped at 4:00:00.")
    source = file or fairjax.pacing.example_splits(stopped="4:00:00")
    splits = read_splits(source, distance, hints, fit and fit.length)
    fit = fit or fairjax.pacing.fitting.without_history(splits, **settings)
    row = runner(splits, fan) if fan else None
    qualifying: dict[str, Any] = {"standards": standards, "race_date": race_date, "age_on": age_on, "margin": margin}
    table = fit.project(
        splits, level=level, quantiles=quantile or (), target=target, at=at, dropouts=dropouts, **qualifying
    )
    logging.getLogger("fairjax").info("%s", fit.describe())

    if save:
        fit.save(save)
    if qualifiers:
        output.write_csv(fairjax.pacing.count_qualifiers(table).reset_index(), qualifiers, "the counts of qualifiers")
    if review:
        flagged = fairjax.pacing.review(splits)
        output.write_csv(output.for_people(flagged), review, f"{len(flagged):,} segments to check")
    if plots:
        output.write_plots(fit.figures(splits, table, row), plots)
    if report:
        reporting.write(fit.page(splits, table, row, level, target), report, inputs)
    output.print_csv(output.for_people(table))


def _past(file: Path, distance: str | None, hints: Any) -> Any:
    """An earlier year's file may be laid out as today's is, or not."""
    from fairjax.reading import Hints, read_splits

    try:
        return read_splits(file, distance, dataclasses.replace(hints, sheet=None))
    except InputError:
        return read_splits(file, distance, Hints())
