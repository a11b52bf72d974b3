"""Whether a triathlon's rows were all run on one course, so that one set of distances can be given to them."""

from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading import subsets
from fairjax.reading.cells import vocabulary
from fairjax.reading.cells.units import format_duration
from fairjax.reading.tables.checks import OTHER_RACE
from fairjax.reading.tables.tidy import leg_names
from fairjax.strings import TEXT

_LEAST_ROWS = 5
# In log time: groups that a column names as races are on different courses if they are this far apart in the total,
# and groups that nothing names if they are this far apart. Twice the length is 0.69.
_NAMED, _UNNAMED = 0.4, 0.45
# The gain in log-likelihood that shows two groups, and the most rows that it is measured on.
_EVIDENCE, _SAMPLE = 6, 500
_ANY_SUBSET = '`subset={"COLUMN": "VALUE"}`'
_SPLIT_IT = "Otherwise save each as its own file, or give their distances in columns such as swim_km."


def require_one_course(frame: pd.DataFrame, legs: list[str], source: str) -> None:
    """Refuse to give one distance for each of these `legs` to the rows of a tidy frame that holds several lengths."""
    frame = frame[frame["status"].isin(["finished"]).to_numpy() & ~subsets.marked_elite(frame)]
    times = frame[[f"{leg}_s" for leg in legs]].dropna(axis="columns", how="all").reset_index(drop=True)
    logs = np.log(times.where(times > 0))
    for position, header in enumerate(frame.columns):
        if (heading := vocabulary.heading(str(header))) not in vocabulary.CONTESTS | vocabulary.DIVISIONS:
            continue
        labels = frame.iloc[:, position].astype(TEXT).reset_index(drop=True)
        groups = logs.groupby(labels)
        usual = groups.median()[groups.count() >= _LEAST_ROWS]
        # The oldest age group may be as far from the youngest, so a division must name a length.
        if heading in vocabulary.DIVISIONS:
            usual = usual[[not vocabulary.LENGTHS.isdisjoint(vocabulary.plain(name).split()) for name in usual.index]]
        overall = (usual - usual.mean()).mean(axis=1).dropna()
        if (usual.max() - usual.min()).max() > np.log(OTHER_RACE) or overall.max() - overall.min() > _NAMED:
            short, long = overall.idxmin(), overall.idxmax()
            raise InputError(
                f"{source} holds races of different lengths, such as {short!r} and {long!r}. Choose the one that the "
                f"distances are for, as in `subset={{{header!r}: {long!r}}}`. {_SPLIT_IT}"
            )
    # The median over an athlete's legs is not moved by one faulty time.
    overall = (logs - logs.median()).dropna().median(axis=1).to_numpy()
    if len(legs) == len(leg_names(frame)) and (clusters := _two_clusters(overall)):
        totals = times.loc[logs.dropna().index].sum(axis=1).to_numpy()
        short, long = (f"{rows.sum():,} take about {format_duration(np.median(totals[rows]))}" for rows in clusters)
        raise InputError(
            f"{source} seems to hold races of different lengths: of its finishers {short} and {long}, in every "
            f"leg alike. If a column tells them apart, choose one with {_ANY_SUBSET}. {_SPLIT_IT}"
        )


def _two_clusters(logs: Floats) -> tuple[Any, Any] | None:
    """Return masks of the faster and the slower rows, if `logs` [row] clearly come from two distant groups.

    The groups are normal with one SD, and are fitted by EM from several starting cuts at once.
    """
    if len(logs) < 2 * _LEAST_ROWS:
        return None
    # A few stray rows at either end make no race.
    ordered = np.sort(logs)
    some = ordered.clip(ordered[_LEAST_ROWS - 1], ordered[-_LEAST_ROWS])[:: 1 + len(logs) // _SAMPLE, None]
    if np.ptp(some) < _UNNAMED:
        return None
    faster = some < np.linspace(some[0, 0], some[-1, 0], 9)[1:-1]
    weights = np.array([faster, ~faster], float)  # [group, row, start]
    for _ in range(20):
        sizes = weights.sum(axis=1, keepdims=True) + 1e-9
        means = np.sum(weights * some, axis=1, keepdims=True) / sizes
        variance = np.sum(weights * (some - means) ** 2, axis=(0, 1)) / len(some) + 1e-4
        joint = np.log(sizes / len(some)) - (some - means) ** 2 / (2 * variance) - np.log(variance) / 2
        weights = np.exp(joint - (likelihood := np.logaddexp(*joint)))
    gains = likelihood.sum(axis=0) + len(some) * (1 + np.log(some.var())) / 2
    gains[(means[1, 0] - means[0, 0] < _UNNAMED) | (sizes.min(axis=(0, 1)) < len(some) / 50)] = 0
    cut = means[:, 0, gains.argmax()].mean()
    return (logs < cut, logs >= cut) if gains.max() > _EVIDENCE else None
