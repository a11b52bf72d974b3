"""The shoe model m4, row by row, in PyMC with nutpie, stock NumPyro and JAGS. The benchmark runs this module.

    python -m experiments.benchmarks.peers.effects nutpie|numpyro|jags RESULTS.csv SETTINGS DRAWS REPEATS

Each peer runs two chains on two cores. SETTINGS is JSON: `warmup`, and for NUTS the tree `depth`, the `acceptance` to
aim for and the terms to keep `centred`. With REPEATS = 0 it acts as a whole command, keeps only the main parameters,
and doubles its draws until they have 1,000 ESS. Otherwise it prints the seconds that warm-up and sampling took once
compiled, and the smallest ESS, for each repeat.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from experiments.benchmarks.peers.thesis import CHAINS, smallest_ess

# seed, draws -> seconds of warm-up and sampling, and draws [chain, draw, ...] by name
Sampler = Callable[[int, int], tuple[float, dict[str, np.ndarray]]]


class Study(NamedTuple):
    """Minutes, the coded treatment, and each term's level for every row."""

    y: np.ndarray
    z: np.ndarray
    levels: dict[str, np.ndarray]

    def main(self) -> list[str]:
        return ["alpha", "beta", "sd_resid", *(f"sd_{term}" for term in self.levels)]


def read(path: str) -> Study:
    frame = pd.read_csv(path).dropna(subset="vaporfly")
    y, x = frame["time_minutes"].to_numpy(), frame["vaporfly"].to_numpy(float)
    runner, course = (pd.factorize(frame[name])[0] for name in ("match_name", "marathon"))
    levels = {"runner": runner, "course": course, "runner_slope": runner, "course_slope": course}
    return Study(y, (x - x.mean()) / x.std(ddof=1), levels)


def build(study: Study, centred: list[str], draw: Callable[..., Any], keep: Callable[[str, Any], Any]) -> None:
    """The model, for any library: `draw(name, family, *arguments, size, observed)` and `keep(name, value)`."""

    def sd(name: str) -> Any:
        return keep(f"sd_{name}", draw(f"tau_{name}", "Gamma", 0.1, 0.1) ** -0.5)

    parts = {False: draw("alpha", "Normal", 0, 1000**0.5), True: draw("beta", "Normal", 0, 1000**0.5)}
    for name, level in study.levels.items():
        size = int(level.max()) + 1
        if name in centred:
            effects = draw(name, "Normal", 0, sd(name), size=size)
        else:
            effects = keep(name, sd(name) * draw(f"raw_{name}", "Normal", 0, 1, size=size))
        parts["slope" in name] += effects[level]
    draw("y", "Normal", parts[False] + parts[True] * study.z, sd("resid"), observed=study.y)


def nutpie_sampler(study: Study, kept: list[str], settings: dict[str, Any]) -> Sampler:
    import nutpie
    import pymc as pm

    def draw(name: str, family: str, *arguments: Any, **options: Any) -> Any:
        return getattr(pm, family)(name, *arguments, **options)

    with pm.Model() as model:
        build(study, settings["centred"], draw, pm.Deterministic)
    compiled = nutpie.compile_pymc_model(model, var_names=kept, initial_points={"alpha": study.y.mean()})
    options = {"tune": settings["warmup"], "maxdepth": settings["depth"], "target_accept": settings["acceptance"]}
    options |= {"chains": CHAINS, "cores": CHAINS, "progress_bar": False, "save_warmup": False}

    def sampler(seed: int, draws: int) -> tuple[float, dict[str, np.ndarray]]:
        start = time.perf_counter()
        trace = nutpie.sample(compiled, draws=draws, seed=seed, **options)
        return time.perf_counter() - start, {name: trace.posterior[name].to_numpy() for name in kept}

    return sampler


def numpyro_sampler(study: Study, kept: list[str], settings: dict[str, Any]) -> Sampler:
    os.environ["XLA_FLAGS"] = "--xla_cpu_experimental_ynn_fusion_type="
    import jax
    import numpyro
    from numpyro import distributions, infer

    numpyro.enable_x64()

    def draw(name: str, family: str, *arguments: Any, size: int | None = None, observed: Any = None) -> Any:
        distribution = getattr(distributions, family)(*arguments)
        return numpyro.sample(name, distribution.expand([size]) if size else distribution, observed)

    def chain(key: Any, draws: int) -> Any:
        kernel = infer.NUTS(
            lambda: build(study, settings["centred"], draw, numpyro.deterministic),
            max_tree_depth=settings["depth"],
            target_accept_prob=settings["acceptance"],
            init_strategy=infer.init_to_value(values={"alpha": study.y.mean()}),
        )
        mcmc = infer.MCMC(kernel, num_warmup=settings["warmup"], num_samples=draws, progress_bar=False)
        mcmc.run(key)
        return {name: mcmc.get_samples()[name] for name in kept}

    def sampler(seed: int, draws: int) -> tuple[float, dict[str, np.ndarray]]:
        keys = jax.random.split(jax.random.key(seed), CHAINS)
        compiled = jax.jit(chain, static_argnums=1).lower(keys[0], draws).compile()
        start = time.perf_counter()
        with ThreadPoolExecutor(CHAINS) as pool:
            chains = list(pool.map(lambda key: jax.device_get(compiled(key)), keys))
        return time.perf_counter() - start, {name: np.stack([each[name] for each in chains]) for name in kept}

    return sampler


