"""A treatment's effect as plain data and as a page."""

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairjax.effects import text
from fairjax.effects.answers import AVERAGE, NEW
from fairjax.effects.evidence import SlopeComparison
from fairjax.report import plain
from fairjax.report.page import Page
from fairjax.report.protocols import Captioned, Posterior
from fairjax.report.text import worst_parameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLE = "The treatment's effect"
_LIMITS = ("median", "lower", "upper")


def to_dict(
    fit: Posterior, level: float, effect: pd.DataFrame, variation: pd.DataFrame, support: Mapping[str, Any]
) -> dict[str, Any]:
    """Give one fit's answer and checks as plain data.

    Args:
        fit: The fit that answers.
        level: The probability inside each interval.
        effect: The table of `effect`, which is empty if the fit did not converge.
        variation: The table of `variation`, likewise.
        support: What the answer rests on: `athletes`, `both_ways` and `cautions`.
    """
    effects = plain.rows(effect)
    return {
        "model": fit.spec["model"],
        "description": fit.describe(),
        "level": level,
        **_intervals(effects.get(AVERAGE, {})),
        "new": _intervals(effects[NEW]) if NEW in effects else None,
        "variation": {name: _intervals(row, "sd") for name, row in plain.rows(variation).items()},
        **support,
        "parameters": plain.rows(fit.summary(level)),
        "converged": fit.converged,
        "verdict": fit.verdict(),
        "problems": fit.problems,
        "rows": copy.deepcopy(fit.spec["rows"]),
        "seed": fit.seed,
    }


def comparison(result: SlopeComparison) -> dict[str, Any]:
    """Give the `result` of `compare_slopes` as plain data."""
    return {"bayes_factor": result.bayes_factor, **result._asdict(), "verdict": result.verdict}


def sensitivity(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Give the `table` of `sensitivity` as plain data."""
    others = ("p_gain_new", "sd_athlete_s", "sd_course_s")
    return [
        {"prior_scale": scale, **_intervals(row), **{name: row.get(name) for name in others}}
        for scale, row in plain.rows(table).items()
    ]


def differences(table: pd.DataFrame) -> dict[str, Any]:
    """Give the `table` of the groups' `differences` as plain data."""
    return {name: _intervals(row) for name, row in plain.rows(table).items()}


def _intervals(row: dict[str, Any], name: str = "effect") -> dict[str, Any]:
    limits = {f"{name}_{unit}": {key: row.get(f"{key}_{unit}") for key in _LIMITS} for unit in ("s", "percent")}
    return limits | ({"p_gain": row.get("p_gain")} if name == "effect" else {})


def page(
    answer: Mapping[str, Any], fits: Mapping[str, Posterior], effect: Figure, simulations: Mapping[str, Figure]
) -> Page:
    """Lay out a converged fit's answer.

    Args:
        answer: The plain data of `to_dict`.
        fits: Each group's fit by name, or a single fit under an empty name.
        effect: The figure of `plot_effect`.
        simulations: The figure of `plot_checks`, for some of those names.
    """
    checks = _checks(fits, answer["level"])
    figures = {"How likely each size of effect is.": effect}
    for name, figure in simulations.items():
        figures[f"{name}{name and ': '}The results beside results simulated from the fit."] = figure
    *details, caveat = text.as_lines(answer)
    details = [line for line in details if line not in checks]
    return Page(_TITLE, [" ".join(text.in_words(answer)), caveat], details, figures, checks)


def failed_page(whole: Captioned, fits: Mapping[str, Posterior], level: float) -> Page:
    """Lay out the verdict on the `whole`, and the checks of its `fits`, of which one or more did not converge."""
    return Page(_TITLE, ["There is no answer.", whole.verdict()], checks=_checks(fits, level), failed=True)


def _checks(fits: Mapping[str, Posterior], level: float) -> list[str]:
    lines = []
    for fit in fits.values():
        lines += [fit.describe(), fit.verdict(), *(worst_parameters(fit.summary(level)) if fit.sampled else [])]
    return lines
