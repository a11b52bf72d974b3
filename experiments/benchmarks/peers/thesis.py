"""The thesis model, row by row, in PyMC with nutpie and in stock NumPyro. The benchmark runs this module.

    python -m experiments.benchmarks.peers.thesis nutpie|numpyro RESULTS.csv SETUP.json DEPTH DRAWS REPEATS

Each peer has the best settings found for it: two chains on two cores, one compilation for all three legs, the curve
evaluated once for each distance, a short warm-up, trees no deeper than DEPTH, and a free start at the posterior mean,
without which chains stall.
With REPEATS = 0 it acts as a whole command, and doubles its draws until every leg has 1,000 ESS. Otherwise it prints
the seconds that sampling took once compiled, and the smallest ESS, for each repeat.
"""

import dataclasses
import functools
import inspect
import json
import os
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from arviz_stats.base import array_stats

NAMES = ("tau1", "tau2", "beta", "sigma2", "alpha")
CHAINS, WARMUP = 2, {"nutpie": 150, "numpyro": 300}

# (a leg's data, draws, seed) -> draws [parameter, chain, draw]
Sampler = Callable[[dict[str, np.ndarray], int, int], np.ndarray]


def log_likelihood(xp: Any, data: Any, tau1: Any, tau2: Any, beta: Any, sigma2: Any, alpha: Any) -> Any:
    first, second = data["knots"][0], data["knots"][1]
    mu = tau1 + (tau2 - tau1) * xp.expm1(-beta * (data["miles"] - first)) / xp.expm1(-beta * (second - first))
    y = xp.log(data["minutes"] + alpha)
    return -xp.sum(y + (y - mu[data["group"]]) ** 2 / (2 * sigma2)) - y.shape[0] * xp.log(sigma2) / 2


def nutpie_sampler(like: dict[str, np.ndarray], depth: int) -> Sampler:
    import nutpie
    import pymc as pm
    import pytensor.tensor as pt

    with pm.Model() as model:
        data = {name: pm.Data(name, values) for name, values in like.items() if name != "start"}
        params = [
            (pm.Normal if name == "beta" else pm.Gamma)(name, data["priors"][i, 0], data["priors"][i, 1])
            for i, name in enumerate(NAMES)
        ]
        pm.Potential("likelihood", log_likelihood(pt, data, *params))
    compiled = nutpie.compile_pymc_model(model, jitter_rvs=set())
    renamed = "adaptation" in inspect.signature(nutpie.sample).parameters
    low_rank = {"adaptation": "low_rank"} if renamed else {"low_rank_modified_mass_matrix": True}

    def sampler(data: dict[str, np.ndarray], draws: int, seed: int) -> np.ndarray:
        start = np.where(np.array(NAMES) == "beta", data["start"], np.log(np.abs(data["start"])))
        leg = compiled.with_data(**{name: values for name, values in data.items() if name != "start"})
        leg = dataclasses.replace(leg, initial_point_func=lambda *_, **__: start)
        options = {"chains": CHAINS, "cores": CHAINS, "tune": WARMUP["nutpie"], "progress_bar": False, **low_rank}
        trace = nutpie.sample(leg, draws=draws, seed=seed, save_warmup=False, maxdepth=depth, **options)
        return np.array([trace.posterior[name] for name in NAMES])

    return sampler


def numpyro_sampler(like: dict[str, np.ndarray], depth: int) -> Sampler:
    # With these fusions, jax 0.12 runs this model at half the speed and takes over 8 GB.
    os.environ["XLA_FLAGS"] = "--xla_cpu_experimental_ynn_fusion_type="
    import jax
    import jax.numpy as jnp
    import numpyro
    from numpyro import distributions, infer

    numpyro.enable_x64()

    def model(data: Any) -> None:
        params = [
            numpyro.sample(name, (distributions.Normal if name == "beta" else distributions.Gamma)(*data["priors"][i]))
            for i, name in enumerate(NAMES)
        ]
        numpyro.factor("likelihood", log_likelihood(jnp, data, *params))

    @functools.partial(jax.jit, static_argnums=2)
    def chain(key: Any, data: Any, draws: int) -> Any:
        start = infer.init_to_value(values=dict(zip(NAMES, data["start"], strict=True)))
        kernel = infer.NUTS(
            model,
            dense_mass=True,
            regularize_mass_matrix=False,
            max_tree_depth=(max(depth, 6), depth),
            init_strategy=start,
        )
        mcmc = infer.MCMC(kernel, num_warmup=WARMUP["numpyro"], num_samples=draws, progress_bar=False)
        mcmc.run(key, data)
        return jnp.stack([mcmc.get_samples()[name] for name in NAMES])

    def sampler(data: dict[str, np.ndarray], draws: int, seed: int) -> np.ndarray:
        keys = jax.random.split(jax.random.key(seed), CHAINS)
        compiled = chain.lower(keys[0], data, draws).compile()
        with ThreadPoolExecutor(CHAINS) as pool:
            return np.stack(list(pool.map(lambda key: np.asarray(compiled(key, data)), keys)), axis=1)

    return sampler


def smallest_ess(draws: np.ndarray) -> float:
    return min(
        array_stats.ess(draws, method="bulk").min(), array_stats.ess(draws, method="tail", prob=(0.05, 0.95)).min()
    )


def by_leg(frame: pd.DataFrame, setup: dict[str, Any]) -> list[dict[str, np.ndarray]]:
    legs = []
    for leg, settings in setup.items():
        miles, group = np.unique(frame[f"{leg}_km"] / 1.609344, return_inverse=True)
        data = {"miles": np.resize(miles, 16), "group": group, "minutes": frame[f"{leg}_s"].to_numpy() / 60}
        legs.append(data | {name: np.array(values) for name, values in settings.items()})
    return legs


def main(peer: str, results: str, setup: str, depth: int, draws: int, repeats: int) -> None:
    legs = by_leg(pd.read_csv(results), json.loads(Path(setup).read_text()))
    sampler = {"nutpie": nutpie_sampler, "numpyro": numpyro_sampler}[peer](legs[0], depth)

    if not repeats:
        for data in legs:
            length = draws
            while smallest_ess(sampler(data, length, 0)) < 1000:
                length *= 2
        return
    if peer == "numpyro":
        sampler(legs[0], draws, 0)  # compiles
    runs = []
    for seed in range(1, repeats + 1):
        start = time.perf_counter()
        samples = [sampler(data, draws, seed) for data in legs]
        runs.append((time.perf_counter() - start, min(map(smallest_ess, samples))))
    print(json.dumps({"runs": runs, "means": np.mean(samples, axis=(2, 3)).ravel().tolist()}))


if __name__ == "__main__":
    main(*sys.argv[1:4], *map(int, sys.argv[4:]))
