"""An audit as plain data, as text and as a page."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Any, Protocol

import pandas as pd

from fairjax.reading import KM_PER_MILE, format_duration
from fairjax.report import plain
from fairjax.report.page import Page
from fairjax.report.protocols import Posterior
from fairjax.report.text import Heading, Table, listed, worst_parameters
from fairjax.triathlon import cutoffs_report, report

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STRONG = "Strong means faster than about five in six in that leg (by one SD), and average in the others."
MEANING = (
    "The SD is how far a typical time lies from the average. The wider that spread, the more a leg decides. "
    "A leg's share is its part in the differences between total times."
)
_TWO_ORDERS = (
    "Places and shares rank the legs differently. The places follow a leg's own spread, while its share also counts "
    "whether those who are fast in it are fast in the others."
)
_ATHLETES = {"swim": "swimmer", "bike": "cyclist", "run": "runner", "kayak": "paddler", "ski": "skier"}
_COURSES = {"present": "the present course", "fair": "the fair course"}
_MOST_NAMED = 4


class Findings(Protocol):
    """The tables of an audit, as `Audit` documents them."""

    legs: pd.DataFrame
    fair: pd.DataFrame | None
    transitions: pd.DataFrame | None
    finishers: int | None
    notes: list[str]
    level: float
    title: str
    cutoffs: dict[str, pd.DataFrame]

    @property
    def fit(self) -> Posterior: ...
    @property
    def movement(self) -> dict[str, Any] | None: ...


def to_dict(audit: Findings) -> dict[str, Any]:
    """Give the audit as plain data."""

    def leg(row: dict[str, Any]) -> dict[str, Any]:
        row, count = plain.with_intervals(row), audit.finishers
        return row | {"places": {key: count and value * count / 100 for key, value in row["places_percent"].items()}}

    return report.about(audit.fit, audit.level) | {
        "title": audit.title,
        "finishers": audit.finishers,
        "legs": {name: leg(row) for name, row in plain.rows(audit.legs).items()},
        "transitions": None if audit.transitions is None else plain.rows(audit.transitions),
        "distances_km": None if audit.fair is None else plain.rows(audit.fair),
        "standings": audit.movement,
        "cutoffs": {course: cutoffs_report.to_dict(table) for course, table in audit.cutoffs.items()} or None,
        "notes": list(audit.notes),
    }


def as_lines(audit: Findings) -> list[str]:
    """Write the audit for people."""
    return [heading(audit.title), "", *opening(audit), "", *details(audit), audit.fit.describe(), audit.fit.verdict()]


def page(audit: Findings, figure: Figure, miles: bool) -> Page:
    """Lay out the audit with its `figure`. With `miles`, distances are in miles first."""
    checks = [audit.fit.describe(), audit.fit.verdict(), *worst_parameters(audit.fit.summary(audit.level))]
    figures = {"Each leg's spread, and its share of the differences in total time.": figure}
    answer, rest = opening(audit, miles), [MEANING, *details(audit, miles)]
    return Page(heading(audit.title), answer, rest, figures, checks, failed=not audit.fit.converged)


def heading(title: str) -> str:
    """Head an audit or a comparison that has this `title`, which may be empty."""
    return f"{title}: which leg decides" if title else "Which leg decides this race"


def opening(audit: Findings, miles: bool = False) -> list[str]:
    """Say what a committee needs first: what a strong leg gains, which leg decides, and what would be fair."""
    shares, gained = audit.legs["share_median"], gains(audit)
    first, second = shares.idxmax(), rival(audit)
    others = f" The {spoken(second)} may decide as much." if second else ""
    if len(shares) > 2 or not second:
        others += f" The {spoken(shares.idxmin())} decides least, with {shares.min():.0%}."
    lines = [
        f"{gained[0].upper()}{gained[1:]}.",
        STRONG,
        f"The {spoken(first)} decides most, with {shares.max():.0%} of the differences in total time.{others}",
    ]
    if (places(audit).idxmax(), places(audit).idxmin()) != (first, shares.idxmin()):
        lines.append(_TWO_ORDERS)
    if audit.fair is not None:
        lines.append(f"A fair version has {report.in_words(audit.fair['median'], miles)}.")
        lines += report.ranges_in_words(audit.fair, miles)
    who = "today's finishers" if audit.finishers else "the field"
    limited = [cutoffs_report.in_words(table, _course(audit, course), who) for course, table in audit.cutoffs.items()]
    return [*lines, *limited, *audit.notes]


def rival(audit: Findings) -> str | None:
    """Name the leg with the second largest share, if its interval overlaps that of the largest."""
    first, second = audit.legs["share_median"].nlargest(2).index
    return second if audit.legs["share_upper"][second] > audit.legs["share_lower"][first] else None


def spoken(leg: str) -> str:
    """Write a leg's name for people, as in `wall balls`."""
    return leg.replace("_", " ")


def places(audit: Findings) -> pd.Series:
    """Give the places that one SD gains in each leg: among the finishers or, on a planned course, among 100."""
    return audit.legs["places_percent_median"] * (audit.finishers or 100) / 100


