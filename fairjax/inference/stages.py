"""The ways to sample, from the quickest to the most careful. Each takes over if the one before fails its checks."""

import math
from typing import NamedTuple

from fairjax.inference.chunks import CHUNK
from fairjax.inference.kernels import Kernel, blackjax_hmc, blackjax_nuts, numpyro_nuts
from fairjax.inference.options import MAX_TOTAL_DRAWS, Options

# The first look at the diagnostics comes, unless R-hat is nested, after this many draws in each chain.
_FIRST_LENGTH = 256


class Stage(NamedTuple):
    """A way to sample.

    Attributes:
        kernel: The Markov transition, or None for independence Metropolis.
        windows: The transitions in each window of warm-up. The preconditioner is refitted between windows. For
            Metropolis they are the points in each pilot run.
        doublings: How often the draws may double before the next stage takes over.
        step_size: The step size from which warm-up starts.
        rejection: The share of transitions that warm-up aims to reject.
        length: The length of HMC's trajectory. On a standard normal, pi / 2 lands on an independent point.
    """

    kernel: Kernel | None
    windows: tuple[int, ...]
    doublings: int
    step_size: float = 0.0
    rejection: float = 0.0
    length: float = 0.0

    @property
    def name(self) -> str:
        """The name that a fit records."""
        return self.kernel.__name__ if self.kernel else "independence_metropolis"


METROPOLIS = (Stage(None, (1024,) * 4, doublings=0), Stage(None, (4096,), doublings=3))
_GRADIENT = {
    "blackjax": (
        Stage(blackjax_hmc, (32, 32), doublings=1, step_size=1.0, rejection=0.03, length=0.52 * math.pi),
        Stage(blackjax_hmc, (64, 64, 64), doublings=2, step_size=0.25, rejection=0.01, length=0.75 * math.pi),
        Stage(blackjax_nuts, (64, 128, 256, 128), doublings=4, step_size=0.1, rejection=0.005),
    ),
    "numpyro": (
        Stage(numpyro_nuts, (32, 32), doublings=1, step_size=0.5, rejection=0.15),
        Stage(numpyro_nuts, (64, 64, 64), doublings=2, step_size=0.25, rejection=0.03),
        Stage(numpyro_nuts, (64, 128, 256, 128), doublings=4, step_size=0.1, rejection=0.005),
    ),
}


def choose_stages(backend: str, metropolis: bool, coordinates: int, blocks: bool, mode_found: bool) -> list[Stage]:
    """Return the stages for a model.

    Args:
        backend: The library whose kernels to use.
        metropolis: Whether to try independence Metropolis first.
        coordinates: The number of unconstrained parameters.
        blocks: Whether the model has blocks. Such a model is large, so the last stage would take too long.
        mode_found: Whether the preconditioner starts from a Laplace approximation.
    """
    quick, careful, last = _GRADIENT[backend]
    # In many dimensions the energy error is a sum of small terms, so no region is rejected much more than another.
    size = min(max(coordinates / 5, 1) ** 0.5, 5)
    quick = quick._replace(step_size=quick.step_size / size, rejection=max(quick.rejection, 0.02 * size))
    if blocks:
        quick = quick._replace(windows=(64, 64, 64), doublings=2, length=1.05 * quick.length)
        return [quick, careful._replace(doublings=3)]
    if not mode_found:
        quick = quick._replace(windows=(16, 16, 32, 64, 128, 64), doublings=2)
    return [*METROPOLIS * metropolis, quick, careful, last]


def chain_lengths(options: Options, doublings: int, first_total: int, nested: bool) -> list[int]:
    """Return the chain lengths at which to look at the diagnostics, starting from `first_total` draws in all."""
    if options.draws is not None:
        return [options.draws]
    first = CHUNK * math.ceil(max(first_total / options.chains, CHUNK if nested else _FIRST_LENGTH) / CHUNK)
    return [first << k for k in range(doublings + 1 + nested) if (first << k) * options.chains <= MAX_TOTAL_DRAWS]
