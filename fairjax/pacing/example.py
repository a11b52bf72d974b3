"""A simulated marathon and a simulated triathlon, to try things on."""

from collections.abc import Sequence
from typing import Any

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


def example_triathlon(
    athletes: int = 1500, *, stopped: str | None = None, races_before: int = 3, seed: int = 0
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Simulate a triathlon of 1.9, 90 and 21.1 km with mats within its legs, and the athletes' earlier races.

    Args:
        athletes: The number of athletes, of whom a few drop out.
        stopped: The time since the first start at which the race is seen, such as `4:00:00`. There are no later times.
        races_before: The number of earlier races, each of which a quarter of the athletes entered.
        seed: The random seed.

    Returns:
        Today's starts and elapsed times; and the earlier races, with each part's own seconds.
    """
    random = np.random.default_rng(seed)
    woman, age = random.random(athletes) < 0.25, random.integers(20, 66, athletes)
    fitness = 0.06 * woman + 0.003 * (age - 40) + 0.1 * random.standard_normal(athletes)
    talent = np.outer([1, 2, 0.8, 2, 1.3], fitness) + np.c_[[0.12, 0.2, 0.04, 0.2, 0.07]] * random.standard_normal(
        (5, athletes)
    )

    def race() -> tuple[Any, Any]:
        course, day = (
            np.c_[[0.06, 0.2, 0.04, 0.2, 0.03]] * random.standard_normal((5, 1)),
            random.normal(0, 0.025, athletes),
        )
        logs = talent + course + day + np.c_[[0.05, 0.15, 0.03, 0.2, 0.03]] * random.standard_normal((5, athletes))
        logs[4] += (fading := random.gamma(1.5, 0.05, athletes))
        return (np.c_[[2350, 320, 10_900, 260, 7300]] * np.exp(logs)).round(), fading

    people = {"athlete": np.arange(1, athletes + 1), "sex": np.where(woman, "F", "M"), "age": age}
    earlier = []
    for number in range(races_before):
        parts = dict(zip(("swim_s", "t1_s", "bike_s", "t2_s", "run_s"), race()[0], strict=True))
        about = {"race": f"Race {number + 1}", "date": f"{2023 + number}-06-01", "format": "half", "status": "finished"}
        table = pd.DataFrame({"athlete": people["athlete"], **about, **parts, "total_s": sum(parts.values())})
        earlier.append(table[random.random(athletes) < 0.25])

    (swim, t1, bike, t2, run), fading = race()
    halves = bike * random.normal(0.49, 0.008, athletes), run * (0.495 - fading / 4 + random.normal(0, 0.008, athletes))
    segments = [swim, t1, halves[0], bike - halves[0], t2, halves[1], run - halves[1]]
    elapsed, delay = np.cumsum(segments, axis=0).round(), 300 * random.integers(6, size=athletes)
    # The slow are the likeliest to stop, at any point after the swim.
    stops = np.where(random.random(athletes) < 0.03 * np.exp(6 * fitness), random.integers(1, 7, athletes), 7)
    hidden = (np.arange(7)[:, None] >= stops) | (elapsed + delay > (parse_duration(stopped) if stopped else np.inf))
    mats = dict(
        zip(
            ("swim", "t1", "bike 45km", "bike", "t2", "run 10.55km", "run"),
            np.where(hidden, np.nan, elapsed),
            strict=True,
        )
    )
    today = pd.DataFrame(people | {"start": [f"07:{minutes:02}:00" for minutes in delay // 60]} | mats)
    return today, pd.concat(earlier, ignore_index=True)
