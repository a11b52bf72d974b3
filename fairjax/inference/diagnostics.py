"""Rank-normalised split R-hat, and bulk and tail ESS (Vehtari, Gelman, Simpson, Carpenter and Buerkner 2021).

The values are ArviZ's, as the tests check. They are computed here for all parameters at once because importing
ArviZ takes longer than a whole fit.
"""

import functools
from collections.abc import Sequence
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from fairjax.arrays import Floats
from fairjax.inference.threads import in_threads

MAX_RHAT = 1.01
MIN_ESS = 1_000


class Diagnostics(NamedTuple):
    """One value of each for every parameter, and the number of divergent transitions."""

    rhat: Floats
    ess_bulk: Floats
    ess_tail: Floats
    divergences: int

    @property
    def ess(self) -> Floats:
        """The smaller of bulk and tail ESS."""
        return np.minimum(self.ess_bulk, self.ess_tail)

    def problems(self, names: Sequence[str] | None = None) -> list[str]:
        """The checks that fail, in plain words. Empty when the draws can be trusted."""

        def name(index: Any) -> str:
            return f"parameter {index}" if names is None else names[index]

        found = []
        if (undefined := np.isnan(self.rhat + self.ess)).any():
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
    """Diagnostics of draws [parameter, chain, draw]. A parameter that never moves, or is not finite, gets NaN.

    With `superchains`, R-hat is the nested one.
    """
    half = draws.shape[-1] // 2
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    with np.errstate(all="ignore"):
        scores = _normal_scores(split)
        middle = np.sort(split.reshape(len(split), -1))[:, split[0].size // 2 - 1 :][:, :2].mean(1)
        folded = _normal_scores(np.abs(split - middle[:, None, None]))
        low, high = np.quantile(np.sort(draws.reshape(len(draws), -1)), [0.05, 0.95], axis=1)[..., None, None]
        values = (
            np.maximum(plain_rhat(scores, superchains), plain_rhat(folded, superchains)),
            _ess(scores),
            np.minimum(_ess(split <= low), _ess(split <= high)),
        )
    rhat, bulk, tail = np.where(np.isfinite(draws).all((1, 2)), values, np.nan)
    return Diagnostics(rhat, bulk, tail, divergences)


def diagnose_parts(parts: Sequence[NDArray[Any]], divergences: int, superchains: int = 0) -> Diagnostics:
    """`diagnose` of several sets of parameters side by side, joined in order."""
    rhat, bulk, tail, _ = zip(*in_threads(lambda part: diagnose(part, 0, superchains), parts), strict=True)
    return Diagnostics(np.concatenate(rhat), np.concatenate(bulk), np.concatenate(tail), divergences)


def normal_quantiles(levels: Floats) -> Floats:
    """The standard normal's, without importing SciPy's statistics."""
    return np.fromiter(map(NormalDist().inv_cdf, levels.tolist()), float)


def _normal_scores(draws: Floats) -> Floats:
    """Each draw's rank among all of its parameter's, as a normal quantile. Ties share their mean rank."""
    flat = draws.reshape(len(draws), -1)
    size, scores = flat.shape[1], np.empty_like(flat)
    for row, out in zip(flat, scores, strict=True):
        order = row.argsort()
        ordered = row[order]
        edges = np.flatnonzero(np.concatenate([[True], ordered[1:] != ordered[:-1], [True]]))
        out[order] = np.repeat(_score_table(size)[edges[:-1] + edges[1:] - 1], np.diff(edges))
    return scores.reshape(draws.shape)


@functools.lru_cache(8)
def _score_table(size: int) -> Floats:
    """Blom's normal scores for the ranks 1, 1.5, 2, ... size."""
    levels = (np.arange(2, size + 2) / 2 - 3 / 8) / (size + 1 / 4)
    lower = normal_quantiles(levels)
    return np.concatenate([lower, -lower[-2::-1]])


def plain_rhat(draws: Floats, superchains: int = 0) -> Floats:
    """R-hat of draws [..., chain, draw], as they are; or the nested one (Margossian et al. 2024)."""
    length = draws.shape[-1]
    if superchains:
        means = draws.mean(-1).reshape(*draws.shape[:-2], -1, superchains)
        within = means.var(-2, ddof=1).mean(-1) + draws.var(-1, ddof=int(length > 1)).mean(-1)
        return np.sqrt(1 + means.mean(-2).var(-1, ddof=1) / within)
    return np.sqrt(draws.mean(-1).var(-1, ddof=1) / draws.var(-1, ddof=1).mean(-1) + (length - 1) / length)


def _ess(draws: NDArray[Any]) -> Floats:
    """Effective sample size, summing autocorrelations by Geyer's initial monotone sequence."""
    _, chains, length = draws.shape
    means = draws.mean(-1)
    spectrum = np.fft.rfft(draws - means[..., None], 2 * length)
    autocovariance = np.fft.irfft((spectrum.real**2 + spectrum.imag**2).mean(1))[:, :length] / length
    within = autocovariance[:, :1] * length / (length - 1)
    rho = 1 - (within - autocovariance) / (autocovariance[:, :1] + means.var(-1, ddof=1, keepdims=True))
    rho[:, 0] = 1

    count = max((length - 1) // 2, 1)
    even = rho[:, : 2 * count : 2]
    pairs = even + rho[:, 1 : 2 * count : 2]
    stop = np.minimum(np.cumprod(pairs > 0, axis=1).sum(1), count - 1)
    rows = np.arange(len(rho))
    total = np.sum(np.minimum.accumulate(pairs, axis=1), axis=1, where=np.arange(count) < stop[:, None])
    last = np.where(pairs[rows, stop] >= 0, even[rows, stop], np.maximum(even[rows, stop], 0))
    time = np.maximum(2 * total - 1 + last, 1 / np.log10(chains * length))
    return np.where(np.isnan(rho).any(1), np.nan, chains * length / time)
