"""Ten-fold cross-validation of the handicaps on a real club's results under FAIRJAX_DATA."""

import numpy as np
import pandas as pd

import fairjax as fj
from experiments import real_data

FOLDS = 10


def by_medians(known: pd.DataFrame, held: pd.DataFrame) -> pd.Series:
    """As clubs do it: a runner's mean ratio to the median time, times the race's median."""
    medians = known.groupby("race")["time_s"].median()
    ratios = (known["time_s"] / known["race"].map(medians)).groupby(known["runner"]).mean()
    return held["runner"].map(ratios) * held["race"].map(medians)


def scores(times: pd.DataFrame, seed: int) -> pd.DataFrame:
    """Mean absolute error in percent, and coverage, over results whose runner has another to go by."""
    times = times[times.groupby("runner")["race"].transform("size") > 1].astype({"runner": str})
    fold, parts = np.random.default_rng(seed).permutation(len(times)) % FOLDS, []
    for index in range(FOLDS):
        known = times[fold != index]
        held = times[(fold == index) & times["runner"].isin(known["runner"])][["runner", "race", "time_s"]]
        parts.append(held.assign(model="race medians", predicted_s=by_medians(known, held)))
        for model in ("published", "default"):
            predicted = fj.handicap.fit(known, model).predict().drop(columns="time_s")
            parts.append(held.merge(predicted).assign(model=model))
    rows = pd.concat(parts, ignore_index=True)
    rows["error_percent"] = 100 * (rows["predicted_s"] / rows["time_s"] - 1).abs()
    rows["coverage"] = (
        rows["time_s"].between(rows["lower_s"], rows["upper_s"]).where(rows["lower_s"].notna()).astype(float)
    )
    return rows.groupby("model", sort=False)[["error_percent", "coverage"]].mean()


if __name__ == "__main__":
    fife = pd.read_csv(real_data() / "handicap" / "fife_2023_2026.csv")
    print(pd.concat({f"seed {seed}": scores(fife, seed) for seed in range(3)}).round(3))
