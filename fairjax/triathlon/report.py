"""Fair distances as plain data, as text and as a page."""

from __future__ import annotations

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
from fairjax.triathlon import cutoffs_report, editions

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_CAPTIONS = {
    "fair": "Each leg's spread against its length. Legs are fair where the curves are equally high.",
    "curves": "The model's times against distance, over the races that it was fitted to.",
    "traces": "The sampler's chains.",
}
_DESIGN_CAPTION = "The recommended course, on each leg's spread against its length. Fair legs would be equally high."
_COLUMNS = [
    "median",
    "lower",
    "upper",
    "p_exists",
    "sd_s",
    "mean_s",
    "sd_s_lower",
    "sd_s_upper",
    "outside_data",
    "note",
]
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
        reason: Why there is no answer, if there is none, or why it lacks the cut-offs that were asked for.
        cutoffs: The table of `TriathlonFit.cutoffs` on the designed course, or else the fair one, or None.
    """

    legs: list[str]
    level: float
    distances: pd.DataFrame | None = None
    course: pd.DataFrame | None = None
    reason: str = ""
    cutoffs: pd.DataFrame | None = None


def to_dict(fit: Posterior, answer: Answer) -> dict[str, Any]:
    """Give the fit's `answer` as plain data. Where there is none, every distance is None."""
    table, course = answer.distances, answer.course
    if table is None:
        table = pd.DataFrame(index=answer.legs, columns=_COLUMNS)
        table = table.assign(note=answer.reason) if fit.converged else table
    found = about(fit, answer.level)
    found |= {"distances_km": plain.rows(table), "parameters": plain.rows(fit.summary(answer.level))}
    found |= {"field_km": copy.copy(table.attrs.get("field_km")), "cutoffs": None}
    if answer.cutoffs is not None:
        found["cutoffs"] = {"fair" if course is None else "design": cutoffs_report.to_dict(answer.cutoffs)}
    if course is not None:
        unfairness = {key: course.attrs.get(key) for key in ("unfairness", "present_unfairness")}
        found["design"] = {"legs": plain.rows(course), **unfairness}
    return found


def about(fit: Posterior, level: float) -> dict[str, Any]:
    """Say what was fitted and how that went, as plain data."""
    found = {"model": fit.spec["model"], "description": fit.describe(), "level": level}
    found |= {"converged": fit.converged, "problems": fit.problems, "rows": fit.spec.get("rows"), "seed": fit.seed}
    recorded = ("curve", "reference", "pairs", "at", "races_set_aside", "cautions")
    found |= {key: fit.spec[key] for key in recorded if key in fit.spec}
    return copy.deepcopy(found)


def as_lines(fit: Posterior, answer: Answer) -> list[str]:
    """Write the fit's `answer` for people, and then its checks."""
    if answer.distances is None:
        return [answer.reason]
    return [*_tables(fit, answer, answer.distances), *_cutoffs_in_words(answer), *_checks(fit)]


def page(fit: Posterior, answer: Answer, figures: Mapping[str, Figure], miles: bool) -> Page:
    """Lay out the fit's `answer` with its `figures`, which go by name. With `miles`, distances are in miles first."""
    title = editions.title([], fit.spec.get("subset") or {}, "Fair triathlon distances")
    table, course = answer.distances, answer.course
    checks = [*_checks(fit), *(worst_parameters(fit.summary(answer.level)) if fit.sampled else [])]
    captions = _CAPTIONS | ({} if course is None else {"fair": _DESIGN_CAPTION})
    captioned = {captions[name]: figure for name, figure in figures.items()}
    if table is None:
        return Page(title, ["There is no answer.", answer.reason], [], captioned, checks, failed=True)
    lead = f"A fair race has {in_words(table['median'], miles)}."
    if course is not None:
        lead = f"The fairest course within the limits has {in_words(course['km'], miles)}."
    words = [lead, _MEANINGS[table.attrs["criterion"]], *filter(None, table["note"]), *_cutoffs_in_words(answer)]
    if course is None:
        words[1:1] = ranges_in_words(table, miles)
    return Page(title, words, _tables(fit, answer, table, miles), captioned, checks)


def in_miles(typed: Mapping[str, str] | None) -> bool:
    """Tell whether any of the legs' distances was `typed` in miles."""
    return any(re.search(r"\d ?mi", str(distance).lower()) for distance in (typed or {}).values())


def _tables(fit: Posterior, answer: Answer, table: pd.DataFrame, miles: bool = False) -> list[str]:
    """Write any design, the `table` of the answer's fair distances, and any cut-offs."""
    criterion, course = table.attrs["criterion"], answer.course
    heading = "Fair distances" + f", with equal {_MEASURES[criterion]}" * (criterion != "sd")
    heading += "" if course is None else ", for the same total time with no limits"
    design = [] if course is None else [*_design(course, criterion), ""]
    limited = [] if answer.cutoffs is None else [*cutoffs_report.as_lines(answer.cutoffs, _course(answer)), ""]
    return [*design, Heading(heading), "", *distances(fit, table, miles), *limited]


