"""Check and time the fits on whatever device JAX finds. It needs no outside data, and exits 1 if a check fails.

Each fit of simulated results must converge, recover the truth, and agree with a float64 fit on the CPU. So must the
projections, and a batch, which is also timed on two CPU cores. With no accelerator it runs a few small cases, unless
given --full.
"""

import functools
import itertools
import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd

import fairjax as fj
from experiments import ROOT
from experiments.common.simulation import (
    SHOE_COLUMNS,
    SHOE_TRUTH,
    simulated_marathons,
    simulated_races,
    simulated_results,
)
from experiments.common.timing import seconds
from fairjax.triathlon.thesis import published

# Limits: in posterior SDs from the truth, and in Monte Carlo standard errors from the CPU's means and answers.
MAX_FROM_TRUTH, MAX_FROM_CPU = 4.0, 4.5


class Case(NamedTuple):
    """`answers` gives a fit's medians and 90% limits, and `settings` lists the back ends and chains to try."""

    name: str
    fit: Callable[..., Any]
    truth: Any
    answers: Callable[[Any], pd.DataFrame]
    settings: list[tuple[str | None, int]]


def fair_distances(fit: Any) -> pd.DataFrame:
    table = pd.concat([fit.fair_distances(anchor={"run": "15km"}), fit.fair_distances(total="4h")])
    return table[table["upper"] > table["lower"]]


def effects(fit: Any) -> pd.DataFrame:
    """Drawing every athlete's own effect takes a minute at a million rows, so there it is the courses'."""
    own = fit.effect_by("athlete" if len(fit.coords["athlete"]) < 1_000 else "course")[:20]
    return pd.concat([fit.effect(), own]).rename(columns=lambda name: name.removesuffix("_s"))


def difficulties(fit: Any) -> pd.DataFrame:
    return fit.races().rename(columns={"difficulty": "median"})


