"""How each sex and age band differs from its whole field, within races. All of it is in NumPy.

For each group and leg, with x the log of the distance over a pivot,

    log(group's mean / field's mean) = level + slope * x,

and likewise for the SD. Each line is a gamma regression with a log link, on ratios of means or of variances. These are
unbiased however few of a group are in a race, which their logs are not.
"""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.triathlon.hierarchical import divisions
from fairjax.triathlon.hierarchical.cleaning import Field
from fairjax.triathlon.hierarchical.entrants import Entrants
from fairjax.triathlon.hierarchical.priors import SIZES

# A race counts if women are between these shares of it. For age bands, this share must also have a band.
_MIXED, _LEAST_BANDED = (0.03, 0.7), 0.8
# A group is reported if its SD has this many degrees of freedom, from this many events.
_LEAST_FREEDOM, _LEAST_EVENTS = 30, 5
# The weights come from assumed SDs of a log SD's difference: between events, and between lengths of race around the
# line. So no one event, and no one length, decides a line. The last is the prior SD that shrinks a slope towards 0.
_EVENT_SD, _LENGTH_SD, _SLOPE_SD = 0.05, 0.03, 0.03
_NEWTON_STEPS = 12


def measure(frame: pd.DataFrame, fields: Sequence[Field], legs: Sequence[str]) -> dict[str, Any]:
    """Estimate how each sex, each age band and each band of one sex differ from their whole field.

    Args:
        frame: The tidy results, with `sex` and, for the bands, `age_group`.
        fields: Their races, as `clean` gives them with no subset. Every leg has a distance.
        legs: The legs' names.

    Returns:
        A dictionary fit for JSON, with `legs`, `pivot_km` [leg] and `groups`. A group has its `share` of a field, its
        numbers of `finishers` and `events`, and an `estimate` and its standard `error`, clustered by event. Those two
        are [part, term, leg], where the parts are the log mean and the log SD and the terms the level and the slope.
    """
    sex, band = divisions.of_rows(frame)
    moments = [_moments(field.minutes, sex[field.rows], band[field.rows]) for field in fields]
    count, mean, squares = map(np.array, zip(*moments, strict=True))
    size = count[:, -1, -1]
    women = count[:, 0, -1] / np.maximum(count[:, :-1, -1].sum(axis=1), 1)
    mixed = (_MIXED[0] <= women) & (women <= _MIXED[1])
    banded = count[:, -1, :-1].sum(axis=1) >= _LEAST_BANDED * size
    if len({field.event for field in itertools.compress(fields, mixed)}) < _LEAST_EVENTS:
        raise InputError(f"Differences by sex and age need {_LEAST_EVENTS} events with both men and women.")

    log_km = np.log([field.km for field in fields])
    x, event = log_km - log_km.mean(axis=0), np.unique([field.event for field in fields], return_inverse=True)[1]
    length = np.unique(np.rint((x[:, -1] - np.median(x[:, -1])) / np.log(2)), return_inverse=True)[1]
    groups = {}
    for (i, which), (j, ages) in itertools.product(*(enumerate([*n, ""]) for n in (divisions.SEXES, divisions.BANDS))):
        counted = mixed & banded if ages else mixed
        n = count[:, i, j] * counted
        freedom = np.maximum(n - 1, 0)
        if freedom.sum() < _LEAST_FREEDOM or len(set(event[freedom > 0])) < _LEAST_EVENTS:
            continue
        variance = squares[:, i, j] / squares[:, -1, -1] * ((size - 1) / np.maximum(freedom, 1))[:, None]
        lines = [
            _line(mean[:, i, j], x, _weights(n, event, length), event),
            _line(variance, x, _weights(freedom, event, length), event) / 2,
        ]
        estimate, error = np.stack(lines, axis=1).round(4).tolist()
        groups[divisions.key(which, ages)] = {
            "share": round(float(np.mean((n / size)[counted])), 6),
            "finishers": int(n.sum()),
            "events": len(set(event[n > 0])),
            "estimate": estimate,
            "error": error,
        }
    return {"legs": list(legs), "pivot_km": np.exp(log_km.mean(axis=0)).round(4).tolist(), "groups": groups}


