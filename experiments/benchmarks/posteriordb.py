"""Time the default `fj.sample` on eight posteriors of posteriordb, beside stock NumPyro at its best.

    FAIRJAX_DATA=folder python -m experiments.benchmarks.posteriordb

The measure is the smallest bulk or tail ESS a second of a whole call, warm-up included, once it has compiled. Both run
in float64 on the same two cores, with the same estimator of ESS, and NumPyro makes as many draws as fairjax did.
"""

import json
import os
import statistics
from pathlib import Path
from typing import Any

import numpy as np

import fairjax as fj
from experiments.benchmarks.peers.nuts import DEVICES, Settings, Timing, measure
from experiments.common.timing import launch, run_parts
from experiments.validation.posteriordb import POSTERIORS, load

SEEDS = 5

# These won a search at 8,000 draws over dense and diagonal mass matrices, one chain or four vectorised chains to a
# device, 150 to 500 warm-up steps and target acceptance rates of 0.6 to 0.8. Where two were close, the faster counts.
BEST = {
    "arK": [Settings(300, acceptance=0.6)],
    "eight_schools": [Settings(300, dense=False, acceptance=0.7)],
    "garch": [Settings(300), Settings(300, acceptance=0.7)],
    "gp_regr": [Settings(300, acceptance=0.6), Settings(300, acceptance=0.7)],
    "kidiq": [Settings(300, acceptance=0.6)],
    "gauss_mix": [Settings(300, acceptance=0.6)],
    "mesquite": [Settings(300, acceptance=0.7), Settings(300, acceptance=0.7, chains=4)],
    "blr": [Settings(300, acceptance=0.6), Settings(500, acceptance=0.7)],
}


def time_fairjax(name: str) -> Timing:
    """Time the default call in this process."""
    model, data, _ = load(name)

    def variables(fit: Any) -> list[np.ndarray]:
        if not fit.converged:
            raise RuntimeError(f"The fit of {name} did not converge.")
        return [variable.to_numpy() for variable in fit.to_datatree()["posterior"].data_vars.values()]

    return measure(lambda seed: fj.sample(model, data, seed=seed), variables, SEEDS)


def time_numpyro(name: str, settings: Settings, draws: int, folder: Path) -> Timing:
    """Time NumPyro in a process of its own, which can set its number of CPU devices."""
    command = ["-m", "experiments.benchmarks.peers.nuts", name, draws, SEEDS, json.dumps(settings._asdict())]
    _, _, output = launch(command, folder / "cache")
    return Timing(*json.loads(output[-1]))


def main(folder: Path) -> None:
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:DEVICES])
    print("| posterior | draws | ESS/s | NumPyro ESS/s | ratio | first s | NumPyro first s | NumPyro's settings |")
    print("| --- " * 8 + "|")
    ratios = []
    for name in POSTERIORS:
        ours = time_fairjax(name)
        peers = {settings: time_numpyro(name, settings, ours.draws, folder) for settings in BEST[name]}
        settings, peer = max(peers.items(), key=lambda item: item[1].ess_per_s)
        ratios.append(ours.ess_per_s / peer.ess_per_s)
        print(
            f"| {name} | {ours.draws:,} | {ours.ess_per_s:,.0f} | {peer.ess_per_s:,.0f} | {ratios[-1]:.1f} "
            f"| {ours.first_s:.1f} | {peer.first_s:.1f} | {settings} |",
            flush=True,
        )
    print(f"\nRatios: geometric mean {statistics.geometric_mean(ratios):.1f}, smallest {min(ratios):.1f}.")


if __name__ == "__main__":
    run_parts({"posteriordb": main})
