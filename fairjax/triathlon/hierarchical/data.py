"""Races' summaries, labels and priors as the arrays that the population's sampler takes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.triathlon.core.hierarchy import Design, Scales
from fairjax.triathlon.core.scaling import Growth
from fairjax.triathlon.hierarchical import lengths, model, priors
from fairjax.triathlon.hierarchical.cleaning import Field
from fairjax.triathlon.hierarchical.summaries import PARTS, Summaries

# Arrays are padded to a power of two, and to at least these sizes, so that other races seldom need another program.
_LEAST_RACES, _LEAST_GROUPS, _LEAST_SERIES = 256, 16, 16


class Layout(NamedTuple):
    """How races nest, and where they lie among the lengths. The fields are those of `Design`, without padding.

    Besides, `km` [group, leg] is each group's course, and `other_series` [knot] is the chance that two races of that
    length belong to different series.
    """

    event: Integers
    group: Integers
    series: Integers
    km: Floats
    near: Floats
    typical: Floats
    other_series: Floats


def lay_out(fields: Sequence[Field], knots: Floats, unseen_events: float) -> Layout:
    """Nest races in events, groups and series. An event that changes its course counts as two.

    The typical race at each of the `knots` [knot, leg] weighs every series by its events near that length, beside
    `unseen_events` of series whose effects average zero. With a single series there are no series effects.
    """
    in_group = _numbered([(field.series, field.km.tobytes()) for field in fields])
    event = _numbered(list(zip(in_group, (field.event for field in fields), strict=True)))
    group = in_group[np.unique(event, return_index=True)[1]]
    first = [fields[index] for index in np.unique(in_group, return_index=True)[1].tolist()]
    series, km = _numbered([field.series for field in first]), np.array([field.km for field in first])

    near = lengths.weights(knots, km)
    events = near.T * np.bincount(group)
    typical = events / np.maximum(events.sum(axis=1, keepdims=True) + unseen_events, 1)
    shares = np.array([np.bincount(series, row) for row in typical])
    return Layout(event, group, series, km, near, typical, (1 - np.sum(shares**2, axis=1)) * series.any())


def build(
    summaries: Summaries, layout: Layout, covariates: Floats, pivot: Floats, growth: Growth, prior: priors.Prior
) -> model.Data:
    """Return the model's data, given the centred `covariates` [race, covariate] and each leg's `pivot` in km."""
    races, events = _size(layout.event, _LEAST_RACES), _size(layout.group, _LEAST_RACES)
    groups, series = _size(layout.km, _LEAST_GROUPS), _size(np.unique(layout.series), _LEAST_SERIES)
    in_group = layout.group[layout.event]
    minutes = np.bincount(in_group, np.exp(summaries.value[:, 0]).sum(axis=1)) / np.bincount(in_group)
    seen = np.flatnonzero(weights := layout.near.sum(axis=0))
    knot_minutes = np.interp(np.arange(len(weights)), seen, (minutes @ layout.near)[seen] / weights[seen])
    of_series = np.bincount(layout.series, np.log(minutes)) / np.bincount(layout.series)
    middling = np.exp([np.log(minutes[in_group]).mean(), of_series.mean()])
    noise = np.average(summaries.noise, axis=0, weights=summaries.finishers)

    def moments(part: str, role: str, absent: Floats) -> Floats:
        return prior.moments.get(priors.name_of(part, role), absent)

    def of_part(index: int, part: str) -> model.Data:
        zeros = np.zeros((2, len(pivot)))
        curve = np.stack([moments(part, role, zeros) for role in ("level", "exponent")], axis=2)
        coefficients = moments(part, "coefficient", np.zeros((*zeros.shape, covariates.shape[1])))
        normals = np.concatenate([curve, coefficients], axis=2)
        design = Design(
            value=_padded(summaries.value[:, index], races, "edge"),
            whitening=np.linalg.inv(np.linalg.cholesky(noise[index])),
            covariates=_padded(covariates, races),
            finishers=_padded(summaries.finishers, races),
            event=_padded(layout.event.astype(np.int32), races, "edge"),
            group=_padded(layout.group.astype(np.int32), events, "edge"),
            series=_padded(layout.series.astype(np.int32), groups, "edge"),
            has_effect=np.full(series, float(layout.series.any())),
            ratio=_padded(np.nan_to_num(layout.km / pivot, nan=1), groups, "edge"),
            near=_padded(layout.near, groups),
            minutes=_padded(minutes, groups, "edge"),
            knot_minutes=knot_minutes,
            typical=_padded(layout.typical.T, groups).T,
            prior_mean=normals[0],
            prior_sd=normals[1],
            growth=growth,
        )
        # The shape and the link have no curve, so their bends only keep the parts alike.
        roles, standard = Scales._fields[: None if growth.bends else -1], zeros + np.array([[0], [1]])
        return model.Data(design, {role: moments(part, role, standard) for role in roles}, middling)

    return jax.tree.map(lambda *leaves: np.stack(leaves), *map(of_part, range(len(PARTS)), PARTS))


def _numbered(labels: Sequence[Any]) -> Integers:
    return pd.factorize(pd.Series(labels, dtype=object))[0]


def _size(items: Any, least: int) -> int:
    return max(least, 1 << (len(items) - 1).bit_length())


def _padded(array: Any, size: int, mode: Any = "constant") -> Any:
    return np.pad(array, [(0, size - len(array))] + [(0, 0)] * (array.ndim - 1), mode)
