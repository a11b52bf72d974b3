"""A study's rows and choices under their labels, as they are saved, and back again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairjax.effects.answers import Draws
from fairjax.effects.columns import Columns
from fairjax.effects.design import Design
from fairjax.effects.encoded import FACTORS, Observations
from fairjax.effects.models import MODELS
from fairjax.effects.quantities import quantities
from fairjax.inference import Variable
from fairjax.inference.groups import Groups
from fairjax.mixed import record, tables
from fairjax.mixed.core.residuals import Sites
from fairjax.mixed.estimation import Estimate


def label(design: Design, found: Estimate) -> tuple[dict[str, Any], dict[str, list[str]], dict[str, Any]]:
    """Return a fit's groups, the labels of their axes, and what its specification says of the model."""
    observed, several = design.observed, design.coding.shape[1] > 1
    rows = {"time_s": observed.seconds} | {f"{name}_of": codes for name, codes in observed.codes.items()}
    rows |= {} if observed.years is None else {"years": observed.years}
    data = {name: Variable(("result",), values) for name, values in rows.items()}
    coords = {name: observed.labels[name] for name in (*FACTORS, *["treatment"] * several)}
    if several:
        data["treated"] = Variable(("result", "treatment"), observed.treatments)
    else:
        data["treated"] = Variable(
            ("result",), observed.treatments[:, 0] if observed.continuous[0] else observed.treated
        )
    if fitted := design.adjustments.covariates:
        coords["covariate"] = fitted
    if given := observed.labels["covariate"]:
        coords[axis := "covariate" if given == fitted else "given_covariate"] = given
        data["covariates"] = Variable(("result", axis), observed.covariates)
    if observed.variables is not None:
        arrays, labels = tables.to_arrays(observed.variables)
        data, coords = data | arrays, coords | labels

    dims = {design.model.label("coefficient"): ("covariate",), design.model.label("effect"): ("treatment",) * several}
    counts = {f"{name}_results": Variable((name,), observed.seen(name)[0]) for name in FACTORS}
    groups = record.to_groups(found, quantities(Draws(design, found.posterior)), dims) | {
        "observed_data": data,
        "constant_data": counts,
    }
    choices = {name: getattr(design, name) for name in ("residuals", "prior_scale", "spread", "by_ability")}
    return groups, coords, {"terms": list(design.terms), **choices}


def restore_design(groups: Groups, coords: Mapping[str, list[str]], spec: Mapping[str, Any]) -> Design:
    """Return the design that a fit was made from."""
    data, columns = (
        {name: variable.values for name, variable in groups["observed_data"].items()},
        Columns(**spec["columns"]),
    )
    rows, stored = len(data["time_s"]), groups["observed_data"].get("covariates")
    labels = {**coords, "treatment": columns.treatments, "covariate": coords[stored.dims[1]] if stored else []}
    observed = Observations(
        data["time_s"],
        data["treated"].reshape(rows, -1).astype(float),
        {name: data[f"{name}_of"] for name in FACTORS},
        data.get("covariates", np.empty((rows, 0))),
        labels,
        data.get("years"),
        tables.from_arrays(columns.variables, groups["observed_data"], coords) if columns.formula else None,
    )
    # Before format 4, residuals were always normal, and `default` was what is now `additive`.
    name = "additive" if spec["model"] == "default" and "residuals" not in spec else spec["model"]
    choices = {key: spec[key] for key in ("residuals", "prior_scale", "spread", "by_ability") if key in spec}
    sites = Sites(*(groups["sites"][key].values for key in Sites._fields)) if "sites" in groups else None
    return Design(MODELS[name], observed, columns, spec["terms"], sites=sites, **choices)
