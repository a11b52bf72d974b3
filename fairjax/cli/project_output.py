"""The plots and the report of `fairjax project`."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

import fairjax
from fairjax.cli.output import Heading, Table, listed, span
from fairjax.errors import InputError
from fairjax.pacing import PacingFit
from fairjax.reading import format_duration, screening
from fairjax.reading.tables import named
from fairjax.reading.tables.splits import Splits

if TYPE_CHECKING:
    from fairjax.report.page import Page

_MOST_ROWS = 100
_OUT = {"overdue": "are overdue at a mat", "dnf": "did not finish", "dns": "did not start", "dq": "were disqualified"}


def _once(table: pd.DataFrame) -> Any:
    """A mask of the rows that repeat no other."""
    return ~table["note"].str.contains(screening.REPEAT).to_numpy()


def _racing(table: pd.DataFrame) -> Any:
    """A mask of the runners who are racing and have a projection."""
    return (table["projected"] & (table["state"] == "racing")).to_numpy() & _once(table)


def runner(splits: Splits, wanted: str) -> int:
    """The position of the one runner with this bib or name or, in a table with neither, this number from 1."""
    labels = [
        named.labels(splits.table.iloc[:, splits.taken[name].position])
        for name in ("bib", "name")
        if name in splits.taken
    ]
    for cells in labels or [np.arange(1, len(splits.table) + 1).astype(str)]:
        if len(rows := np.flatnonzero(named.positions(pd.Series(cells), [" ".join(wanted.split())]) == 0)) == 1:
            return int(rows[0])
    raise InputError(
        f"--fan needs one runner's {'bib or name' if labels else 'number, counted from 1'}, and {wanted!r} is not one."
    )


def figures(fit: PacingFit, splits: Splits, table: pd.DataFrame, row: int | None) -> dict[str, Any]:
    """The finish times, and the fan chart of a runner: by default, the one with the middle projection."""
    from fairjax.pacing import plots

    projected = np.flatnonzero(_racing(table))
    if row is None and len(projected):
        row = projected[np.argsort(table["finish_s"].to_numpy()[projected])[len(projected) // 2]]
    return {"finishes": plots.finishes(fit, table[_once(table)])} | (
        {} if row is None else {"fan": fit.plot_runner(splits, row)}
    )


def page(
    fit: PacingFit, splits: Splits, table: pd.DataFrame, row: int | None, level: float, target: str | None
) -> "Page":
    """The report."""
    from fairjax.report.page import Page

    ahead, counts = _racing(table), table["state"][_once(table)].value_counts()
    finished, runners = counts.get("finished", 0), counts.sum()
    rows, widths = table[ahead], (table["upper_s"] - table["lower_s"])[ahead]
    answer = [f"Of {runners:,} runners, {finished:,} finished and {len(rows):,} have a projected time."]
    if len(rows):
        answer.append(f"The middle projected time is {format_duration(rows['finish_s'].median())}.")
    if widths.notna().any():
        answer.append(
            f"Each comes with a range that holds the real time {level:.0%} of the time. "
            f"A typical range is {_minutes(widths.median())} wide."
        )
    if target:
        answer.append(f"Of those projected, about {rows['p_target'].sum():,.0f} would finish within {target}.")
    out = [f"{counts[state]:,} {words}" for state, words in _OUT.items() if state in counts]
    if left := counts.get("racing", 0) - len(rows):
        out.append(f"{left:,} could not be projected")
    if out:
        answer.append(f"Of the others, {listed(out)}. They are in no ranking or count.")

    places = splits.km[len(splits.km) - 1 - np.argmax(~np.isnan(splits.seconds[::-1]), axis=0)]
    details = [*_by_mat(rows, places[ahead], widths), *_qualifiers(table)]
    notes = table["note"][table["note"] != ""].value_counts()
    checks = [
        fit.describe(),
        fit.verdict(),
        *([Table([["note", "runners"], *([note, f"{n:,}"] for note, n in notes.items())])] if len(notes) else []),
    ]
    # Who was flagged is for the timer, and not for a page that is passed around.
    flagged = len(fairjax.pacing.review(splits))
    checks.append(
        f"Segments that look too fast, as a faulty mat can make them: {flagged:,}."
        + " The timer can list them with --review." * bool(flagged)
    )
    captions = {
        "finishes": "The finish times, real and projected.",
        "fan": "One runner's race, and how the projection narrowed.",
    }
    plots = {captions[name]: figure for name, figure in figures(fit, splits, table, row).items()}
    return Page("Projected finish times", answer, details, plots, checks, lists=_runners(splits, table, places, level))


def _minutes(seconds: float) -> str:
    return f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:.0f} minutes"


def _by_mat(rows: pd.DataFrame, places: Any, widths: pd.Series) -> list[str]:
    lines = [["last mat", "runners", "middle projection", "typical range"]]
    for km in np.unique(places):
        width = widths[among := places == km].median()
        lines.append(
            [
                f"{km:g} km",
                f"{among.sum():,}",
                format_duration(rows["finish_s"][among].median()),
                "-" if np.isnan(width) else _minutes(width),
            ]
        )
    return [Heading("By the last mat passed"), Table(lines)] if len(rows) else []


def _qualifiers(table: pd.DataFrame) -> list[str]:
    if "margin_s" not in table:
        return []
    counts = fairjax.pacing.count_qualifiers(table).query("finishers + projected > 0")
    headers = {"finishers": "finishers", "qualified": "qualified", "may_qualify": "depends on birthday"}
    headers |= {"projected": "projected", "would_qualify": "would qualify", "accepted": "accepted, expected"}
    counts = counts.filter(list(headers)).rename(columns=headers)
    lines = [["standard", *counts], *([name, *(f"{n:,.0f}" for n in row)] for name, row in counts.iterrows())]
    return [Heading("Qualifiers"), Table(lines)]


def _runners(splits: Splits, table: pd.DataFrame, places: Any, level: float) -> list[str]:
    rows = np.flatnonzero(_racing(table))
    shown = rows[np.argsort(table["finish_s"].to_numpy()[rows], kind="stable")][:_MOST_ROWS]
    lines = [["runner", "last mat", "projected", f"{level:.0%} range"]]
    for row, (finish, lower, upper) in zip(
        shown, table[["finish_s", "lower_s", "upper_s"]].to_numpy()[shown], strict=True
    ):
        lines.append([splits.name(row), f"{places[row]:g} km", format_duration(finish), span(lower, upper)])
    more = [f"These are the first {_MOST_ROWS} of {len(rows):,}. The command below prints them all."] * (
        len(rows) > _MOST_ROWS
    )
    return [Heading("The projected runners"), Table(lines), *more] if len(rows) else []
