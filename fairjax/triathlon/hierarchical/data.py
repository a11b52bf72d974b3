"""Cleaned races and the user's settings as the arrays that the hierarchical model takes."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.triathlon import quadrature
from fairjax.triathlon.core.hierarchy import Axes, Constants
from fairjax.triathlon.core.race import Nodes, pairs
from fairjax.triathlon.core.scaling import Growth
from fairjax.triathlon.hierarchical import model, priors
from fairjax.triathlon.hierarchical.cleaning import Field

NODES = 16
# The support reaches this many SDs past the fastest and the slowest time.
_MARGIN = 0.05
# A user's own race may be skewed and correlated quite unlike the reference's, and forcing it would distort its SDs.
_LOOSE_SHAPE, _LOOSE_LINK = 0.15, 0.6
# With little correlation any leg could stand for ability, so the longest has this prior on its link. Two legs have one
# correlation between them, so there it stands for ability outright.
_STEADY_LINK, _WHOLE_LINK, _FIXED = (1.5, 0.25), 3.0, 0.01
_MAX_YEARS = 6


class Reference(NamedTuple):
    """A fit to take as the prior: the `legs` that it knows, their `pivot` in km, and unconstrained `draws` by name."""

    legs: Sequence[str]
    pivot: Floats
    draws: Mapping[str, Floats]


def years_in_a_block(events: Any) -> int:
    """Return how many races share a block of the preconditioner, given each race's event."""
    return int(min(np.unique(events, return_counts=True)[1].max(), _MAX_YEARS))


def in_blocks(fields: Sequence[Field]) -> list[Field]:
    """Return the races in an order that keeps an event's years, which the posterior ties together, in one block."""
    events: dict[str, list[Field]] = {}
    for field in fields:
        events.setdefault(field.event, []).append(field)
    size = years_in_a_block([field.event for field in fields])
    pieces = [years[start : start + size] for years in events.values() for start in range(0, len(years), size)]
    blocks: list[list[Field]] = []
    for piece in sorted(pieces, key=len, reverse=True):
        if block := next((block for block in blocks if len(block) + len(piece) <= size), None):
            block += piece
        else:
            blocks.append(piece)
    return [field for block in sorted(blocks, key=len, reverse=True) for field in block]


def build(
    fields: Sequence[Field],
    legs: list[str],
    growth: Growth,
    reference: Reference | None = None,
    own: bool = False,
    settings: priors.Settings | None = None,
    covariates: Floats | None = None,
    constants: Constants | None = None,
    covariate_names: Sequence[str] = (),
) -> model.Data:
    """Return the model's data.

    Args:
        fields: The races.
        legs: The legs' names.
        growth: The curve of times in distance.
        reference: The fit whose draws give the prior, for the legs that it has. Otherwise the prior is weak.
        own: Whether the races' shapes and links are left looser than the population's.
        settings: The user's changes to the prior.
        covariates: The centred covariates [race, covariate].
        constants: The model's fixed numbers.
        covariate_names: The covariates' names, by which `settings` may refer to them.
    """
    nodes: Nodes = jax.tree.map(lambda *leaves: np.array(leaves), *(compress_race(field.minutes) for field in fields))
    km = np.array([field.km for field in fields])
    covariates = np.empty((len(km), 0)) if covariates is None else covariates
    pivot = np.exp(np.log(km).mean(axis=0))
    if reference:
        pivot[np.isin(legs, reference.legs)] = reference.pivot

    prior = priors.weak_prior(model.shapes(len(legs), covariates.shape[1], growth.bends), legs)
    for name, sizes in (("mean_level", nodes.centre), ("sd_level", nodes.spread)):
        prior.mean[prior.name == name] = np.log(sizes * pivot / km).mean(axis=0)
    for name in model.COEFFICIENTS:  # A covariate's range, in any unit, moves a log by about the prior's SD.
        ranges = np.tile(np.ptp(covariates, axis=0), len(legs))
        prior.set(prior.name == name, 0, priors.WEAK[name][1] / ranges)
    longest = legs[nodes.centre.mean(axis=0).argmax()]
    links, steady = prior.name == "link", prior.leg == longest
    prior.set(links & steady, *_STEADY_LINK)
    if reference:
        prior.match(reference.draws, reference.legs)
    if len(legs) == 2:
        prior.mean[links & ~steady] = np.arctanh(np.tanh(prior.mean[links]).prod())
        prior.set(links & steady, _WHOLE_LINK, _FIXED)
    prior.change(settings or {}, covariate_names)

    link_sd = np.where(np.equal(legs, longest), _FIXED if len(legs) == 2 else _STEADY_LINK[1], _LOOSE_LINK)
    loose = np.array([np.full(len(legs), _LOOSE_SHAPE), link_sd]) if own or len(legs) == 2 else None
    events = pd.factorize(np.array([field.event for field in fields]))[0].astype(np.int32)
    root = np.linalg.inv(np.linalg.cholesky(prior.covariance))
    return model.Data(
        nodes, km, events, covariates, Axes(pivot, growth), constants or Constants(), prior.mean, root, loose
    )


def rows(fields: Sequence[Field]) -> model.Rows:
    """Return the athletes of these races, one by one."""
    numbers = np.repeat(np.arange(len(fields), dtype=np.int32), [len(field.minutes) for field in fields])
    return model.Rows(numbers, np.concatenate([field.minutes for field in fields]))


def compress_race(minutes: Floats, size: int = NODES) -> Nodes:
    """Return `size` nodes for each leg of one race's times [athlete, leg].

    The likelihood needs sums of smooth functions of each leg's times, and of products of two. In the logit of a time's
    place within the support, such a function is close to a polynomial, so the times are projected on those.
    """
    centre, spread = minutes.mean(axis=0), minutes.std(axis=0)
    times = np.ascontiguousarray(((minutes - centre) / spread).T)
    low, high = times.min(axis=1, keepdims=True) - _MARGIN, times.max(axis=1, keepdims=True) + _MARGIN
    logits = np.log((times - low) / (high - times))
    lanczos = quadrature.lanczos(
        logits, np.ones_like(logits), lambda values: values.sum(axis=1), lambda sums: sums[:, None]
    )
    steps = list(itertools.islice(lanczos, size))
    nodes, eigenvectors = quadrature.gauss_rule(steps)

    polynomials = np.stack([step.vector for step in steps], axis=1)
    overlap = [eigenvectors[a].T @ (polynomials[a] @ polynomials[b].T) @ eigenvectors[b] for a, b in pairs(len(times))]
    time, root = low + (high - low) / (1 + np.exp(-nodes)), len(minutes) ** 0.5 * eigenvectors[:, 0]
    return Nodes(float(len(minutes)), centre, spread, low[:, 0], high[:, 0], time, root, np.array(overlap))
