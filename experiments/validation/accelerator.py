"""Check and time the fits on whatever device JAX finds. It needs no outside data, and exits 1 if a check fails.

Each fit of simulated results must converge, recover the truth, and agree with a float64 fit on the CPU. So must the
projections, and a batch of each model, which is also timed on two CPU cores. With no accelerator it runs a few small
cases, unless given --full.
"""

import dataclasses
import functools
import itertools
import logging
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import numpyro
import pandas as pd
from numpyro import distributions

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
from fairjax.batch import Study
from fairjax.batch.fitting import Fitter
from fairjax.triathlon.thesis import published

# Limits: in posterior SDs from the truth, and in Monte Carlo standard errors from the CPU's means and answers.
MAX_FROM_TRUTH, MAX_FROM_CPU = 4.0, 4.5
RIEGEL_TRUTH = pd.Series({"level": 1.5, "exponent": 1.06, "sigma": 0.1})


class Case(NamedTuple):
    """`answers` gives a fit's medians and 90% limits, and `settings` lists the back ends and chains to try."""

    name: str
    fit: Callable[..., Any]
    truth: Any
    answers: Callable[[Any], pd.DataFrame]
    settings: Sequence[tuple[str | None, int]]


class Batch(NamedTuple):
    """A study of bootstrap fits, and how many of them to make.

    Attributes:
        study: It returns the study, of one replicate.
        fits: The number to time on the device.
        cpu_fits: The number to time on two CPU cores.
        compared: The number to compare with float64 fits on the CPU.
    """

    study: Callable[[], Study]
    fits: int
    cpu_fits: int
    compared: int


def riegel(km: Any, minutes: Any) -> None:
    """Model a run's time as a power of its distance, with heavy-tailed residuals in log time."""
    level = numpyro.sample("level", distributions.Normal(1.5, 1))
    exponent = numpyro.sample("exponent", distributions.Normal(1, 0.3))
    sigma = numpyro.sample("sigma", distributions.HalfNormal(0.5))
    typical = level + exponent * jax.numpy.log(km)
    numpyro.sample("log_minutes", distributions.StudentT(5, typical, sigma), obs=jax.numpy.log(minutes))


def simulated_runs(rows: int) -> pd.DataFrame:
    """Return runs that follow `riegel` with `RIEGEL_TRUTH`."""
    random, (level, exponent, sigma) = np.random.default_rng(1), RIEGEL_TRUTH
    km = random.choice([5, 10, 21.1, 42.2], rows)
    return pd.DataFrame({"km": km, "minutes": km**exponent * np.exp(level + sigma * random.standard_t(5, rows))})


def marathon_minutes(fit: Any) -> pd.DataFrame:
    minutes = np.exp(fit.draws["level"]) * 42.2 ** fit.draws["exponent"]
    return pd.DataFrame([np.quantile(minutes, [0.5, 0.05, 0.95])], columns=["median", "lower", "upper"])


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
    settings: Sequence[tuple[str | None, int]]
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
    fit = functools.partial(fj.sample, riegel, runs := simulated_runs(10_000 if full else 500))
    yield Case(f"NumPyro model, {len(runs):,}", fit, RIEGEL_TRUTH, marathon_minutes, [(None, many if full else 16)])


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


bootstrap = functools.partial(Study, resample="bootstrap")
BATCHES = {
    "thesis": Batch(lambda: bootstrap(fj.triathlon.example_results(), fit={"model": "thesis"}), 4096, 512, 16),
    "hierarchical": Batch(lambda: bootstrap(simulated_races(1, 12)[0], fit={"reference": False}), 128, 8, 4),
    "shoe": Batch(
        lambda: bootstrap(simulated_marathons(1, 900, 300, 8, 2), question="effects", fit=SHOE_COLUMNS), 1024, 64, 4
    ),
    "own model": Batch(lambda: bootstrap(simulated_runs(500), model=riegel), 4096, 256, 16),
}


def study_of(name: str, fits: int, precision: str) -> Study:
    study = BATCHES[name].study()
    return dataclasses.replace(study, replicates=fits, fit={**study.fit, "precision": precision})


def timed_batch(name: str, fits: int, precision: str) -> tuple[pd.DataFrame, float]:
    """Return a batch's table, and how many fits are made a second once one block of them has compiled."""
    study = study_of(name, fits, precision)
    fj.batch.run(dataclasses.replace(study, replicates=min(fits, Fitter(study).size)))
    start = time.perf_counter()
    return fj.batch.run(study), fits / (time.perf_counter() - start)


def rate_on_two_cores(name: str, fits: int) -> float:
    """Return the float64 fits a second in a process that has two CPU cores and no accelerator."""
    script = "import os; os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2]); "
    script += "from experiments.validation import accelerator as a; "
    script += f"a.logging.disable(); print(a.timed_batch({name!r}, {fits}, 'float64')[1])"
    command = [sys.executable, "-c", script]
    return float(subprocess.check_output(command, cwd=ROOT, env=os.environ | {"JAX_PLATFORMS": "cpu"}))


def check_batches(precision: str, full: bool) -> Iterator[bool]:
    for name, batch in list(BATCHES.items())[: None if full else 1]:
        table, rate = timed_batch(name, batch.fits if full else batch.compared, precision)
        with fj.devices.host_cpu():
            expected = fj.batch.run(study_of(name, batch.compared, "float64"))
        both = expected.merge(table, on=["replicate", "quantity"], suffixes=("_cpu", ""))
        error = both["sd_cpu"] * np.sqrt(1 / both["ess_cpu"] + 1 / both["ess"])
        apart = ((both["mean"] - both["mean_cpu"]) / error).abs().max()
        converged = table.groupby("fit")["converged"].first()
        print(
            f"Batch, {name}, {precision}: {rate:,.1f} fits a second, {converged.sum():,} of {len(converged):,} "
            f"converged, {apart:.1f} standard errors from the CPU's.",
            flush=True,
        )
        yield converged.all() and apart < MAX_FROM_CPU
        if full:
            print(f"That is {rate / rate_on_two_cores(name, batch.cpu_fits):.1f} times as many as on two CPU cores.")


def main() -> int:
    logging.disable(logging.WARNING)
    device, full = jax.devices()[0], "--full" in sys.argv or not fj.devices.on_cpu()
    precisions = ["float64", "float32"] if full and device.platform != "tpu" else ["float32"]
    print(f"{len(fj.devices.in_use())} x {device.device_kind} ({device.platform}), jax {jax.__version__}\n")
    passed = [*check_batches("float32", full), *check_projections(full), *check_fits(precisions, full)]
    print(f"\n{sum(passed)} of {len(passed)} checks passed.")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
