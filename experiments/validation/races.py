"""Test the hierarchical model on real races that it was not fitted to. It takes about ten minutes.

FAIRJAX_DATA=folder python -m experiments.validation.races [STUDY ...]
"""

import functools
import logging
import sys
from collections.abc import Callable, Iterator, Sequence

import numpy as np
import pandas as pd

import fairjax as fj
from experiments.common.real_races import all_results, real_results
from fairjax.inference import Options
from fairjax.inference.plans import run_plan
from fairjax.triathlon import HierarchicalFit
from fairjax.triathlon.core.scaling import CURVES
from fairjax.triathlon.hierarchical import fitting, same_athletes
from fairjax.triathlon.hierarchical.cleaning import Cleaned, Field, clean

LEGS, FOLDS = ["swim", "bike", "run"], 5
HALF_KM, FULL_KM = np.array([1.9, 90, 21.1]), np.array([3.8, 180, 42.2])
RUNS = ("5km", "10km", "21.1km", "42.2km")
FORMATS = {5.0: "sprint", 10.0: "Olympic", 21.1: "half", 42.2: "full", 84.4: "double", 126.6: "triple"}


@functools.cache
def everything() -> tuple[pd.DataFrame, Cleaned]:
    """Return all the results and their races. Each race is cleaned on its own rows, so none learns from another."""
    frame = fj.read_results(all_results())
    return frame, clean(frame, {}, True)


def fit(keep: Callable[[Field], bool], curve: str | None = None) -> HierarchicalFit:
    """Fit some of the races, with no help from the reference."""
    frame, cleaned = everything()
    chosen = cleaned._replace(fields=[field for field in cleaned.fields if keep(field)])
    return run_plan(fitting.plan(frame, chosen, curve, False, {}, True), Options(progress=False))


def course(km: np.ndarray) -> dict[str, str]:
    return {leg: f"{value}km" for leg, value in zip(LEGS, km, strict=True)}


def log_sd(field: Field) -> np.ndarray:
    return np.log(field.minutes.std(axis=0, ddof=1))


def percent(logs: np.ndarray) -> str:
    return ", ".join(f"{value:+.1%}" for value in np.expm1(logs))


def resizing() -> None:
    """Fitted to 2022 and before: the SDs at the full of athletes who did both lengths in 2023 or 2024."""
    (frame, cleaned), earlier = everything(), fit(lambda field: field.year <= 2022)
    print("The growth of the SDs:", earlier.population.sd_growth.mean(axis=0).round(3), earlier.spec["pairs"], "pairs")
    later = [field for field in cleaned.fields if field.year in (2023, 2024)]
    minutes = np.concatenate([field.minutes for field in later])
    means = np.array([field.minutes.mean(axis=0) for field in later])
    pairs = same_athletes.pairs(frame, later)
    for name, chosen in {"both years": pairs, **dict(iter(pairs.groupby("year")))}.items():
        for centred in (True, False):
            offsets = [centred * means[chosen[f"race_{each}"]] for each in ("short", "long")]
            half, full = (
                minutes[chosen[f"row_{each}"]] - offset + offset.mean(axis=0)
                for each, offset in zip(("short", "long"), offsets, strict=True)
            )
            results = pd.DataFrame(60 * half, columns=[f"{leg}_s" for leg in LEGS])
            own = fj.triathlon.fit(results, reference=earlier, screen=False, distances=course(HALF_KM))
            seen = np.log(full.std(axis=0))
            missed = np.median(own.course(course(FULL_KM)).log_sd, axis=0) - seen
            entrants = [np.median(earlier.new_races(course(km)).log_sd, axis=0) for km in (HALF_KM, FULL_KM)]
            rules = np.log(half.std(axis=0)) - seen + [entrants[1] - entrants[0], np.log(FULL_KM / HALF_KM)]
            print(
                f"{name}, {len(half):,} pairs, {'centred' if centred else 'as timed'}: {percent(missed)};",
                f"by who enters {percent(rules[0])}; in proportion to distance {percent(rules[1])}",
            )


def folds() -> Iterator[list[Field]]:
    """Yield the races to hold out: short ones by their whole series, and the others by event with all its years."""
    fields = everything()[1].fields
    short = [field for field in fields if field.km[2] < HALF_KM[2]]
    for series in dict.fromkeys(field.series for field in short):
        yield [field for field in short if field.series == series]
    longer = [field for field in fields if field.km[2] >= HALF_KM[2]]
    lengths = pd.Series({field.event: field.km[2] for field in longer}).sample(frac=1, random_state=0)
    order = lengths.sort_values(kind="stable").index
    for fold in range(FOLDS):
        yield [field for field in longer if field.event in order[fold::FOLDS]]


def scores(held: Sequence[Field], curve: str | None = None) -> Iterator[dict[str, object]]:
    """Fit without some races, and yield a row for each of their legs. Short races take their whole series with them."""
    events, series = {field.event for field in held}, {field.series for field in held if field.km[2] < HALF_KM[2]}
    fitted = fit(lambda field: field.event not in events and field.series not in series, curve)

    @functools.cache
    def predicted(*km: float) -> tuple[np.ndarray, np.ndarray]:
        distances = course(np.array(km))
        races = fitted.new_races(distances), fitted.course(distances, present=distances)
        return tuple(np.quantile(each.log_sd, [0.05, 0.5, 0.95], axis=0) for each in races)

    for field in held:
        new, typical = (each - log_sd(field) for each in predicted(*field.km))
        for index, leg in enumerate(LEGS):
            row = dict(zip(("lower", "error", "upper"), typical[:, index], strict=True))
            yield row | {"format": FORMATS[field.km[2]], "leg": leg, "covered": new[0, index] < 0 < new[2, index]}


