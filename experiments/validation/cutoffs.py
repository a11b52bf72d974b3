"""Time limits on a simulated field, against the same limits on the real finishers of each race.

FAIRJAX_DATA=folder python -m experiments.validation.cutoffs

The simulation is given each race's plain means and SDs, the reference's typical shapes and correlations, and no
transitions. The real side is counted here from the recorded times. The simulation's two constants are chosen on Ironman
races up to `LAST_YEAR`. They are scored on the later ones, and on the sprint and Olympic races of other series.
"""

import functools
import logging
from typing import NamedTuple
from unittest import mock

import numpy as np
import pandas as pd

import fairjax as fj
from experiments.common.real_races import all_results
from fairjax.triathlon import cutoffs
from fairjax.triathlon.core.race import Race
from fairjax.triathlon.hierarchical.cleaning import clean
from fairjax.triathlon.result import written

LEGS, LEAST_FINISHERS, LAST_YEAR = ["swim", "bike", "run"], 200, 2022
UNSEEN = (0.001, 0.005, 0.01, 0.015, 0.02, 0.025, 0.035, 0.05)
# In minutes from the start to the end of each leg.
LIMITS = {
    "sprint": {"loose": (35, 105, 150), "tighter": (28, 85, 125), "tightest": (23, 72, 105)},
    "olympic": {"loose": (60, 170, 255), "tighter": (50, 145, 220), "tightest": (42, 130, 195)},
    "half": {"loose": (70, 330, 510), "tighter": (60, 300, 450), "tightest": (50, 270, 420)},
    "full": {"loose": (140, 630, 1020), "tighter": (120, 570, 930), "tightest": (100, 510, 840)},
}


class Real(NamedTuple):
    """A race's `seconds` in each leg and `elapsed` at its end [athlete, leg], and whether it is `held_out`."""

    format: str
    km: tuple[float, ...]
    seconds: np.ndarray
    elapsed: np.ndarray
    held_out: bool


def real_races() -> list[Real]:
    """Give every race of the four formats that has enough finishers with a first transition and a total."""
    frame, found = all_results(), []
    for field in clean(frame, {}, True).fields:
        rows = frame.iloc[field.rows].dropna(subset=["t1_s", "total_s"])
        if len(rows) >= LEAST_FINISHERS and (first := rows.iloc[0])["format"] in LIMITS:
            seconds = rows[[f"{leg}_s" for leg in LEGS]].to_numpy(float)
            elapsed = np.column_stack([seconds[:, 0], seconds[:, :2].sum(axis=1) + rows["t1_s"], rows["total_s"]])
            held_out = first["series"] != "ironman" or first["year"] > LAST_YEAR
            found.append(Real(first["format"], tuple(field.km), seconds, elapsed, bool(held_out)))
    return found


@functools.cache
def typical(km: tuple[float, ...]) -> Race:
    """Give the reference's median race [1, leg] on a course."""
    draws = fj.triathlon.reference().course(written(dict(zip(LEGS, km, strict=True))))
    return Race(*(np.median(array, axis=0, keepdims=True) for array in draws))


def compared(race: Real, limits: tuple[int, ...]) -> dict[str, float]:
    """Give the real and the simulated percentage of a race that misses the limits, and the errors in SD, in percent."""
    seconds, missed = race.seconds, (race.elapsed > 60 * np.array(limits)).any(axis=1)
    moments = np.log([seconds.mean(axis=0) / 60]), np.log([seconds.std(axis=0, ddof=1) / 60])
    cutoff = {key: f"{minutes}min" for key, minutes in zip(("swim", "bike_end", "total"), limits, strict=True)}
    table = cutoffs.simulated(Race(*moments, *typical(race.km)[2:]), LEGS, cutoff)
    real, simulated = 100 * missed.mean(), 100 * table.attrs["missed"]["median"]
    real_sd = seconds[~missed].std(axis=0, ddof=1)
    errors = 100 * np.abs(table.loc[LEGS, "sd_s_median"] / real_sd - 1)
    fall = 100 * np.mean(1 - real_sd / seconds.std(axis=0, ddof=1))
    return {"real": real, "simulated": simulated, "error": abs(simulated - real), "SD falls": fall, **errors}


def scored(races: list[Real]) -> pd.DataFrame:
    """Give a row of `compared` for each race and each of its format's limits."""
    return pd.DataFrame(
        {"format": race.format, "limits": name} | compared(race, limits)
        for race in races
        for name, limits in LIMITS[race.format].items()
    )


def transition_constant(races: list[Real]) -> float:
    """Give the median over races of a transition's mean seconds over the root of the legs' mean hours."""
    racing, total = np.array([(race.seconds.sum(axis=1).mean(), race.elapsed[:, -1].mean()) for race in races]).T
    return float(np.median((total - racing) / 2 / np.sqrt(racing / 3600)))


def main() -> None:
    """Print how the constants fit the earlier races, and then the means of `compared` over the races held out."""
    logging.disable(logging.WARNING)
    races = real_races()
    earlier, held_out = ([race for race in races if race.held_out == wanted] for wanted in (False, True))
    print(f"{len(earlier)} earlier races give a transition {transition_constant(earlier):.0f} s a root hour.")
    for unseen in UNSEEN:
        with mock.patch.object(cutoffs, "_UNSEEN", unseen):
            error = scored(earlier[::5])["error"].mean()
        print(f"With {unseen:.1%} of the tail unseen, every fifth of them has a mean error of {error:.2f} points.")
    groups = scored(held_out).groupby(["format", "limits"], sort=False)
    print(groups.mean().round(1).assign(races=groups.size()).to_string())


if __name__ == "__main__":
    main()
