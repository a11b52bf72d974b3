"""From a formula and a table to a fit."""

import logging
import warnings
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import ConvergenceWarning, InputError, require_choice
from fairjax.inference import Options, Variable
from fairjax.inference.cache import versions
from fairjax.mixed import estimation, record, tables
from fairjax.mixed.core.priors import SHAPE_SCALES
from fairjax.mixed.design import positive_scale
from fairjax.mixed.formula import EXAMPLE, Formula
from fairjax.mixed.result import MixedFit
from fairjax.mixed.specification import Specification
from fairjax.reading import Sources, screening, sources


def fit(
    formula: str,
    data: Sources,
    *,
    method: str = "bayes",
    residuals: str = "normal",
    weights: Any = None,
    prior_scale: float = 1.0,
    seed: int = Options.seed,
    chains: int | None = None,
    draws: int | None = Options.draws,
    backend: str | None = None,
    precision: str | None = None,
    progress: bool = Options.progress,
) -> MixedFit:
    """Fit a linear mixed model from a formula, by sampling its posterior or by REML.

    Args:
        formula: The model in lme4's notation, such as `y ~ x + (1 + x | a) + (1 | b:c)`.
        data: A table or a file with those columns. A row that lacks a value is set aside, and counted.
        method: `bayes` for the whole posterior, or `reml` for lme4's estimates.
        residuals: `normal`, `student`, or `skewed` for heavy tails towards high values. REML takes only the first.
        weights: A column's name, or a number for each row. A residual's variance is inversely proportional to it.
        prior_scale: It multiplies the scale of the priors on the coefficients and the SDs.
        seed: It fixes the PRNG keys.
        chains: Chains to run at once.
        draws: Draws for each chain. By default, as many as the convergence checks need.
        backend: `blackjax` or `numpyro`. By default independence Metropolis, and BlackJAX if that fails its checks.
        precision: `float64` or `float32`, for the sampler. The likelihood itself is worked out in float64.
        progress: Whether a long run shows a progress bar.

    Warns:
        ConvergenceWarning: If the checks fail. Such a fit can be inspected, but gives no answers.
    """
    require_choice("method", method, ("bayes", "reml"))
    require_choice("residuals", residuals, SHAPE_SCALES)
    if method == "reml" and residuals != "normal":
        raise InputError('REML is for normal residuals. For others, leave out `method="reml"`.')
    sampling = {"seed": seed, "chains": chains, "draws": draws, "backend": backend, "precision": precision}
    options, parsed = Options.given(**sampling, progress=progress), Formula.parse(formula)
    if not parsed.response or not parsed.response_variables or not parsed.terms:
        raise InputError(f"The formula {formula!r} needs a response and a random term, as in {EXAMPLE}.")

    names = list(dict.fromkeys([*parsed.response_variables, *parsed.variables]))
    data = sources.resolve_all(data)
    given, table = tables.read(data, list(dict.fromkeys([*names, *[weights] * isinstance(weights, str)])))
    if table.empty:
        raise InputError("The table has no rows.")
    if isinstance(data[0], pd.DataFrame):
        tables.require_no_slips(given, [*parsed.response_variables, *parsed.predictors])
    weight = _weights(table[weights] if isinstance(weights, str) else weights, table.index)
    reasons = {f"no value of {name}": table[name].isna().to_numpy() for name in names}
    reasons |= {"no weight": np.isnan(weight), "a weight of zero": weight == 0}
    keep, set_aside = screening.count(reasons, remedy="Check the columns.", index=table.index)
    choices = method == "reml", residuals, positive_scale(prior_scale)
    model = Specification(parsed, tables.complete(table.loc[keep, names]), weight[keep], *choices)
    if model.dropped:
        listed = ", ".join(map(repr, model.dropped))
        logging.getLogger("fairjax").warning("Left out %s, which the earlier fixed columns determine.", listed)

    estimation.compile_sampler(model.design, options, backend is None)
    mode = estimation.find_mode(model.design, progress)
    found = estimation.estimate(mode, options, backend is None)
    arrays, coords = tables.to_arrays(model.table)
    observed = arrays | {"weight": Variable(("result",), model.weight)}
    spec = {
        "study": "mixed",
        "model": "mixed",
        "formula": formula,
        "variables": names,
        "residuals": residuals,
        "prior_scale": model.prior_scale,
        "levels": {each.factor.name: each.factor.levels for each in model.groupings},
        "dropped": model.dropped,
        "source": sources.joint_name(data),
        "rows": {"read": len(keep), "used": len(model.table), "set_aside": set_aside},
        "versions": dict(versions()),
    }
    groups = record.to_groups(found, model.quantities(found.posterior)) | {"observed_data": observed}
    fitted = MixedFit(groups, coords, spec | found.spec)
    fitted.specification = model
    if not fitted.converged:
        warnings.warn(fitted.verdict(), ConvergenceWarning, stacklevel=2)
    return fitted


def _weights(given: Any, index: Any) -> Any:
    """Return the weights [row] as floats, with NaN where one is missing."""
    try:
        weight = np.ones(len(index)) if given is None else np.asarray(given, float)
    except (TypeError, ValueError):
        raise InputError("The weights must be numbers.") from None
    if weight.shape != (len(index),):
        raise InputError(f"Give a weight for each of the {len(index):,} rows; got the shape {weight.shape}.")
    if (wrong := (weight < 0) | np.isinf(weight)).any():
        raise InputError(f"The weight in row {index[wrong.argmax()]} is negative or infinite.")
    return weight
