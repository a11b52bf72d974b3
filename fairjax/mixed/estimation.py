"""From a design to labelled draws, by sampling or by REML."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np

from fairjax import devices
from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference import Options, Variable, driver
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.inference.groups import sample_stats
from fairjax.inference.modes import Modes, find_modes
from fairjax.inference.problem import Problem
from fairjax.mixed import data, record
from fairjax.mixed.design import Design
from fairjax.mixed.quantities import quantities

MAX_STORED = 250_000_000
# An odd count, so that the median is the estimate itself.
_REML_DRAWS = 8_001
# In standard errors of the SDs: how near the top REML aims to come, and how near it must.
_REML_AIM, _REML_LIMIT = 1e-5, 1e-2


class Estimate(NamedTuple):
    """Labelled draws, what to add to the fit's specification, and the draws' diagnostics if they were sampled."""

    groups: dict[str, dict[str, Variable]]
    spec: dict[str, Any]
    statistics: Mapping[str, Floats] | None = None


class Search(NamedTuple):
    """A design's model and data on the device, where the searches for its modes ended, and the SDs at the highest."""

    problem: Problem
    modes: Modes
    sd: Floats

    @classmethod
    def of(cls, design: Design, precision: str) -> Self:
        """Search from each of the design's starting points."""
        modes = find_modes(problem := data.problem_of(design, precision), [0])
        return cls(problem, modes, data.sds_at(design, problem, modes))


def sample_posterior(design: Design, options: Options, metropolis: bool, search: Search | None = None) -> Estimate:
    """Sample the SDs with the effects integrated out, and draw the shared effects exactly at each draw.

    With `metropolis`, independence Metropolis is tried before the back end. `search` is one made already.
    """
    if options.with_at_most(devices.CPU_CHAINS).chains * (options.draws or 256) * design.columns > MAX_STORED:
        raise InputError(f"That many draws of {design.columns:,} effects would not fit in memory. Ask for fewer.")
    problem, modes, _ = search or Search.of(design, options.precision)
    return label_run(design, driver.run_one(problem, options, metropolis, modes), metropolis)


def label_run(design: Design, run: driver.Run, metropolis: bool) -> Estimate:
    """Return a design's draws under their labels."""
    groups = record.label_draws(design, run.draws.posterior, run.draws.latent["shared"])
    groups["sample_stats"] = sample_stats(run.draws.acceptance, run.draws.diverging)
    return Estimate(groups, {"sampling": run.sampling | ({"backend": None} if metropolis else {})}, run.statistics)


def maximise_reml(design: Design, seed: int) -> Estimate:
    """Maximise the likelihood with all effects integrated out, the fixed ones under a flat prior.

    The draws are those of the effects given the estimated SDs, so their intervals are Wald's.
    """
    with devices.host_cpu():
        sd, mean, root, height, distance = data.at_mode(design, _REML_AIM)
    shared = mean + np.random.default_rng(seed).standard_normal((_REML_DRAWS, len(root))) @ root

    # The coefficients' draws are moved onto exact normal quantiles, which frees their answers of Monte Carlo error.
    scores, fixed = normal_quantiles((np.arange(_REML_DRAWS) + 0.5) / _REML_DRAWS), design.spans["fixed"]
    for index in range(fixed.stop):
        error = np.linalg.norm(root[:, index])
        shared[shared[:, index].argsort(), index] = mean[index] + error * scores / scores.std(ddof=1)
    widths = design.priors.fixed.shared[fixed] / np.r_[1, 1, design.covariate_units] ** 2
    criterion = -2 * height - np.log(2 * np.pi * widths).sum()
    outcome = {
        "criterion": float(criterion),
        "converged": bool(distance < _REML_LIMIT and np.isfinite(criterion)),
    }
    sds = np.tile(sd, (1, _REML_DRAWS, 1))
    posterior = quantities(data.layout_of(design), data.scales_of(design), sds, shared[None], iter(()))
    return Estimate(record.label_draws(design, posterior, shared[None]), {"reml": outcome | {"seed": seed}})
