"""From cleaned races to labelled draws."""

import functools
from typing import Any

import jax
import numpy as np
from jax import Array

from fairjax.inference import Diagnostics, Fit, Options, Variable, compilation
from fairjax.inference.blocks import BlockSamples, find_arrow, sample_blocks
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.inference.fit import DRAW
from fairjax.triathlon.core import hierarchy, race, scaling
from fairjax.triathlon.core.hierarchy import Problem
from fairjax.triathlon.hierarchical.cleaning import Cleaned
from fairjax.triathlon.hierarchical.problem import starting_blocks

LEVELS = np.array([0.002, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.99, 0.998])
_SUMMARY_DRAWS = 512


def estimate(
    cleaned: Cleaned, problem: Problem, options: Options, own: bool
) -> tuple[dict[str, Any], dict[str, Any], Diagnostics]:
    """A fit's groups, its record of the sampling, and its checks. `own` adds these races' offsets to the posterior."""
    arrow = find_arrow(
        hierarchy.density_around, problem, problem.prior_mean, starting_blocks(problem), options.precision
    )
    tried: list[Any] = []

    def check(samples: BlockSamples) -> Diagnostics:
        groups = {"posterior": _posterior(samples, problem, own, options.precision)}
        stats = {"acceptance_rate": samples.acceptance, "diverging": samples.diverging}
        groups["sample_stats"] = {name: Variable(DRAW, values) for name, values in stats.items()}
        tried[:] = groups, Fit(groups, {"leg": cleaned.legs}, {"sampling": options.record(samples.kernel)}).diagnostics
        return tried[1]

    samples = sample_blocks(hierarchy.density_around, problem, arrow, options, check)
    groups = tried[0] | {"races": _races(samples, cleaned, problem, options.precision)}
    return groups, options.record(samples.kernel) | {"race_rhat": samples.block_rhat}, tried[1]


def _posterior(samples: BlockSamples, problem: Problem, own: bool, precision: str) -> dict[str, Variable]:
    values = hierarchy.unpack(samples.shared, np)._asdict()
    if problem.axes.kind[0] == scaling.CURVES.index("power"):
        del values["mean_bend"], values["sd_bend"]
    if own:
        blocks = samples.blocks.repeat(samples.thinning, axis=1)[:, : samples.shared.shape[1]]
        offsets = compilation.run(_offsets, (), precision, samples.shared, blocks, problem)
        values |= {
            f"own_{name}": draws.astype(float)
            for name, draws in zip(("mean", "sd", "shape", "link"), offsets, strict=True)
        }
    return {name: Variable((*DRAW, "leg")[: draws.ndim], draws) for name, draws in values.items()}


def _from_blocks(blocks: Array, nodes: race.Nodes) -> race.Race:
    return jax.vmap(race.from_position)(blocks.ravel()[: 4 * nodes.low.size].reshape(len(nodes.low), 4, -1), nodes)[0]


def _offsets(shared: Array, blocks: Array, problem: Problem) -> race.Race:
    """For each chain and draw, the races' average: their logs' departures from the curves, their shapes and links."""

    def one(shared: Array, blocks: Array) -> race.Race:
        races, curves = _from_blocks(blocks, problem.nodes), hierarchy.curves(hierarchy.unpack(shared), problem.axes)
        means, sds = (jax.vmap(functools.partial(scaling.log_size, curve))(problem.km) for curve in curves)
        races = races._replace(log_mean=races.log_mean - means, log_sd=races.log_sd - sds)
        return jax.tree.map(lambda leaf: leaf.mean(axis=0), races)

    return jax.vmap(jax.vmap(one))(shared, blocks)


def _typical(blocks: Array, nodes: race.Nodes, scores: Array) -> tuple[race.Race, Array]:
    """Each race's posterior mean, and its times [race, leg, score] there."""
    races = jax.tree.map(lambda leaf: leaf.mean(axis=0), jax.vmap(_from_blocks, (0, None))(blocks, nodes))
    return races, jax.vmap(race.time_at, (None, 0), 2)(races, scores)


def _races(samples: BlockSamples, cleaned: Cleaned, problem: Problem, precision: str) -> dict[str, Variable]:
    """What is kept of each race: a few figures, and no athlete's time."""
    blocks = samples.blocks.reshape(-1, *samples.blocks.shape[2:])
    blocks = blocks[np.linspace(0, len(blocks) - 1, _SUMMARY_DRAWS).astype(int)]
    races, fitted = compilation.run(_typical, (), precision, blocks, problem.nodes, normal_quantiles(LEVELS))
    observed = np.array([np.quantile(field.minutes, LEVELS, axis=0).T for field in cleaned.fields])
    values = {"finishers": problem.nodes.count.astype(int), "km": problem.km}
    values |= {"mean_s": 60 * np.exp(races.log_mean), "sd_s": 60 * np.exp(races.log_sd)}
    values |= {
        "shape": races.shape,
        "loading": np.tanh(races.link),
        "observed_s": 60 * observed,
        "fitted_s": 60 * fitted,
    }
    return {name: Variable(("race", "leg", "quantile")[: array.ndim], array) for name, array in values.items()}
