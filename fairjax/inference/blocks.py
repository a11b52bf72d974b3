"""Sampling a hierarchy: a few shared parameters, then many small blocks that depend on each other through those.

The Hessian is then an arrow, so finding the mode and whitening both take time in proportion to the blocks.
"""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from numpy.typing import NDArray

from fairjax import devices
from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference import compilation
from fairjax.inference.chains import Trace
from fairjax.inference.diagnostics import MIN_ESS, Diagnostics, plain_rhat
from fairjax.inference.kernels import blackjax_hmc, numpyro_nuts
from fairjax.inference.mode import Density, inverse_root
from fairjax.inference.options import Options
from fairjax.inference.progress import ProgressBar
from fairjax.inference.stages import CHUNK, Run, Stage, chain_lengths

# Of thousands of parameters some would pass 1.01 by chance, so the blocks have the older, wider limit.
MAX_BLOCK_RHAT = 1.1

_WIDTH, _MAX_STEPS, _TOLERANCE = 1e-3, 60, 0.5
_LENGTHS = np.array([0, 1.5, 1, 0.6, 0.3, 0.1, 0.03, 0.003])
_FIRST_TOTAL = 4_096
# The blocks' draws are thinned to about this many numbers.
_KEPT = 2**22
_MAX_HELD = 2**27
_STAGES = {
    "blackjax": (
        Stage(blackjax_hmc, warmup=64, step_size=0.2, acceptance=0.9, doublings=2, length=0.7 * math.pi),
        Stage(blackjax_hmc, warmup=128, step_size=0.05, acceptance=0.98, doublings=3, length=math.pi),
    ),
    "numpyro": (
        Stage(numpyro_nuts, warmup=64, step_size=0.2, acceptance=0.85, doublings=2),
        Stage(numpyro_nuts, warmup=128, step_size=0.05, acceptance=0.98, doublings=3),
    ),
}


class Arrow(NamedTuple):
    """A whitening: the shared parameters step from the origin by `top @ z`, a block by `link @ z + own @ its z`."""

    origin: Any
    top: Any
    link: Any
    own: Any

    def step(self, z: Any, xp: Any = jnp) -> Any:
        """From whitened points [..., parameter] to steps from the origin."""
        shared, blocks = z[..., : len(self.top)], z[..., len(self.top) :].reshape(*z.shape[:-1], *self.own.shape[:2])
        exact = {"precision": "highest"} if xp is jnp else {"optimize": True}
        steps = xp.einsum("bjk,...bk->...bj", self.own, blocks, **exact) + xp.einsum(
            "bjg,...g->...bj", self.link, shared, **exact
        )
        return xp.concatenate(
            [xp.einsum("jg,...g->...j", self.top, shared, **exact), steps.reshape(*z.shape[:-1], -1)], axis=-1
        )


