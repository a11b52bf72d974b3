"""The shoe models in fairjax, nutpie, NumPyro and JAGS."""

import json
import sys
import time
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fairjax as fj
from experiments.common.simulation import SHOE_TRUTH, simulated_marathons
from experiments.common.timing import launch, print_heading, report, run_parts
from experiments.reproductions.vaporfly import COLUMNS
from fairjax.inference import diagnose

# The peers' `default` is the additive model without trends.
OPTIONS: dict[str, dict[str, Any]] = {"m4": {"model": "m4"}, "default": {"model": "additive", "trend": False}}
FLAGS = {"m4": ["--model", "m4"], "default": ["--model", "additive", "--no-trend"]}
PEERS = ("-m", "experiments.benchmarks.peers.effects")


class Plan(NamedTuple):
    """The model, each peer's best settings, their draws for each chain when timing throughput, and the repeats."""

    model: str
    peers: dict[str, dict[str, Any]]
    draws: int
    repeats: int


def nuts(depth: int, acceptance: float, *centred: str, warmup: int = 300) -> dict[str, Any]:
    return {"warmup": warmup, "depth": depth, "acceptance": acceptance, "centred": centred}


PLANS = {
    "m4": Plan(
        "m4", {"nutpie": nuts(4, 0.65, "runner", warmup=200), "numpyro": nuts(4, 0.6), "jags": {"warmup": 100}}, 5000, 3
    ),
    "default": Plan("default", {"nutpie": nuts(5, 0.7), "numpyro": nuts(5, 0.7)}, 5000, 3),
    "large": Plan("default", {"nutpie": nuts(8, 0.7, "course", "race", "course_slope")}, 600, 1),
}


def make_input(name: str, folder: Path) -> Path:
    """The men's file, or 100,000 simulated results of 30,000 athletes in 200 races, under the same headers."""
    if name != "large":
        return fj.datasets.fetch("vaporfly/men_sampled_shoe.csv")
    frame = simulated_marathons(2027, rows=100_000, athletes=30_000, courses=40, years=5)
    frame = frame.assign(time_minutes=frame.pop("time_s") / 60)
    frame.rename(columns={"shoe": "vaporfly", "athlete": "match_name", "course": "marathon"}).to_csv(
        folder / "results.csv"
    )
    return folder / "results.csv"


def timed_fit(results: pd.DataFrame, model: str, seed: int) -> tuple[fj.effects.EffectsFit, tuple[float, float]]:
    """A whole default fit, and its seconds and smallest ESS. For m4 every effect is drawn, and counts in the ESS."""
    start = time.perf_counter()
    fit = fj.effects.fit(results, **COLUMNS, **OPTIONS[model], seed=seed)
    effects = fit.random_effects().values() if model == "m4" else []
    seconds = time.perf_counter() - start
    checks = [fit.diagnostics, *(diagnose(np.moveaxis(draws.to_numpy(), -1, 0)) for draws in effects)]
    return fit, (seconds, min(check.ess.min() for check in checks))


def measure(name: str, plan: Plan, folder: Path) -> None:
    path = make_input(name, folder)
    results = pd.read_csv(path).dropna(subset="vaporfly")
    fits, runs = zip(*(timed_fit(results, plan.model, seed) for seed in range(3 * plan.repeats + 1)), strict=True)
    options = [part for role, column in COLUMNS.items() for part in (f"--{role}", column)]
    command = ["-m", "fairjax", "effect", path, *options, *FLAGS[plan.model]]
    report(len(results), f"{plan.model}: fairjax", list(runs[1:]), command, folder, plan.repeats)

    summary = fits[0].summary()
    if name == "large":
        errors = (summary["mean"] - pd.Series(SHOE_TRUTH)) / summary["sd"]
        print(f"Posterior means are within {errors.abs().max():.1f} SDs of the truth.", file=sys.stderr)
    effect = summary.loc["beta"] if plan.model == "m4" else summary.loc["effect_s"] / 60
    for peer, settings in plan.peers.items():
        command = [*PEERS, peer, plan.model, path, json.dumps(settings)]
        sampled = json.loads(launch([*command, plan.draws, plan.repeats], folder / "cache")[2][-1])
        if abs(sampled["means"]["beta"] - effect["mean"]) > 0.25 * effect["sd"]:
            print(f"{peer} and fairjax disagree on the effect.", file=sys.stderr)
        # On the large input a peer would need hours to reach 1,000 ESS.
        enough = round(1200 * plan.draws / np.median([ess for _, ess in sampled["runs"]]))
        whole = None if name == "large" else [*command, enough, 0]
        report(len(results), f"{plan.model}: {peer}", sampled["runs"], whole, folder, plan.repeats)


def main(folder: Path) -> None:
    print_heading()
    for name, plan in PLANS.items():
        measure(name, plan, folder)


if __name__ == "__main__":
    run_parts({"effects": main})
