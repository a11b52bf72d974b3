"""The published shoe model `m4` on the Vaporfly men, in fairjax, nutpie, NumPyro and JAGS."""

import json
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fairjax as fj
from experiments.common.timing import REPEATS, launch, print_heading, report, run_parts
from experiments.reproductions.vaporfly import COLUMNS
from fairjax.inference import diagnose

# Each peer's best settings, and the draws of each of its chains when its rate is timed.
PEERS = {
    "nutpie": {"warmup": 200, "depth": 4, "acceptance": 0.65, "centred": ["runner"]},
    "numpyro": {"warmup": 300, "depth": 4, "acceptance": 0.6, "centred": []},
    "jags": {"warmup": 100},
}
DRAWS = 5000


def timed_fit(results: pd.DataFrame, seed: int) -> tuple[fj.effects.EffectsFit, tuple[float, float]]:
    """Return a fit, and its seconds and smallest ESS. Every random effect is drawn, and counts in the ESS."""
    start = time.perf_counter()
    fit = fj.effects.fit(results, **COLUMNS, model="m4", seed=seed)
    effects = fit.random_effects().values()
    seconds = time.perf_counter() - start
    checks = [fit.diagnostics, *(diagnose(np.moveaxis(draws.to_numpy(), -1, 0)) for draws in effects)]
    return fit, (seconds, min(check.ess.min() for check in checks))


def main(folder: Path) -> None:
    print_heading()
    path = fj.datasets.fetch("vaporfly/men_sampled_shoe.csv")
    results = pd.read_csv(path).dropna(subset="vaporfly")
    fits, runs = zip(*(timed_fit(results, seed) for seed in range(REPEATS + 1)), strict=True)
    options = [part for role, column in COLUMNS.items() for part in (f"--{role}", column)]
    report(
        len(results), "fairjax", list(runs[1:]), ["-m", "fairjax", "effect", path, *options, "--model", "m4"], folder
    )

    effect = fits[0].summary().loc["beta"]
    for peer, settings in PEERS.items():
        command = ["-m", "experiments.benchmarks.peers.effects", peer, path, json.dumps(settings)]
        sampled = json.loads(launch([*command, DRAWS, REPEATS], folder / "cache")[2][-1])
        if abs(sampled["means"]["beta"] - effect["mean"]) > 0.25 * effect["sd"]:
            print(f"{peer} and fairjax disagree on the effect.", file=sys.stderr)
        enough = round(1200 * DRAWS / np.median([ess for _, ess in sampled["runs"]]))
        report(len(results), peer, sampled["runs"], [*command, enough, 0], folder)


if __name__ == "__main__":
    run_parts({"effects": main})
