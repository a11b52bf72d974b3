"""What a study reports of each draw of its parameters and coefficients."""

from collections.abc import Iterator, Mapping

import numpy as np

from fairjax.arrays import Floats
from fairjax.effects.answers import Draws
from fairjax.effects.models import SLOPES, Parts


def quantities(draws: Draws) -> dict[str, Floats]:
    """Return the draws [chain, draw, ...] of all that is in a fit's summary, by name and in order."""
    (design, posterior), model, count = draws, draws.design.model, len(draws.treatments)
    fixed, spans, named = posterior.fixed, design.coding[1] - design.coding[0], posterior.named()
    intercept, effect = design.response.mean() + fixed[:, 0], fixed[:, 1 : 1 + count] * spans
    if model.scale == "scaled_log":
        intercept, effect = design.to_seconds(fixed[:, 0]), np.column_stack([draws.change(i)[0] for i in range(count)])
    first, last = {"intercept": intercept, "effect": effect if count > 1 else effect[:, 0]}, {}
    if model.kind == "published":
        noise = iter(posterior.random(8).standard_normal((len(model.alpha) + len(model.beta) + 1, len(posterior))))
        sds = {name: named[model.label(f"sd_{name}")].ravel() for name in design.sds}
        first = _split("alpha", intercept, model.alpha, sds, design.prior_scale, noise)
        first |= _split("beta", fixed[:, 1], model.beta, sds, design.prior_scale, noise)
        first["effect_minutes"] = effect[:, 0]
        if design.has_slopes:
            spread = np.hypot(*map(posterior.sd, SLOPES)) * spans[0]
            last["effect_new_runner_new_course_minutes"] = effect[:, 0] + spread * next(noise)

    covariates, trends = np.split(
        fixed[:, 1 + count :] / design.adjustments.unit, [len(design.adjustments.covariates)], 1
    )
    first |= dict(zip(design.adjustments.trends, trends.T, strict=True))
    last |= {"coefficient": covariates} if covariates.size else {}
    first, last = (
        {
            model.label(name): each.reshape(*posterior.parameters.shape[:2], *each.shape[1:])
            for name, each in part.items()
        }
        for part in (first, last)
    )
    return first | named | last


def _split(
    name: str, total: Floats, parts: Parts, sds: Mapping[str, Floats], prior_scale: float, noise: Iterator[Floats]
) -> dict[str, Floats]:
    """Draw a coefficient's independent parts given their sum, which is all that the data knows."""
    if len(parts) == 1:
        return {name: total}
    variances = {key: sds[key] ** 2 if fixed is None else fixed * prior_scale**2 for key, fixed in parts.items()}
    draws = {key: variance**0.5 * next(noise) for key, variance in variances.items()}
    gap = (total - sum(draws.values())) / sum(variances.values())
    draws = {key: draws[key] + variance * gap for key, variance in variances.items()}
    return draws | {name: draws[name] + draws[f"m_{name}"], f"{name}_total": total}
