"""Test the hierarchical model on real races that it was not fitted to. It takes about twenty minutes.

FAIRJAX_DATA=folder python -m experiments.validation.races [STUDY ...]
"""

import logging
import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import special, stats

import fairjax as fj
from experiments.common.real_races import real_results
from fairjax.triathlon import HierarchicalFit, TriathlonFit
from fairjax.triathlon.core.scaling import CURVES
from fairjax.triathlon.hierarchical.cleaning import Field, clean

LEGS, FOLDS, FULL_RUN_KM = ["swim", "bike", "run"], 5, 42.2
RUNS = ("5km", "10km", "21.1km", "42.2km")
FORMATS = {5.0: "sprint", 10.0: "Olympic", 21.1: "half", 42.2: "full", 84.4: "double, triple", 126.6: "double, triple"}


def course(km: np.ndarray) -> dict[str, str]:
    return {leg: f"{value}km" for leg, value in zip(LEGS, km, strict=True)}


def fit(results: pd.DataFrame, curve: str | None = None) -> HierarchicalFit:
    return fj.triathlon.fit(results, curve=curve, reference=False)


def folds(results: pd.DataFrame) -> Iterator[tuple[pd.DataFrame, list[Field]]]:
    """Rows to fit and races to predict. An event is held out with all its years, and formats are spread evenly."""
    fields = clean(results, {}, True).fields
    lengths = pd.Series({field.event: field.km[2] for field in fields}).sample(frac=1, random_state=0)
    order = lengths.sort_values(kind="stable").index
    for fold in range(FOLDS):
        held = set(order[fold::FOLDS])
        yield results[~results["event"].isin(held)], [field for field in fields if field.event in held]


def densities(
    minutes: np.ndarray, mean: np.ndarray, sd: np.ndarray, shape: np.ndarray, loading: np.ndarray
) -> list[float]:
    """Under a mixture of races [draw, leg], the mean log-density of an athlete's legs together, and of each alone."""
    c = np.sign(shape) * np.sqrt(np.expm1(shape**2))
    ratio = np.maximum(1 + c * (minutes[:, None] - mean) / sd, 1e-300)
    z = np.log(ratio) / shape + shape / 2
    alone = stats.norm.logpdf(z) + np.log(c / shape / sd / ratio)
    matrix = loading[:, :, None] * loading[:, None] + np.eye(3) * (1 - loading[:, None] ** 2)
    copula = -(np.einsum("adj,djk,adk->ad", z, np.linalg.inv(matrix) - np.eye(3), z) + np.linalg.slogdet(matrix)[1]) / 2
    together = special.logsumexp(alone.sum(axis=2) + copula, axis=1, b=1 / len(mean))
    return [together.mean(), special.logsumexp(alone, axis=1, b=1 / len(mean)).sum(axis=1).mean()]


def thesis_races(thesis: TriathlonFit, km: np.ndarray) -> list[np.ndarray]:
    (tau1, tau2, beta, sigma2, alpha), knots = (np.array(thesis.curves.params)[:, ::32], thesis.curves.knots.T)
    mu = tau1 + (tau2 - tau1) * np.expm1(-beta * (km / 1.609344 - knots[0])) / np.expm1(-beta * (knots[1] - knots[0]))
    level = np.exp(mu + sigma2 / 2)
    return [level - alpha, level * np.sqrt(np.expm1(sigma2)), np.sqrt(sigma2), 0 * sigma2]


