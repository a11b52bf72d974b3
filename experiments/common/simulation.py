"""Simulated results: triathlons from the thesis's Tables 3.1 and 4.5, and marathons run with and without a shoe."""

import functools
from typing import Any

import jax
import numpy as np
import pandas as pd

import fairjax as fj
from experiments import ROOT
from fairjax.reading import KM_PER_MILE
from fairjax.triathlon import core
from fairjax.triathlon.thesis import published

DESIGN = ROOT / "data" / "thesis_table_3_1.csv"
SHOE_COLUMNS: dict[str, Any] = {
    "time": "time_s",
    "treatment": "shoe",
    "athlete": "athlete",
    "course": "course",
    "race": "year",
}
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
    """Results under the default model with `SHOE_TRUTH`. A few athletes race often, and the shoe spreads."""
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
    seed: Any, events: int, athletes: int = 500, population: Any = None, courses: Any = COURSES_KM
) -> tuple[pd.DataFrame, pd.Series]:
    """Races drawn from a population, by default the reference fit's means; and those means that hold for any pivot."""
    reference, means = _reference()
    population = population or jax.tree.map(lambda draws: draws.mean(axis=0), reference.population)
    keys, km = jax.random.split(jax.random.key(seed), events), np.resize(np.array(courses, float), (events, 3))
    seconds = np.rint(60 * np.asarray(_minutes(keys, km, population, reference.axes, athletes))).reshape(-1, 3)
    columns = {f"{leg}_s": times for leg, times in zip(reference.legs, seconds.T, strict=True)}
    columns["race"] = np.repeat([f"event {event}" for event in range(events)], athletes)
    columns |= {f"{leg}_km": lengths.repeat(athletes) for leg, lengths in zip(reference.legs, km.T, strict=True)}
    return pd.DataFrame(columns), means


@functools.cache
def _reference() -> tuple[Any, pd.Series]:
    reference = fj.triathlon.reference()
    return reference, reference.summary()["mean"].filter(regex="exponent|shape$|link$")


@functools.partial(jax.jit, static_argnums=4)
def _minutes(keys: jax.Array, km: jax.Array, population: Any, axes: Any, athletes: int) -> jax.Array:
    def one(key: jax.Array, km: jax.Array) -> jax.Array:
        keys = jax.random.split(key, 1 + athletes)
        log_means, log_sds = (core.scaling.log_size(curve, km) for curve in core.hierarchy.curves(population, axes))
        race = core.hierarchy.draw_race(keys[0], population, log_means, log_sds)
        return jax.vmap(core.race.simulate_athlete, (0, None))(keys[1:], race)

    return jax.vmap(one)(keys, km)
