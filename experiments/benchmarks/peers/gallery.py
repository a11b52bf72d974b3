"""A NumPyro model in nutpie or in NumPyro's own NUTS, with two chains on two cores. The benchmark runs this module.

    python -m experiments.benchmarks.peers.gallery nutpie|numpyro JOB.pickle SETTINGS DRAWS SEEDS

The pickle holds the model, its arguments and the names of the sites to check. SETTINGS is JSON: keywords of
`nutpie.sample`, or the fields of `nuts.Settings`. The output is JSON: for each seed the seconds of warm-up and
sampling, without compiling, and the smallest ESS; and the last run's means.
"""

import json
import pickle
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax.flatten_util import ravel_pytree
from numpyro.infer import init_to_median
from numpyro.infer.util import initialize_model

from experiments.benchmarks.peers import nuts

# From a seed to the seconds that count, and each site's draws [chain, draw, ...].
Sampler = Callable[[int], tuple[float, dict[str, np.ndarray]]]


def nutpie_sampler(model: Callable[..., None], data: dict[str, Any], settings: dict[str, Any], draws: int) -> Sampler:
    import nutpie
    from nutpie.compiled_pyfunc import from_pyfunc

    start, potential, constrain, _ = initialize_model(
        jax.random.key(0), model, model_kwargs=data, init_strategy=init_to_median
    )
    origin, unravel = ravel_pytree(start.z)
    gradient = jax.jit(jax.value_and_grad(lambda x: -potential(unravel(x)))).lower(origin).compile()
    sites = jax.jit(jax.vmap(jax.vmap(lambda x: constrain(unravel(x)))))

    def log_density(x: np.ndarray) -> tuple[float, np.ndarray]:
        value, slope = gradient(x)
        return float(value), np.asarray(slope)

    compiled = from_pyfunc(
        len(origin),
        lambda: log_density,
        lambda *_: lambda x: {"x": x},
        [np.dtype(float)],
        [origin.shape],
        ["x"],
        make_initial_point_fn=lambda _: np.array(origin),
    )
    options = {"chains": nuts.DEVICES, "cores": nuts.DEVICES, "progress_bar": False, "save_warmup": False}

    def sample(seed: int) -> tuple[float, dict[str, np.ndarray]]:
        began = time.perf_counter()
        trace = nutpie.sample(compiled, draws=draws // nuts.DEVICES, seed=seed, **options, **settings)
        return time.perf_counter() - began, jax.device_get(sites(trace.posterior["x"].to_numpy()))

    return sample


def numpyro_sampler(model: Callable[..., None], data: dict[str, Any], settings: dict[str, Any], draws: int) -> Sampler:
    run = nuts.sampler(model, data, nuts.Settings(**settings), draws)

    def sample(seed: int) -> tuple[float, dict[str, np.ndarray]]:
        began = time.perf_counter()
        drawn = run(seed)
        return time.perf_counter() - began, drawn

    return sample


def main(peer: str, job: str, settings: str, draws: str, seeds: str) -> None:
    nuts.use_two_devices()
    model, data, names = pickle.loads(Path(job).read_bytes())
    make = {"nutpie": nutpie_sampler, "numpyro": numpyro_sampler}[peer]
    sample, runs = make(model, data, json.loads(settings), int(draws)), []
    for seed in range(1, int(seeds) + 1):
        seconds, drawn = sample(seed)
        drawn = {name: drawn[name] for name in names if name in drawn}
        runs.append((seconds, nuts.smallest_ess(drawn.values())))
    print(json.dumps({"runs": runs, "means": {name: each.mean(axis=(0, 1)).tolist() for name, each in drawn.items()}}))


if __name__ == "__main__":
    main(*sys.argv[1:])