def held_out() -> None:
    """The typical race's SD and its 90% limits over each format's median, and the coverage of a new race's interval."""
    found = pd.DataFrame([row for held in folds() for row in scores(held)])
    for name in FORMATS.values():
        rows = found[found["format"] == name]
        medians = rows.groupby("leg", sort=False)[["error", "lower", "upper"]].median()
        limits = "; ".join(percent(row) for row in medians[["lower", "upper"]].to_numpy())
        print(f"{name} | {len(rows) // 3} | {percent(medians['error'])} | {limits} | {rows['covered'].mean():.1%}")
    print(f"all | {len(found) // 3} | {found['covered'].mean():.1%}", flush=True)


def plain() -> None:
    """How far the reported SD of a race of over 1,000 finishers is from the plain one: fitted with all, and alone."""
    frame, cleaned = everything()
    large = [field for field in cleaned.fields if len(field.rows) > 1000]
    together = fit(lambda _: True).races()["sd_s"].unstack()[LEGS].loc[[field.name for field in large]]
    plans = (fitting.plan(frame, cleaned._replace(fields=[field]), None, None, {}, True) for field in large)
    alone = [np.median(run_plan(plan, Options()).course().log_sd, axis=0) for plan in plans]
    for reported in (np.log(together / 60), alone):
        gaps = np.abs(np.expm1(np.array(reported) - [*map(log_sd, large)]))
        print(f"{len(large)} races: median {np.median(gaps):.2%}, largest {gaps.max():.2%}", flush=True)


def extrapolation() -> None:
    """The mean absolute log error of longer formats' median SDs: fitted up to half, and up to full distance."""
    fields = everything()[1].fields
    medians = pd.DataFrame([*map(log_sd, fields)]).groupby([(*field.km,) for field in fields].__getitem__).median()
    for curve in CURVES:
        for longest, target in ((HALF_KM[2], FULL_KM[2]), (FULL_KM[2], np.inf)):
            fitted = fit(lambda field, longest=longest: field.km[2] <= longest, curve)
            errors = [
                np.median(fitted.new_races(course(km)).log_sd, axis=0) - seen
                for km, seen in medians.iterrows()
                if longest < km[2] <= target
            ]
            print(f"{curve}, up to a run of {longest} km: {np.abs(errors).mean():.3f}", flush=True)


def corrupted(results: pd.DataFrame, seed: int) -> pd.DataFrame:
    """1% of times spoiled: a mat that fires early or late, a time off by up to three times, or a time of day."""
    random, columns = np.random.default_rng(seed), [f"{leg}_s" for leg in LEGS]
    times, totals = results[columns].to_numpy().copy(), results["total_s"].to_numpy().copy()
    row, leg = np.nonzero((random.random(times.shape) < 0.01) & ~np.isnan(times))
    kind, neighbour = random.integers(3, size=len(row)), np.where(leg == 2, 1, leg + 1)
    wrong = np.where(
        kind == 2,
        7 * 3600 + np.nancumsum(times, axis=1)[row, leg],
        times[row, leg] * 3 ** random.uniform(-1, 1, len(row)),
    )
    change = np.round(wrong) - times[row, leg]
    times[row, leg] += change
    times[row, neighbour] -= change * (kind == 0)
    totals[row] += change * (kind == 1)
    return results.assign(total_s=totals, **dict(zip(columns, times.T, strict=True)))


def corruption() -> None:
    """How far mat errors move the fair distances, in %, for three draws of the errors in each set of results."""

    def swims_and_bikes(rows: pd.DataFrame) -> pd.DataFrame:
        fitted = fj.triathlon.fit(rows, progress=False)
        return pd.DataFrame({run: fitted.fair_distances({"run": run})["median"][:2] for run in RUNS})

    for results in (real_results(), everything()[0]):
        before = swims_and_bikes(results)
        for seed in (1, 2, 3):
            print((100 * (swims_and_bikes(corrupted(results, seed)) / before - 1)).round(2).to_string(), flush=True)


def answers() -> None:
    """The fair swim and bike in km, under each curve's reference fit."""
    for curve in CURVES:
        for run in RUNS:
            table = fj.triathlon.reference(curve).fair_distances({"run": run})[:2]
            print(
                curve,
                run,
                *(f"{row.median:.3g} ({row.lower:.3g} to {row.upper:.3g})" for row in table.itertuples()),
                sep=" | ",
            )


if __name__ == "__main__":
    logging.getLogger("fairjax").setLevel(logging.ERROR)
    studies = {study.__name__: study for study in (resizing, held_out, plain, extrapolation, corruption, answers)}
    for name in sys.argv[1:] or studies:
        print(f"\n{studies[name].__doc__}")
        studies[name]()
