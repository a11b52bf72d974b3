"""An audit as plain data, as text and as a page."""

import math
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from fairjax.reading import KM_PER_MILE, format_duration
from fairjax.report import plain
from fairjax.report.page import Page
from fairjax.report.protocols import Posterior
from fairjax.report.text import Heading, Table, worst_parameters
from fairjax.triathlon import report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEASURES = ("mean_s", "sd_s", "share", "places_percent")
_LIMITS = ("median", "lower", "upper")


class Findings(Protocol):
    """The tables of an audit, as `Audit` documents them."""

    legs: pd.DataFrame
    fair: pd.DataFrame | None
    transitions: pd.DataFrame | None
    finishers: int | None
    notes: list[str]
    level: float

    @property
    def fit(self) -> Posterior: ...
    @property
    def movement(self) -> dict[str, Any] | None: ...


def to_dict(audit: Findings) -> dict[str, Any]:
    """Give the audit as plain data."""

    def leg(row: dict[str, Any]) -> dict[str, Any]:
        intervals = {name: {key: row.pop(f"{name}_{key}") for key in _LIMITS} for name in MEASURES}
        places = {
            key: audit.finishers and value * audit.finishers / 100 for key, value in intervals["places_percent"].items()
        }
        return intervals | {"places": places} | row

    return report.about(audit.fit, audit.level) | {
        "finishers": audit.finishers,
        "legs": {name: leg(row) for name, row in plain.rows(audit.legs).items()},
        "transitions": None if audit.transitions is None else plain.rows(audit.transitions),
        "distances_km": None if audit.fair is None else plain.rows(audit.fair),
        "standings": audit.movement,
        "notes": list(audit.notes),
    }


def as_lines(audit: Findings) -> list[str]:
    """Write the audit for people."""
    return [*_answer(audit), *audit.notes, audit.fit.describe(), audit.fit.verdict()]


def page(audit: Findings, figure: "Figure", miles: bool) -> Page:
    """Lay out the audit with its `figure`. With `miles`, distances are in miles first."""
    lead, *details = _answer(audit, miles)
    fair = [] if audit.fair is None else [f"A fair version has {report.in_words(audit.fair['median'], miles)}."]
    meaning = "The SD is how far a typical time lies from the average. The wider that spread, the more a leg decides."
    checks = [audit.fit.describe(), audit.fit.verdict(), *worst_parameters(audit.fit.summary(audit.level))]
    figures = {"Each leg's spread, and its share of the differences in total time.": figure}
    return Page("Which leg decides this race", [lead, *fair, *audit.notes], [meaning, *details], figures, checks)


def _answer(audit: Findings, miles: bool = False) -> list[str]:
    shares, limits, field = audit.legs["share_median"], f"{100 * audit.level:g}% interval", audit.finishers or 100
    lines = [
        ["leg", "miles" if miles else "km", "mean time", "SD", limits, "share", limits, f"1 SD, places in {field:,}"]
    ]
    for leg, row in audit.legs.iterrows():
        sd, share = ([row[f"{name}_{key}"] for key in _LIMITS] for name in ("sd_s", "share"))
        cells = [
            format_duration(sd[0]),
            " to ".join(map(format_duration, sd[1:])),
            f"{share[0]:.0%}",
            "{:.0%} to {:.0%}".format(*share[1:]),
        ]
        places = f"{row['places_percent_median'] * field / 100:,.0f}"
        lines.append(
            [
                leg,
                f"{row['km'] / KM_PER_MILE:.4g}" if miles else f"{row['km']:g}",
                format_duration(row["mean_s_median"]),
                *cells,
                places,
            ]
        )
    text = [
        f"The {shares.idxmax()} decides most, with {shares.max():.0%} of the variance of the total, and the "
        f"{shares.idxmin()} least, with {shares.min():.0%}.",
        "",
        Table(lines),
        "",
    ]
    if audit.finishers:
        text.append(
            f"The plain SDs of the times used are {', '.join(map(format_duration, audit.legs['observed_sd_s']))}."
        )
    if audit.transitions is not None and len(audit.transitions):
        times = (
            f"{name} takes {' with an SD of '.join(map(format_duration, row))}"
            for name, row in audit.transitions.iterrows()
        )
        text.append(f"Beside the legs, {'; '.join(times)}.")
    if audit.finishers:
        text += ["", Heading("Against other age-group races on this course"), "", _comparison(audit), ""]
    if audit.fair is not None:
        text += [Heading("The fair version"), "", *report.distances(audit.fair, True, miles)]
    if moves := audit.movement:
        text.append(
            f"There the median athlete would move by {moves['median_places']:,.0f} in the standings, and none by over "
            f"{moves['most_places']:,}. Of the top ten {moves['top_ten_kept']} would stay in it, and the winner would "
            f"{'be the same' if moves['same_winner'] else 'change'}."
        )
    return text


def _comparison(audit: Findings) -> Table:
    def percent(value: float) -> str:
        return "-" if math.isnan(value) else f"{value:.0f}%"

    lines = [["leg", "typical SD", "races with a smaller one", "typical share", "races with a smaller one"]]
    for leg, row in audit.legs.iterrows():
        shares = percent(100 * row["typical_share"]), percent(row["share_percentile"])
        lines.append([leg, format_duration(row["typical_sd_s"]), percent(row["sd_s_percentile"]), *shares])
    return Table(lines)
