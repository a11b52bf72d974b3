"""A race's projections as plain data and as a page."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.pacing.flags import review
from fairjax.pacing.live import Live
from fairjax.pacing.projection import misplaced
from fairjax.pacing.qualifying import count_qualifiers
from fairjax.reading import format_duration, screening
from fairjax.reading.tables import named
from fairjax.reading.tables.splits import Splits
from fairjax.report import advice, plain
from fairjax.report.page import Page
from fairjax.report.protocols import Captioned
from fairjax.report.text import Heading, Table, listed, span

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLE = "Projected finish times"
_CAPTIONS = {
    "finishes": "The finish times, real and projected.",
    "fan": "One runner's race, and how the projection narrowed.",
    "flow": "How many have passed, and how many are expected, in each quarter of an hour.",
}
_QUANTITIES = {
    "finishers": "finishers",
    "length_km": "length, km",
    "mats": "mats",
    "fastest_s_per_km": "fastest pace, seconds a km",
    "slowest_s_per_km": "slowest pace, seconds a km",
}
_MOST_ROWS = 100
_OUT = {
    "overdue": ["is overdue at a mat", "are overdue at a mat"],
    "dnf": ["did not finish"],
    "dns": ["did not start"],
    "dq": ["was disqualified", "were disqualified"],
}


def once(table: pd.DataFrame) -> Any:
    """Mark the rows [runner] of the `table` of `project` that repeat no other."""
    return ~table["note"].str.contains(screening.REPEAT, na=False).to_numpy()


def _racing(table: pd.DataFrame) -> Any:
    """A mask of the runners who are racing and have a projection."""
    return (table["projected"] & (table["state"] == "racing")).to_numpy() & once(table)


def runner(splits: Splits, wanted: str) -> int:
    """Find the position of the one runner with the `wanted` bib or name or, with neither, that number from 1."""
    labels = [
        named.labels(splits.table.iloc[:, splits.taken[name].position])
        for name in ("bib", "name")
        if name in splits.taken
    ]
    for cells in labels or [np.arange(1, len(splits.table) + 1).astype(str)]:
        if len(rows := np.flatnonzero(named.positions(pd.Series(cells), [" ".join(wanted.split())]) == 0)) == 1:
            return int(rows[0])
    label = "bib or name" if labels else "number, counted from 1"
    raise InputError(f"`fan=...` needs one runner's {label}, and {wanted!r} is not one.")


def middle_runner(table: pd.DataFrame) -> int | None:
    """Find the position of the runner with the middle projection, or None if no one is projected."""
    projected = np.flatnonzero(_racing(table) & ~table["note"].str.contains("no split", na=False).to_numpy())
    if not len(projected):
        return None
    return int(projected[np.argsort(table["finish_s"].to_numpy()[projected])[len(projected) // 2]])


def method_to_dict(fit: Captioned, spec: Mapping[str, Any]) -> dict[str, Any]:
    """Give the method and its history as plain data, from the fit and its `spec`."""
    return {
        "model": spec["model"],
        "description": fit.describe(),
        "converged": fit.converged,
        "verdict": fit.verdict(),
        "mats_km": list(spec["km"]),
        "rows": copy.deepcopy(spec["rows"]),
        "seed": spec["seed"],
    }


def to_dict(table: pd.DataFrame, level: float) -> dict[str, Any]:
    """Give the `table` of `project` as plain data: the count in each state, and every row.

    Cells that JSON has no type for, such as dates, become text.
    """
    runners = [
        {str(name): cell if isinstance(cell, str | int | float | None) else str(cell) for name, cell in row.items()}
        for row in plain.records(table)
    ]
    counts = table["state"][once(table)].value_counts()
    return {"level": level, "states": {state: int(count) for state, count in counts.items()}, "runners": runners}


def method_page(fit: Captioned, summary: pd.DataFrame) -> Page:
    """Lay out the method and the `summary` of its history, for a fit that was given no race to project."""
    lines = [["quantity", "value"]]
    lines += [[_QUANTITIES[name], f"{value:,.6g}"] for name, value in summary.iloc[0].dropna().items()]
    checks = [fit.describe(), fit.verdict()]
    words = [*checks, "No race was given, so no one is projected. Give its splits to report(path, splits)."]
    return Page(_TITLE, words, [Table(lines)] if len(lines) > 1 else [], checks=checks)


def page(live: Live, figures: Mapping[str, Figure], level: float, target: object) -> Page:
    """Lay out a race's projections.

    Args:
        live: The projected race.
        figures: Its plots, by name.
        level: The probability inside the table's intervals.
        target: The time behind the table's `p_target`, or None.
    """
    fit, splits, table = live.caption, live.intake.splits, live.table
    ahead, counts = _racing(table), table["state"][once(table)].value_counts()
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
    if rows["p_finish"].notna().any():
        answer.append(f"Of those projected, about {(1 - rows['p_finish']).sum():,.0f} will not finish.")
    for name in table.filter(regex="^p_cutoff_"):
        mat = name.removeprefix("p_cutoff_").replace("_", " ")
        answer.append(f"Of those projected, about {(1 - rows[name]).sum():,.0f} will not make the cut-off at {mat}.")
    if target:
        answer.append(f"Of those projected, about {rows['p_target'].sum():,.0f} would finish within {target}.")
    out = [
        f"{counts[state]:,} {words[0] if counts[state] == 1 else words[-1]}"
        for state, words in _OUT.items()
        if state in counts
    ]
    if left := counts.get("racing", 0) - len(rows):
        out.append(f"{left:,} could not be projected")
    if out:
        answer.append(f"Of the others, {listed(out)}. They are in no ranking or count.")

    timed = ~np.isnan(np.vstack([np.zeros(len(table)), splits.seconds]))
    last = len(timed) - 1 - np.argmax(timed[::-1], axis=0)
    names = ["the start", *(label.replace("_", " ").replace("km", " km") for label in splits.labels)]
    places = pd.Categorical.from_codes(last, names)
    details = [*_by_mat(rows, places[ahead], widths), *_qualifiers(table)]
    notes = table["note"][table["note"] != ""].value_counts()
    checks = [
        fit.describe(),
        fit.verdict(),
        *misplaced(live.intake, live.answer),
        *([Table([["note", "runners"], *([note, f"{n:,}"] for note, n in notes.items())])] if len(notes) else []),
    ]
    # Who was flagged is for the timer, and not for a page that is passed around.
    flagged = len(review(splits))
    checks.append(
        f"Segments that look too fast, as a faulty mat can make them: {flagged:,}."
        + f" {advice.LIST_FLAGS}" * bool(flagged)
    )
    plots = {_CAPTIONS[name]: figure for name, figure in figures.items()}
    return Page(_TITLE, answer, details, plots, checks, lists=_runners(splits, table, places, level))


def _minutes(seconds: float) -> str:
    return f"{seconds:.0f} seconds" if seconds < 120 else f"{seconds / 60:.0f} minutes"


def _by_mat(rows: pd.DataFrame, places: Any, widths: pd.Series) -> list[str]:
    lines = [["last mat", "runners", "middle projection", "typical range"]]
    for mat in places.remove_unused_categories().categories:
        width = widths[among := places == mat].median()
        lines.append(
            [
                mat,
                f"{among.sum():,}",
                format_duration(rows["finish_s"][among].median()),
                "-" if np.isnan(width) else _minutes(width),
            ]
        )
    return [Heading("By the last mat passed"), Table(lines)] if len(rows) else []


def _qualifiers(table: pd.DataFrame) -> list[str]:
    if "margin_s" not in table:
        return []
    counts = count_qualifiers(table).query("finishers + projected > 0")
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
        lines.append([splits.name(row), places[row], format_duration(finish), span(lower, upper)])
    more = [f"These are the first {_MOST_ROWS} of {len(rows):,}. {advice.LIST_PROJECTED}"] * (len(rows) > _MOST_ROWS)
    return [Heading("The projected runners"), Table(lines), *more] if len(rows) else []
