"""Test the differences by sex and age group on events that they were not measured on. It takes under a minute.

Each held-out race's plain SD for a group is predicted from its whole field's plain SD, with the difference and without.
Errors are of the log SD, times 100, over the three legs. `noise` is what sampling alone would give.

FAIRJAX_DATA=folder python -m experiments.validation.groups
"""

import logging
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import pandas as pd

import fairjax as fj
from experiments.common.real_races import all_results
from fairjax.reading.subsets import Subset, matches
from fairjax.triathlon.hierarchical import demographics, divisions
from fairjax.triathlon.hierarchical.cleaning import Field, clean

FOLDS, LEAST_FINISHERS, MOST_SHARE = 5, 30, 0.97
FORMATS = {5.0: "sprint", 10.0: "Olympic", 21.1: "half", 42.2: "full", 84.4: "ultra", 126.6: "ultra"}
SUBSETS: dict[str, Subset] = {
    "women": {"sex": "F"},
    "men": {"sex": "M"},
    "25-29": {"age_group": "25-29"},
    "60-69": {"age_group": ["60-64", "65-69"]},
    "women 40-49": {"sex": "F", "age_group": ["40-44", "45-49"]},
    "men 30-34": {"sex": "M", "age_group": "30-34"},
    "men 55-59": {"sex": "M", "age_group": "55-59"},
    "25-29 and 60-64": {"age_group": ["25-29", "60-64"]},
}


def folds(fields: Sequence[Field]) -> Iterator[tuple[list[Field], list[Field]]]:
    """Yield races to measure and races to predict. An event is held out whole, and formats are spread evenly."""
    lengths = pd.Series({field.event: field.km[-1] for field in fields}).sample(frac=1, random_state=0)
    order = lengths.sort_values(kind="stable").index
    for fold in range(FOLDS):
        held = set(order[fold::FOLDS])
        yield [f for f in fields if f.event not in held], [f for f in fields if f.event in held]


def errors(results: pd.DataFrame, fields: Sequence[Field], legs: list[str]) -> pd.DataFrame:
    """Return a row for each held-out race, group and leg, with the errors of the log SD and of the log mean."""
    entrants, rows = fj.triathlon.reference().entrants, list[dict[str, Any]]()
    members = {name: matches(results, subset) for name, subset in SUBSETS.items()}
    for rest, held in folds(fields):
        measured = demographics.measure(results, rest, legs)
        for name, subset in SUBSETS.items():
            drawn = demographics.changes(measured, divisions.select(subset, measured["groups"]).groups, entrants)
            change = {parameter: draws.mean(axis=0) for parameter, draws in drawn.items()}
            for field in held:
                own, x = field.minutes[members[name][field.rows]], np.log(field.km / entrants.of_legs("pivot_km"))
                if not LEAST_FINISHERS <= len(own) <= MOST_SHARE * len(field.rows):
                    continue
                whole_sd = np.log(field.minutes.std(axis=0, ddof=1) / own.std(axis=0, ddof=1))
                whole_mean = np.log(field.minutes.mean(axis=0) / own.mean(axis=0))
                kurtosis = np.mean(((own - own.mean(axis=0)) / own.std(axis=0)) ** 4, axis=0)
                found = {
                    "SD, group": whole_sd + change["sd_level"] + change["sd_exponent"] * x,
                    "SD, field": whole_sd,
                    "noise": np.sqrt((kurtosis - 1) / 4 * (1 / len(own) - 1 / len(field.rows))),
                    "mean, group": whole_mean + change["mean_level"] + change["mean_exponent"] * x,
                    "mean, field": whole_mean,
                }
                labels = {"group": name, "format": FORMATS[field.km[-1]], "race": field.name}
                rows += [
                    labels | {"leg": leg} | {k: 100 * v[i] for k, v in found.items()} for i, leg in enumerate(legs)
                ]
    return pd.DataFrame(rows)


def summary(found: pd.DataFrame, by: str) -> pd.DataFrame:
    """Return the root mean square errors, and the largest bias of the log SD in any one group and leg."""
    found = pd.concat([found, found.assign(**{by: "all"})])
    table = (found.select_dtypes(float) ** 2).groupby(found[by].array, sort=False).mean() ** 0.5
    bias = found.groupby([*dict.fromkeys([by, "group", "leg"])])[["SD, group", "SD, field"]].mean().abs()
    return table.join(bias.groupby(by).max().add_prefix("bias of ")).assign(races=found.groupby(by)["race"].nunique())


if __name__ == "__main__":
    logging.getLogger("fairjax").setLevel(logging.ERROR)
    everything = all_results()
    cleaned = clean(everything, {}, True)
    held_out = errors(everything, cleaned.fields, cleaned.legs)
    for column in ("group", "format"):
        print(summary(held_out, column).round(1).to_string(), end="\n\n")
