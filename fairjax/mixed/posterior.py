"""A fit's draws as plain arrays, with the random effects drawn when they are asked for.

Those would be most of a fit's size and cost. Each block of them has its own seed, so every question sees the same.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Self

import jax
import numpy as np
from jax import Array, lax

from fairjax.arrays import Floats, Integers
from fairjax.inference import compilation
from fairjax.inference.noise import wrap_key
from fairjax.inference.padding import in_pieces
from fairjax.inference.threads import in_threads
from fairjax.mixed import core
from fairjax.mixed.core import conditional, emulator, residuals
from fairjax.mixed.core.elimination import inverse_cholesky
from fairjax.mixed.core.emulator import Emulator
from fairjax.mixed.core.residuals import Sites
from fairjax.mixed.design import Design
from fairjax.mixed.likelihood import Likelihood
from fairjax.mixed.matrices import Matrices

MAX_STORED = 250_000_000
# Draws are thinned until all the random effects together have about this many, but not below the fewest.
_MOST_NUMBERS, _FEWEST_DRAWS = 2**25, 256
# Draws share their parameters in groups, so that solving for all the groups takes about this many seconds.
_PATIENCE, _FEWEST_GROUPS = 1.0, 32
# Levels and rows are taken this many at a time, and noise is made for this many draws at a time. A saved fit's random
# effects depend on both.
_BLOCK, _NOISE_DRAWS = 32, 2048


@dataclass(frozen=True, eq=False)
class Posterior:
    """The draws of a mixed model.

    Attributes:
        design: The model.
        parameters: Its parameters [chain, draw, parameter].
        coefficients: The fixed coefficients [chain, draw, coefficient].
        seed: It fixes the random effects' draws.
        sites: The rows [row] of the Gaussian model that stands in for one with other residuals.
        emulator: What stood in for the likelihood when sampling, if anything did.
        shared: The effects of every factor but the first [chain, draw, effect], once they are drawn.
        step: How many of the sampler's draws each of these stands for.
        spread: 1 for the random effects to be drawn, or 0 for their conditional means.
    """

    design: Design
    parameters: Floats
    coefficients: Any
    seed: int
    sites: Sites | None = None
    emulator: Emulator | None = None
    shared: Floats | None = None
    step: int = 1
    spread: float = 1.0

    def __len__(self) -> int:
        return math.prod(self.parameters.shape[:2])

    def random(self, *purpose: int) -> np.random.Generator:
        """Return noise that the seed fixes, and that is independent of the sampler's and of other purposes'."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))

    @property
    def fixed(self) -> Floats:
        """The coefficients [draw, coefficient]."""
        return self.coefficients.reshape(len(self), -1)

    @functools.cached_property
    def prior(self) -> core.Covariances:
        """The effects' prior covariances, with the draws along a first axis."""
        return core.covariances(self.parameters.reshape(len(self), -1), self.design.priors)

    def sd(self, column: str) -> Floats:
        """Return the draws [draw] of a random column's SD, which is zero if the model lacks it."""
        columns = self.design.matrices.columns
        variances = core.variances(self.parameters.reshape(len(self), -1), self.design.priors).random
        return np.sqrt(variances[:, columns.index(column)]) if column in columns else np.zeros(len(self))

    def residuals(self, random: np.random.Generator, count: int, draws: Any = slice(None)) -> Floats:
        """Return a `count` of new residuals of weight 1 for each of some `draws`, as [count, draw]."""
        mixture = residuals.mixture(self.parameters.reshape(len(self), -1)[draws], self.design.priors)
        each, levels = np.arange(len(mixture.mean)), random.random((count, len(mixture.mean)))
        chosen = sum(
            (levels > edge for edge in mixture.probability.cumsum(axis=1).T[:-1]), np.zeros(levels.shape, np.intp)
        )
        return mixture.mean[each, chosen] + np.sqrt(mixture.variance[each, chosen]) * random.standard_normal(
            chosen.shape
        )

    def with_emulated(self) -> Self:
        """Return this with coefficients that its emulator draws, given each draw of the parameters."""
        stand_in: Any = self.emulator
        z = emulator.coordinates(self.parameters.reshape(len(self), -1), self.design.priors, stand_in.frame)
        drawn = emulator.draw_coefficients(z, self.random(7).standard_normal((len(self), len(stand_in.base))), stand_in)
        return dataclasses.replace(self, coefficients=drawn.reshape(*self.parameters.shape[:2], -1))

    def named(self) -> dict[str, Floats]:
        """Return the draws [chain, draw] of each parameter, by name."""
        return dict(zip(self.design.names, np.moveaxis(self.parameters, -1, 0), strict=True))

    def with_whitened(self, whitened: Floats, root: Floats | None = None) -> Self:
        """Return this with shared effects that are given `whitened` [chain, draw, effect], by the draws' own `root`."""
        matrices, parts = self.design.matrices, [np.empty((len(self), 0))]
        root, start = self.prior.root if root is None else root, len(matrices.factors[0].columns)
        for factor in matrices.factors[1:]:
            size, first = len(factor.columns), matrices.spans[factor.columns[0]].start
            own = whitened[..., first : first + size * factor.levels].reshape(len(self), size, -1)
            parts.append((root[:, start : start + size, start : start + size] @ own).reshape(len(self), -1))
            start += size
        return dataclasses.replace(self, shared=np.hstack(parts).reshape(*self.parameters.shape[:2], -1))

    @functools.cached_property
    def complete(self) -> Self:
        """This with its shared effects drawn given each draw's coefficients. A large model is thinned first."""
        if self.shared is not None:
            return self
        design, length = self.design, self.parameters.shape[1]
        effects = sum(factor.levels * len(factor.columns) for factor in design.matrices.factors)
        wanted = _FEWEST_DRAWS if design.layout.sums.nesting else max(_MOST_NUMBERS // effects, _FEWEST_DRAWS)
        step = min(max(len(self) // wanted, 1), length)
        kept = {name: getattr(self, name)[:, ::step] for name in ("parameters", "coefficients")}
        thinned = dataclasses.replace(self, **kept, step=step)

        groups = int(np.clip((not design.reml) * _PATIENCE / design.layout.cost, _FEWEST_GROUPS, len(thinned)))
        size = 2 ** ((len(thinned) - 1) // groups).bit_length()
        members = np.arange(-(-len(thinned) // size) * size).reshape(-1, size).clip(max=len(thinned) - 1)
        prior = jax.tree.map(lambda leaf: leaf[members[:, 0]], thinned.prior)
        keys = self.random(6).integers(2**32, size=(len(members), 2), dtype=np.uint32)
        given, likelihood = (keys, prior, (thinned.fixed - design.priors.mean)[members]), Likelihood(design, self.sites)

        def draw(part: Any) -> Any:
            return compilation.to_host(likelihood.run(_draw_groups, likelihood.sums.sites, *part, self.spread))

        with compilation.one_blas_thread():
            whitened = in_pieces(draw, given, design.layout.piece)
        whitened = whitened.reshape(members.size, -1)[: len(thinned)]
        return thinned.with_whitened(whitened, prior.root[np.arange(len(thinned)) // size])

    @functools.cached_property
    def at_estimates(self) -> Self:
        """One draw, which after REML has the estimates and the best linear unbiased predictions (BLUPs)."""
        means = {name: getattr(self, name).mean(axis=(0, 1), keepdims=True) for name in ("parameters", "coefficients")}
        return dataclasses.replace(self, **means, shared=None, spread=0.0).complete

    def effects(self, column: str) -> Floats:
        """Return the draws [level, draw] of a column of any factor but the first, once they are drawn."""
        return self._shared[self.design.matrices.spans[column]]

    def over_levels(self, work: Callable[[slice, Floats], Any], blocks: Iterable[int] | None = None) -> list[Any]:
        """Return `work(levels, their effects [column, level, draw])` for each block of the first factor's levels.

        The shared effects must have been drawn. `blocks` chooses some blocks by number.
        """
        (gram, projections, responses), factor, count = self._projections, self.design.matrices.factors[0], _BLOCK
        size = len(factor.columns)
        root = np.ascontiguousarray(np.moveaxis(self.prior.root[:, :size, :size], 0, -1))
        scaled = root / self.prior.residual
        products = [
            [(root[:, None, j] * scaled[None, :, k]).reshape(size**2, -1) for k in range(j + 1)] for j in range(size)
        ]

        def one(block: int) -> Any:
            members = slice(block * count, min((block + 1) * count, factor.levels))
            matrix = [[gram[members] @ each + (j == k) for k, each in enumerate(row)] for j, row in enumerate(products)]
            left = [
                y[members, None] - each[members] @ self._shared for each, y in zip(projections, responses, strict=True)
            ]
            inverse, right = inverse_cholesky(matrix), [_combine(scaled[j:, j], left[j:]) for j in range(size)]
            noise = self.spread * self._noise(block, size)[:, : len(left[0])]
            turned = [_combine(inverse[j], right) + noise[j] for j in range(size)]
            whitened = [_combine([row[k] for row in inverse[k:]], turned[k:]) for k in range(size)]
            return work(members, np.array([_combine(root[j, : j + 1], whitened) for j in range(size)]))

        with compilation.one_blas_thread():
            return in_threads(one, list(range(-(-factor.levels // count)) if blocks is None else blocks))

    def over_rows(self, rows: Matrices, work: Callable[[Integers, Floats], Any]) -> list[Any]:
        """Return `work(row numbers, their expected values [row, draw])` for a few rows at a time.

        The shared effects must have been drawn. A level that the fit has not seen adds nothing.
        """
        matrix, (_, _, codes, _, values), count = _as_matrix(rows), rows.factors[0], _BLOCK
        order = np.argsort(codes, kind="stable")
        ordered = codes[order]

        def one(members: slice, own: Floats | None) -> list[Any]:
            numbers, done = order[slice(*np.searchsorted(ordered, [members.start, members.stop]))], []
            for part in np.split(numbers, range(count, len(numbers), count)) if len(numbers) else ():
                means = matrix[part] @ self._shared
                if own is not None:
                    means += _combine(values[:, part, None], own[:, codes[part] - members.start])
                done.append(work(part, means))
            return done

        known = self.over_levels(one, np.unique(codes[codes >= 0] // count).tolist())
        return [result for results in (one(slice(-1, 0), None), *known) for result in results]

    def predict(self, rows: Matrices, work: Callable[[Integers, Floats], Any], weight: Floats) -> list[Any]:
        """Do as `over_rows`, with draws of a new response: a residual is added, and any unseen level's effects.

        All rows share the same random numbers, so that a row's answer does not depend on the others.
        """
        random = self.random(2)
        residual, noise = self.residuals(random, 1), random.standard_normal(self.prior.root.shape[:2])
        effects = np.einsum("djk,dk->jd", self.prior.root, noise)
        unseen = np.vstack([factor.values * (factor.codes < 0) for factor in rows.factors]).T

        def add_noise(numbers: Integers, means: Floats) -> Any:
            return work(numbers, means + unseen[numbers] @ effects + residual / np.sqrt(weight[numbers, None]))

        return self.over_rows(rows, add_noise)

    def _noise(self, block: int, columns: int) -> Floats:
        """Return the standard normal noise [column, level, draw] of one block of the first factor's levels."""
        from scipy.special import ndtri

        bits, shape = self.random(0, block).bit_generator, (-1, _BLOCK, _NOISE_DRAWS)
        pairs = (bits.random_raw(-(-columns // 2) * _BLOCK * _NOISE_DRAWS) for _ in range(0, len(self), _NOISE_DRAWS))
        whole = np.concatenate(
            [each.view(np.uint32).reshape(shape)[:columns, :, : len(self)] for each in pairs], axis=2
        )
        return ndtri(((whole[..., : len(self)] >> 9) + 0.5) * 2.0**-23)

    @functools.cached_property
    def _shared(self) -> Floats:
        """The shared random effects and then the coefficients [effect, draw]."""
        shared: Any = self.shared
        return np.vstack([shared.reshape(len(self), -1).T, self.fixed.T]).copy(order="C")

    @functools.cached_property
    def _projections(self) -> tuple[Floats, list[Any], list[Floats]]:
        """Z'WZ [level, column^2] for the first factor's columns Z and weights W, and each column's Z'WB and Z'Wy."""
        from scipy import sparse

        design, factor = self.design, self.design.matrices.factors[0]
        y, weight = self.sites or design.observed
        shape, places = (factor.levels, len(y)), (factor.codes, np.arange(len(y)))
        sums, matrix = (
            [sparse.csr_array((weight * z, places), shape) for z in factor.values],
            _as_matrix(design.matrices),
        )
        y = y + design.matrices.fixed @ design.priors.mean
        return (
            np.hstack([each @ factor.values.T for each in sums]),
            [each @ matrix for each in sums],
            [each @ y for each in sums],
        )


def _combine(weights: Any, parts: Any) -> Any:
    """Return the sum of each weight times its part. Further parts are left out."""
    return functools.reduce(np.add, (weight * part for weight, part in zip(weights, parts, strict=False)))


def _as_matrix(rows: Matrices) -> Any:
    """Return the shared effects' design, with the fixed columns last, as a sparse matrix [row, effect]."""
    from scipy import sparse

    (place, value), (count, fixed) = rows.shared(), rows.fixed.shape
    size = max((span.stop for span in rows.spans.values()), default=0)
    place, value = np.c_[place.T, np.tile(size + np.arange(fixed), (count, 1))], np.c_[value.T, rows.fixed]
    return sparse.csr_array(
        (value.ravel(), place.ravel(), np.arange(count + 1) * place.shape[1]), (count, size + fixed)
    )


def _draw_groups(sums: core.Sums, keys: Array, prior: core.Covariances, coefficients: Array, spread: Array) -> Array:
    """Return whitened shared effects [group, draw, effect], given each group's prior and each draw's coefficients."""

    def one(inputs: tuple[Array, core.Covariances, Array]) -> Array:
        return conditional.draw_random(wrap_key(inputs[0]), sums, inputs[1], inputs[2].T, spread).T

    return lax.map(one, (keys, prior, coefficients))
