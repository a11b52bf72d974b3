"""A fit's draws as plain arrays, with the athletes' own effects drawn exactly when they are asked for.

Those would be most of a fit's size, so they are never stored. They are drawn a block of athletes at a time, each
block from its own seed, so that every question sees the same draws.
"""

import functools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from fairjax.arrays import Floats, Integers
from fairjax.inference import compilation, noise
from fairjax.inference.padding import piece
from fairjax.inference.threads import in_threads
from fairjax.mixed.core import athletes
from fairjax.mixed.design import Design
from fairjax.mixed.observations import Observations
from fairjax.mixed.sums import as_matrix

BLOCK, _CHUNK, _ROWS = 32, 2048, 64


def draw_block(projected: athletes.Pair, shape: athletes.Shape, chunk: athletes.Pair, bits: Any) -> athletes.Pair:
    """Intercepts and slopes [athlete, draw], from the two parts of Q'[B y], each [athlete, column].

    `chunk` holds the shared effects [column, draw], and the athlete's two variances and the residual's [3, draw].
    `bits` is a pair of random uint32 [athlete, draw].
    """
    shared, (intercept, slope, residual) = chunk[0], chunk[1][:, None]
    t1, t2 = (part[:, -1:] - jnp.matmul(part[:, :-1], shared, precision="highest") for part in projected)
    first, second = (noise.normal(part, t1.dtype) for part in bits)
    shape = jax.tree.map(lambda entry: entry[:, None], shape)
    return athletes.draw(shape, intercept, slope, residual, (t1, t2), (first, second))


@dataclass(frozen=True)
class Draws:
    """The SDs by name [draw], and each shared term's effects [draw, level], on the design's centred scale."""

    design: Design
    estimated: Mapping[str, Floats]
    effects: Mapping[str, Floats]
    seed: int
    precision: str

    def __len__(self) -> int:
        return len(self.estimated["resid"])

    def sd(self, term: str) -> Floats:
        """Draws of a term's SD, or of the residual's; zero for a term that the model lacks."""
        return self.design.sd_of(term, self.estimated)

    def random(self, *purpose: int) -> np.random.Generator:
        """Noise that the fit's seed fixes, and that is independent of the sampler's and of other purposes'."""
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=purpose))

    @functools.cached_property
    def shared(self) -> Floats:
        """All shared effects [column, draw], in the design's order."""
        whole = np.zeros((self.design.columns, len(self)))
        for term, span in self.design.spans.items():
            whole[span] = self.effects[term].T
        return whole

    def over_athletes(
        self, work: Callable[[slice, Floats], Any], blocks: Iterable[int] | None = None, out: Floats | None = None
    ) -> list[Any]:
        """`work(athletes, intercepts and slopes [2, athlete, draw])` for each block of athletes, side by side.

        The draws are written into `out` [2, athlete, draw] if it is given.
        """
        basis, _, first, second = self.design.projection
        count, variances = (
            first.shape[0],
            np.array([self.sd(name) ** 2 for name in ("athlete", "athlete_slope", "resid")]),
        )
        starts = range(0, len(self), _CHUNK)
        chunks = [piece((self.shared, variances), start, _CHUNK, axis=1) for start in starts]
        chunks = compilation.to_device(chunks, self.precision)

        def inputs(members: slice) -> tuple[Any, athletes.Shape]:
            projected = tuple(part[members].toarray() for part in (first, second))
            return piece((projected, athletes.Shape(*(entry[members] for entry in basis.shape))), 0, BLOCK)

        def one(block: int) -> Any:
            members = slice(block * BLOCK, min((block + 1) * BLOCK, count))
            own = np.empty((2, members.stop - members.start, len(self))) if out is None else out[:, members]
            random, given = self.random(0, block), inputs(members)
            for start, chunk in zip(starts, chunks, strict=True):
                pair = compilation.run(draw_block, (), self.precision, *given, chunk, _bits(random))
                for place, drawn in zip(own[..., start : start + _CHUNK], pair, strict=True):
                    place[:] = drawn[: place.shape[0], : place.shape[1]]
            return work(members, own)

        return in_threads(one, list(range(-(-count // BLOCK)) if blocks is None else blocks))

    def over_rows(self, rows: Observations, work: Callable[[Integers, Floats], Any]) -> list[Any]:
        """`work(row numbers, their means [row, draw])` for a few rows at a time. Unseen levels add nothing."""
        data = self.design.rows(rows)
        matrix, shared = as_matrix(data.column, data.value, self.design.columns), self.shared
        order = np.argsort(data.who, kind="stable")
        ordered = data.who[order]

        def one(members: slice, own: Floats | None) -> list[Any]:
            numbers, done = order[slice(*np.searchsorted(ordered, [members.start, members.stop]))], []
            for part in np.split(numbers, range(_ROWS, len(numbers), _ROWS)) if len(numbers) else ():
                means = matrix[part] @ shared + self.design.response.mean()
                if own is not None:
                    who = data.who[part] - members.start
                    means += own[0, who] + own[1, who] * data.z[part, None]
                done.append(work(part, means))
            return done

        known = self.over_athletes(one, np.unique(data.who[data.who >= 0] // BLOCK).tolist())
        return [result for results in (one(slice(-1, 0), None), *known) for result in results]


def _bits(random: np.random.Generator) -> tuple[Any, ...]:
    return tuple(random.bit_generator.random_raw(BLOCK * _CHUNK).view(np.uint32).reshape(2, BLOCK, _CHUNK))
