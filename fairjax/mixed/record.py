"""A fit's arrays under their labels, as they are saved, and back again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.inference import Variable
from fairjax.inference.groups import DRAW, Groups
from fairjax.mixed.design import Design, factor
from fairjax.mixed.models import MODELS
from fairjax.mixed.observations import FACTORS, Observations


def label_draws(design: Design, posterior: Mapping[str, Floats], shared: Floats) -> dict[str, dict[str, Variable]]:
    """Return the groups `posterior` and `effects`, from quantities and shared effects [chain, draw, ...]."""
    effects = {term: Variable((*DRAW, factor(term)), shared[..., span]) for term, span in design.spans.items()}
    return {
        "posterior": {name: Variable((*DRAW, "covariate")[: each.ndim], each) for name, each in posterior.items()},
        "effects": {f"{term}_effect": variable for term, variable in effects.items()},
    }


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
