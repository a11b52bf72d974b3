"""Time limits on a simulated field, against the same limits on the real finishers of each Ironman race.

FAIRJAX_DATA=folder python -m experiments.validation.cutoffs

The simulation is given each race's plain means and SDs, the reference's typical shapes and correlations, and no
transitions. The real side is counted here from the recorded times.
"""

import logging

import numpy as np
import pandas as pd

import fairjax as fj
from experiments.common.real_races import ironman_results
from fairjax.triathlon import cutoffs
from fairjax.triathlon.audit_measures import written
from fairjax.triathlon.core.race import Race
from fairjax.triathlon.hierarchical.cleaning import clean

LEGS, LEAST_FINISHERS = ["swim", "bike", "run"], 500
# In minutes from the start to the end of each leg.
LIMITS = {
    "half": {"usual": (70, 330, 510), "tighter": (60, 300, 450), "tightest": (50, 270, 420)},
    "full": {"usual": (140, 630, 1020), "tighter": (120, 570, 930), "tightest": (100, 510, 840)},
}


def compared(rows: pd.DataFrame, typical: Race, limits: tuple[int, ...]) -> dict[str, float]:
    """Give the real and the simulated percentage of one race's `rows` that miss the limits, and the errors in SD."""
    seconds = rows[[f"{leg}_s" for leg in LEGS]].to_numpy()
    elapsed = np.column_stack([rows["swim_s"], rows["swim_s"] + rows["t1_s"] + rows["bike_s"], rows["total_s"]])
    missed = (elapsed > 60 * np.array(limits)).any(axis=1)
    moments = np.log([seconds.mean(axis=0) / 60]), np.log([seconds.std(axis=0, ddof=1) / 60])
    cutoff = {key: f"{minutes}min" for key, minutes in zip(("swim", "bike_end", "total"), limits, strict=True)}
    table = cutoffs.simulated(Race(*moments, typical.shape, typical.link), LEGS, cutoff)
    real, simulated = 100 * missed.mean(), 100 * table.attrs["missed"]["median"]
    real_sd = seconds[~missed].std(axis=0, ddof=1)
    errors = 100 * np.abs(table.loc[LEGS, "sd_s_median"] / real_sd - 1)
    fall = 100 * np.mean(1 - real_sd / seconds.std(axis=0, ddof=1))
    return {"real": real, "simulated": simulated, "error": abs(simulated - real), "SD falls": fall, **errors}


def main() -> None:
    """Print the means over races: the shares that miss, and the absolute errors in the share and in each leg's SD."""
    logging.disable(logging.WARNING)
    frame, reference, found = ironman_results(), fj.triathlon.reference(), []
    typicals: dict[str, Race] = {}
    for field in clean(frame, {}, True).fields:
        rows = frame.iloc[field.rows].dropna(subset=["t1_s", "total_s"])
        if len(rows) >= LEAST_FINISHERS:
            if (length := rows["format"].iloc[0]) not in typicals:
                draws = reference.course(written(pd.Series(field.km, LEGS)))
                typicals[length] = Race(*(np.median(array, axis=0, keepdims=True) for array in draws))
            for name, limits in LIMITS[length].items():
                found.append({"format": length, "limits": name} | compared(rows, typicals[length], limits))
    groups = pd.DataFrame(found).groupby(["format", "limits"], sort=False)
    print(groups.mean().round(1).assign(races=groups.size()).to_string())


if __name__ == "__main__":
    main()
