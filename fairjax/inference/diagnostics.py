"""Rank-normalised split R-hat, and bulk and tail ESS (Vehtari, Gelman, Simpson, Carpenter and Buerkner 2021).

The values are ArviZ's, as the tests check. They are computed here, by one code for NumPy and JAX arrays, so that
they can run on the device, and because importing ArviZ takes longer than a whole fit.
"""

import functools
import math
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from numpy.typing import NDArray

from fairjax import devices
from fairjax.arrays import Floats
from fairjax.inference.threads import in_threads

MAX_RHAT = 1.01
MIN_ESS = 1_000
# Of thousands of parameters some would pass 1.01 by chance, so those in blocks have the older, wider limit.
MAX_BLOCK_RHAT = 1.1
# Series are diagnosed in groups of about this many draws, which stay in a processor's cache.
_GROUP_DRAWS = 2**16


class Diagnostics(NamedTuple):
    """The convergence diagnostics of a run.

    Attributes:
        rhat: Each parameter's R-hat [parameter].
        ess_bulk, ess_tail: Each parameter's effective sample size (ESS) in the bulk and in the tails [parameter].
        divergences: The number of divergent transitions.
    """

    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats
    divergences: int

    @property
    def ess(self) -> Floats:
        """The smaller of bulk and tail ESS."""
        return np.minimum(self.ess_bulk, self.ess_tail)

    def problems(self, names: Sequence[str] | None = None) -> list[str]:
        """Return a sentence for each check that fails. The list is empty when the draws can be trusted.

        Args:
            names: What to call the parameters, in the order of the arrays. By default they are numbered from 0.
        """

        def name(index: Any) -> str:
            return f"parameter {index}" if names is None else names[index]

        found = []
        # A constant has an R-hat of exactly 1, which is no excuse if nothing else moves.
        if (undefined := np.isnan(self.rhat + self.ess) | (self.rhat == 1).all()).any():
            found.append(f"the chains of {name(undefined.argmax())} are stuck or have run away")
        if self.rhat.max() >= MAX_RHAT:
            worst = self.rhat.argmax()
            found.append(f"the chains disagree on {name(worst)} (R-hat {self.rhat[worst]:.3f}, needs under {MAX_RHAT})")
        if self.ess.min() <= MIN_ESS:
            worst = self.ess.argmin()
            found.append(f"{name(worst)} has {self.ess[worst]:.0f} effective draws (needs over {MIN_ESS:,})")
        if self.divergences:
            found.append(f"{self.divergences:,} transitions diverged, so part of the posterior may be missed")
        return found


def diagnose(draws: NDArray[Any], divergences: int = 0, superchains: int = 0) -> Diagnostics:
    """Work out each parameter's R-hat and effective sample sizes, and return them as `Diagnostics`.

    A parameter that never moves, or is not finite, gets NaN.

    Args:
        draws: The sampler's draws, as an array [parameter, chain, draw].
        divergences: The number of divergent transitions in the run. Any at all fails the checks.
        superchains: The number of groups of chains for the nested R-hat, or 0 for the ordinary one. Chain c is in group
            c modulo this number.
    """
    rhat, bulk, tail = np.where(np.ptp(draws, axis=(1, 2)) > 0, statistics(np.asarray(draws), superchains), np.nan)
    return Diagnostics(rhat, bulk, tail, divergences)


