"""The re-analysis's three tables and the original study's estimates, recomputed beside the printed values.

The study's two files are downloaded, or read from FAIRJAX_DATA. The women's figures were printed before a correction
to the data, so the re-analysis's tables are recomputed without it.
"""

import logging

import pandas as pd

import fairjax as fj
from experiments import ROOT

DATA = ROOT / "data"
COLUMNS = {
    "time": "time_minutes",
    "treatment": "vaporfly",
    "athlete": "match_name",
    "course": "marathon",
    "race": "year",
}
SEXES = ("men", "women")


def main() -> None:
    logging.getLogger("fairjax").setLevel(logging.ERROR)
    deviances = pd.read_csv(DATA / "reanalysis_deviance.csv", index_col="model")
    printed = pd.read_csv(DATA / "reanalysis_m4.csv", index_col=["sex", "quantity"])
    for sex in SEXES:
        results = fj.datasets.vaporfly(sex, corrected=False)
        fits = {model: fj.effects.fit(results, **COLUMNS, model=model) for model in deviances.index}
        found = pd.DataFrame({model: fit.deviance() for model, fit in fits.items()}).T
        print(f'\n{sex}: the printed "DIC" is the mean deviance')
        print(found.assign(printed=deviances[sex])[["printed", "mean_deviance", "dic"]].round(1).to_string())
        print(f"\n{sex}: m4 in minutes, with 95% limits")
        tables = {"printed": printed.loc[sex], "recomputed": fits["m4"].published_table()[printed.columns]}
        print(pd.concat(tables, axis="columns").round(4).to_string())

    rows = {}
    for sex in SEXES:
        for model in ("cornell", "cornell_first_version", "cornell_log", "m4", "default"):
            fit = fj.effects.fit(fj.datasets.vaporfly(sex), **COLUMNS, model=model)
            effect = fit.effect()
            minutes = (effect.iloc[0][["median_s", "lower_s", "upper_s"]] / 60).rename(lambda name: name[:-2])
            newcomer = effect["p_gain"].iloc[1] if len(effect) > 1 else None
            rows[sex, model] = {**minutes, "percent": effect["median_percent"].iloc[0], "newcomer gains": newcomer}
    print("\nThe effect on the corrected data, in minutes, with 90% limits")
    print(pd.DataFrame(rows).T.astype(float).round(3).to_string(na_rep="-"))


if __name__ == "__main__":
    main()