def jags_sampler(study: Study, kept: list[str], settings: dict[str, Any]) -> Sampler:
    """This uses the glm module's block sampler. Writing the draws out is not timed."""
    terms = [f"{name}[{name}_of[i]]{' * z[i]' * ('slope' in name)}" for name in study.levels]
    lines = [f"for (i in 1:length(y)) {{ y[i] ~ dnorm(alpha + beta * z[i] + {' + '.join(terms)}, tau_resid) }}"]
    lines += [f"{name} ~ dnorm(0, 0.001)" for name in ("alpha", "beta")]
    lines += [f"for (j in 1:max({name}_of)) {{ {name}[j] ~ dnorm(0, tau_{name}) }}" for name in study.levels]
    lines += [f"tau_{name} ~ dgamma(0.1, 0.1); sd_{name} <- pow(tau_{name}, -0.5)" for name in [*study.levels, "resid"]]
    data = {"y": study.y, "z": study.z} | {f"{name}_of": level + 1 for name, level in study.levels.items()}

    def chain(seed: int, draws: int) -> tuple[float, dict[str, np.ndarray]]:
        clock = "system date +%s.%N >> clock"
        script = ["load glm", "model in m4", "data in rows", "compile", "parameters in start", "initialize", clock]
        script += [f"update {settings['warmup']}, by(0)", *(f"monitor {name}" for name in kept)]
        files = {
            "m4": "model {\n" + "\n".join(lines) + "\n}",
            "rows": "\n".join(f"{name} <- c({str(values.tolist())[1:-1]})" for name, values in data.items()),
            "start": f'".RNG.name" <- "base::Mersenne-Twister"\n".RNG.seed" <- {seed}\nalpha <- {study.y.mean()}',
            "script": "\n".join([*script, f"update {draws}, by(0)", clock, "coda *"]),
        }
        with tempfile.TemporaryDirectory() as scratch:
            for name, text in files.items():
                Path(scratch, name).write_text(text + "\n")
            alone = os.environ | {"OPENBLAS_NUM_THREADS": "1"}
            subprocess.run(["jags", "script"], cwd=scratch, check=True, capture_output=True, env=alone)
            names = np.loadtxt(Path(scratch, "CODAindex.txt"), str, usecols=0)
            values = np.loadtxt(Path(scratch, "CODAchain1.txt"), usecols=1).reshape(len(names), -1)
            return np.ptp(np.loadtxt(Path(scratch, "clock"))), dict(zip(names, values, strict=True))

    def sampler(seed: int, draws: int) -> tuple[float, dict[str, np.ndarray]]:
        with ThreadPoolExecutor(CHAINS) as pool:
            seconds, chains = zip(*pool.map(lambda i: chain(CHAINS * seed + i + 1, draws), range(CHAINS)), strict=True)
        return max(seconds), {name: np.stack([each[name] for each in chains]) for name in chains[0]}

    return sampler


def least_ess(samples: dict[str, np.ndarray]) -> float:
    return min(smallest_ess(np.moveaxis(np.atleast_3d(values), -1, 0)) for values in samples.values())


def main(peer: str, results: str, settings: str, draws: int, repeats: int) -> None:
    study = read(results)
    kept = study.main() + (list(study.levels) if repeats else [])
    make = {"nutpie": nutpie_sampler, "numpyro": numpyro_sampler, "jags": jags_sampler}[peer]
    sampler = make(study, kept, json.loads(settings))
    if not repeats:
        while least_ess(sampler(0, draws)[1]) < 1000:
            draws *= 2
        return
    runs = []
    for seed in range(1, repeats + 1):
        seconds, samples = sampler(seed, draws)
        runs.append((seconds, least_ess(samples)))
    print(json.dumps({"runs": runs, "means": {name: samples[name].mean() for name in study.main()}}))


if __name__ == "__main__":
    main(*sys.argv[1:4], *map(int, sys.argv[4:]))
