"""Simulated races, and the hierarchical model's densities by SciPy, written straight from its equations."""

import numpy as np
import pandas as pd
from scipy import stats

LEGS = ["swim", "bike", "run"]
COURSES = np.array([[0.75, 20, 5], [1.5, 40, 10], [1.9, 90, 21.1], [3.8, 180, 42.2]])
OLYMPIC = {"swim": "1.5km", "bike": "40km", "run": "10km"}
# At the Olympic distances, in minutes.
MEAN, SD = np.array([33.0, 80, 54]), np.array([5.0, 9, 9])
MEAN_EXPONENT, SD_EXPONENT = np.array([1.0, 1.05, 1.15]), np.array([0.9, 1.1, 1.25])
SHAPE, LOADING = np.array([0.25, -0.15, 0.3]), np.array([0.65, 0.9, 0.8])


def correlations(loading):
    return np.outer(loading, loading) + np.diag(1 - loading**2)


def times(random, count, mean=MEAN, sd=SD, shape=SHAPE, loading=LOADING):
    z = random.multivariate_normal(np.zeros(len(mean)), correlations(loading), count)
    return mean + sd * np.expm1(shape * z - shape**2 / 2) / (np.sign(shape) * np.sqrt(np.expm1(shape**2)))


def log_likelihood(minutes, mean, sd, shape, loading):
    """A Gaussian copula over SciPy's lognormals, mirrored where the shape is negative."""
    sign, level = np.sign(shape), sd / np.sqrt(np.expm1(shape**2))
    margins = stats.lognorm(np.abs(shape), sign * mean - level, level * np.exp(-(shape**2) / 2))
    z = sign * np.log((sign * minutes - sign * mean + level) / level / np.exp(-(shape**2) / 2)) / np.abs(shape)
    copula = stats.multivariate_normal(cov=correlations(loading)).logpdf(z).sum() - stats.norm.logpdf(z).sum()
    return margins.logpdf(sign * minutes).sum() + copula


def frame(minutes, km=COURSES[1], legs=LEGS, **more):
    columns = {f"{leg}_s": np.round(60 * column) for leg, column in zip(legs, minutes.T, strict=True)}
    return pd.DataFrame(columns | {f"{leg}_km": float(d) for leg, d in zip(legs, km, strict=True)} | more)


def season(seed, events=16, years=2, athletes=300):
    random, frames = np.random.default_rng(seed), []

    def effect(field, own):
        return random.normal(0, field) + random.normal(0, own, 3)

    for event in range(events):
        km, u, v = COURSES[event % 4], effect(0.03, 0.02), effect(0.08, 0.05)
        for year in range(years):
            faster, ratio = np.exp(u + effect(0.015, 0.01)), km / COURSES[1]
            sd = SD * ratio**SD_EXPONENT * faster * np.exp(v + effect(0.04, 0.025))
            minutes = times(random, athletes, MEAN * ratio**MEAN_EXPONENT * faster, sd)
            frames.append(frame(minutes, km, race=f"Event {event} {2020 + year}"))
    return pd.concat(frames, ignore_index=True)