def cases(full: bool) -> Iterator[Case]:
    """The first setting of each is an accelerator's default."""
    many, truth = fj.devices.ACCELERATOR_CHAINS, np.ravel([*published.MEANS.values()])
    for scale, settings in (
        (38.31, [("blackjax", many)]),
        (1, [("blackjax", 4096), ("blackjax", 16), ("numpyro", 16)]),
    ):
        results = simulated_results(seed=1, scale=scale)
        results = results[(results.filter(like="_s") > 0).all(axis=1)]
        fit = functools.partial(fj.triathlon.fit, results, model="thesis", screen=False)
        yield Case(f"thesis, {len(results):,}", fit, truth, fair_distances, settings)
        if not full:
            break
    races, truth = simulated_races(1, 24, 42_000) if full else simulated_races(1, 12)
    fit = functools.partial(fj.triathlon.fit, races, reference=False)
    yield Case(f"hierarchical, {len(races):,}", fit, truth, fair_distances, [("blackjax", many if full else 16)])
    for rows, settings in ((900, [(None, 16), *[("blackjax", many)] * full]), (10**6 if full else 10**5, [(None, 16)])):
        results = simulated_marathons(1, rows, athletes=rows // 3, courses=8, years=2)
        fit = functools.partial(fj.effects.fit, results, **SHOE_COLUMNS)
        yield Case(f"effect, {rows:,}", fit, [*SHOE_TRUTH.values()], effects, settings)
    club = fj.handicap.example_times(1000, 25, turnout=0.15)
    truth = pd.Series({"sd_runner": 0.17, "sd_race": 0.4})
    yield Case(f"handicap, {len(club):,}", functools.partial(fj.handicap.fit, club), truth, difficulties, [(None, 16)])


def timed_fit(case: Case, **options: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    fit = case.fit(progress=False, **options)
    return fit, time.perf_counter() - start


def estimates(case: Case, fit: Any) -> tuple[np.ndarray, np.ndarray]:
    """Posterior means and the answers' medians, with their Monte Carlo standard errors."""
    summary, answers = fit.summary(), case.answers(fit)
    # A 90% interval spans 3.29 SDs, and a median's error is 1.25 times a mean's.
    spread = np.append(summary["sd"], 1.25 * (answers["upper"] - answers["lower"]) / 3.29)
    return np.append(summary["mean"], answers["median"]), spread / np.sqrt(summary["ess"].min())


def check_fits(precisions: list[str], full: bool) -> Iterator[bool]:
    print("| model, rows | back end | precision | chains | first s | again s | ESS/s | from truth | from CPU | check |")
    print("| --- " * 10 + "|")
    for case in cases(full):
        with fj.devices.host_cpu():
            expected, expected_error = estimates(case, timed_fit(case, seed=99)[0])
        for (backend, chains), precision in itertools.product(case.settings, precisions):
            options = {"backend": backend, "chains": chains, "precision": precision}
            earlier, first = timed_fit(case, seed=0, **options)
            fit, again = timed_fit(case, seed=1, **options)
            summary, from_cpu = fit.summary(), np.inf
            from_truth = (np.abs(summary["mean"] - case.truth) / summary["sd"]).max()  # over those that have one
            if fit.converged:
                found, error = estimates(case, fit)
                from_cpu = np.max(np.abs(found - expected) / np.hypot(error, expected_error))
            passed = earlier.converged and from_truth < MAX_FROM_TRUTH and from_cpu < MAX_FROM_CPU
            print(
                f"| {case.name} | {backend or 'default'} | {precision} | {chains} | {first:.2f} | {again:.3f} "
                f"| {summary['ess'].min() / again:,.0f} | {from_truth:.1f} | {from_cpu:.1f} "
                f"| {'ok' if passed else 'FAILED. ' + (fit if earlier.converged else earlier).verdict()} |",
                flush=True,
            )
            yield passed


def check_projections(full: bool) -> Iterator[bool]:
    """Training differs by rounding between devices, so methods are compared by their error."""
    history, truth = (fj.pacing.example_splits(30_000 if full else 2_000, seed=seed) for seed in (1, 2))
    today = fj.pacing.example_splits(len(truth), seed=2, stopped="3:30:00")

    def error(method: str) -> tuple[float, float]:
        fit = fj.pacing.fit(history, method)
        missed = (fit.project(today)["finish_s"] - truth.iloc[:, -1]).abs().mean()
        return missed, len(today) / seconds(lambda: fit.project(today), 1)

    for method in ("default", "knn", "rescaled-knn", "linear")[: 4 if full else 1]:
        with fj.devices.host_cpu():
            expected, _ = error(method)
        found, rate = error(method)
        print(f"{method}: {rate:,.0f} runners a second, with {found / expected:.3f} of the CPU's error.", flush=True)
        yield abs(found / expected - 1) < 0.02


def batch(fits: int, precision: str) -> tuple[pd.DataFrame, float]:
    """Bootstrap fits, and how many are made a second once compiled."""
    settings = {"fit": {"model": "thesis", "precision": precision}, "resample": "bootstrap"}
    fj.batch.run(fj.batch.Study(results := fj.triathlon.example_results(), **settings))
    start = time.perf_counter()
    return fj.batch.run(fj.batch.Study(results, replicates=fits, **settings)), fits / (time.perf_counter() - start)


def check_batch(precision: str, full: bool) -> Iterator[bool]:
    table, rate = batch(4096 if full else 16, precision)
    with fj.devices.host_cpu():
        expected, _ = batch(16, "float64")
    error = expected["sd"] * np.sqrt(1 / expected["ess"] + 1 / table["ess"])
    apart = ((table["mean"] - expected["mean"]) / error).abs().max()
    print(f"Batch, {precision}: {rate:,.0f} fits a second, {apart:.1f} standard errors from the CPU's.", flush=True)
    yield table["converged"].all() and apart < MAX_FROM_CPU
    if full:
        script = "import os; os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2]); "
        script += "from experiments.validation import accelerator as a; "
        command = [sys.executable, "-c", script + "a.logging.disable(); print(a.batch(512, 'float64')[1])"]
        slow = subprocess.check_output(command, cwd=ROOT, env=os.environ | {"JAX_PLATFORMS": "cpu"})
        print(f"That is {rate / float(slow):.1f} times as many as on two CPU cores.")


def main() -> int:
    logging.disable(logging.WARNING)
    device, full = jax.devices()[0], "--full" in sys.argv or not fj.devices.on_cpu()
    precisions = ["float64", "float32"] if full and device.platform != "tpu" else ["float32"]
    print(f"{len(fj.devices.in_use())} x {device.device_kind} ({device.platform}), jax {jax.__version__}\n")
    passed = [*check_batch("float32", full), *check_projections(full), *check_fits(precisions, full)]
    print(f"\n{sum(passed)} of {len(passed)} checks passed.")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