class BlockSamples(NamedTuple):
    """`shared` is [chain, draw, parameter]. `blocks` is [chain, draw, block, parameter], thinned."""

    shared: Floats
    blocks: Floats
    thinning: int
    acceptance: Floats
    diverging: NDArray[np.bool_]
    kernel: str
    superchains: int

    @property
    def block_rhat(self) -> float:
        """The largest plain R-hat of the blocks' parameters, over half chains."""
        half = max(self.blocks.shape[1] // 2, 2)
        halves = np.concatenate([self.blocks[:, :half], self.blocks[:, -half:]])
        with np.errstate(all="ignore"):
            return float(
                np.nan_to_num(
                    plain_rhat(np.moveaxis(halves, (0, 1), (-2, -1)), self.superchains), nan=99, posinf=99
                ).max()
            )


def slopes(density: Density, origin: Array, steps: Array, data: Any) -> tuple[Array, Array]:
    """The log-density and its gradient at each step from the origin."""
    return jax.vmap(jax.value_and_grad(density(origin, data)))(steps)


def find_arrow(density: Density, data: Any, shared: Floats, blocks: Floats, precision: str) -> Arrow:
    """Climb from `shared` [parameter] and `blocks` [block, parameter] by Newton's method, and whiten at the top.

    Differences of gradients give the Hessian. One step moves the same parameter of every block.
    """
    size, (count, width) = len(shared), blocks.shape
    origin = np.append(shared, blocks)
    directions = np.zeros((1 + size + width, len(origin)))
    directions[1 : 1 + size, :size], directions[1 + size :, size:] = np.eye(size), np.tile(np.eye(width), count)
    program = compilation.compiled(slopes, (density,), precision, origin, directions, data)
    for _ in range(_MAX_STEPS):
        gradients = np.nan_to_num(program(origin, _WIDTH * directions, data)[1].astype(float))
        curvature = (gradients[0] - gradients[1:]) / _WIDTH
        within = curvature[size:, size:].reshape(width, count, width).swapaxes(0, 1)
        own = inverse_root((within + within.mT) / 2)
        coupled = own.mT @ curvature[:size, size:].T.reshape(count, width, size)
        left = curvature[:size, :size] - np.einsum("bjg,bjh->gh", coupled, coupled, optimize=True)
        top = inverse_root((left + left.T) / 2)
        arrow = Arrow(origin, top, -own @ coupled @ top, own)

        local = gradients[0, size:].reshape(count, width)
        z = np.append(gradients[0, :size] @ top + np.einsum("bj,bjg->g", local, arrow.link), np.vecmat(local, own))
        step = arrow.step(z, np)
        steps = np.resize(_LENGTHS, len(directions))[:, None] * step / max(np.abs(step).max() / 2, 1)
        best = np.nan_to_num(program(origin, steps, data)[0][: len(_LENGTHS)], nan=-np.inf).argmax()
        if best == 0 or np.linalg.norm(z) < _TOLERANCE:
            break
        origin = origin + steps[best]
    return arrow


def sample_blocks(
    density: Density, data: Any, arrow: Arrow, options: Options, check: Callable[[BlockSamples], Diagnostics]
) -> BlockSamples:
    """Draws that pass `check`, or the last ones tried. On a CPU the chains run as two groups, side by side."""
    random, size = np.random.default_rng(options.seed), len(arrow.top)
    if options.chains * max(CHUNK * len(arrow.origin), (options.draws or 0) * size) > _MAX_HELD:
        raise InputError(
            f"With {len(arrow.origin):,} parameters, so many chains or draws would not fit in memory. Ask for fewer."
        )
    groups = 2 if options.chains % (2 * options.superchains or 2) == 0 and devices.on_cpu() else 1
    position = random.standard_normal((options.superchains or options.chains, len(arrow.origin)))
    position = np.resize(position, (groups, options.chains // groups, len(arrow.origin)))
    with ProgressBar(options.progress) as bar:

        def problem() -> Any:
            return jax.tree.map(lambda leaf: np.stack([leaf] * groups), (arrow, data))

        def reduce(thinning: int, trace: Trace) -> tuple[Any, ...]:
            z, acceptance, diverging = (part.swapaxes(1, 2).reshape(options.chains, CHUNK, -1) for part in trace)
            blocks = (arrow.origin + arrow.step(z[:, ::thinning], np))[..., size:]
            return arrow.origin[:size] + z[..., :size] @ arrow.top.T, blocks, acceptance[..., 0], diverging[..., 0]

        for stage in _STAGES[options.backend]:
            run = Run(density, stage, options, random, bar)
            state, pilot = run.extend(
                problem(),
                run.start(problem(), position),
                CHUNK + stage.warmup,
                True,
                lambda trace: trace.position[..., :size].copy(),
            )
            arrow, position = _rewhiten(arrow, np.concatenate(pilot, axis=1)[:, CHUNK // 2 :], state.position)
            state, _ = run.extend(problem(), state._replace(position=position), stage.warmup, True, lambda trace: None)

            lengths = chain_lengths(options, stage.doublings, _FIRST_TOTAL, bool(options.superchains))
            thinning = min(2 ** (options.chains * lengths[0] * arrow.own[..., 0].size // _KEPT).bit_length(), CHUNK)
            parts: list[Any] = []
            for length in lengths:
                state, more = run.extend(
                    problem(), state, length - CHUNK * len(parts), False, functools.partial(reduce, thinning)
                )
                parts += more
                shared, blocks, acceptance, diverging = (
                    np.concatenate(part, axis=1)[:, :length] for part in zip(*parts, strict=True)
                )
                blocks = blocks[:, : -(-length // thinning)].reshape(options.chains, -1, *arrow.own.shape[:2])
                samples = BlockSamples(
                    shared,
                    blocks,
                    thinning,
                    acceptance.astype(float),
                    diverging,
                    stage.kernel.__name__,
                    options.superchains,
                )
                checks = check(samples)
                if (
                    not checks.problems() and samples.block_rhat < MAX_BLOCK_RHAT
                ) or options.chains * length <= MIN_ESS:
                    return samples
                if checks.divergences or not checks.ess.min() * lengths[-1] / length > MIN_ESS:
                    break
            position = state.position
    return samples


def _rewhiten(arrow: Arrow, shared: NDArray[Any], position: NDArray[Any]) -> tuple[Arrow, Floats]:
    """Whiten the shared parameters by their draws [..., parameter], and give the chains' positions anew."""
    size, pooled = len(arrow.top), shared.reshape(-1, shared.shape[-1]).astype(float)
    mean, centred = np.zeros(len(arrow.origin)), pooled - pooled.mean(axis=0)
    mean[:size] = pooled.mean(axis=0)
    root = np.linalg.cholesky(0.9 * centred.T @ centred / len(pooled) + 0.1 * np.eye(size))
    moved = position - mean
    moved[..., :size] = moved[..., :size] @ np.linalg.inv(root).T
    return Arrow(arrow.origin + arrow.step(mean, np), arrow.top @ root, arrow.link @ root, arrow.own), moved
