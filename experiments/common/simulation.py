"""Simulated results: triathlons from the thesis's Tables 3.1 and 4.5, and marathons run with and without a shoe."""

import functools
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

import fairjax as fj
from experiments import ROOT
from fairjax.reading import KM_PER_MILE
from fairjax.triathlon import core
from fairjax.triathlon.core.hierarchy import Scales
from fairjax.triathlon.hierarchical.priors import name_of
from fairjax.triathlon.hierarchical.summaries import PARTS
from fairjax.triathlon.thesis import published

DESIGN = ROOT / "data" / "thesis_table_3_1.csv"
SHOE_COLUMNS: dict[str, Any] = {
    "time": "time_s",
    "treatment": "shoe",
    "athlete": "athlete",
    "course": "course",
    "race": "year",
}
LEGS = ("swim", "bike", "run")
COURSES_KM = ((0.75, 20, 5), (1.5, 40, 10), (1.9, 90, 21.1), (3.8, 180, 42.2))
# Near what the Vaporfly study's men show, under the names of the default model's parameters.
SHOE_TRUTH = {
    "intercept_s": 8400.0,
    "effect_s": -180.0,
    "sd_athlete_s": 250.0,
    "sd_course_s": 110.0,
    "sd_race_s": 110.0,
    "sd_athlete_slope_s": 70.0,
    "sd_course_slope_s": 50.0,
    "sd_resid_s": 245.0,
}


def simulated_results(seed: int, scale: float = 1.0) -> pd.DataFrame:
    """A tidy frame with `scale` times the thesis's athletes, timed to the second."""
    design = pd.read_csv(DESIGN)
    rows = design.loc[design.index.repeat(np.ceil(design["athletes"] * scale).astype(int))]
    frame = pd.DataFrame({"race": [f"simulated-{index + 1}" for index in rows.index]})
    keys = jax.random.split(jax.random.key(seed), len(published.MEANS))
    for key, (leg, params) in zip(keys, published.MEANS.items(), strict=True):
        miles = rows[f"{leg}_mi"].to_numpy()
        minutes = jax.jit(core.simulate)(key, core.Leg(params, core.THESIS_PRIORS[leg].knots), miles)
        frame[f"{leg}_km"] = (miles * KM_PER_MILE).round(4)
        frame[f"{leg}_s"] = np.rint(60 * np.asarray(minutes)).astype(int)
    return frame


def simulated_marathons(
    seed: Any, rows: int, athletes: int, courses: int, years: int, **changes: float
) -> pd.DataFrame:
    """Results under the additive model with `SHOE_TRUTH`. A few athletes race often, and the shoe spreads."""
    truth, random = SHOE_TRUTH | changes, np.random.default_rng(seed)
    keenness = random.exponential(size=athletes)
    athlete = np.sort(np.r_[np.arange(athletes), random.choice(athletes, rows - athletes, p=keenness / keenness.sum())])
    course, year = random.integers(courses, size=rows), random.integers(years, size=rows)
    shoe = random.random(rows) < 0.1 + 0.5 * (year + 0.5) / years

    def term(name: str, level: np.ndarray) -> np.ndarray:
        return random.normal(0, truth[f"sd_{name}_s"], level.max() + 1)[level]

    base = (
        truth["intercept_s"] + term("athlete", athlete) + term("course", course) + term("race", course * years + year)
    )
    effect = truth["effect_s"] + term("athlete_slope", athlete) + term("course_slope", course)
    seconds = np.rint(base + effect * shoe + term("resid", np.arange(rows))).astype(int)
    names = {
        "athlete": [f"A{number + 1:05}" for number in athlete],
        "course": [f"Course {number + 1:02}" for number in course],
    }
    return pd.DataFrame(names | {"year": 2015 + year, "shoe": shoe, "time_s": seconds})


def simulated_races(
    seed: Any,
    events: int,
    athletes: int = 500,
    parameters: Mapping[str, Any] | None = None,
    courses: Any = COURSES_KM,
    years: int = 1,
    series: int = 1,
) -> tuple[pd.DataFrame, pd.Series]:
    """Draw races from the hierarchical model's equations. The events take the courses in turn, and then the series.

    The `parameters` go by name, with levels at the reference's pivots. By default they are the reference's means.

    Returns:
        The results, and the reference's means of those parameters that hold for any pivot.
    """
    means, pivot, table = _reference()
    truth, random = parameters or means, np.random.default_rng(seed)
    event = np.arange(events).repeat(years)
    course, of_series = event % len(courses), event // len(courses) % series
    km = np.array(courses, float)[course]

    def trend(part: str) -> np.ndarray:
        return truth[name_of(part, "level")] + truth.get(f"{part}_exponent", 0) * np.log(km / pivot)

    def effects(shared: Any, own: Any, index: np.ndarray) -> np.ndarray:
        z = random.standard_normal((index.max() + 1, 4))[index]
        return shared * z[:, :1] + own * z[:, 1:]

    def summaries(part: str) -> np.ndarray:
        field, scatter, alike, short, field_short, series_field, series_scatter, departure = (
            truth[f"{part}_{role}"] for role in Scales._fields[:-1]
        )
        minutes = np.exp(trend("mean")).sum(axis=1, keepdims=True)
        own = alike**0.5 * effects(field, scatter, event) + (1 - alike) ** 0.5 * effects(
            field, scatter, np.arange(len(km))
        )
        wider = np.hypot(1, field_short / minutes)
        values = trend(part) + effects(1, 1, course) * wider * departure / 2**0.5 + np.hypot(1, short / minutes) * own
        return values + (series > 1) * effects(series_field * wider, series_scatter, of_series)

    races = zip(*map(summaries, PARTS), strict=True)
    seconds = np.rint(60 * np.concatenate([_minutes(random, athletes, *race) for race in races]))
    names = [f"series {s}/event {e} {2020 + n % years}" for n, (s, e) in enumerate(zip(of_series, event, strict=True))]
    columns = {f"{leg}_s": times for leg, times in zip(LEGS, seconds.T, strict=True)} | {
        "race": np.repeat(names, athletes)
    }
    columns |= {f"{leg}_km": lengths.repeat(athletes) for leg, lengths in zip(LEGS, km.T, strict=True)}
    return pd.DataFrame(columns), table


@functools.cache
def _reference() -> tuple[dict[str, Any], np.ndarray, pd.Series]:
    reference = fj.triathlon.reference()
    means = {name: draws.mean(axis=0) for name, draws in reference.population._asdict().items()}
    return means, reference.entrants.of_legs("pivot_km"), reference.summary()["mean"].filter(regex="exponent|shape$")


def _minutes(random: np.random.Generator, athletes: int, *summaries: np.ndarray) -> np.ndarray:
    """Draw times [athlete, leg] from shifted lognormals with a race's log means, log SDs, shapes and link scores."""
    log_mean, log_sd, shape, score = summaries
    c, correlation = np.sign(shape) * np.sqrt(np.expm1(shape**2)), np.tanh(np.add.outer(score, score) / 2)
    np.fill_diagonal(correlation, 1)
    values, vectors = np.linalg.eigh(np.log1p(correlation * np.outer(c, c)) / np.outer(shape, shape))
    z = (random.standard_normal((athletes, len(c))) * np.sqrt(np.abs(values))) @ vectors.T
    return np.exp(log_mean) + np.exp(log_sd) * np.expm1(shape * z - shape**2 / 2) / c
