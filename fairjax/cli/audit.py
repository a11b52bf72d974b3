"""`fairjax audit`."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Option

import fairjax
from fairjax.cli import options, reporting
from fairjax.errors import InputError

if TYPE_CHECKING:
    from fairjax.triathlon import Audit, AuditComparison

_LEVEL = 0.9


def audit(
    files: Annotated[
        list[Path] | None,
        typer.Argument(
            metavar="FILE", help="Results. Several years or files are compared. With none, a planned course is audited."
        ),
    ] = None,
    distances: Annotated[
        list[str] | None,
        Option(metavar="LEG=DISTANCE,...", help=f"{options.DISTANCES_HELP} Give it once, or once for each such file."),
    ] = None,
    anchor: options.Anchor = None,
    criterion: options.Criterion = "sd",
    cutoff: options.Cutoff = None,
    only: options.Only = None,
    title: Annotated[
        str | None, Option(metavar="TEXT", help="What to call the race.  [default: from the file]")
    ] = None,
    no_screen: options.NoScreen = False,
    standings: Annotated[Path | None, Option(metavar="FILE.csv", help="Write each place on the fair course.")] = None,
    saved: Annotated[
        Path | None,
        Option("--fit", metavar="FILE.nc", help="Use this fit as the reference. Alone, show this saved audit again."),
    ] = None,
    column: options.Columns = None,
    time_unit: options.TimeUnit = None,
    layout: options.Layout = None,
    sheet: options.Sheet = None,
    encoding: options.Encoding = None,
    level: options.Level = _LEVEL,
    seed: options.Seed = None,
    chains: options.Chains = None,
    draws: options.Draws = None,
    backend: options.Backend = None,
    precision: options.Precision = None,
    save: Annotated[Path | None, Option(metavar="FILE.nc", help="Save the audit, with any names.")] = None,
    report: options.Report = None,
    as_json: options.AsJson = False,
) -> None:
    """Show which leg decides a race, what a fair version would be, and what changed between years."""
    from fairjax.cli import output
    from fairjax.triathlon import Audit, audit_report, comparison_report

    files = files or []
    options.check_outputs([*files, saved], save=save, report=report, others=[standings])
    hints = options.hints(column, time_unit, layout, sheet, encoding)
    if standings and not files and (distances or not saved):
        raise InputError("--standings needs a file of results.")
    courses = [options.distances(text) for text in distances or ()]
    given: dict[str, Any] = {"seed": seed, "chains": chains, "draws": draws, "backend": backend, "precision": precision}
    found: Audit | AuditComparison
    if saved and not files and not courses:
        asked: dict[str, Any] = {
            "anchor": anchor,
            "cutoff": cutoff,
            "only": only,
            "title": title,
            "no-screen": no_screen or None,
        }
        asked |= {"criterion": None if criterion == "sd" else criterion, "level": None if level == _LEVEL else level}
        found = _saved_audit(saved, list(options.given(asked | given)))
    else:
        found = fairjax.triathlon.audit(
            files[0] if len(files) == 1 else files or None,
            courses[0] if len(courses) == 1 else courses or None,
            population=options.load(saved, "triathlon") if saved else None,
            anchor=options.by_leg(anchor, "--anchor"),
            criterion=criterion,
            cutoff=options.cutoff(cutoff),
            subset=options.subset(only),
            title=title,
            screen=not no_screen,
            level=level,
            hints=hints,
            **options.given(given),
        )
    if save:
        found.save(save)
    if as_json:
        output.print_json(found.to_dict())
    else:
        output.print_lines(
            audit_report.as_lines(found) if isinstance(found, Audit) else comparison_report.as_lines(found)
        )
    if report:
        reporting.write(found.page(), report, [*files, saved])
    if standings:
        if found.standings is None:
            raise InputError(f"There is no fair version of this race, or no results, so {standings} was not written.")
        output.write_csv(output.for_people(found.standings), standings, "the standings")


def _saved_audit(path: Path, changes: list[str]) -> Audit | AuditComparison:
    """Open a saved audit or comparison to show it again. `changes` names any options that would need a new one."""
    found = fairjax.load(path)
    if not isinstance(found, fairjax.triathlon.Audit | fairjax.triathlon.AuditComparison):
        raise InputError(f"{path} is a fit and not a saved audit, so give a race's results, or --distances, too.")
    if changes:
        flags = ", ".join(f"--{name}" for name in changes)
        raise InputError(f"A saved audit is shown as it was made. Leave out {flags}, or audit the results again.")
    return found