def gains(audit: Findings) -> str:
    """Write a clause such as `a strong swimmer gains 95 places and a strong runner 392, in a field of 2,000`.

    Of many legs it names those that gain most, and the one that gains least.
    """
    gained = places(audit)
    if len(gained) > _MOST_NAMED:
        gained = gained.sort_values(ascending=False).iloc[[*range(_MOST_NAMED - 1), -1]]
    (first, count), *others = [(spoken(leg), f"{value:,.0f}") for leg, value in gained.items()]
    if len(gained) < len(audit.legs):
        others[-1] = (others[-1][0], f"only {others[-1][1]}")
    amount = f"{count} place{'s' * (count != '1')}"
    if set(gained.index) <= _ATHLETES.keys():
        parts = [
            f"a strong {_ATHLETES[first]} gains {amount}",
            *(f"a strong {_ATHLETES[leg]} {n}" for leg, n in others),
        ]
    else:
        parts = [f"being strong in the {first} gains {amount}", *(f"in the {leg} {n}" for leg, n in others)]
    return f"{listed(parts)}, in a field of {audit.finishers or 100:,}"


def details(audit: Findings, miles: bool = False) -> list[str]:
    """Write the tables that follow the `opening`."""
    text: list[str] = [_legs(audit, miles), ""]
    if audit.transitions is not None and len(audit.transitions):
        times = (
            f"{name} takes {' with an SD of '.join(map(format_duration, row))}"
            for name, row in audit.transitions.iterrows()
        )
        text += [f"Beside the legs, {'; '.join(times)}.", ""]
    if audit.finishers and audit.legs["km"].notna().all():
        text += [Heading("Against other races of these distances"), "", *_comparison(audit), ""]
    if audit.fair is not None:
        text += [Heading("The fair version"), "", *report.distances(audit.fit, audit.fair, miles)]
    if moves := audit.movement:
        text += [
            f"On the fair course the median athlete would move {_count(moves['median_places'])} in the standings, "
            f"and nobody more than {moves['most_places']:,}. {_top_ten(moves['top_ten_kept'])}, and the winner would "
            f"{'be the same' if moves['same_winner'] else 'change'}.",
            "",
        ]
    for course, table in audit.cutoffs.items():
        text += [*cutoffs_report.as_lines(table, _course(audit, course)), ""]
    return text


def _count(places: float) -> str:
    return f"{places:,.0f} place{'s' * (round(places) != 1)}"


def _top_ten(kept: int) -> str:
    return "The same athletes would make the top ten" if kept >= 10 else f"The top ten would keep {kept} of its members"


def _course(audit: Findings, course: str) -> str:
    return "the planned course" if course == "present" and not audit.finishers else _COURSES[course]


def _legs(audit: Findings, miles: bool) -> Table:
    """Tabulate the legs. The column of distances is left out if no leg has one."""
    limits, gained = f"{100 * audit.level:g}% interval", places(audit)
    field = f"places gained in {audit.finishers or 100:,}"
    lines = [["leg", "miles" if miles else "km", field, "share", limits, "mean time", "SD", limits]]
    for leg, row in audit.legs.iterrows():
        distance = f"{row['km'] / KM_PER_MILE:.4g}" if miles else f"{row['km']:g}"
        share = [f"{row[f'share_{key}']:.{0 if len(gained) < 8 else 1}%}" for key in plain.LIMITS]
        sd = [format_duration(row[f"sd_s_{key}"]) for key in plain.LIMITS]
        cells = [share[0], " to ".join(share[1:]), format_duration(row["mean_s_median"]), sd[0], " to ".join(sd[1:])]
        lines.append([spoken(leg), "-" if math.isnan(row["km"]) else distance, f"{gained[leg]:,.0f}", *cells])
    return Table(lines if audit.legs["km"].notna().any() else [[line[0], *line[2:]] for line in lines])


def _comparison(audit: Findings) -> list[str]:
    """Tabulate the legs that are like the population's, and say which races those are."""
    like = audit.legs.dropna(subset="typical_sd_s")
    if like.empty:
        return ["There is no comparison, since the other races are of another kind."]
    lines = [["leg", "typical SD", "races with a smaller SD", "typical share", "races with a smaller share"]]
    for leg, row in like.iterrows():
        sd = format_duration(row["typical_sd_s"]), f"{row['sd_s_percentile']:.0f}%"
        lines.append([spoken(leg), *sd, f"{row['typical_share']:.0%}", f"{row['share_percentile']:.0f}%"])
    shipped = str(audit.fit.spec.get("reference")).startswith("the reference")
    which = "age-group triathlons" if shipped else "races like those of the fit given"
    text = f"These are {which} with legs of the same lengths, wherever they are held."
    if like["typical_share"].isna().all():
        lines = [line[:3] for line in lines]
        text += " Only a leg of the same sport, at the same place in the race, is compared."
    return [Table(lines), "", text]
