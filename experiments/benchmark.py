"""Time the thesis model in fairjax, PyMC with nutpie, and NumPyro, one after another on the same cores.

    pip install ".[benchmark]"
    FAIRJAX_DATA=folder python experiments/benchmark.py [small] [sample] [million]

It needs a Unix-like system and nothing else running. `docs/performance.md` explains the figures.
"""

import json
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from importlib import metadata
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import fairjax as fj
from fairjax.triathlon.core import THESIS_PRIORS

PEERS = Path(__file__).with_name("peers.py")
# A process's peak memory starts at its parent's, so commands are launched from a small process.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


class Plan(NamedTuple):
    """Each peer's best tree depth on an input, their draws for each chain when timing throughput, and the repeats."""

    depths: dict[str, int]
    draws: int
    repeats: int


# NumPyro, several times slower than nutpie on the sample, is left out at a million rows.
PLANS = {
    "small": Plan({"nutpie": 3, "numpyro": 3}, 5000, 3),
    "sample": Plan({"nutpie": 2, "numpyro": 3}, 5000, 3),
    "million": Plan({"nutpie": 2}, 2000, 1),
}


def make_input(name: str, folder: Path) -> Path:
    """The sample itself; 1,000 of its rows; or a million of them, drawn with replacement and moved by up to 30 s."""
    sample = Path(os.environ["FAIRJAX_DATA"]) / "triathlon" / "sample.csv.gz"
    if name == "sample":
        return sample
    random = np.random.default_rng(2027)
    frame = pd.read_csv(sample).sample(1000 if name == "small" else 10**6, replace=name != "small", random_state=random)
    if name == "million":
        frame[["swim_s", "bike_s", "run_s"]] += random.integers(-30, 31, (len(frame), 3))
    frame.to_csv(folder / "results.csv", index=False)
    return folder / "results.csv"


def launch(command: list[object], cache: Path) -> tuple[float, float, list[str]]:
    """Seconds, peak megabytes and output lines of a Python command whose caches all lie under `cache`."""
    caches = {
        "FAIRJAX_CACHE": f"{cache}/fairjax",
        "NUMBA_CACHE_DIR": f"{cache}/numba",
        "PYTENSOR_FLAGS": f"base_compiledir={cache}/pytensor",
        "JAX_COMPILATION_CACHE_DIR": f"{cache}/jax",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    arguments = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, command)]
    done = subprocess.run(arguments, env=os.environ | caches, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    *output, measures = done.stdout.splitlines()
    seconds, peak = map(float, measures.split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), output


def whole_command(command: list[object], folder: Path, repeats: int) -> tuple[float, float, float]:
    """Median seconds with empty caches and with warm ones, and the peak megabytes of any run."""
    caches = [Path(tempfile.mkdtemp(dir=folder)) for _ in range(repeats)]
    cold, warm = ([launch(command, cache) for cache in caches] for _ in range(2))
    return *(statistics.median(run[0] for run in runs) for runs in (cold, warm)), max(run[1] for run in cold + warm)


def measure(name: str, plan: Plan, folder: Path) -> None:
    path = make_input(name, folder)
    results = fj.read_results(path)
    summary = fj.triathlon.fit(results, screen=False).summary()
    setup = {
        leg: {"priors": priors[:5], "knots": priors.knots, "start": summary["mean"].filter(like=leg).tolist()}
        for leg, priors in THESIS_PRIORS.items()
    }
    (folder / "setup.json").write_text(json.dumps(setup))

    def report(label: str, runs: list[tuple[float, float]], command: list[object]) -> None:
        rate = statistics.median(ess / seconds for seconds, ess in runs)
        cold, warm, peak = whole_command(command, folder, plan.repeats)
        print(f"| {len(results):,} | {label} | {rate:,.1f} | {cold:.2f} | {warm:.2f} | {peak:,.0f} |", flush=True)

    for backend in ("blackjax", "numpyro"):
        runs = []
        for seed in range(10):
            start = time.perf_counter()
            fit = fj.triathlon.fit(results, screen=False, seed=seed, backend=backend)
            runs.append((time.perf_counter() - start, fit.diagnostics.ess.min()))
        command = ["-m", "fairjax", "fair", path, "--anchor", "run=10km", "--no-screen", "--backend", backend]
        report(f"fairjax, {backend}", runs[1:], command)

    for peer, depth in plan.depths.items():
        command = [PEERS, peer, path, folder / "setup.json", depth]
        sampled = json.loads(launch([*command, plan.draws, plan.repeats], folder / "cache")[2][-1])
        if (np.abs(sampled["means"] - summary["mean"]) > 0.15 * summary["sd"]).any():
            print(f"{peer} and fairjax disagree on the posterior means.", file=sys.stderr)
        enough = round(1200 * plan.draws / min(ess for _, ess in sampled["runs"]))
        report(peer, sampled["runs"], [*command, enough, 0])


if __name__ == "__main__":
    versions = ", ".join(
        f"{name} {metadata.version(name)}" for name in ("jax", "blackjax", "numpyro", "pymc", "nutpie")
    )
    print(f"Python {platform.python_version()}, {versions}, {os.cpu_count()} cores\n")
    print("| rows | sampler | ESS/s, compiled | command s, empty caches | command s, warm caches | peak MB |")
    print("| --- " * 6 + "|")
    for chosen in sys.argv[1:] or PLANS:
        with tempfile.TemporaryDirectory() as scratch:
            measure(chosen, PLANS[chosen], Path(scratch))
