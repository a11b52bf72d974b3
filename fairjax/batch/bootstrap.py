"""The bootstrap for the thesis model, drawn and compressed on the device.

A resample is a count for each athlete. The athletes of each race lie in whole tiles, so that a sum over a race is a
dense sum within tiles and then a short one across them.
"""

import functools
import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fairjax import devices
from fairjax.inference import compilation
from fairjax.inference.noise import wrap_key
from fairjax.inference.padding import bucket, in_pieces
from fairjax.inference.plans import Plan
from fairjax.triathlon import quadrature
from fairjax.triathlon.thesis import fitting as thesis

_TILE = 64
# Resamples to a call on a CPU and on an accelerator.
_CPU_PIECE, _ACCELERATOR_PIECE = 8, 64


class Tiles(NamedTuple):
    """The athletes of a data set, race by race.

    Attributes:
        first: The place [tile] of the first athlete in the tile's race, counted through all tiles.
        athletes: The number of athletes [tile] in the tile's race.
        real: Whether each place [tile, place] holds an athlete.
        group: The number of the tile's distance [leg, tile] among the leg's.
        centre: A typical time [leg, group] at each distance.
        x: The log of each time over that [leg, tile, place].
    """

    first: Any
    athletes: Any
    real: Any
    group: Any
    centre: Any
    x: Any


class ThesisBootstrap:
    """A data set that lies on the device, and is resampled within each race."""

    def __init__(self, prepared: thesis.Prepared, precision: str) -> None:
        self._original, self._precision = thesis.plan(prepared.slim()), precision
        times = self._original.data.times
        self._tiles = compilation.to_device(_lay_out(prepared, times.time.shape[1]), precision)

    def plans(self, randoms: Sequence[np.random.Generator]) -> list[Plan[Any]]:
        """Return the plan of one resample for each generator. They have as many nodes as the original needs."""
        keys, data = (
            np.array([random.integers(2**32, size=2, dtype=np.uint32) for random in randoms]),
            self._original.data,
        )
        program = functools.partial(
            compilation.run, resample, (data.times.time.shape[2],), self._precision, self._tiles
        )
        rules = zip(*in_pieces(program, keys, _CPU_PIECE if devices.on_cpu() else _ACCELERATOR_PIECE), strict=True)
        return [
            self._original._replace(data=data._replace(times=data.times._replace(time=time, weight=weight)))
            for time, weight in rules
        ]


def _lay_out(prepared: thesis.Prepared, groups: int) -> Tiles:
    """Return the usable rows in tiles. A race is a combination of distances, and each leg is padded to `groups`."""
    miles, minutes = prepared.times.miles, prepared.times.minutes
    group = np.array([np.searchsorted(rule.distance, leg) for rule, leg in zip(prepared.rules, miles, strict=True)])
    race_groups, race, sizes = np.unique(group, axis=1, return_inverse=True, return_counts=True)
    tiles = -(-sizes // _TILE)
    first, order = _TILE * (tiles.cumsum() - tiles), race.argsort(kind="stable")
    places = np.arange(len(order)) + np.repeat(first - (sizes.cumsum() - sizes), sizes)

    logs = np.log(minutes)
    counts = np.array([np.bincount(leg, minlength=groups) for leg in group])
    centre = np.array([np.bincount(*leg, minlength=groups) for leg in zip(group, logs, strict=True)]) / counts.clip(1)
    count = bucket(int(tiles.sum()))
    real, x = np.zeros(count * _TILE, bool), np.zeros((len(miles), count * _TILE))
    real[places], x[:, places] = True, (logs - np.take_along_axis(centre, group, 1))[:, order]
    of_tile = np.pad(np.repeat(np.arange(len(sizes)), tiles), (0, count - int(tiles.sum())))
    starts, athletes, codes = (each.astype(np.uint32)[..., of_tile] for each in (first, sizes, race_groups))
    return Tiles(starts, athletes, real.reshape(-1, _TILE), codes, np.exp(centre), x.reshape(len(x), -1, _TILE))


def resample(nodes: int, tiles: Tiles, keys: Array) -> tuple[Array, Array]:
    """Return the times and weights [resample, leg, group, node] of a Gauss rule for each PRNG key's resample."""

    def compress(counts: Array, group: Array, centre: Array, x: Array) -> tuple[Array, Array]:
        def total(values: Array) -> Array:
            return jax.ops.segment_sum(values.sum(axis=1), group, len(centre))

        steps = quadrature.lanczos(x, counts, total, lambda sums: sums[group][:, None])
        roots, vectors = quadrature.gauss_rule(list(itertools.islice(steps, nodes)))
        return centre[:, None] * jnp.exp(roots), total(counts)[:, None] * vectors[:, 0] ** 2

    def one(key: Array) -> tuple[Array, Array]:
        drawn = (
            tiles.first[:, None]
            + jax.random.bits(wrap_key(key), tiles.real.shape, jnp.uint32) % tiles.athletes[:, None]
        )
        counts = jnp.zeros(drawn.size, tiles.x.dtype).at[drawn].add(tiles.real.astype(tiles.x.dtype))
        return jax.vmap(compress, (None, 0, 0, 0))(counts.reshape(drawn.shape), tiles.group, tiles.centre, tiles.x)

    return lax.map(one, keys) if devices.on_cpu() else jax.vmap(one)(keys)
