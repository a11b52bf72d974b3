"""Check and time the fits on whatever device JAX finds. It needs no outside data, and exits 1 if a check fails.

Each fit of simulated results must converge, recover the truth, and agree with a float64 fit on the CPU.
"""

import functools
import itertools
import sys
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
from simulation import SHOE_TRUTH, simulated_marathons, simulated_races, simulated_results

import fairjax as fj
from fairjax.triathlon import published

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
    return pd.concat([fit.effect(), fit.effect_by("athlete")[:20]]).rename(columns=lambda name: name.removesuffix("_s"))


def cases(on_cpu: bool) -> Iterator[Case]:
    many = 64 if on_cpu else 1024
    for scale in (1, 38.31):
        results = simulated_results(seed=1, scale=scale)
        results = results[(results.filter(like="_s") > 0).all(axis=1)]
        fit, truth = (
            functools.partial(fj.triathlon.fit, results, model="thesis", screen=False),
            np.ravel([*published.MEANS.values()]),
        )
        settings = [("blackjax", 16), ("numpyro", 16), ("blackjax", many)]
        yield Case(f"thesis, {len(results):,}", fit, truth, fair_distances, settings)
    races, truth = simulated_races(seed=1, events=12 if on_cpu else 120)
    fit = functools.partial(fj.triathlon.fit, races, reference=False)
    yield Case(f"hierarchical, {len(races):,}", fit, truth, fair_distances, [("blackjax", 16 if on_cpu else 64)])
    columns = {"time": "time_s", "treatment": "shoe", "athlete": "athlete", "course": "course", "race": "year"}
    small = simulated_marathons(1, rows=900, athletes=300, courses=8, years=2)
    large = simulated_marathons(1, rows=100_000, athletes=30_000, courses=10 if on_cpu else 40, years=5)
    for results, settings in ((small, [(None, 16), (None, many), ("blackjax", 16)]), (large, [(None, 16)])):
        fit = functools.partial(fj.effects.fit, results, **columns)
        yield Case(f"effect, {len(results):,}", fit, [*SHOE_TRUTH.values()], effects, settings)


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


def main() -> int:
    device = jax.devices()[0]
    precisions = ["float32"] if device.platform == "tpu" else ["float64", "float32"]
    print(f"{device.device_kind} ({device.platform}), jax {jax.__version__}\n")
    print("| model, rows | back end | precision | chains | first s | again s | ESS/s | from truth | from CPU | check |")
    print("| --- " * 10 + "|")
    failed = False
    for case in cases(device.platform == "cpu"):
        with jax.default_device(jax.devices("cpu")[0]):
            expected, expected_error = estimates(case, timed_fit(case, seed=99)[0])
        for (backend, chains), precision in itertools.product(case.settings, precisions):
            options = {"backend": backend, "chains": chains, "precision": precision}
            _, first = timed_fit(case, seed=0, **options)
            fit, again = timed_fit(case, seed=1, **options)
            summary, from_cpu = fit.summary(), np.inf
            from_truth = (np.abs(summary["mean"] - case.truth) / summary["sd"]).max()  # over those that have one
            if fit.converged:
                found, error = estimates(case, fit)
                from_cpu = np.max(np.abs(found - expected) / np.hypot(error, expected_error))
            passed = from_truth < MAX_FROM_TRUTH and from_cpu < MAX_FROM_CPU
            failed |= not passed
            print(
                f"| {case.name} | {backend or 'default'} | {precision} | {chains} | {first:.2f} | {again:.3f} "
                f"| {summary['ess'].min() / again:,.0f} | {from_truth:.1f} | {from_cpu:.1f} "
                f"| {'ok' if passed else 'FAILED. ' + fit.verdict()} |",
                flush=True,
            )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
