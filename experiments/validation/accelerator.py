"""Check and time the fits on whatever device JAX finds. It needs no outside data, and exits 1 if a check fails.

Each fit of simulated results must converge, recover the truth, and agree with a float64 fit on the CPU. So must the
projections, and a batch of each model. Each command must give the same answer from its stored programs as when it
compiled them. With no accelerator it runs a few small cases, unless given --full. Name parts to run only those.
"""

import argparse
import dataclasses
import functools
import logging
import os
import re
import subprocess
import sys
import tempfile
import time
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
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
from experiments.common.timing import launch, seconds
from fairjax.batch import Study
from fairjax.batch.fitting import Fitter
from fairjax.triathlon.thesis import published

# Limits: in posterior SDs from the truth, and in Monte Carlo standard errors from the CPU's means and answers.
MAX_FROM_TRUTH, MAX_FROM_CPU = 4.0, 4.5
RIEGEL_TRUTH = pd.Series({"level": 1.5, "exponent": 1.06, "sigma": 0.1})
MANY = fj.devices.ACCELERATOR_CHAINS
COMMANDS = {
    "fair": ["results.csv", "--model", "thesis", "--anchor", "run=10km", "--json"],
    "audit": ["race.csv", "--distances", "swim=1.5km,bike=40km,run=10km", "--json"],
    "effect": ["--json"],
    "project": [],
    "handicap": [],
}


# A check returns whether it passed, and a line that says what it found.
Check = Callable[[], tuple[bool, str]]


class Case(NamedTuple):
    """A fit of simulated data.

    Attributes:
        name: The model and the number of rows.
        fit: It makes the fit, given the sampling options.
        truth: The parameters behind the data.
        answers: It returns a fit's medians and 90% limits.
        settings: The back ends and numbers of chains to try.
    """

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


def regression(x: Any, y: Any) -> None:
    """Model a response by a matrix product, which an accelerator rounds unless it is told not to."""
    weights = numpyro.sample("weights", distributions.Normal(0, 10).expand([x.shape[1]]).to_event(1))
    sigma = numpyro.sample("sigma", distributions.HalfNormal(1))
    numpyro.sample("y", distributions.Normal(x @ weights, sigma), obs=y)


def limits(draws: np.ndarray) -> pd.DataFrame:
    return pd.DataFrame([np.quantile(draws, [0.5, 0.05, 0.95])], columns=["median", "lower", "upper"])


def intercept(fit: Any) -> pd.DataFrame:
    return limits(np.asarray(fit.posterior["weights"])[..., 0])


def marathon_minutes(fit: Any) -> pd.DataFrame:
    return limits(np.exp(fit.draws["level"]) * 42.2 ** fit.draws["exponent"])


def fair_distances(fit: Any) -> pd.DataFrame:
    table = pd.concat([fit.fair_distances(anchor={"run": "15km"}), fit.fair_distances(total="4h")])
    return table[table["upper"] > table["lower"]]


def effects(fit: Any) -> pd.DataFrame:
    """Drawing every athlete's own effect takes a minute at a million rows, so there it is the courses'."""
    own = fit.effect_by("athlete" if len(fit.coords["athlete"]) < 1_000 else "course")[:20]
    return pd.concat([fit.effect(), own]).rename(columns=lambda name: name.removesuffix("_s"))


def difficulties(fit: Any) -> pd.DataFrame:
    return fit.races().rename(columns={"difficulty": "median"})


def thesis_case(scale: float, settings: Sequence[tuple[str | None, int]]) -> Case:
    """Return the thesis model's case, with `scale` times as many athletes as the thesis had."""
    results = simulated_results(seed=1, scale=scale)
    results = results[(results.filter(like="_s") > 0).all(axis=1)]
    fit = functools.partial(fj.triathlon.fit, results, model="thesis", screen=False)
    return Case(f"thesis, {len(results):,}", fit, np.ravel([*published.MEANS.values()]), fair_distances, settings)


