"""A simulated marathon, to try things on."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairjax.reading import parse_duration
from fairjax.reading.cells.units import MARATHON_KM
from fairjax.reading.tables.splits import label

_MATS = (5, 10, 15, 20, MARATHON_KM / 2, 25, 30, 35, 40, MARATHON_KM)


def example_splits(
    runners: int = 2000, *, stopped: str | None = None, heat: float = 0.0, km: Sequence[float] = _MATS, seed: int = 0
) -> pd.DataFrame:
    """Simulate runners who tire at their own rates, and return their elapsed seconds at each mat.

    Args:
        runners: The number of runners.
        stopped: The time at which the race is stopped, such as `4:00:00`. There are no later times.
        heat: The share by which everyone has slowed by the finish, over and above their own tiring.
        km: The mats' distances, the last of which is the finish.
        seed: The random seed.
    """
    random, places = np.random.default_rng(seed), np.array(km, float)
    woman, age = random.random(runners) < 0.45, random.integers(18, 70, runners)
    pace = np.exp(5.68 + 0.1 * woman + 0.003 * (age - 40) + 0.15 * random.standard_normal(runners))
    tiring = random.gamma(1.5, np.where(woman, 0.09, 0.13)) + heat
    lengths = np.diff(places, prepend=0)
    along = (places - lengths / 2) / places[-1]
    drift = np.cumsum(
        np.sqrt(lengths / places[-1]) * (0.02 + 0.1 * along) * random.standard_normal((runners, len(km))), axis=1
    )
    logs = tiring[:, None] * along**2.5 + drift + 0.01 * random.standard_normal(drift.shape)
    elapsed = np.cumsum(pace[:, None] * np.exp(logs) * lengths, axis=1).round()
    if stopped is not None:
        elapsed[elapsed > parse_duration(stopped)] = np.nan
    people = {"bib": np.arange(1, runners + 1), "sex": np.where(woman, "F", "M"), "age": age}
    return pd.DataFrame(people | dict(zip(map(label, places), elapsed.T, strict=True)))
