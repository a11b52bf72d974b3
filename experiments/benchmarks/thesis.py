"""The thesis model in fairjax, PyMC with nutpie, and NumPyro."""

import json
import sys
import time
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

import fairjax as fj
from experiments import real_data
from experiments.common.timing import launch, print_heading, report, run_parts
from fairjax.triathlon.core import THESIS_PRIORS

PEERS = ("-m", "experiments.benchmarks.peers.thesis")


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
    sample = real_data() / "triathlon" / "sample.csv.gz"
    if name == "sample":
        return sample
    random = np.random.default_rng(2027)
    frame = pd.read_csv(sample).sample(1000 if name == "small" else 10**6, replace=name != "small", random_state=random)
    if name == "million":
        frame[["swim_s", "bike_s", "run_s"]] += random.integers(-30, 31, (len(frame), 3))
    frame.to_csv(folder / "results.csv", index=False)
    return folder / "results.csv"


def peer_setup(summary: pd.DataFrame) -> dict[str, dict[str, object]]:
    """Each leg's priors, and its posterior mean as a free start."""
    return {
        leg: {"priors": priors[:5], "knots": priors.knots, "start": summary["mean"].filter(like=leg).tolist()}
        for leg, priors in THESIS_PRIORS.items()
    }


def measure(name: str, plan: Plan, folder: Path) -> None:
    path = make_input(name, folder)
    results = fj.read_results(path)
    summary = fj.triathlon.fit(results, model="thesis", screen=False).summary()
    (folder / "setup.json").write_text(json.dumps(peer_setup(summary)))

    for backend in ("blackjax", "numpyro"):
        runs = []
        for seed in range(10):
            start = time.perf_counter()
            fit = fj.triathlon.fit(results, model="thesis", screen=False, seed=seed, backend=backend)
            runs.append((time.perf_counter() - start, fit.diagnostics.ess.min()))
        command = ["-m", "fairjax", "fair", path, "--anchor", "run=10km", "--no-screen", "--backend", backend]
        command += ["--model", "thesis"]
        report(len(results), f"fairjax, {backend}", runs[1:], command, folder, plan.repeats)

    for peer, depth in plan.depths.items():
        command = [*PEERS, peer, path, folder / "setup.json", depth]
        sampled = json.loads(launch([*command, plan.draws, plan.repeats], folder / "cache")[2][-1])
        if (np.abs(sampled["means"] - summary["mean"]) > 0.15 * summary["sd"]).any():
            print(f"{peer} and fairjax disagree on the posterior means.", file=sys.stderr)
        enough = round(1200 * plan.draws / min(ess for _, ess in sampled["runs"]))
        report(len(results), peer, sampled["runs"], [*command, enough, 0], folder, plan.repeats)


def main(folder: Path) -> None:
    print_heading()
    for name, plan in PLANS.items():
        measure(name, plan, folder)


if __name__ == "__main__":
    run_parts({"thesis": main})
