"""Check and time the fits on whatever device JAX finds. It needs no outside data, and exits 1 if a check fails.

Each fit of simulated results must converge, recover the truth, and agree with a float64 fit on the CPU.
"""

import itertools
import sys
import time
from typing import Any

import jax
import numpy as np
import pandas as pd
from simulation import simulated_results

import fairjax as fj
from fairjax.triathlon import TriathlonFit, published

TRUTH = np.ravel(list(published.MEANS.values()))
TARGETS = ({"anchor": {"run": "15km"}}, {"total": "4h"})
# Limits: in posterior SDs from the truth, and in Monte Carlo standard errors from the CPU's means and fair distances.
MAX_FROM_TRUTH, MAX_FROM_CPU = 4.0, 4.5


def timed_fit(results: pd.DataFrame, **options: Any) -> tuple[TriathlonFit, float]:
    start = time.perf_counter()
    fit = fj.triathlon.fit(results, screen=False, progress=False, **options)
    return fit, time.perf_counter() - start


def estimates(fit: TriathlonFit) -> tuple[np.ndarray, np.ndarray]:
    """Posterior means and median fair distances, with their Monte Carlo standard errors."""
    summary, fair = fit.summary(), pd.concat([fit.fair_distances(**target) for target in TARGETS])
    fair = fair[fair["upper"] > fair["lower"]]
    # A 90% interval spans 3.29 SDs, and a median's error is 1.25 times a mean's.
    spread = np.append(summary["sd"], 1.25 * (fair["upper"] - fair["lower"]) / 3.29)
    return np.append(summary["mean"], fair["median"]), spread / np.sqrt(summary["ess"].min())


def main() -> int:
    device = jax.devices()[0]
    precisions = ["float32"] if device.platform == "tpu" else ["float64", "float32"]
    settings = [("blackjax", 16), ("numpyro", 16), ("blackjax", 64 if device.platform == "cpu" else 1024)]
    print(f"{device.device_kind} ({device.platform}), jax {jax.__version__}\n")
    print("| rows | back end | precision | chains | first s | again s | ESS/s | from truth | from CPU | check |")
    print("| --- " * 10 + "|")
    failed = False
    for scale in (1, 38.31):
        results = simulated_results(seed=1, scale=scale)
        results = results[(results.filter(like="_s") > 0).all(axis=1)]
        with jax.default_device(jax.devices("cpu")[0]):
            expected, expected_error = estimates(timed_fit(results, seed=99)[0])
        for (backend, chains), precision in itertools.product(settings, precisions):
            options = {"backend": backend, "chains": chains, "precision": precision}
            _, first = timed_fit(results, seed=0, **options)
            fit, again = timed_fit(results, seed=1, **options)
            summary, from_cpu = fit.summary(), np.inf
            from_truth = (np.abs(summary["mean"] - TRUTH) / summary["sd"]).max()
            if fit.converged:
                found, error = estimates(fit)
                from_cpu = np.max(np.abs(found - expected) / np.hypot(error, expected_error))
            passed = from_truth < MAX_FROM_TRUTH and from_cpu < MAX_FROM_CPU
            failed |= not passed
            print(
                f"| {len(results):,} | {backend} | {precision} | {chains} | {first:.2f} | {again:.3f} "
                f"| {summary['ess'].min() / again:,.0f} | {from_truth:.1f} | {from_cpu:.1f} "
                f"| {'ok' if passed else 'FAILED. ' + fit.verdict()} |",
                flush=True,
            )
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
