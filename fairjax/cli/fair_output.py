"""What `fairjax fair` prints and draws."""

import json
import math
import re
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairjax.cli import output
from fairjax.cli.output import Heading, Table
from fairjax.reading import KM_PER_MILE, format_duration
from fairjax.triathlon import TriathlonFit

if TYPE_CHECKING:
    from fairjax.report.page import Page

_CAVEAT = "The intervals take the model's curve as true; --plots shows how well it fits."
_ANSWER = ["median", "lower", "upper", "p_exists", "sd_s", "mean_s", "outside_data", "note"]
_MEASURES = {"sd": "SD", "share": "share of the variance", "mean": "mean time"}
_MEANINGS = {
    "sd": "Fair means that times spread as widely (the SD) in every leg, so being good gains as much in each.",
    "share": "Fair means that every leg accounts for the same share of the differences in total time.",
    "mean": "Fair means that every leg takes the average athlete the same time.",
}


def as_json(fit: TriathlonFit, table: pd.DataFrame | None, course: pd.DataFrame | None, level: float) -> str:
    """The answer for programs. An unconverged fit has no table, and every distance is null."""
    document = {
        "distances_km": output.rows(pd.DataFrame(index=fit.legs, columns=_ANSWER) if table is None else table),
        "parameters": output.rows(fit.summary(level)),
    }
    if course is not None:
        document["design"] = {"legs": output.rows(course)} | {
            key: course.attrs.get(key) for key in ("unfairness", "present_unfairness")
        }
    return json.dumps({**about(fit, level), **document}, indent=2, allow_nan=False)


def about(fit: TriathlonFit, level: float) -> dict[str, Any]:
    """What was fitted, and how it went."""
    found = {"model": fit.spec["model"], "description": fit.describe(), "level": level}
    found |= {"converged": fit.converged, "problems": fit.problems, "rows": fit.spec.get("rows"), "seed": fit.seed}
    return found | {
        key: fit.spec[key] for key in ("curve", "reference", "races_set_aside", "cautions") if key in fit.spec
    }


def answer(table: pd.DataFrame, course: pd.DataFrame | None, sampled: bool, miles: bool = False) -> list[str]:
    """The answer for people."""
    criterion = table.attrs["criterion"]
    heading = "Fair distances" + f", with equal {_MEASURES[criterion]}" * (criterion != "sd")
    heading += "" if course is None else ", for the same total time with no limits"
    return [
        *([] if course is None else [*_design(course, criterion), ""]),
        Heading(heading),
        "",
        *distances(table, sampled, miles),
    ]


def checks(fit: TriathlonFit) -> list[str]:
    """What was fitted, and what limits the answer."""
    return [fit.describe(), fit.verdict(), *fit.spec.get("cautions", []), *([_CAVEAT] if fit.sampled else [])]


def in_miles(typed: str) -> bool:
    """Whether the user gave distances in miles."""
    return re.search(r"\d ?mi", typed.lower()) is not None


def page(
    fit: TriathlonFit, target: dict[str, Any], table: pd.DataFrame | None, course: pd.DataFrame | None, miles: bool
) -> "Page":
    """The report."""
    from fairjax.report.page import Page

    title, checked = "Fair triathlon distances", [*checks(fit), *output.parameters(fit, target["level"])]
    if table is None:
        return Page(
            title,
            ["There is no answer.", fit.verdict()],
            [],
            {"The sampler's chains.": fit.plot_traces()},
            checked,
            True,
        )
    plots = {
        "Each leg's spread against its length. Legs are fair where the curves are equally high.": fit.plot_fair(
            **target
        )
    }
    if fit.sampled:
        plots["The model's times against distance, over the races that it was fitted to."] = fit.plot_curves()
    lead = [f"A fair race has {in_words(table['median'], miles)}."]
    if course is not None:
        lead = [f"The fairest course within the limits has {in_words(course['km'], miles)}."]
    lead.append(_MEANINGS[table.attrs["criterion"]])
    return Page(title, [*lead, *filter(None, table["note"])], answer(table, course, fit.sampled, miles), plots, checked)


def in_words(km: pd.Series, miles: bool) -> str:
    """`a swim of 2.84 km and a run of 10 km`."""
    size, unit = (KM_PER_MILE, "miles") if miles else (1, "km")
    return output.listed(
        [
            f"no {leg} that is fair" if math.isnan(value) else f"a {leg} of {float(f'{value / size:.3g}'):g} {unit}"
            for leg, value in km.items()
        ]
    )


def distances(table: pd.DataFrame, sampled: bool, miles: bool = False) -> list[str]:
    """A table of fair distances, and its notes."""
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
        else "To see the present course beside it, give one race's results, or only its --distances.",
    ]


def figures(fit: TriathlonFit, target: dict[str, Any]) -> dict[str, Any]:
    """Every plot that the fit supports."""
    figures = {"fair": fit.plot_fair(**target)} if fit.converged else {}
    if fit.sampled:
        figures |= {"curves": fit.plot_curves(), "traces": fit.plot_traces()}
        figures |= {"posteriors": fit.plot_posteriors(target["level"])}
    if fit.groups.keys() & {"observed_data", "races"}:
        figures |= {f"residuals_{leg}": fit.plot_residuals(leg) for leg in fit.legs}
    return figures


def _distance(value: float) -> str:
    return "none" if math.isnan(value) else f"{value:.{3 if value < 10 else 2}f}"
