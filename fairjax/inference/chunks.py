"""What a sampler hands back after each run of transitions, and the checks on the draws so far."""

import math
from collections import OrderedDict
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np

from fairjax.inference import diagnostics

# The most transitions in one call of a compiled program.
CHUNK = 64


class Chunk(NamedTuple):
    """Consecutive draws. The axes of every leaf start [data set, chain, draw].

    Attributes:
        posterior: The quantities that are reported and checked, by name.
        latent: The blocks, which may be thinned, or the collapsed effects.
        acceptance: The probability with which each transition was accepted.
        diverging: Whether its trajectory diverged.
        log_weight: For independence Metropolis, the log importance weight of its proposal.
    """

    posterior: OrderedDict[str, Any]
    latent: OrderedDict[str, Any]
    acceptance: Any
    diverging: Any
    log_weight: Any = None


class Checks(NamedTuple):
    """The diagnostics of some draws. The axes of every leaf start [data set].

    Attributes:
        scalars: R-hat, bulk ESS and tail ESS [data set, 3, scalar], with the posterior's quantities flattened in order.
        divergences: The number of divergent transitions.
        block_rhat: The largest plain R-hat in the blocks, or 1.
        max_weight: The largest share of all importance weight that one proposal holds, or 0.
    """

    scalars: Any
    divergences: Any
    block_rhat: Any
    max_weight: Any


def join(groups: Sequence[Sequence[Chunk]], length: int) -> Chunk:
    """Join each group's chunks in time and then the groups' chains, keeping `length` draws. Works in NumPy or JAX."""
    total = sum(chunk.acceptance.shape[2] for chunk in groups[0])

    def joined(*leaves: Any) -> Any:
        xp, each = leaves[0].__array_namespace__(), len(groups[0])
        if xp is not np:
            rows = [xp.concatenate(leaves[start : start + each], axis=2) for start in range(0, len(leaves), each)]
            whole = xp.concatenate(rows, axis=1)
        else:  # NumPy can write each piece straight into its place.
            sets, chains, draws, *shape = leaves[0].shape
            whole = np.empty((sets, chains * len(groups), draws * each, *shape), leaves[0].dtype)
            for index, row in enumerate(np.split(whole, len(groups), axis=1)):
                np.concatenate(leaves[index * each : (index + 1) * each], axis=2, out=row)
        return whole[:, :, : math.ceil(length * whole.shape[2] / total)]

    return jax.tree.map(joined, *(chunk for chunks in groups for chunk in chunks))


def check(superchains: int, blocks: tuple[str, ...], draws: Chunk) -> Checks:
    """Diagnose joined draws, in NumPy or JAX. `blocks` names the latent variables to check."""
    xp = draws.acceptance.__array_namespace__()
    sets, chains, length = draws.acceptance.shape

    def by_scalar(leaves: Sequence[Any]) -> Any:
        """Return [data set, scalar, chain, draw]."""
        return xp.concatenate([xp.moveaxis(leaf.reshape(*leaf.shape[:3], -1), 3, 1) for leaf in leaves], axis=1)

    series = by_scalar(list(draws.posterior.values())).reshape(-1, chains, length)
    scalars = xp.moveaxis(diagnostics.statistics(series, superchains).reshape(3, sets, -1), 0, 1)
    block_rhat, max_weight = xp.ones(sets), xp.zeros(sets)
    if blocks:
        block_rhat = diagnostics.largest_split_rhat(by_scalar([draws.latent[name] for name in blocks]), superchains)
    if draws.log_weight is not None:
        log_weight = draws.log_weight.reshape(sets, -1)
        max_weight = 1 / xp.exp(log_weight - log_weight.max(axis=1, keepdims=True)).sum(axis=1)
    return Checks(scalars, draws.diverging.sum(axis=(1, 2)), block_rhat, max_weight)


def join_and_check(length: int, superchains: int, blocks: tuple[str, ...], groups: Any) -> tuple[Chunk, Checks]:
    """Return the joined draws and their diagnostics."""
    draws = join(groups, length)
    return draws, check(superchains, blocks, draws)
