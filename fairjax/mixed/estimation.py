"""From a design to labelled draws, by sampling or by REML."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from fairjax import devices
from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference import Diagnostics, Fit, Options, Variable, sample
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.inference.differences import find_modes_by_differences
from fairjax.inference.fit import DRAW
from fairjax.inference.independence import Chains, sample_independently
from fairjax.inference.mode import Modes
from fairjax.inference.stages import chain_lengths
from fairjax.mixed import record
from fairjax.mixed.design import Design
from fairjax.mixed.evaluation import Evaluator, density_around

MAX_STORED = 250_000_000
# An odd count, so that the median is the estimate itself.
_REML_DRAWS = 8_001
# In standard errors of the SDs: how near the top REML aims to come, and how near it must.
_REML_AIM, _REML_LIMIT = 1e-5, 1e-2


class Estimate(NamedTuple):
    """Labelled draws, what to add to the fit's specification, and the draws' checks if they are already known."""

    groups: dict[str, dict[str, Variable]]
    spec: dict[str, Any]
    diagnostics: Diagnostics | None = None


class Search(NamedTuple):
    """A design's compiled density, and where the searches for its modes ended."""

    evaluator: Evaluator
    modes: Modes

    @classmethod
    def of(cls, design: Design, precision: str) -> Self:
        """Search from each of the design's starting points."""
        evaluator = Evaluator(design, precision)
        return cls(evaluator, find_modes_by_differences(lambda at: evaluator(at)[0], design.starts(), tolerance=0.3)[0])

    @property
    def sd(self) -> Floats:
        """The SDs at the highest mode."""
        tops = self.modes.whitening.origin[0]
        heights, values = self.evaluator(tops)
        return np.abs(values[heights.argmax(), : tops.shape[1]])


def options_for(settings: Mapping[str, Any]) -> Options:
    """Independence Metropolis evaluates its proposals all at once, so on no device does it gain from more chains."""
    few = settings["chains"] is None and settings["backend"] is None
    return Options.given(**{**settings, "chains": devices.CPU_CHAINS if few else settings["chains"]})


def sample_posterior(design: Design, options: Options, independent: bool, search: Search | None = None) -> Estimate:
    """Sample the SDs with the effects integrated out, and draw the shared effects exactly at each draw.

    With `independent`, independence Metropolis is tried before the back end. `search` is one made already.
    """
    if (
        options.chains
        * chain_lengths(options, 0, nested=bool(options.superchains) and not independent)[0]
        * design.columns
        > MAX_STORED
    ):
        raise InputError(f"That many draws of {design.columns:,} effects would not fit in memory. Ask for fewer.")
    (evaluator, modes), random = search or Search.of(design, options.precision), np.random.default_rng(options.seed)
    tried: list[Estimate] = []

    def label(values: Floats, acceptance: Any, diverging: Any, kernel: str) -> Estimate:
        groups = record.label_draws(design, values, random)
        stats = {"acceptance_rate": np.asarray(acceptance, float), "diverging": diverging}
        groups["sample_stats"] = {name: Variable(DRAW, values) for name, values in stats.items()}
        spec = {"sampling": options.record(kernel) | {"backend": None if independent else options.backend}}
        return Estimate(groups, spec, Fit(groups, design.observed.labels, spec).diagnostics)

    def check(chains: Chains) -> Any:
        tried[:] = [label(*chains, np.zeros_like(chains.accepted), "independence_metropolis")]
        return tried[0].diagnostics

    if independent and sample_independently(lambda at: evaluator(at, random), modes, options, random, check):
        return tried[0]
    tried.clear()
    problem = jax.tree.map(lambda leaf: np.asarray(leaf)[None], evaluator.problem)
    samples = sample(density_around, problem, modes, options)
    positions = np.moveaxis(samples.draws[0], 0, -1)
    values = evaluator(positions.reshape(-1, positions.shape[-1]), random)[1].reshape(*positions.shape[:2], -1)
    return label(values, samples.acceptance[0], samples.diverging[0], samples.kernel)


def maximise_reml(design: Design, seed: int) -> Estimate:
    """Maximise the likelihood with all effects integrated out, the fixed ones under a flat prior.

    The draws are those of the effects given the estimated SDs, so their intervals are Wald's.
    """
    with devices.host_cpu():
        evaluator = Evaluator(design, "float64")
        modes, distance = find_modes_by_differences(lambda at: evaluator(at)[0], design.starts(), _REML_AIM)
        tops = modes.whitening.origin[0]
        best = evaluator(tops)[0].argmax()
        # A draw is linear in its noise, so no noise and each unit vector give the mean and a root of the covariance.
        noise = np.eye(design.columns + 1, design.columns, -1)
        heights, values = evaluator(np.tile(tops[best], (len(noise), 1)), noise)
    mean, root, random = values[0], values[1:] - values[0], np.random.default_rng(seed)
    draws = mean + random.standard_normal((_REML_DRAWS, len(root))) @ root

    # The coefficients' draws are moved onto exact normal quantiles, which frees their answers of Monte Carlo error.
    quantiles, fixed = normal_quantiles((np.arange(_REML_DRAWS) + 0.5) / _REML_DRAWS), design.spans["fixed"]
    for index in range(len(design.sds), len(design.sds) + fixed.stop):
        error = np.linalg.norm(root[:, index])
        draws[draws[:, index].argsort(), index] = mean[index] + error * quantiles / quantiles.std(ddof=1)
    widths = design.priors.fixed.shared[fixed] / np.r_[1, 1, design.covariate_units] ** 2
    criterion = -2 * heights[0] - np.log(2 * np.pi * widths).sum()
    outcome = {
        "criterion": float(criterion),
        "converged": bool(distance[best] < _REML_LIMIT and np.isfinite(criterion)),
    }
    return Estimate(record.label_draws(design, draws[None], random), {"reml": outcome | {"seed": seed}})
