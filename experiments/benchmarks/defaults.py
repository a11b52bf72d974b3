"""The three default models that are sampled, each beside NumPyro's NUTS on the gallery's version of it."""

import json
import pickle
import statistics
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fairjax as fj
from experiments.benchmarks.handicap import small_club
from experiments.benchmarks.peers.nuts import Settings
from experiments.common.real_races import real_results
from experiments.common.timing import REPEATS, launch, run_parts
from experiments.reproductions.vaporfly import COLUMNS
from fairjax.triathlon.hierarchical.priors import name_of


class Job(NamedTuple):
    """A default fit and its peer.

    Attributes:
        rows: It reads the results.
        fit: It fits them with a seed.
        twin: From that fit to the gallery's model, its arguments, and the fit's draws [draw, ...] of its main sites.
        settings: The best of the peer's settings that were tried.
        draws: The peer's number of draws.
    """

    rows: Callable[[], pd.DataFrame]
    fit: Callable[[pd.DataFrame, int], Any]
    twin: Callable[[Any], tuple[Callable[..., None], dict[str, Any], dict[str, np.ndarray]]]
    settings: Settings
    draws: int


def scalars(fit: Any) -> dict[str, np.ndarray]:
    """Return the draws of a fit's scalar parameters."""
    posterior = fit.to_datatree()["posterior"].data_vars
    return {name: draws.to_numpy().ravel() for name, draws in posterior.items() if draws.ndim == 2}


def races_twin(fit: Any) -> tuple[Callable[..., None], dict[str, Any], dict[str, np.ndarray]]:
    """The peer has a quarter of the work: it is given the races' summaries, and fits only their SDs."""
    data, ours = fj.gallery.hierarchical_data(fit, "sd"), fit.population._asdict()
    draws = {role: ours[name_of("sd", role)] for role in data["priors"] if name_of("sd", role) in ours}
    return fj.gallery.hierarchical, data, {role: each for role, each in draws.items() if each.size}


def vaporfly_men() -> pd.DataFrame:
    return pd.read_csv(fj.datasets.fetch("vaporfly/men_sampled_shoe.csv")).dropna(subset="vaporfly")


def shoes_twin(fit: Any) -> tuple[Callable[..., None], dict[str, Any], dict[str, np.ndarray]]:
    """The default reports seconds and the gallery logs, so the draws are those of the same model reported in logs."""
    return fj.gallery.shoes, fj.gallery.shoes_data(fit), scalars(fj.effects.fit(vaporfly_men(), **COLUMNS, model="log"))


JOBS = {
    "fair": Job(
        real_results,
        lambda rows, seed: fj.triathlon.fit(rows, seed=seed),
        races_twin,
        Settings(300, dense=False, acceptance=0.7, depth=8),
        2400,
    ),
    "effect": Job(
        vaporfly_men,
        lambda rows, seed: fj.effects.fit(rows, **COLUMNS, seed=seed),
        shoes_twin,
        Settings(400, dense=False, acceptance=0.7, depth=9),
        5000,
    ),
    "handicap": Job(
        small_club,
        lambda rows, seed: fj.handicap.fit(rows, seed=seed),
        lambda fit: (fj.gallery.handicap, fj.gallery.handicap_data(fit), scalars(fit)),
        Settings(400, dense=False, acceptance=0.7, depth=8),
        4000,
    ),
}


def row(name: str, rows: int, sampler: str, runs: list[tuple[float, float]], apart: str = "") -> None:
    """Print the medians of some runs, each of which is its seconds and its smallest ESS."""
    seconds, ess = np.median(runs, axis=0)
    rate = statistics.median(ess / seconds for seconds, ess in runs)
    print(f"| {name} | {rows:,} | {sampler} | {seconds:.2f} | {ess:,.0f} | {rate:,.1f} | {apart} |", flush=True)


def main(folder: Path) -> None:
    print("| job | rows | sampler | s | ESS | ESS/s | means apart, SDs |", "| --- " * 7 + "|", sep="\n")
    for name, job in JOBS.items():
        rows, runs = job.rows(), []
        for seed in range(REPEATS + 1):
            start = time.perf_counter()
            fit = job.fit(rows, seed)
            runs.append((time.perf_counter() - start, fit.diagnostics.ess.min()))
        row(name, len(rows), "fairjax", runs[1:])
        model, data, ours = job.twin(fit)
        (file := folder / "job.pickle").write_bytes(pickle.dumps((model, data, list(ours), job.settings, job.draws)))
        found = json.loads(launch(["-m", "experiments.benchmarks.peers.gallery", file], folder)[2][-1])
        gaps = [(mean - ours[site].mean(axis=0)) / ours[site].std(axis=0) for site, mean in found["means"].items()]
        row(name, len(rows), "NumPyro", found["runs"], f"{np.abs(np.hstack(gaps)).max():.2f} over {len(gaps)} sites")


if __name__ == "__main__":
    run_parts({"defaults": main})
