"""A treatment's effect as plain data and as a page."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import pandas as pd

from fairjax.effects import text
from fairjax.effects.adoption import WITHOUT
from fairjax.effects.answers import AVERAGE, NEW, row_name
from fairjax.effects.evidence import SlopeComparison
from fairjax.report import plain
from fairjax.report.page import Page
from fairjax.report.protocols import Captioned, Posterior
from fairjax.report.text import worst_parameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_TITLE = "The treatment's effect"
_CAPTIONS = {
    "event_study": "The change in time at each race around adoption. Before it there should be none.",
    "sensitivity": "The average effect when one choice of the model or its priors is changed.",
    "checks": "The results beside results simulated from the fit.",
}


def to_dict(
    fit: Posterior,
    level: float,
    treatments: Mapping[str, dict[str, Any]],
    effect: pd.DataFrame,
    variation: pd.DataFrame,
    contrasts: pd.DataFrame,
    support: Mapping[str, Any],
) -> dict[str, Any]:
    """Give one fit's answer and checks as plain data.

    Args:
        fit: The fit that answers.
        level: The probability inside each interval.
        treatments: For each treatment by name, whether it is `continuous`, and the athletes seen `both_ways`.
        effect: The table of `effect`, which is empty if the fit did not converge.
        variation, contrasts: Those tables, likewise.
        support: What the answer rests on: `athletes`, `both_ways`, `cautions` and so on.
    """
    effects, each = plain.rows(effect), {}
    for name, about in treatments.items():
        average, new, without = (
            effects.get(row_name(name * (len(treatments) > 1), row)) for row in (AVERAGE, NEW, WITHOUT)
        )
        each[name] = _intervals(average or {}) | {"new": new and _intervals(new)} | about
        each[name]["without_races_before_adoption"] = without and _intervals(without)
    return {
        "model": fit.spec["model"],
        "description": fit.describe(),
        "level": level,
        **copy.deepcopy(next(iter(each.values()))),
        "treatments": each,
        "contrasts": by_row(contrasts),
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


def events(table: pd.DataFrame) -> list[dict[str, Any]]:
    """Give the `table` of `event_study` as plain data."""
    return [{"event": event, "results": row["results"], **_intervals(row)} for event, row in plain.rows(table).items()]


def by_row(table: pd.DataFrame) -> dict[str, Any]:
    """Give a `table` with the columns of `effect` as plain data."""
    return {name: _intervals(row) for name, row in plain.rows(table).items()}


def _intervals(row: dict[str, Any], name: str = "effect") -> dict[str, Any]:
    limits = {f"{name}_{unit}": {key: row.get(f"{key}_{unit}") for key in plain.LIMITS} for unit in ("s", "percent")}
    return limits | ({"p_gain": row.get("p_gain")} if name == "effect" else {})


def page(
    answer: Mapping[str, Any], fits: Mapping[str, Posterior], effect: Figure, more: Mapping[str, Mapping[str, Figure]]
) -> Page:
    """Lay out a converged fit's answer.

    Args:
        answer: The plain data of `to_dict`.
        fits: Each group's fit by name, or a single fit under an empty name.
        effect: The figure of `plot_effect`.
        more: The figures of `page_figures`, for some of those names.
    """
    checks = _checks(fits, answer["level"])
    figures = {"How likely each size of effect is.": effect}
    for name, own in more.items():
        figures |= {row_name(name, _CAPTIONS[kind]): figure for kind, figure in own.items()}
    *details, caveat = text.as_lines(answer)
    headline = text.in_words(answer)
    details = [line for line in details if line not in checks and line not in headline]
    return Page(_TITLE, [*headline, caveat], details, figures, checks)


def failed_page(whole: Captioned, fits: Mapping[str, Posterior], level: float) -> Page:
    """Lay out the verdict on the `whole`, and the checks of its `fits`, of which one or more did not converge."""
    return Page(_TITLE, ["There is no answer.", whole.verdict()], checks=_checks(fits, level), failed=True)


def _checks(fits: Mapping[str, Posterior], level: float) -> list[str]:
    lines = []
    for fit in fits.values():
        lines += [fit.describe(), fit.verdict(), *(worst_parameters(fit.summary(level)) if fit.sampled else [])]
    return lines
