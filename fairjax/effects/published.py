"""The figures that the re-analysis of the Vaporfly study printed, each under its true name."""

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.effects.answers import Draws, table
from fairjax.effects.models import SLOPES
from fairjax.inference.intervals import interval

_MAX_POOLED = 4_000_000


def deviance(draws: Draws) -> dict[str, float]:
    """Return the mean deviance given all effects, the effective number of parameters, and their sum, which is DIC."""
    posterior = draws.posterior.complete
    response, sd = posterior.design.y, np.sqrt(posterior.prior.residual)

    def sums_of_squares(numbers: Integers, means: Floats) -> tuple[float, float]:
        means -= response[numbers, None]
        return np.einsum("rd,rd->d", means, means) @ sd**-2 / len(sd), np.sum(means.mean(axis=1) ** 2)

    scaled, at_means = np.sum(posterior.over_rows(posterior.design.matrices, sums_of_squares), axis=0)
    mean = len(response) * np.log(2 * np.pi * sd**2).mean() + scaled
    penalty = mean - len(response) * np.log(2 * np.pi * sd.mean() ** 2) - at_means / sd.mean() ** 2
    return {"mean_deviance": float(mean), "effective_parameters": float(penalty), "dic": float(mean + penalty)}


def pooled_table(draws: Draws, parameters: dict[str, Floats], level: float) -> pd.DataFrame:
    """Tabulate alpha and beta, the pooled draws of all levels of each term, and the predicted change, in minutes.

    The change is one result's, with the two slope precisions at their posterior means and one residual added.
    `parameters` holds the draws [chain, draw] by name, and `level` is the probability inside the intervals.
    """
    design, posterior = draws.complete
    random, matrices = posterior.random(3), posterior.design.matrices
    step = -(-len(posterior) * len(design.observed.labels["athlete"]) // _MAX_POOLED)
    athletes = np.concatenate(posterior.over_levels(lambda _, athletes: athletes[..., ::step].copy()), axis=1)
    levels = dict(zip(matrices.factors[0].columns, athletes, strict=True))
    levels |= {name: posterior.effects(name)[:, ::step] for name in matrices.spans}
    rows = {name: parameters[name] for name in ("alpha", "beta")}
    for term, name in {"athlete_slope": "b_runner", "course_slope": "b_course", "athlete": "A", "course": "C"}.items():
        if term in design.terms:
            mean = parameters.get(design.model.label(f"m_{term}"), 0 * parameters["beta"])[:, :: posterior.step]
            rows[f"pooled_{name}"] = levels[term] + mean.ravel()[::step]

    variance = sum(1 / np.mean(posterior.sd(term) ** -2) for term in SLOPES if term in design.terms)
    slope = posterior.fixed[:, 1] + np.sqrt(variance) * random.standard_normal((16, len(posterior)))
    rows["predicted_change"] = slope * np.ptp(design.coding) + posterior.residuals(random, len(slope))
    return table(
        {name: {"mean": values.mean(), **interval(values.ravel(), level)} for name, values in rows.items()}, "quantity"
    )