def statistics(draws: Any, superchains: int) -> Any:
    """Return R-hat, bulk ESS and tail ESS [3, series] of draws [series, chain, draw], in NumPy or JAX.

    A series that is not finite gets NaN. One that is constant, as an entry of a Cholesky factor may be, passes.
    """
    size = max(_GROUP_DRAWS // draws[0].size, 1)
    if isinstance(draws, jax.Array):
        if not devices.on_cpu():
            return _statistics(draws, superchains)
        return lax.map(lambda series: _statistics(series[None], superchains)[:, 0], draws).T
    groups = np.array_split(draws, min(max(len(draws) // size, 2), len(draws)))
    return np.concatenate(in_threads(lambda group: _statistics(group, superchains), groups), axis=1)


def _statistics(draws: Any, superchains: int) -> Any:
    xp, half = draws.__array_namespace__(), draws.shape[-1] // 2
    split = xp.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    with np.errstate(all="ignore"):
        ordered, scores = _normal_scores(split)
        folded = _normal_scores(xp.abs(split - _quantile(ordered, 0.5)))[1]
        if draws.shape[-1] % 2:  # The halves leave out the middle draw, and the tails' limits do not.
            ordered = xp.sort(draws.reshape(len(draws), -1))
        tails = [(split <= _quantile(ordered, level)).astype(split.dtype) for level in (0.05, 0.95)]
        bulk, *tail = _ess(xp.concatenate([scores, *tails])).reshape(3, -1)
        rhat = xp.fmax(plain_rhat(scores, superchains), plain_rhat(folded, superchains))
        values = xp.stack([xp.where(ordered[:, 0] == ordered[:, -1], 1, rhat), bulk, xp.minimum(*tail)])
    return xp.where(xp.isfinite(draws).all(axis=(1, 2))[None], values, np.nan)


def largest_split_rhat(draws: Any, superchains: int) -> Any:
    """Return the largest plain R-hat [...] of draws [..., series, chain, draw] over half chains. NaN counts as 99."""
    xp, half = draws.__array_namespace__(), max(draws.shape[-1] // 2, 2)
    halves = xp.concatenate([draws[..., :half], draws[..., -half:]], axis=-2)
    with np.errstate(all="ignore"):
        return xp.nan_to_num(plain_rhat(halves, superchains), nan=99, posinf=99).max(axis=-1)


def normal_quantiles(levels: Floats) -> Floats:
    """Return the standard normal's quantiles, without importing SciPy's statistics."""
    return np.fromiter(map(NormalDist().inv_cdf, levels.tolist()), float)


def sort(values: Array) -> Array:
    """Sort finite floats along the last axis. XLA sorts their bits, as integers, five times as fast on a CPU."""
    return lax.bitcast_convert_type(_flip(lax.sort(_as_integers(values), is_stable=False)), values.dtype)


def _as_integers(values: Array) -> Array:
    """Return integers that are in the same order as these floats."""
    return _flip(lax.bitcast_convert_type(jnp.where(values == 0, 0, values), f"int{8 * values.dtype.itemsize}"))


def _flip(bits: Array) -> Array:
    return jnp.where(bits < 0, bits ^ jnp.iinfo(bits.dtype).max, bits)


def _quantile(ordered: Any, level: float) -> Any:
    """Return a quantile [series, 1, 1] of sorted draws [series, draw], by linear interpolation."""
    below, fraction = divmod(level * (ordered.shape[1] - 1), 1)
    low, high = ordered[:, int(below)], ordered[:, int(below) + 1]
    return ((low + high) / 2 if fraction == 0.5 else low + fraction * (high - low))[:, None, None]


def _normal_scores(draws: Any) -> tuple[Any, Any]:
    """Return each series sorted [series, draw], and each draw's rank in it as a normal quantile, shaped like `draws`.

    Ties share their mean rank.
    """
    flat = draws.reshape(len(draws), -1)
    size = flat.shape[1]
    if isinstance(draws, jax.Array):
        ordered = sort(flat)
        first, last = (
            jax.vmap(functools.partial(jnp.searchsorted, side=side))(ordered, flat) for side in ("left", "right")
        )
        return ordered, jnp.asarray(_score_table(size), flat.dtype)[first + last - 1].reshape(draws.shape)
    ordered, scores = np.empty_like(flat), np.empty(flat.shape)
    for row, row_ordered, row_scores in zip(flat, ordered, scores, strict=True):
        order = row.argsort()
        row.take(order, out=row_ordered)
        edges = np.flatnonzero(np.concatenate([[True], row_ordered[1:] != row_ordered[:-1], [True]]))
        row_scores[order] = np.repeat(_score_table(size)[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return ordered, scores.reshape(draws.shape)


@functools.lru_cache(8)
def _score_table(size: int) -> Floats:
    """Return Blom's normal scores for the ranks 1, 1.5, 2, ... size."""
    levels = (np.arange(2, size + 2) / 2 - 3 / 8) / (size + 1 / 4)
    lower = normal_quantiles(levels)
    return np.concatenate([lower, -lower[-2::-1]])


def plain_rhat(draws: Any, superchains: int = 0) -> Any:
    """Return R-hat of draws [..., chain, draw] as they are, or the nested one (Margossian et al. 2024)."""
    length = draws.shape[-1]
    if superchains:
        means = draws.mean(-1).reshape(*draws.shape[:-2], -1, superchains)
        within = means.var(-2, ddof=1).mean(-1) + draws.var(-1, ddof=int(length > 1)).mean(-1)
        return (1 + means.mean(-2).var(-1, ddof=1) / within) ** 0.5
    return (draws.mean(-1).var(-1, ddof=1) / draws.var(-1, ddof=1).mean(-1) + (length - 1) / length) ** 0.5


def _ess(draws: Any) -> Any:
    """Return the effective sample size of draws [series, chain, draw], by Geyer's initial monotone sequence."""
    xp, (_, chains, length) = draws.__array_namespace__(), draws.shape
    means = draws.mean(-1)
    spectrum = xp.fft.rfft(draws - means[..., None], 2 * length)
    autocovariance = xp.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(1))[:, :length] / length
    within = autocovariance[:, :1] * length / (length - 1)
    variance = autocovariance[:, :1] + means.var(-1, ddof=1, keepdims=True)
    rho = xp.where(np.arange(length)[None] == 0, 1, 1 - (within - autocovariance) / variance)

    count = max((length - 1) // 2, 1)
    even = rho[:, : 2 * count : 2]
    pairs = even + rho[:, 1 : 2 * count : 2]
    lags = np.arange(count)[None]
    stop = xp.where(pairs > 0, count - 1, lags).min(axis=1, keepdims=True)
    falling = np.minimum.accumulate(pairs, axis=1) if xp is np else lax.cummin(pairs, axis=1)
    last = xp.where(pairs >= 0, even, xp.maximum(even, 0))
    time = xp.where(lags < stop, 2 * falling, xp.where(lags == stop, last, 0)).sum(axis=1) - 1
    total = chains * length
    return xp.where(variance[:, 0] < 1e-20, total, total / xp.maximum(time, 1 / math.log10(total)))