def hierarchical_case(full: bool) -> Case:
    """Return the hierarchical model's case, which in `full` has a million rows in a thousand races."""
    races, truth = simulated_races(1, 250, 1000, years=4, series=5) if full else simulated_races(1, 12)
    fit = functools.partial(fj.triathlon.fit, races, reference=False)
    return Case(f"hierarchical, {len(races):,}", fit, truth, fair_distances, [(None, 16)])


def effect_case(rows: int, settings: Sequence[tuple[str | None, int]]) -> Case:
    """Return the shoe model's case."""
    results = simulated_marathons(1, rows, athletes=rows // 3, courses=8, years=2)
    fit = functools.partial(fj.effects.fit, results, **SHOE_COLUMNS)
    return Case(f"effect, {rows:,}", fit, [*SHOE_TRUTH.values()], effects, settings)


def handicap_case() -> Case:
    """Return the handicap model's case."""
    club = fj.handicap.example_times(1000, 25, turnout=0.15)
    truth = pd.Series({"sd_runner": 0.17, "sd_race": 0.4})
    return Case(f"handicap, {len(club):,}", functools.partial(fj.handicap.fit, club), truth, difficulties, [(None, 16)])


def own_case(full: bool) -> Case:
    """Return the case of a user's own NumPyro model."""
    fit = functools.partial(fj.sample, riegel, runs := simulated_runs(10_000 if full else 500))
    return Case(f"NumPyro model, {len(runs):,}", fit, RIEGEL_TRUTH, marathon_minutes, [(None, MANY if full else 16)])


def matrix_case() -> Case:
    """Return the case of a user's regression, whose intercept is known to four digits."""
    random = np.random.default_rng(0)
    x, weights = np.c_[np.ones(4096), random.normal(size=(4096, 15))], np.r_[9.3, random.normal(0, 0.1, 15)]
    fit = functools.partial(fj.sample, regression, {"x": x, "y": random.normal(x @ weights, 0.05)})
    return Case(f"NumPyro regression, {len(x):,}", fit, np.r_[weights, 0.05], intercept, [(None, MANY)])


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


def fit_checks(case: Case, full: bool) -> Iterator[Check]:
    """Yield a check for each of a case's settings in float32 and, in `full` on a device that has it, in float64."""
    precisions = ["float64", "float32"] if full and jax.default_backend() != "tpu" else ["float32"]

    @functools.cache
    def on_cpu() -> tuple[np.ndarray, np.ndarray, float]:
        with fj.devices.host_cpu():
            if full:  # The time is then that of a fit that has compiled.
                timed_fit(case, seed=98)
            fit, taken = timed_fit(case, seed=99)
            return *estimates(case, fit), taken

    def check(backend: str | None, chains: int, precision: str) -> tuple[bool, str]:
        options = {"backend": backend, "chains": chains, "precision": precision}
        earlier, first = timed_fit(case, seed=0, **options)
        fit, again = timed_fit(case, seed=1, **options)
        name = f"{case.name} rows, {backend or 'default'}, {chains} chains, {precision}"
        for each in (earlier, fit):
            if not each.converged:
                return False, f"{name}: {each.verdict()}"
        summary, (found, error), (expected, expected_error, cpu) = fit.summary(), estimates(case, fit), on_cpu()
        from_truth = (np.abs(summary["mean"] - case.truth) / summary["sd"]).max()  # over those that have one
        from_cpu = np.max(np.abs(found - expected) / np.hypot(error, expected_error))
        beside = f" (CPU {cpu:.3f} s)" if full else ""
        return from_truth < MAX_FROM_TRUTH and from_cpu < MAX_FROM_CPU, (
            f"{name}: first {first:.1f} s, again {again:.3f} s{beside}, ESS {summary['ess'].min():,.0f}, "
            f"{from_truth:.1f} SDs from the truth, {from_cpu:.1f} standard errors from the CPU's"
        )

    for backend, chains in case.settings:
        yield from (functools.partial(check, backend, chains, precision) for precision in precisions)


def projection_checks(methods: Sequence[str], runners: int) -> Iterator[Check]:
    """Yield a check for each method. Training differs by rounding between devices, so their errors are compared."""
    history, truth = (fj.pacing.example_splits(runners, seed=seed) for seed in (1, 2))
    today = fj.pacing.example_splits(runners, seed=2, stopped="3:30:00")

    def error(method: str) -> tuple[float, float]:
        fit = fj.pacing.fit(history, method)
        missed = (fit.project(today)["finish_s"] - truth.iloc[:, -1]).abs().mean()
        return missed, runners / seconds(lambda: fit.project(today), 1)

    def check(method: str) -> tuple[bool, str]:
        found, rate = error(method)
        with fj.devices.host_cpu():
            expected, cpu = error(method)
        return abs(found / expected - 1) < 0.02, (
            f"{method}: {rate:,.0f} runners a second (CPU {cpu:,.0f}), with {found / expected:.3f} of the CPU's error"
        )

    return (functools.partial(check, method) for method in methods)


bootstrap = functools.partial(Study, resample="bootstrap")
BATCHES = {
    "thesis": Batch(lambda: bootstrap(fj.triathlon.example_results(), fit={"model": "thesis"}), 4096, 512, 16),
    "hierarchical": Batch(lambda: bootstrap(simulated_races(1, 12)[0], fit={"reference": False}), 128, 8, 4),
    "effect": Batch(
        lambda: bootstrap(simulated_marathons(1, 900, 300, 8, 2), question="effects", fit=SHOE_COLUMNS), 256, 16, 4
    ),
    "own": Batch(lambda: bootstrap(simulated_runs(500), model=riegel), 4096, 256, 16),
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


def check_batch(name: str, full: bool) -> tuple[bool, str]:
    """Check a batch in float32 against the first of its fits in float64 on the CPU."""
    batch = BATCHES[name]
    table, rate = timed_batch(name, batch.fits if full else batch.compared, "float32")
    with fj.devices.host_cpu():
        expected = fj.batch.run(study_of(name, batch.compared, "float64"))
    both = expected.merge(table, on=["replicate", "quantity"], suffixes=("_cpu", ""))
    error = both["sd_cpu"] * np.sqrt(1 / both["ess_cpu"] + 1 / both["ess"])
    apart = ((both["mean"] - both["mean_cpu"]) / error).abs().max()
    converged = table.groupby("fit")["converged"].first()
    cpu = f" (two CPU cores {rate_on_two_cores(name, batch.cpu_fits):,.1f})" if full else ""
    return converged.all() and apart < MAX_FROM_CPU, (
        f"{rate:,.1f} fits a second{cpu}, {converged.sum():,} of {len(converged):,} converged, "
        f"{apart:.1f} standard errors from the CPU's"
    )


def check_command(name: str) -> tuple[bool, str]:
    """Run a command with an empty cache and again. The second run must store no program, and agree with the first."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        fj.triathlon.example_results().to_csv(folder / "results.csv", index=False)
        legs = np.exp(np.random.default_rng(1).multivariate_normal([7.4, 8.4, 8.0], 0.006 * (1 + np.eye(3)), 500))
        pd.DataFrame(legs.round(), columns=["swim_s", "bike_s", "run_s"]).to_csv(folder / "race.csv", index=False)
        words = [folder / word if word.endswith(".csv") else word for word in COMMANDS[name]]

        def run() -> tuple[float, np.ndarray, dict[Path, float]]:
            taken, _, lines = launch(["-m", "fairjax", name, *words], folder)
            numbers = re.findall(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?", " ".join(lines))
            return taken, np.array(numbers, float), {file: file.stat().st_mtime for file in folder.rglob("*.program")}

        (cold, first, stored), (warm, second, after) = run(), run()
    apart = np.median(np.abs(second - first) / np.abs(first).clip(1e-9))
    return bool(stored) and stored == after and apart < 0.01, (
        f"{cold:.1f} s with an empty cache and {warm:.1f} s again, {len(stored)} files stored and "
        f"{len(after.items() - stored.items())} more, {len(first)} numbers typically {apart:.1%} apart"
    )


def parts(full: bool) -> dict[str, Callable[[], Iterable[Check]]]:
    """Return each part's name, and a function that makes its data and returns its checks."""

    def fits(case: Callable[..., Case], *arguments: Any) -> Callable[[], Iterable[Check]]:
        return lambda: fit_checks(case(*arguments), full)

    def single(check: Callable[..., tuple[bool, str]], *arguments: Any) -> Callable[[], Iterable[Check]]:
        return lambda: [functools.partial(check, *arguments)]

    found = {
        "thesis": fits(thesis_case, 38.31, [("blackjax", MANY)]),
        "hierarchical": fits(hierarchical_case, full),
        "effect": fits(effect_case, 900, [(None, 16)]),
        "effect-large": fits(effect_case, 10**6 if full else 10**5, [(None, 16)]),
        "handicap": fits(handicap_case),
        "own": fits(own_case, full),
        "projections": lambda: projection_checks(["default"], 30_000 if full else 2_000),
        "batch-thesis": single(check_batch, "thesis", full),
    }
    if full:
        found |= {
            "thesis-chains": fits(thesis_case, 1, [("blackjax", 4096)]),
            "thesis-nuts": fits(thesis_case, 1, [("numpyro", 16)]),
            "effect-hmc": fits(effect_case, 900, [("blackjax", MANY)]),
            "own-matrix": fits(matrix_case),
            "projections-published": lambda: projection_checks(["knn", "rescaled-knn", "linear"], 30_000),
        }
        found |= {f"batch-{name}": single(check_batch, name, full) for name in BATCHES}
        found |= {f"command-{name}": single(check_command, name) for name in COMMANDS}
    return found


def run_part(name: str, checks: Callable[[], Iterable[Check]]) -> bool:
    """Print a line for each check, and return whether all passed. One that raises an error fails, and the rest run."""

    def report(passed: bool, line: str) -> bool:
        print(f"{'ok' if passed else 'FAILED':6} {name}: {line}", flush=True)
        return passed

    def attempt(check: Check) -> bool:
        try:
            return report(*check())
        except Exception, SystemExit:
            return report(False, traceback.format_exc())

    try:
        passed = [attempt(check) for check in checks()]
    except Exception:
        return report(False, traceback.format_exc())
    return all(passed)


def run_apart(name: str, full: bool) -> bool:
    """Run a part in a process of its own, and return whether it passed."""
    command = [sys.executable, "-m", __spec__.name, name, "--quiet", *["--full"] * full]
    if (status := subprocess.call(command, cwd=ROOT)) not in (0, 1):
        print(f"FAILED {name}: its process ended with status {status}", flush=True)
    return status == 0


def main() -> int:
    """Run the parts that the command line asks for, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="The parts to run. By default, all.")
    parser.add_argument("--full", action="store_true", help="Run an accelerator's cases on a CPU too.")
    parser.add_argument("--skip", nargs="+", default=[], metavar="PART", help="Leave these parts out.")
    parser.add_argument("--jobs", type=int, default=1, help="Run this many parts at once. They share the device.")
    parser.add_argument("--quiet", action="store_true", help="Print only the checks' lines.")
    given = parser.parse_args()
    # The commands, and parts that run at once, are other processes. They need room on the device too.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    logging.disable(logging.WARNING)
    device, full = jax.devices()[0], given.full or not fj.devices.on_cpu()
    known = parts(full)
    if not known.keys() >= {*given.parts, *given.skip}:
        parser.error(f"The parts are {', '.join(known)}.{'' if full else ' There are more with --full.'}")
    names = [name for name in given.parts or known if name not in given.skip]

    if not given.quiet:
        print(
            f"{len(fj.devices.in_use())} x {device.device_kind} ({device.platform}), jax {jax.__version__}", flush=True
        )
    if given.jobs > 1:
        with ThreadPoolExecutor(given.jobs) as pool:
            passed = list(pool.map(functools.partial(run_apart, full=full), names))
    else:
        passed = [run_part(name, known[name]) for name in names]
    if not given.quiet:
        print(f"{sum(passed)} of {len(passed)} parts passed.")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