def scores(results: pd.DataFrame, curve: str | None, against_thesis: bool) -> pd.DataFrame:
    """A row for each held-out race."""
    rows = []
    for rest, held in folds(results):
        fitted = fit(rest, curve)
        used = np.concatenate([field.rows for field in clean(rest.reset_index(drop=True), {}, True).fields])
        thesis = fj.triathlon.fit(rest.iloc[used], model="thesis") if against_thesis else None
        for field in held:
            races, seen = fitted.new_races(course(field.km)), np.log(field.minutes.std(axis=0, ddof=1))
            lower, median, upper = np.quantile(races.log_sd, [0.05, 0.5, 0.95], axis=0)
            miss, sample = median - seen, field.minutes[:: max(len(field.minutes) // 200, 1)]
            row = {"format": FORMATS[field.km[2]], "covered": np.mean((lower < seen) & (seen < upper))}
            row |= {"SD error": np.abs(miss).mean()}
            row |= {"swim/run": miss[0] - miss[2], "bike/run": miss[1] - miss[2], "swim/bike": miss[0] - miss[1]}
            if thesis:
                drawn = np.exp(races.log_mean[::4]), np.exp(races.log_sd[::4]), races.shape[::4]
                row["density"], row["legs alone"] = densities(sample, *drawn, np.tanh(races.link[::4]))
                row["thesis density"] = densities(sample, *thesis_races(thesis, field.km))[0]
            rows.append(row)
    return pd.DataFrame(rows)


def curves(results: pd.DataFrame) -> None:
    """The curves on held-out events up to full distance."""
    shorter = results[results["run_km"] <= FULL_RUN_KM].reset_index(drop=True)
    for curve in CURVES:
        found = scores(shorter, curve, False)
        bias = 100 * np.expm1(found.groupby("format")[["swim/run", "bike/run", "swim/bike"]].mean()).abs().max(axis=1)
        print(
            curve, f"SD error {found['SD error'].mean():.4f}, worst ratio bias %", bias.round(0).to_dict(), flush=True
        )


def held_out(results: pd.DataFrame) -> None:
    """Coverage of 90% intervals for a race's SDs, the bias of their ratios in %, and an athlete's log-density."""
    found = scores(results, None, True)
    groups = pd.concat([found, found.assign(format="all")]).groupby("format")
    table = groups.mean().assign(races=groups.size())
    ratios = table.filter(like="/").columns
    table[ratios] = 100 * np.expm1(table[ratios])
    print(table.round(3).to_string(), flush=True)


def extrapolate(results: pd.DataFrame, longest: float, target: float) -> None:
    """Fit races whose run is at most `longest` km, and predict the typical SDs of longer ones up to `target`."""
    fields = clean(results, {}, True).fields
    sds = pd.DataFrame({(*field.km, field.name): field.minutes.std(axis=0, ddof=1) for field in fields})
    typical = sds.T.groupby(level=[0, 1, 2]).median()
    typical = typical[typical.index.get_level_values(2).to_series().between(longest, target).to_numpy()]
    for curve in CURVES:
        fitted, errors, widths = fit(results[results["run_km"] <= longest], curve), [], []
        for km, seen in typical.iterrows():
            lower, median, upper = np.quantile(fitted.new_races(course(km)).log_sd, [0.05, 0.5, 0.95], axis=0)
            errors.append(np.abs(median - np.log(seen)).mean())
            widths.append(round(float(np.exp(upper - lower).mean()), 2))
        print(curve, f"error {np.mean(errors[1:]):.3f}; upper over lower limit, by length: {widths}", flush=True)


def choice(results: pd.DataFrame) -> None:
    """Fitted up to half distance: the typical SDs at full. A fair course extrapolates, so this chooses the default."""
    extrapolate(results, 21.1, FULL_RUN_KM)


def extrapolation(results: pd.DataFrame) -> None:
    """Fitted up to full distance: the typical SDs of the double and triple iron races."""
    extrapolate(results, FULL_RUN_KM, np.inf)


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


def corruption(results: pd.DataFrame) -> None:
    """How far mat errors move the fair distances, in %, for three draws of the errors."""

    def swims_and_bikes(rows: pd.DataFrame) -> pd.DataFrame:
        fitted = fj.triathlon.fit(rows, reference=False, draws=1024)
        return pd.DataFrame({run: fitted.fair_distances({"run": run})["median"][:2] for run in RUNS})

    before = swims_and_bikes(results)
    for seed in (1, 2, 3):
        print((100 * (swims_and_bikes(corrupted(results, seed)) / before - 1)).round(2).to_string(), flush=True)


def answers(results: pd.DataFrame) -> None:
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
    studies = {study.__name__: study for study in (choice, curves, held_out, extrapolation, corruption, answers)}
    everything = real_results()
    for name in sys.argv[1:] or studies:
        print(f"\n{studies[name].__doc__}")
        studies[name](everything)
