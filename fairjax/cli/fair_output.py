"""What `fairjax fair` prints and draws."""

import json
import logging
import math
from pathlib import Path
from typing import Any

import pandas as pd

from fairjax.errors import InputError
from fairjax.results import KM_PER_MILE, format_duration
from fairjax.triathlon import TriathlonFit

_CAVEAT = "The intervals take the model's curve as true; --plots shows how well it fits."
_ANSWER = ["median", "lower", "upper", "p_exists", "sd_s", "mean_s", "outside_data", "note"]


def as_json(fit: TriathlonFit, table: pd.DataFrame | None, level: float) -> str:
    """The answer for programs. An unconverged fit has no table, and every distance is null."""

    def rows(frame: pd.DataFrame) -> dict[str, Any]:
        return frame.astype(object).where(frame.notna(), None).to_dict("index")

    document = {
        "model": fit.spec["model"],
        "description": fit.describe(),
        "level": level,
        "distances_km": rows(pd.DataFrame(index=fit.legs, columns=_ANSWER) if table is None else table),
        "parameters": rows(fit.summary(level).replace(math.inf, math.nan)),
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
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligned = ["   ".join([line[0].ljust(widths[0]), *map(str.rjust, line[1:], widths[1:])]) for line in lines]
    notes = [note for note in table["note"] if note]
    caveat = [_CAVEAT] if fit.sampled else []
    return "\n".join(["Fair distances", "", *aligned, "", *notes, fit.describe(), fit.verdict(), *caveat])


def write_plots(fit: TriathlonFit, target: dict[str, Any], folder: Path) -> None:
    """Every plot that the fit supports."""
    from fairjax.report.style import save

    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(f"Cannot make the folder {folder}: {error.strerror}.") from None
    figures = {"fair": fit.plot_fair(**target)} if fit.converged else {}
    if fit.sampled:
        figures |= {"curves": fit.plot_curves(), "traces": fit.plot_traces()}
        figures |= {"posteriors": fit.plot_posteriors(target["level"])}
        figures |= {f"residuals_{leg}": fit.plot_residuals(leg) for leg in fit.legs}
    for name, figure in figures.items():
        save(figure, folder / f"{name}.png")
    logging.getLogger("fairjax").info("Wrote %s to %s.", ", ".join(f"{name}.png" for name in figures), folder)


def _distance(value: float) -> str:
    return "none" if math.isnan(value) else f"{value:.{3 if value < 10 else 2}f}"
