"""The thesis model in fairjax, PyMC with nutpie, and NumPyro."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fairjax as fj
from experiments import real_data
from experiments.common.timing import REPEATS, launch, print_heading, report, run_parts
from fairjax.triathlon.core import THESIS_PRIORS

PEERS = ("-m", "experiments.benchmarks.peers.thesis")


# Each peer's best tree depth, and the draws of each of its chains when its rate is timed.
DEPTHS, DRAWS = {"nutpie": 2, "numpyro": 3}, 5000


def sample_file() -> Path:
    """Return the file of the real results on which the thesis model is timed."""
    return real_data() / "triathlon" / "sample.csv.gz"


def peer_setup(summary: pd.DataFrame) -> dict[str, dict[str, object]]:
    """Each leg's priors, and its posterior mean as a free start."""
    return {
        leg: {"priors": priors[:5], "knots": priors.knots, "start": summary["mean"].filter(like=leg).tolist()}
        for leg, priors in THESIS_PRIORS.items()
    }


def main(folder: Path) -> None:
    print_heading()
    path = sample_file()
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
        report(len(results), f"fairjax, {backend}", runs[1:], command, folder)

    for peer, depth in DEPTHS.items():
        command = [*PEERS, peer, path, folder / "setup.json", depth]
        sampled = json.loads(launch([*command, DRAWS, REPEATS], folder / "cache")[2][-1])
        if (np.abs(sampled["means"] - summary["mean"]) > 0.15 * summary["sd"]).any():
            print(f"{peer} and fairjax disagree on the posterior means.", file=sys.stderr)
        enough = round(1200 * DRAWS / min(ess for _, ess in sampled["runs"]))
        report(len(results), peer, sampled["runs"], [*command, enough, 0], folder)


if __name__ == "__main__":
    run_parts({"thesis": main})
