"""The accelerator check's fits and projections of simulated data, each beside the truth and the CPU's."""

import functools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import jax
import numpy as np
import numpyro
import pandas as pd
from numpyro import distributions

import fairjax as fj
from experiments.common import careers
from experiments.common.form import simulated_form
from experiments.common.simulation import (
    simulated_races,
    simulated_results,
)
from experiments.common.timing import seconds
from fairjax.triathlon.thesis import published

# Limits: in posterior SDs from the truth, and in Monte Carlo standard errors from the CPU's means and answers.
MAX_FROM_TRUTH, MAX_FROM_CPU = 4.0, 4.5
RIEGEL_TRUTH = pd.Series({"level": 1.5, "exponent": 1.06, "sigma": 0.1})
MANY = fj.devices.ACCELERATOR_CHAINS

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
    """Drawing every athlete's own effect takes a minute at a million rows, so there it is left out."""
    own = [fit.effect_by("athlete")[:20]] if len(fit.coords["athlete"]) < 1_000 else []
    return pd.concat([fit.effect(), *own]).rename(columns=lambda name: name.removesuffix("_s"))


def predicted_times(fit: Any) -> pd.DataFrame:
    table = fit.predict(pd.DataFrame({"runner": fit.coords["runner"][:20], "race": fit.coords["race"][-1]}))
    return table.rename(columns={"predicted_s": "median", "lower_s": "lower", "upper_s": "upper"})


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


def effect_case(rows: int, settings: Sequence[tuple[str | None, int]], residuals: str = "skewed") -> Case:
    """Return the shoe model's case. With a million rows it has 20,000 race days, and uses conjugate gradients."""
    results = careers.simulated_study(1, rows // 3, rows, courses=max(rows // 250, 8))
    fit = functools.partial(fj.effects.fit, results, **careers.COLUMNS, model="log", residuals=residuals)
    # The skewed model's residual scale, and so its weakest SDs, are not those of these normal residuals.
    sds = {name: sd for name, sd in careers.SDS.items() if residuals == "normal" or name in ("course", "race")}
    truth = pd.Series({"effect": -0.02} | {f"sd_{name}": sd for name, sd in sds.items()})
    return Case(f"effect, {residuals}, {rows:,}", fit, truth, effects, settings)


def mixed_case(rows: int) -> Case:
    """Return the case of a formula with correlated slopes, whose thousand race days are factorised."""
    results = careers.simulated_study(1, rows // 3, rows, courses=200, course_slope=0).astype({"shoe": float})
    fit = functools.partial(fj.mixed.fit, "log(time_s) ~ shoe + (1 + shoe | athlete) + (1 | course/year)", results)
    truth = pd.Series({"shoe": -0.02, "sd_athlete": careers.SDS["athlete"], "sigma": careers.SDS["resid"]})
    return Case(f"mixed, {rows:,}", fit, truth, lambda fit: limits(fit.draws["shoe"]), [(None, 16)])


def handicap_case(rows: int) -> Case:
    """Return the case of drifting form, with about this many results."""
    times, truth = simulated_form(rows // 10, min(rows // 35, 1000), rows, seed=1)
    fit = functools.partial(fj.handicap.fit, times)
    return Case(f"handicap, {len(times):,}", fit, truth.filter(like="sd_"), predicted_times, [(None, 16)])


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


def live_check(athletes: int) -> tuple[bool, str]:
    """Project a triathlon with careers by the fit that ships, and compare every live answer with the CPU's."""
    today, earlier = fj.pacing.example_triathlon(athletes, stopped="5:00:00")
    fit = fj.pacing.fit(distances={"swim": "1.9km", "bike": "90km", "run": "21.1km"})
    race, known = fit.read(today), fj.pacing.read_careers(earlier)

    def answers() -> list[pd.Series]:
        live = fit.live(race, careers=known, cutoffs={"finish": "7:00:00"})
        live.arrivals(), live.overdue(), live.flow()
        return [live.table[name] for name in ("finish_s", "next_s", "p_finish", "p_cutoff_run")]

    found, took = answers(), seconds(answers, 3)
    with fj.devices.host_cpu():
        expected, cpu = answers(), seconds(answers, 3)
    finish, following, *chances = ((a - b).abs().mean() for a, b in zip(found, expected, strict=True))
    return max(finish, following) < 2 and max(chances) < 0.002, (
        f"{athletes:,} athletes with every output in {took:.2f} s (CPU {cpu:.2f} s), {finish:.2f} s from the CPU's "
        f"finishes and {max(chances):.4f} from its chances"
    )
