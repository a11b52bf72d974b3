"""A reference posterior in stock NumPyro's NUTS, on two CPU devices in float64. The benchmark runs this module.

    python -m experiments.benchmarks.peers.nuts NAME DRAWS SEEDS SETTINGS

DRAWS is the total over all chains, and SETTINGS is a JSON object of the fields of `Settings`. The output is the JSON of
a `Timing`. The whole of `MCMC.run` is compiled as one program, since otherwise every run compiles its loop again.
"""

import functools
import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import numpy as np
from arviz_stats.base import array_stats
from numpyro.infer import MCMC, NUTS

from experiments.validation.posteriordb import load

DEVICES = 2
_COMPILATION = "/jax/core/compile/backend_compile_duration"


class Settings(NamedTuple):
    """These options of NUTS apply on each device, whose `chains` are vectorised if there are several."""

    warmup: int
    dense: bool = True
    regularise: bool = False
    acceptance: float = 0.8
    chains: int = 1
    depth: int = 10

    def __str__(self) -> str:
        mass = ("regularised " if self.regularise else "") + ("dense" if self.dense else "diagonal")
        return f"{DEVICES * self.chains} chains, {self.warmup} warm-up, {mass}, acceptance {self.acceptance}"


class Timing(NamedTuple):
    """This holds the seconds of the first call, the later calls' median ESS a second, and their median draws."""

    first_s: float
    ess_per_s: float
    draws: int


def smallest_ess(variables: Iterable[np.ndarray]) -> float:
    """Return the smallest bulk or tail ESS over all elements of some arrays of shape [chain, draw, ...]."""
    draws = np.concatenate([each.reshape(*each.shape[:2], -1) for each in variables], axis=2, dtype=float)
    ess = functools.partial(array_stats.ess, draws, chain_axis=0, draw_axis=1)
    return float(np.min([ess(method="bulk"), ess(method="tail", prob=(0.05, 0.95))]))


def measure(sample: Callable[[int], Any], variables: Callable[[Any], list[np.ndarray]], seeds: int) -> Timing:
    """Time `sample(seed)` once to compile it, and then for each of `seeds` more seeds.

    Args:
        sample: The whole call, which returns only when its draws are on the host.
        variables: Takes the draws, each of shape [chain, draw, ...], from what `sample` returned. It is not timed.
        seeds: The number of timed calls. One that compiles is repeated, and it is an error if it compiles again.
    """
    events: list[str] = []

    def listen(event: str, duration_secs: float, **_: Any) -> None:
        events.append(event)

    def timed(seed: int) -> tuple[float, Any]:
        events.clear()
        start = time.perf_counter()
        result = sample(seed)
        return time.perf_counter() - start, result

    jax.monitoring.register_event_duration_secs_listener(listen)
    first_s, _ = timed(0)
    if _COMPILATION not in events:
        raise RuntimeError("The first call reported no compilation, so compilations cannot be counted.")
    rates, counts = [], []
    for seed in range(1, seeds + 1):
        seconds, result = timed(seed)
        if _COMPILATION in events:  # This seed needed a later stage than any before it.
            seconds, result = timed(seed)
        if compilations := events.count(_COMPILATION):
            raise RuntimeError(f"A repeated call compiled {compilations} programs, so it cannot be timed as compiled.")
        draws = variables(result)
        rates.append(smallest_ess(draws) / seconds)
        counts.append(draws[0].shape[0] * draws[0].shape[1])
    jax.monitoring.unregister_event_duration_listener(listen)
    return Timing(first_s, statistics.median(rates), statistics.median_low(counts))


def sampler(
    model: Callable[..., None], data: dict[str, Any], settings: Settings, draws: int
) -> Callable[[int], dict[str, np.ndarray]]:
    """Return a function from a seed to about `draws` draws of each site, with shape [chain, draw, ...]."""

    @jax.pmap
    def run(seed: jax.Array) -> dict[str, jax.Array]:
        kernel = NUTS(
            model,
            max_tree_depth=settings.depth,
            dense_mass=settings.dense,
            regularize_mass_matrix=settings.regularise,
            target_accept_prob=settings.acceptance,
        )
        mcmc = MCMC(
            kernel,
            num_warmup=settings.warmup,
            num_samples=draws // (DEVICES * settings.chains),
            num_chains=settings.chains,
            chain_method="vectorized" if settings.chains > 1 else "sequential",
            progress_bar=False,
        )
        mcmc.run(jax.random.key(seed), **data)
        return mcmc.get_samples(group_by_chain=True)

    compiled = run.lower(np.arange(DEVICES)).compile()

    def sample(seed: int) -> dict[str, np.ndarray]:
        by_device = jax.device_get(compiled(DEVICES * seed + np.arange(DEVICES)))
        return {site: np.concatenate(values) for site, values in by_device.items()}

    return sample


def use_two_devices() -> None:
    """Give JAX a CPU device for each chain, and float64."""
    jax.config.update("jax_platforms", "cpu")
    jax.config.update("jax_num_cpu_devices", DEVICES)
    jax.config.update("jax_enable_x64", True)


def main() -> None:
    name, draws, seeds, settings = sys.argv[1:]
    use_two_devices()
    model, data, _ = load(name)
    # Compiling is left to the first call, which is timed too.
    compiled = functools.cache(lambda: sampler(model, data, Settings(**json.loads(settings)), int(draws)))
    print(json.dumps(measure(lambda seed: compiled()(seed), lambda sites: list(sites.values()), int(seeds))))


if __name__ == "__main__":
    main()
