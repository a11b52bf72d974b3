"""What `fairjax fair` prints and draws."""

import json
import math
from pathlib import Path
from typing import Any

import pandas as pd

from fairjax.cli import output
from fairjax.results import KM_PER_MILE, format_duration
from fairjax.triathlon import TriathlonFit

_CAVEAT = "The intervals take the model's curve as true; --plots shows how well it fits."
_ANSWER = ["median", "lower", "upper", "p_exists", "sd_s", "mean_s", "outside_data", "note"]
_MEASURES = {"sd": "SD", "share": "share of the variance", "mean": "mean time"}


def as_json(fit: TriathlonFit, table: pd.DataFrame | None, course: pd.DataFrame | None, level: float) -> str:
    """The answer for programs. An unconverged fit has no table, and every distance is null."""
    document = {
        "distances_km": output.rows(pd.DataFrame(index=fit.legs, columns=_ANSWER) if table is None else table),
        "parameters": output.rows(fit.summary(level)),
    }
    if course is not None:
        document["design"] = {"legs": output.rows(course), "unfairness": course.attrs["unfairness"]}
    return json.dumps({**about(fit, level), **document}, indent=2, allow_nan=False)


def about(fit: TriathlonFit, level: float) -> dict[str, Any]:
    """What was fitted, and how it went."""
    found = {"model": fit.spec["model"], "description": fit.describe(), "level": level}
    found |= {"converged": fit.converged, "problems": fit.problems, "rows": fit.spec.get("rows"), "seed": fit.seed}
    return found | {
        key: fit.spec[key] for key in ("curve", "reference", "races_set_aside", "cautions") if key in fit.spec
    }


def as_text(fit: TriathlonFit, table: pd.DataFrame, course: pd.DataFrame | None) -> str:
    """The answer for people."""
    criterion = table.attrs["criterion"]
    heading = "Fair distances" + f", with equal {_MEASURES[criterion]}" * (criterion != "sd")
    if course is not None:
        heading = "\n".join([*_design(course, criterion), "", f"{heading}, for the same total time with no limits"])
    caveats = [*fit.spec.get("cautions", []), *([_CAVEAT] if fit.sampled else [])]
    return "\n".join([heading, "", *distances(table, fit.sampled), fit.describe(), fit.verdict(), *caveats])


def distances(table: pd.DataFrame, sampled: bool) -> list[str]:
    """The lines of a table of fair distances, and its notes."""
    lines = [["leg", "km", f"{100 * table.attrs['level']:g}% interval", "miles", "SD", "mean time"]]
    for leg, row in table.iterrows():
        limits = f"{_distance(row['lower'])} to {_distance(row['upper'])}"
        if row["lower"] == row["upper"]:
            limits = "fixed"
        elif not sampled or row["p_exists"] == 0:
            limits = "-"
        times = map(format_duration, (row["sd_s"], row["mean_s"]))
        lines.append([leg, _distance(row["median"]), limits, _distance(row["median"] / KM_PER_MILE), *times])
    return [*output.aligned(lines), "", *filter(None, table["note"])]


def _design(course: pd.DataFrame, criterion: str) -> list[str]:
    lines = [["leg", "km", "laps", "SD", "mean time"]]
    for leg, row in course.iterrows():
        laps = "-" if math.isnan(row["laps"]) else f"{row['laps']:.0f}"
        lines.append([leg, _distance(row["km"]), laps, *map(format_duration, (row["sd_s"], row["mean_s"]))])
    what = "SD, each over the one that equal shares need," if criterion == "share" else _MEASURES[criterion]
    ratio = "The largest {} is {median:.2f} times the smallest ({lower:.2f} to {upper:.2f}); 1 would be fair."
    return [
        "The fairest course within the limits",
        "",
        *output.aligned(lines),
        "",
        ratio.format(what, **course.attrs["unfairness"]),
    ]


def write_plots(fit: TriathlonFit, target: dict[str, Any], folder: Path) -> None:
    """Every plot that the fit supports."""
    figures = {"fair": fit.plot_fair(**target)} if fit.converged else {}
    if fit.sampled:
        figures |= {"curves": fit.plot_curves(), "traces": fit.plot_traces()}
        figures |= {"posteriors": fit.plot_posteriors(target["level"])}
    if fit.groups.keys() & {"observed_data", "races"}:
        figures |= {f"residuals_{leg}": fit.plot_residuals(leg) for leg in fit.legs}
    output.write_plots(figures, folder)


def _distance(value: float) -> str:
    return "none" if math.isnan(value) else f"{value:.{3 if value < 10 else 2}f}"
