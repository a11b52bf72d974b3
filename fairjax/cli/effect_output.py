"""All that `fairjax effect` has to say, as plain data, and the plots it draws."""

import json
from typing import TYPE_CHECKING, Any

from fairjax.cli import effect_text, output
from fairjax.effects import EffectsFit, GroupFits
from fairjax.effects.answers import AVERAGE, NEW

if TYPE_CHECKING:
    from fairjax.report.page import Page

_GROUPS_CHECKED = 4
_LIMITS = ("median", "lower", "upper")


def document(fit: EffectsFit | GroupFits, level: float, compare: bool, sensitivity: bool) -> dict[str, Any]:
    """The answer. An unconverged fit has its parameters, and null for every effect."""
    if isinstance(fit, EffectsFit):
        return _single(fit, level, compare, sensitivity)
    groups = {name: _single(one, level, compare, sensitivity) for name, one in fit.items()}
    differences = output.rows(fit.differences(level)) if fit.converged else {}
    return {
        "model": next(iter(groups.values()))["model"],
        "level": level,
        "by": fit.by,
        "groups": groups,
        "differences": {name: _answer(row) for name, row in differences.items()},
        "converged": fit.converged,
    }


def as_json(answer: dict[str, Any]) -> str:
    """The answer for programs."""
    return json.dumps(answer, indent=2, allow_nan=False)


def _single(fit: EffectsFit, level: float, compare: bool, sensitivity: bool) -> dict[str, Any]:
    effects, spreads = (output.rows(ask(level)) if fit.converged else {} for ask in (fit.effect, fit.variation))
    found = {"model": fit.spec["model"], "description": fit.describe(), "level": level}
    found |= _answer(effects.get(AVERAGE, {})) | {
        "new": _answer(effects[NEW]) if NEW in effects else None,
        "variation": {name: _answer(row, "sd") for name, row in spreads.items()},
        "athletes": len(fit.coords["athlete"]),
        "both_ways": fit.both_ways,
        "cautions": fit.cautions,
        "parameters": output.rows(fit.summary(level)),
        "converged": fit.converged,
        "verdict": fit.verdict(),
        "problems": fit.problems,
        "rows": fit.spec["rows"],
        "seed": fit.seed,
    }
    if not fit.converged:
        return found
    if not fit.sampled:
        found["reml_criterion"] = fit.spec["reml"]["criterion"]
    if fit.design.model.kind == "published":
        found |= fit.deviance() | {"published_table": output.rows(fit.published_table(level))}
    if compare:
        result = fit.compare_slopes()
        found["comparison"] = {"bayes_factor": result.bayes_factor, **result._asdict(), "verdict": result.verdict}
    if sensitivity:
        rows = output.rows(fit.sensitivity(level=level))
        others = ("p_gain_new", "sd_athlete_s", "sd_course_s")
        found["sensitivity"] = [
            {"prior_scale": scale, **_answer(row), **{name: row.get(name) for name in others}}
            for scale, row in rows.items()
        ]
    return found


def _answer(row: dict[str, Any], name: str = "effect") -> dict[str, Any]:
    limits = {f"{name}_{unit}": {key: row.get(f"{key}_{unit}") for key in _LIMITS} for unit in ("s", "percent")}
    return limits | ({"p_gain": row.get("p_gain")} if name == "effect" else {})


def page(fit: EffectsFit | GroupFits, answer: dict[str, Any]) -> "Page":
    """The report."""
    from fairjax.report.page import Page

    level, fits = answer["level"], {"": fit} if isinstance(fit, EffectsFit) else dict(fit)
    checks = [line for one in fits.values() for line in (one.describe(), one.verdict(), *output.parameters(one, level))]
    if not fit.converged:
        return Page("The treatment's effect", ["There is no answer.", fit.verdict()], checks=checks, failed=True)
    plots = {"How likely each size of effect is.": fit.plot_effect(level)}
    for name, one in list(fits.items())[:_GROUPS_CHECKED]:
        plots[f"{name}{name and ': '}The results beside results simulated from the fit."] = one.plot_checks()
    *details, caveat = effect_text.as_lines(answer)
    return Page(
        "The treatment's effect",
        [" ".join(effect_text.in_words(answer)), caveat],
        [line for line in details if line not in checks],
        plots,
        checks,
    )


def figures(fit: EffectsFit | GroupFits, level: float) -> dict[str, Any]:
    """Every plot that the fit supports. Those of groups are numbered in order, since names may not suit a file."""
    figures = {"effect": fit.plot_effect(level)} if fit.converged else {}
    fits = {"": fit} if isinstance(fit, EffectsFit) else {f"_{n}": one for n, one in enumerate(fit.values(), 1)}
    for end, one in fits.items():
        if one.converged:
            figures[f"checks{end}"] = one.plot_checks()
        if one.converged and one.design.has_slopes:
            figures[f"forest{end}"] = one.plot_forest(level)
        if one.sampled:
            figures[f"traces{end}"] = one.plot_traces()
    return figures