def _course(answer: Answer) -> str:
    return "the fair course" if answer.course is None else "the recommended course"


def _cutoffs_in_words(answer: Answer) -> list[str]:
    if answer.cutoffs is None:
        return [answer.reason] if answer.reason else []
    return [cutoffs_report.in_words(answer.cutoffs, _course(answer), "the field")]


def _checks(fit: Posterior) -> list[str]:
    caveats = [advice.CHECK_CURVE] if fit.sampled else []
    return [fit.describe(), fit.verdict(), *fit.spec.get("cautions", []), *caveats]


def in_words(km: pd.Series | Mapping[str, float], miles: bool) -> str:
    """Write the legs' `km` as in `a swim of 2.84 km and a run of 10 km`, or else in `miles`."""
    size, unit = _unit(miles)
    return listed(
        [
            f"no {leg} that is fair" if math.isnan(value) else f"a {leg} of {rounded(value / size)} {unit}"
            for leg, value in km.items()
        ]
    )


def ranges_in_words(table: pd.DataFrame, miles: bool) -> list[str]:
    """Say where a given race's fair distances lie, if the `table` of `fair_distances` is for the typical race."""
    if "race_lower" not in table:
        return []
    size, unit = _unit(miles)
    ranges = [
        f"a {leg} of {rounded(lower / size)} to {rounded(upper / size)} {unit}"
        for leg, lower, upper in table[["race_lower", "race_upper"]].itertuples()
        if lower < upper
    ]
    return [f"That is for a typical race. A given race may need {listed(ranges)}."] if ranges else []


def rounded(value: float) -> str:
    """Write a distance to three figures, with no exponent."""
    return f"{float(f'{value:.3g}'):g}"


def _unit(miles: bool) -> tuple[float, str]:
    return (KM_PER_MILE, "miles") if miles else (1, "km")


def distances(fit: Posterior, table: pd.DataFrame, miles: bool = False) -> list[str]:
    """Write the fit's `table` of `fair_distances`, what it means, and its notes. Only a sampled fit has intervals."""
    (size, unit), (other_size, other), level = _unit(miles), _unit(not miles), f"{100 * table.attrs['level']:g}%"
    ranges = {f"{level} interval": ["lower", "upper"]}
    ranges |= {"a given race": ["race_lower", "race_upper"]} if "race_lower" in table else {}

    def limits(row: pd.Series, columns: list[str]) -> str:
        lower, upper = row[columns] / size
        if lower == upper:
            return "fixed"
        return f"{_distance(lower)} to {_distance(upper)}" if fit.sampled and row["p_exists"] else "-"

    lines = [["leg", unit, *ranges, other, "SD", "mean time"]]
    for leg, row in table.iterrows():
        cells = [_distance(row["median"] / size), *(limits(row, columns) for columns in ranges.values())]
        lines.append(
            [leg, *cells, _distance(row["median"] / other_size), *map(format_duration, row[["sd_s", "mean_s"]])]
        )
    difference = (
        f"The interval is for the typical race; races differ, and {level} of them have their own fair distance in the "
        "wider range beside it."
    )
    if "race_lower" in table and table.attrs["criterion"] == "sd":
        lower, upper = table[["sd_s_lower", "sd_s_upper"]].median()
        difference += f" The typical SD is {format_duration(lower)} to {format_duration(upper)}." * bool(
            lower + 1 < upper
        )
    meaning = [*filter(None, [difference * ("race_lower" in table), _whose_field(fit, table, miles), *table["note"]])]
    return [Table(lines), "", *meaning, *[""] * bool(meaning)]


def _whose_field(fit: Posterior, table: pd.DataFrame, miles: bool) -> str:
    """Say which athletes the `table` of `fair_distances` is for, and how they are resized. The thesis has no field."""
    if "field_km" not in table.attrs:
        return ""
    whose = "this race" if fit.spec["races"] == 1 else "these races"
    if "race_lower" in table:
        whose = f"a typical race with {in_words(table.attrs['field_km'], miles)}"
    group = f"{fit.spec['group']} in " if "race_lower" in table and "group" in fit.spec else ""
    text = f"The field that is resized is that of {group}{whose}."
    if not (pairs := fit.spec.get("pairs")):
        return text
    changed = any(name.endswith("_growth") for name in fit.spec.get("priors", {}))
    source = "these results" if fit.spec.get("own_pairs") else "the reference"
    growth = (
        f"Its times grow with distance as those of the same athletes at two lengths do, in {pairs:,} pairs in {source}"
    )
    return f"{text} {growth}{', except where a prior was given for that' * changed}."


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
