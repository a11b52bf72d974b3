"""Independence Metropolis, for a posterior in a few dimensions. It needs no gradient.

No proposal depends on where a chain is, so the density is evaluated in large batches, and the chains are formed
afterwards. The same proposals, as importance samples, check the sampler and give the marginal likelihood.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairjax.arrays import Floats, Integers
from fairjax.inference.diagnostics import MIN_ESS, Diagnostics
from fairjax.inference.differences import Values
from fairjax.inference.mode import Modes, rivals
from fairjax.inference.options import Options
from fairjax.inference.progress import ProgressBar
from fairjax.inference.proposal import Proposal, fit_proposal, normalised
from fairjax.inference.stages import chain_lengths

# Pilot runs refit the proposal until this share of its draws should be effective.
_PILOTS, _GOOD_ENOUGH = (512, 2048, 4096), 0.95
_WIDENING, _PILOT_DEFENCE = 1.5, 0.3
_POINTS_A_PARAMETER, _MAX_FITTED = 24, 16_384
_WARMUP, _DOUBLINGS, _BATCH = 8, 3, 10_240
# A proposal with more than this share of all the weight shows a region that the others miss.
MAX_WEIGHT = 0.01


class Chains(NamedTuple):
    """What the density gave at each state [chain, draw, value], and whether that state was a move [chain, draw]."""

    values: Floats
    accepted: NDArray[np.bool_]


def sample_independently(
    evaluate: Callable[[Floats], tuple[Floats, Floats]],
    modes: Modes,
    options: Options,
    random: np.random.Generator,
    check: Callable[[Chains], Diagnostics],
) -> Chains | None:
    """Chains that pass `check`, or None if this posterior needs a gradient sampler.

    `evaluate` takes positions [point, parameter] to log-densities and the values to keep [point, value].
    """
    with ProgressBar(options.progress) as bar:
        (best,), (rival,) = rivals(modes)
        if best != rival or not np.isfinite(modes.log_mass[0, best]):
            return None
        bar.update("Warming up", 0, 1)
        first = Proposal(modes.whitening.origin[0, best], _WIDENING * modes.whitening.scale[0, best])
        proposal = adapt(lambda positions: evaluate(positions)[0], first, random)

        # A first run that fails is the best pilot yet. It refits the proposal and is discarded.
        for doublings in (0, _DOUBLINGS):
            batches: list[tuple[Floats, ...]] = []
            for length in chain_lengths(options, doublings):
                total = (_WARMUP + length) * options.chains
                for done in range(sum(len(batch[0]) for batch in batches), total, _BATCH):
                    bar.update("Sampling", done, total)
                    positions = proposal.draw(random, min(_BATCH, total - done))
                    batches.append((positions, proposal.log_density(positions), *evaluate(positions)))
                positions, log_proposal, log_density, values = (
                    np.concatenate(part) if len(part) > 1 else part[0] for part in zip(*batches, strict=True)
                )
                states = _metropolis((log_density - log_proposal).reshape(-1, options.chains), random).T
                chains = Chains(values[states[:, _WARMUP:]], states[:, _WARMUP:] != states[:, _WARMUP - 1 : -1])
                weights = normalised(log_density - log_proposal)
                if not check(chains).problems() and weights.max() < MAX_WEIGHT:
                    return chains
                if options.chains * length <= MIN_ESS:
                    return chains  # they fail for being too few, which no other sampler will mend
            if not doublings:
                proposal = _refit(proposal, positions, log_density, weights)
                proposal = proposal._replace(defence=max(proposal.defence, _PILOT_DEFENCE))
    return None


def adapt(values: Values, proposal: Proposal, random: np.random.Generator) -> Proposal:
    """Improve a proposal by pilot runs."""
    for count in _PILOTS:
        proposal = proposal._replace(defence=max(proposal.defence, _PILOT_DEFENCE))
        positions = proposal.draw(random, count)
        log_density = values(positions)
        log_weights = log_density - proposal.log_density(positions)
        weights = normalised(log_weights)
        proposal = _refit(proposal, positions, log_density, weights)
        ratios = np.exp(log_density - proposal.log_density(positions) - _log_mean(log_weights))
        if weights @ ratios < 1 / _GOOD_ENOUGH:
            break
    return proposal


def _refit(proposal: Proposal, positions: Floats, log_density: Floats, weights: Floats) -> Proposal:
    """A new proposal, unless too few points landed in the posterior to fit one by."""
    near = np.flatnonzero(weights > 1e-7 * weights.max())[:_MAX_FITTED]
    if len(near) < _POINTS_A_PARAMETER * positions.shape[1]:
        return proposal
    return fit_proposal(positions[near], log_density[near], weights[near])


def log_evidence(values: Values, draws: Floats, random: np.random.Generator, count: int = 8192) -> tuple[float, float]:
    """The log of a density's integral, and its standard error, given draws [draw, parameter] to aim a proposal by."""
    covariance = np.atleast_2d(np.cov(draws.T))
    proposal = adapt(values, Proposal(draws.mean(axis=0), np.linalg.cholesky(covariance).astype(float)), random)
    positions = proposal.draw(random, count)
    log_weights = values(positions) - proposal.log_density(positions)
    return _log_mean(log_weights), float(normalised(log_weights).std() * math.sqrt(count))


def _log_mean(logs: Floats) -> float:
    return float(logs.max() + np.log(np.mean(np.exp(logs - logs.max()))))


def _metropolis(log_weights: Floats, random: np.random.Generator) -> Integers:
    """Which proposal each chain holds at each step, counted through `log_weights` [step, chain] row by row."""
    thresholds = log_weights + random.standard_exponential(log_weights.shape)
    held, accepted = log_weights[0].copy(), np.ones(log_weights.shape, bool)
    for threshold, offered, accept in zip(thresholds[1:], log_weights[1:], accepted[1:], strict=True):
        np.copyto(held, offered, where=np.greater(threshold, held, out=accept))
    return np.maximum.accumulate(np.arange(log_weights.size).reshape(log_weights.shape) * accepted)
