"""Fair distances as plain data, as text and as a page."""

import copy
import math
import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from fairjax.reading import KM_PER_MILE, format_duration
from fairjax.report import advice, plain
from fairjax.report.page import Page
from fairjax.report.protocols import Posterior
from fairjax.report.text import Heading, Table, listed, worst_parameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CAPTIONS = {
    "fair": "Each leg's spread against its length. Legs are fair where the curves are equally high.",
    "curves": "The model's times against distance, over the races that it was fitted to.",
    "traces": "The sampler's chains.",
}
_COLUMNS = ["median", "lower", "upper", "p_exists", "sd_s", "mean_s", "outside_data", "note"]
_MEASURES = {"sd": "SD", "share": "share of the variance", "mean": "mean time"}
_MEANINGS = {
    "sd": "Fair means that times spread as widely (the SD) in every leg, so being good gains as much in each.",
    "share": "Fair means that every leg accounts for the same share of the differences in total time.",
    "mean": "Fair means that every leg takes the average athlete the same time.",
}


class Answer(NamedTuple):
    """What a fit says to one question.

    Attributes:
        legs: The legs' names, in race order.
        level: The probability inside each interval.
        distances: The table of `fair_distances`, or None if there is no answer.
        course: The table of `design`, or None if no limits were given.
        reason: Why there is no answer, if there is none.
    """

    legs: list[str]
    level: float
    distances: pd.DataFrame | None = None
    course: pd.DataFrame | None = None
    reason: str = ""


def to_dict(fit: Posterior, answer: Answer) -> dict[str, Any]:
    """Give the fit's `answer` as plain data. Where there is none, every distance is None."""
    table, course = answer.distances, answer.course
    if table is None:
        table = pd.DataFrame(index=answer.legs, columns=_COLUMNS)
        table = table.assign(note=answer.reason) if fit.converged else table
    found = about(fit, answer.level)
    found |= {"distances_km": plain.rows(table), "parameters": plain.rows(fit.summary(answer.level))}
    if course is not None:
        unfairness = {key: course.attrs.get(key) for key in ("unfairness", "present_unfairness")}
        found["design"] = {"legs": plain.rows(course), **unfairness}
    return found


def about(fit: Posterior, level: float) -> dict[str, Any]:
    """Say what was fitted and how that went, as plain data."""
    found = {"model": fit.spec["model"], "description": fit.describe(), "level": level}
    found |= {"converged": fit.converged, "problems": fit.problems, "rows": fit.spec.get("rows"), "seed": fit.seed}
    found |= {key: fit.spec[key] for key in ("curve", "reference", "races_set_aside", "cautions") if key in fit.spec}
    return copy.deepcopy(found)


def as_lines(fit: Posterior, answer: Answer) -> list[str]:
    """Write the fit's `answer` for people, and then its checks."""
    if answer.distances is None:
        return [answer.reason]
    return [*_tables(answer.distances, answer.course, fit.sampled), *_checks(fit)]


def page(fit: Posterior, answer: Answer, figures: Mapping[str, Figure], miles: bool) -> Page:
    """Lay out the fit's `answer` with its `figures`, which go by name. With `miles`, distances are in miles first."""
    title, table, course = "Fair triathlon distances", answer.distances, answer.course
    checks = [*_checks(fit), *(worst_parameters(fit.summary(answer.level)) if fit.sampled else [])]
    captioned = {_CAPTIONS[name]: figure for name, figure in figures.items()}
    if table is None:
        return Page(title, ["There is no answer.", answer.reason], [], captioned, checks, failed=True)
    lead = f"A fair race has {in_words(table['median'], miles)}."
    if course is not None:
        lead = f"The fairest course within the limits has {in_words(course['km'], miles)}."
    words = [lead, _MEANINGS[table.attrs["criterion"]], *filter(None, table["note"])]
    return Page(title, words, _tables(table, course, fit.sampled, miles), captioned, checks)


def in_miles(typed: Mapping[str, str] | None) -> bool:
    """Tell whether any of the legs' distances was `typed` in miles."""
    return any(re.search(r"\d ?mi", str(distance).lower()) for distance in (typed or {}).values())


def _tables(table: pd.DataFrame, course: pd.DataFrame | None, sampled: bool, miles: bool = False) -> list[str]:
    criterion = table.attrs["criterion"]
    heading = "Fair distances" + f", with equal {_MEASURES[criterion]}" * (criterion != "sd")
    heading += "" if course is None else ", for the same total time with no limits"
    design = [] if course is None else [*_design(course, criterion), ""]
    return [*design, Heading(heading), "", *distances(table, sampled, miles)]


def _checks(fit: Posterior) -> list[str]:
    caveats = [advice.CHECK_CURVE] if fit.sampled else []
    return [fit.describe(), fit.verdict(), *fit.spec.get("cautions", []), *caveats]


def in_words(km: pd.Series, miles: bool) -> str:
    """Write the legs' `km` as in `a swim of 2.84 km and a run of 10 km`, or else in `miles`."""
    size, unit = (KM_PER_MILE, "miles") if miles else (1, "km")
    return listed(
        [
            f"no {leg} that is fair" if math.isnan(value) else f"a {leg} of {float(f'{value / size:.3g}'):g} {unit}"
            for leg, value in km.items()
        ]
    )


def distances(table: pd.DataFrame, sampled: bool, miles: bool = False) -> list[str]:
    """Write the `table` of `fair_distances` and its notes. Only a `sampled` fit has intervals."""
    (unit, size), (other, other_size) = [("km", 1), ("miles", KM_PER_MILE)][:: -1 if miles else 1]
    lines = [["leg", unit, f"{100 * table.attrs['level']:g}% interval", other, "SD", "mean time"]]
    for leg, row in table.iterrows():
        limits = f"{_distance(row['lower'] / size)} to {_distance(row['upper'] / size)}"
        if row["lower"] == row["upper"]:
            limits = "fixed"
        elif not sampled or row["p_exists"] == 0:
            limits = "-"
        times = map(format_duration, (row["sd_s"], row["mean_s"]))
        lines.append([leg, _distance(row["median"] / size), limits, _distance(row["median"] / other_size), *times])
    return [Table(lines), "", *filter(None, table["note"])]


def _design(course: pd.DataFrame, criterion: str) -> list[str]:
    present = course.attrs.get("present_unfairness")
    lines = [["leg", "km", "laps", "SD", "mean time", *(["km now", "SD now", "mean time now"] if present else [])]]
    for leg, row in course.iterrows():
        laps = "-" if math.isnan(row["laps"]) else f"{row['laps']:.0f}"
        lines.append([leg, _distance(row["km"]), laps, *map(format_duration, (row["sd_s"], row["mean_s"]))])
        if present:
            lines[-1] += [_distance(row["present_km"]), *map(format_duration, row[["present_sd_s", "present_mean_s"]])]
    what = "SD, each over the one that equal shares need," if criterion == "share" else _MEASURES[criterion]
    ratio = "The largest {} is {median:.2f} times the smallest ({lower:.2f} to {upper:.2f}); 1 would be fair."
    return [
        Heading("The fairest course within the limits"),
        "",
        Table(lines),
        "",
        ratio.format(what, **course.attrs["unfairness"]),
        "On the present course it is {median:.2f} times ({lower:.2f} to {upper:.2f}).".format(**present)
        if present
        else advice.GIVE_PRESENT,
    ]


def _distance(value: float) -> str:
    return "none" if math.isnan(value) else f"{value:.{3 if value < 10 else 2}f}"
