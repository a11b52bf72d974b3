"""Races and a prior as the arrays that the samplers take."""

import math
from collections.abc import Sequence
from typing import TYPE_CHECKING

import jax
import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.triathlon.core.hierarchy import SHARED, Axes, Population, Problem, pack
from fairjax.triathlon.core.race import Nodes
from fairjax.triathlon.core.scaling import CURVES
from fairjax.triathlon.hierarchical.cleaning import Field
from fairjax.triathlon.hierarchical.nodes import compress_race

if TYPE_CHECKING:
    from fairjax.triathlon.hierarchical.result import HierarchicalFit

# The mean and SD of each parameter's normal prior, on the unconstrained scale. The levels' means come from the data.
WEAK_PRIOR = Population(
    mean_field=(math.log(0.05), 0.7),
    sd_field=(math.log(0.1), 0.7),
    shape_field=(math.log(0.05), 0.7),
    link_field=(math.log(0.15), 0.7),
    mean_field_short=(math.log(180), 1.0),
    sd_field_short=(math.log(180), 1.0),
    mean_short=(math.log(180), 1.0),
    sd_short=(math.log(180), 1.0),
    mean_event=(0.0, 1.5),
    sd_event=(0.0, 1.5),
    mean_level=(math.nan, 1.0),
    mean_exponent=(0.0, 0.3),
    mean_bend=(0.0, 1.0),
    mean_scatter=(math.log(0.04), 0.7),
    sd_level=(math.nan, 1.0),
    sd_exponent=(0.0, 0.3),
    sd_bend=(0.0, 1.0),
    sd_scatter=(math.log(0.08), 0.7),
    coupling=(1.0, 0.5),
    shape=(0.25, 0.25),
    shape_scatter=(math.log(0.05), 0.7),
    link=(1.0, 0.6),
    link_scatter=(math.log(0.05), 0.7),
)
# The reference's variances are raised by this share, which also keeps two legs of one sport from being one.
_JITTER = 0.01
# A user's own race may be skewed and correlated quite unlike the reference's, and forcing it would distort its SDs.
_LOOSE_SHAPE, _LOOSE_LINK = 0.15, 0.6
# With little correlation any leg could stand for ability, so the longest has this prior on its link. Two legs have one
# correlation between them, so there it stands for ability outright.
_STEADY_LINK, _WHOLE_LINK, _FIXED = (1.5, 0.25), 3.0, 0.01
_MAX_YEARS = 6


def in_blocks(fields: Sequence[Field]) -> list[Field]:
    """The races in an order that keeps an event's years, which the posterior ties together, in one block."""
    events: dict[str, list[Field]] = {}
    for field in fields:
        events.setdefault(field.event, []).append(field)
    size = min(max(map(len, events.values())), _MAX_YEARS)
    pieces = [years[start : start + size] for years in events.values() for start in range(0, len(years), size)]
    blocks: list[list[Field]] = []
    for piece in sorted(pieces, key=len, reverse=True):
        if block := next((block for block in blocks if len(block) + len(piece) <= size), None):
            block += piece
        else:
            blocks.append(piece)
    return [field for block in sorted(blocks, key=len, reverse=True) for field in block]


def build(
    fields: Sequence[Field], legs: list[str], curve: str, reference: "HierarchicalFit | None", own: bool = False
) -> Problem:
    """The prior is weak, or else a normal fitted to the reference's draws, for the legs that it has."""
    nodes: Nodes = jax.tree.map(lambda *leaves: np.array(leaves), *(compress_race(field.minutes) for field in fields))
    km = np.array([field.km for field in fields])
    pivot = np.exp(np.log(km).mean(axis=0))
    known = np.array([reference is not None and reference.source_of(leg) is not None for leg in legs])
    if reference is not None and known.any():
        reference = reference.for_legs([leg for leg, has in zip(legs, known, strict=True) if has])
        pivot[known] = reference.axes.pivot

    levels = {"mean_level": nodes.centre, "sd_level": nodes.spread}
    centres = {name: np.log(values * pivot / km).mean(axis=0) for name, values in levels.items()}
    names = np.repeat(Population._fields, [1] * SHARED + [len(legs)] * (len(Population._fields) - SHARED))
    mean, sd = np.array([getattr(WEAK_PRIOR, name) for name in names]).T
    for name, centre in centres.items():
        mean[names == name] = centre
    links, steady = np.flatnonzero(names == "link"), np.arange(len(legs)) == nodes.centre.mean(axis=0).argmax()
    mean[links[steady]], sd[links[steady]] = _STEADY_LINK
    covariance = np.diag(sd**2)
    if reference is not None and known.any():
        places = np.flatnonzero(np.r_[[True] * SHARED, np.resize(known, len(names) - SHARED)])
        draws = pack(reference.population)
        moving = draws.std(axis=0) > 0  # a power law has no bends
        places, draws = places[moving], draws[:, moving]
        mean[places], covariance[np.ix_(places, places)] = draws.mean(axis=0), np.cov(draws.T)
        covariance[places, places] *= 1 + _JITTER
    events = pd.factorize(np.array([field.event for field in fields]))[0].astype(np.int32)
    axes = Axes(pivot, np.full(len(legs), CURVES.index(curve), np.int32))
    if len(legs) == 2:
        other, anchor = links[~steady], links[steady]
        mean[other], mean[anchor] = np.arctanh(np.tanh(mean[links]).prod()), _WHOLE_LINK
        covariance[anchor], covariance[:, anchor] = 0, 0
        covariance[anchor, anchor] = _FIXED**2
    spread = np.where(steady, _FIXED if len(legs) == 2 else _STEADY_LINK[1], _LOOSE_LINK)
    loose = np.array([np.full(len(legs), _LOOSE_SHAPE), spread]) if own or len(legs) == 2 else None
    return Problem(nodes, km, events, axes, mean, np.linalg.inv(np.linalg.cholesky(covariance)), loose)


def starting_blocks(problem: Problem) -> Floats:
    """Coordinates [block, ...] near each race's own mean and SD. A block has room for an event's years."""
    low, high = problem.nodes.low, problem.nodes.high
    bend = np.minimum(0.1, -0.5 / low)
    logit = np.log((bend + 1 / high) / (-1 / low - bend))
    races = np.concatenate([logit, -bend / 2, np.zeros_like(bend), np.ones_like(bend)], axis=1)
    years = min(np.bincount(problem.event).max(), _MAX_YEARS)
    return np.pad(races, ((0, -len(races) % years), (0, 0))).reshape(-1, years * races.shape[1])
