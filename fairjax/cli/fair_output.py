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


def as_json(fit: TriathlonFit, table: pd.DataFrame | None, level: float) -> str:
    """The answer for programs. An unconverged fit has no table, and every distance is null."""

    document = {
        "model": fit.spec["model"],
        "description": fit.describe(),
        "level": level,
        "distances_km": output.rows(pd.DataFrame(index=fit.legs, columns=_ANSWER) if table is None else table),
        "parameters": output.rows(fit.summary(level)),
        "converged": fit.converged,
        "problems": fit.problems,
        "rows": fit.spec.get("rows"),
        "seed": fit.seed,
    }
    return json.dumps(document, indent=2, allow_nan=False)


def as_text(fit: TriathlonFit, table: pd.DataFrame) -> str:
    """The answer for people."""
    lines = [["leg", "km", f"{100 * table.attrs['level']:g}% interval", "miles", "SD", "mean time"]]
    for leg, row in table.iterrows():
        limits = f"{_distance(row['lower'])} to {_distance(row['upper'])}"
        if row["lower"] == row["upper"]:
            limits = "fixed"
        elif not fit.sampled or row["p_exists"] == 0:
            limits = "-"
        times = map(format_duration, (row["sd_s"], row["mean_s"]))
        lines.append([leg, _distance(row["median"]), limits, _distance(row["median"] / KM_PER_MILE), *times])
    notes = [note for note in table["note"] if note]
    caveat = [_CAVEAT] if fit.sampled else []
    return "\n".join(["Fair distances", "", *output.aligned(lines), "", *notes, fit.describe(), fit.verdict(), *caveat])


def write_plots(fit: TriathlonFit, target: dict[str, Any], folder: Path) -> None:
    """Every plot that the fit supports."""
    figures = {"fair": fit.plot_fair(**target)} if fit.converged else {}
    if fit.sampled:
        figures |= {"curves": fit.plot_curves(), "traces": fit.plot_traces()}
        figures |= {"posteriors": fit.plot_posteriors(target["level"])}
        figures |= {f"residuals_{leg}": fit.plot_residuals(leg) for leg in fit.legs}
    output.write_plots(figures, folder)


def _distance(value: float) -> str:
    return "none" if math.isnan(value) else f"{value:.{3 if value < 10 else 2}f}"
