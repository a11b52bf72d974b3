"""What changed from one race to another, and whether by more than chance."""

import itertools
from collections.abc import Mapping, Sequence
from statistics import NormalDist

import numpy as np
import pandas as pd

from fairjax.inference.intervals import interval
from fairjax.triathlon.audit_measures import Measures

_DRAWS = 8192


def between(measures: Mapping[str, Measures], legs: Mapping[str, Sequence[str]], level: float) -> pd.DataFrame:
    """Compare each race with the one before it, and the last with the first.

    Chance is which athletes happened to take part, so the races' draws are paired independently. Among many comparisons
    some interval would miss zero by luck, so `beyond_chance` allows for their number by Bonferroni's rule: were nothing
    different, the probability of marking any change would be at most 1 - `level`.

    Args:
        measures: The draws [draw, leg] of each race's measures, by its name and in order.
        legs: The names of each race's legs. Shares are compared only between races with the same ones.
        level: The probability inside each interval.

    Returns:
        A row for each pair of races, `from` and `to`, each `leg` in both, and each `measure` of `share`, `sd_s` and
        `mean_s`. It has the medians `before` and `after`, the `median`, `lower` and `upper` of the difference, its mean
        over its SD as `z`, and `beyond_chance`.
    """
    names, random, rows = list(measures), np.random.default_rng(0), []
    pairs = dict.fromkeys([*itertools.pairwise(names), (names[0], names[-1])])
    for pair, measure in itertools.product(pairs, ("share", "sd_s", "mean_s")):
        first, second = (legs[name] for name in pair)
        if measure == "share" and set(first) != set(second):
            continue
        for leg in (leg for leg in first if leg in second):
            before, after = (measures[name][measure][:, legs[name].index(leg)] for name in pair)
            change = random.choice(after, _DRAWS) - random.choice(before, _DRAWS)
            limits = map(float, interval(change, level).values())
            medians = (float(interval(draws, level)["median"]) for draws in (before, after))
            rows.append([*pair, leg, measure, *medians, *limits, change.mean() / change.std()])
    columns = ["from", "to", "leg", "measure", "before", "after", "median", "lower", "upper", "z"]
    table = pd.DataFrame(rows, columns=columns)
    threshold = NormalDist().inv_cdf(1 - (1 - level) / (2 * max(len(table), 1)))
    return table.assign(beyond_chance=table["z"].abs() > threshold)