def _moments(minutes: Floats, sex: Integers, band: Integers) -> tuple[Floats, Floats, Floats]:
    """Return one race's counts [sex, band], and its means and centred sums of squares [sex, band, leg].

    The times are `minutes` [athlete, leg] over their means. The last sex and the last band are everyone together.
    """
    shape = len(divisions.SEXES) + 1, len(divisions.BANDS) + 1
    cell, relative = np.ravel_multi_index((sex, band), shape, mode="wrap"), (minutes / minutes.mean(axis=0)).T
    powers = np.vstack([np.ones(len(minutes)), relative, relative**2])
    sums: Floats = np.dstack([np.bincount(cell, each, np.prod(shape)).reshape(shape) for each in powers]).astype(float)
    sums[-1] = sums.sum(axis=0)
    sums[:, -1] = sums.sum(axis=1)
    count, first, second = np.split(sums, [1, 1 + len(relative)], axis=-1)
    mean = first / np.maximum(count, 1)
    return count[..., 0], mean, second - mean * first


def _weights(count: Floats, event: Integers, length: Integers) -> Floats:
    """Return the precision [race] of a log SD with `count` [race] degrees of freedom, less what races share."""
    weights = 2 * count
    for cluster, sd in ((event * (length.max() + 1) + length, _EVENT_SD), (length, _LENGTH_SD)):
        weights = weights / (1 + sd**2 * np.bincount(cluster, weights)[cluster])
    return weights


def _line(ratio: Floats, x: Floats, weights: Floats, event: Integers) -> Floats:
    """Fit log E[ratio] to `x`, both [race, leg]. Return the estimates and their standard errors [2, term, leg]."""
    design, penalty = np.stack([np.ones_like(x), x], axis=-1), np.diag([0, _SLOPE_SD**-2])
    inverse = np.linalg.inv(np.einsum("r,rlj,rlk->ljk", weights, design, design) + penalty)
    terms = np.column_stack([np.log(np.average(ratio, 0, weights)), np.zeros(x.shape[1])])
    for _ in range(_NEWTON_STEPS):
        scores = (weights[:, None] * (ratio * np.exp(-np.vecdot(design, terms)) - 1))[..., None] * design
        terms += np.einsum("...ij,...j", inverse, scores.sum(axis=0) - terms @ penalty)
    by_event, events = np.zeros((event.max() + 1, *terms.shape)), len(set(event[weights > 0]))
    np.add.at(by_event, event, scores)
    variance = np.sum(np.einsum("...ij,...j", inverse, by_event) ** 2, axis=0) * events / (events - 1)
    return np.stack([terms.T, np.sqrt(variance).T])


def changes(measured: Mapping[str, Any], groups: Sequence[str], entrants: Entrants) -> dict[str, Floats]:
    """Return what to add [draw, leg] to a population's levels and exponents to make it that of some `groups` pooled.

    The groups are mixed in their usual proportions, so that the differences between their means add to the variance.
    Their errors are taken to be perfectly correlated, which errs on the wide side.
    """
    legs = [measured["legs"].index(leg) for leg in entrants.spec["legs"]]
    share, estimate, error = (
        np.array([measured["groups"][name][entry] for name in groups]) for entry in ("share", "estimate", "error")
    )
    noise = entrants.random("groups").standard_normal((len(entrants), 1, 2, 2, len(legs)))
    level, slope = np.moveaxis(estimate[..., legs] + error[..., legs] * noise, (3, 2), (0, 1))
    pivot, draws, weights = entrants.of_legs("pivot_km"), entrants.draws, share / share.sum()

    def pooled(x: float) -> Floats:
        """Return the mixture's log mean and log SD [part, draw, leg], over the field's, at exp(x) times the pivot."""
        means, sds = np.exp(level + slope * (x + np.log(pivot / np.array(measured["pivot_km"])[legs])))
        log_cv = draws["sd_level"] - draws["mean_level"] + x * (draws["sd_exponent"] - draws["mean_exponent"])
        mean = weights @ means
        between = weights @ (means - mean[:, None]) ** 2 * np.exp(-2 * log_cv)
        return np.log([mean, np.sqrt(weights @ sds**2 + between)])

    found: dict[str, Floats] = {}
    ends = entrants.of_legs("range_km", 2) / pivot
    for part, at_pivot, rise in zip(SIZES, pooled(0), (pooled(1) - pooled(-1)) / 2, strict=True):
        # A curve that bends is not linear in log distance, so the slope is scaled to rise as much from end to end.
        low, high = (entrants.growth.function(end, draws.get(f"{part}_bend")) for end in ends)
        found |= {f"{part}_level": at_pivot, f"{part}_exponent": rise * np.log(ends[1] / ends[0]) / (high - low)}
    return found
