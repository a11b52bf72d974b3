"""A fit's arrays under their labels, as they are saved, and back again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.inference import Variable
from fairjax.inference.fit import DRAW, Groups
from fairjax.mixed.design import Design, factor
from fairjax.mixed.models import MODELS, SLOPES, Parts
from fairjax.mixed.observations import FACTORS, Observations


def label_draws(design: Design, values: Floats, random: np.random.Generator) -> dict[str, dict[str, Variable]]:
    """The groups `posterior` and `effects`, from the SDs and shared effects [chain, draw, value]."""
    model, (sd, shared) = design.model, np.split(values, [len(design.sds)], axis=-1)
    sds = dict(zip(design.sds, np.abs(np.unstack(sd, axis=-1)), strict=True))
    intercept, slope = shared[..., 0] + design.response.mean(), shared[..., 1]
    scalars = {"intercept": intercept, "effect": slope}
    if model.kind == "published":
        scalars = _parts("alpha", intercept, design, sds, random) | _parts("beta", slope, design, sds, random)
        scalars["effect_minutes"] = slope * np.ptp(design.coding)
    scalars |= {f"sd_{name}": draws for name, draws in sds.items()}
    if model.kind == "published" and design.has_slopes:
        variance = sum(design.sd_of(term, sds) ** 2 for term in SLOPES)
        new = slope + np.sqrt(variance) * random.standard_normal(slope.shape)
        scalars["effect_new_runner_new_course_minutes"] = new * np.ptp(design.coding)

    posterior = {model.label(name): Variable(DRAW, np.ascontiguousarray(draws)) for name, draws in scalars.items()}
    if design.observed.labels["covariate"]:
        coefficients = shared[..., 2 : design.spans["fixed"].stop] / design.covariate_units
        posterior[model.label("coefficient")] = Variable((*DRAW, "covariate"), coefficients)
    effects = {term: Variable((*DRAW, factor(term)), shared[..., span]) for term, span in design.spans.items()}
    return {"posterior": posterior, "effects": {f"{term}_effect": variable for term, variable in effects.items()}}


def _parts(name: str, total: Floats, design: Design, sds: Mapping[str, Floats], random: Any) -> dict[str, Floats]:
    """Split a coefficient into its independent parts, given their sum. The data knows only the sum."""
    parts: Parts = getattr(design.model, name)
    if len(parts) == 1:
        return {name: total}
    variances = {key: sds[key] ** 2 if fixed is None else fixed * design.prior_scale**2 for key, fixed in parts.items()}
    draws = {key: np.sqrt(variance) * random.standard_normal(total.shape) for key, variance in variances.items()}
    gap = (total - sum(draws.values())) / sum(variances.values())
    draws = {key: draws[key] + variance * gap for key, variance in variances.items()}
    return draws | {name: draws[name] + draws[f"m_{name}"], f"{name}_total": total}


def label_observations(observed: Observations) -> tuple[dict[str, dict[str, Variable]], dict[str, list[str]]]:
    """The groups `observed_data` and `constant_data`, and the labels of every axis."""
    rows = {"time_s": observed.seconds, "treated": observed.treated}
    rows |= {f"{name}_of": codes for name, codes in observed.codes.items()}
    data = {name: Variable(("result",), values) for name, values in rows.items()}
    coords = {name: labels for name, labels in observed.labels.items() if labels}
    if "covariate" in coords:
        data["covariates"] = Variable(("result", "covariate"), observed.covariates)
    counts = {f"{name}_results": Variable((name,), observed.seen(name)[0]) for name in FACTORS}
    return {"observed_data": data, "constant_data": counts}, coords


def restore_design(groups: Groups, coords: Mapping[str, list[str]], spec: Mapping[str, Any]) -> Design:
    """The design that a fit was made from."""
    data = {name: variable.values for name, variable in groups["observed_data"].items()}
    codes = {name: data[f"{name}_of"] for name in FACTORS}
    covariates = data.get("covariates", np.empty((len(data["time_s"]), 0)))
    observed = Observations(data["time_s"], data["treated"], codes, covariates, {"covariate": [], **coords})
    return Design(MODELS[spec["model"]], observed, spec["terms"], spec["prior_scale"])
