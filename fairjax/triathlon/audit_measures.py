"""What an audit measures in each leg, draw by draw, and where that stands among other races. It compiles nothing."""

import math
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.inference.intervals import interval
from fairjax.reading.tables.tidy import sport
from fairjax.triathlon.core import race
from fairjax.triathlon.hierarchical.result import HierarchicalFit
from fairjax.triathlon.result import written

# The draws [draw, leg] of `mean_s`, `sd_s`, `share` and `places_percent`.
Measures = dict[str, Floats]
# One common factor can give any three legs their correlations, but not more.
MOST_LEGS_OF_ONE_FACTOR = 3
_RESAMPLES = 2000
_erf = np.vectorize(math.erf, otypes=[float])


def of_races(races: race.Race) -> Measures:
    """Measure the draws [draw, leg] of a race, with the correlations that its model gives."""
    log_mean, log_sd, shape, link = (np.asarray(array, float) for array in races)
    sd = 60 * np.exp(log_sd)
    return {"mean_s": 60 * np.exp(log_mean), "sd_s": sd, **_weights(sd, race.correlation(shape, link))}


def of_times(times: Floats, seed: int) -> Measures:
    """Give `share` and `places_percent` from the covariance of `times` [athlete, leg], for each bootstrap resample."""
    random, count = np.random.default_rng(seed), len(times)
    centred, covariance = times - times.mean(axis=0), np.empty((_RESAMPLES, times.shape[1], times.shape[1]))
    for index in range(_RESAMPLES):
        resample = centred.take(random.integers(count, size=count), axis=0)
        mean = np.ones(count) @ resample / count
        covariance[index] = resample.T @ resample / count - np.outer(mean, mean)
    # In a tiny field, a resample may have only one time for some leg.
    sd = np.sqrt(np.maximum(covariance.diagonal(axis1=1, axis2=2), 1e-12))
    return _weights(sd, covariance / (sd[:, :, None] * sd[:, None, :]))


def _weights(sd: Floats, correlations: Floats) -> Measures:
    """Give each leg's share, and the percent of places that a median athlete gains by one SD, were totals normal."""
    total_sd = np.sqrt(np.einsum("di,dij,dj->d", sd, correlations, sd))
    return {"share": race.shares(sd, correlations), "places_percent": 50 * _erf(sd / total_sd[:, None] / math.sqrt(2))}


def summarise(found: Measures, legs: Sequence[str], level: float) -> pd.DataFrame:
    """Give a row for each leg, with the `_median`, `_lower` and `_upper` of each measure."""
    columns = {f"{name}_{key}": value for name in found for key, value in interval(found[name].T, level).items()}
    return pd.DataFrame(columns, pd.Index(legs, name="leg"))


def like_legs(km: pd.Series, population: HierarchicalFit) -> list[str]:
    """Name the legs, of a race with these distances `km`, that can be compared with the population's.

    Such a leg is the same sport at the same place in the race, so that athletes come to it about as tired. A race with
    a leg of no distance, or with a sport twice where the population has it once, is another kind of event altogether.
    """
    legs = list(km.index)
    if km.isna().any() or (len({*map(sport, legs)}) < len(legs) and legs != population.legs):
        return []
    pairs = zip(legs, population.legs, strict=False)
    return [leg for leg, other in pairs if population.source_of(leg) == other]


def among_others(population: HierarchicalFit, km: pd.Series, own: pd.DataFrame | None) -> pd.DataFrame:
    """Give each leg's `typical_` SD and share in other races of these distances, and NaN where there are none like it.

    With the race's `own` table from `summarise`, there is also its `_percentile` among them. A share depends on every
    leg, so it is compared only if the race has just the population's.
    """
    names = ["typical_sd_s", "typical_share", "sd_s_percentile", "share_percentile"]
    table = pd.DataFrame(math.nan, km.index, names)
    if like := like_legs(km, population):
        others = of_races(population.for_legs(like).new_races(written(km[like])))
        for name in ("sd_s", "share") if len(like) == len(km) == len(population.legs) else ("sd_s",):
            table.loc[like, f"typical_{name}"] = np.median(others[name], axis=0)
            if own is not None:
                smaller = others[name] < own.loc[like, f"{name}_median"].to_numpy()
                table.loc[like, f"{name}_percentile"] = 100 * smaller.mean(axis=0)
    return table
