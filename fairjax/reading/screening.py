"""Which rows a fit uses, and the count of those it does not."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.reading import groups, outliers
from fairjax.reading.cells import people
from fairjax.reading.faults import some_rows
from fairjax.reading.subsets import Subset, marked_apart, matches
from fairjax.reading.tables import named
from fairjax.reading.tables.checks import check_speeds, over_total, require_distances, without_distance
from fairjax.reading.tables.tidy import leg_names

_REMEDY = "Check the distances; `screen=False` believes any time."
_SLIP = 4
REPEAT = "a repeat of another row"
_log = logging.getLogger("fairjax")


def screen(
    frame: pd.DataFrame, *, plausibility: bool = True, subset: Subset | None = None
) -> tuple[NDArray[np.bool_], dict[str, int]]:
    """Find the rows of a tidy triathlon frame that can be fitted.

    A row goes whole, so that every leg is measured on the same athletes, and counts under its first reason.

    Args:
        frame: The frame from `read_results`.
        plausibility: Whether to set aside impossible times and outliers. Otherwise any positive time is believed.
        subset: The rows to keep, by the values of columns.

    Returns:
        A mask [row] of the usable rows, and the number set aside for each reason.
    """
    require_distances(frame)
    found = {"outside the subset": ~matches(frame, subset or {})} | reasons(frame, plausibility, subset)
    if plausibility:
        course = frame.groupby([f"{leg}_km" for leg in leg_names(frame)], dropna=False, sort=False).ngroup().to_numpy()
        found[outliers.REASON] = outlying(frame, course, passing(found), pooled=True)[0]
    return count(found)


def reasons(
    frame: pd.DataFrame, plausibility: bool, subset: Subset | None = None, among: Any = True
) -> dict[str, NDArray[np.bool_]]:
    """Return a mask [row] for each reason to set a row aside.

    Repeats are sought in the mask `among` [row], and the other arguments are those of `screen`.
    """
    legs, unmeasured = leg_names(frame), without_distance(frame)
    measured = [f"{leg}_km" for leg in legs if leg not in unmeasured]
    times = [frame[f"{leg}_s"].to_numpy() for leg in legs]
    found = {
        "did not finish": ~frame["status"].isin(["finished", "unknown"]).to_numpy(),
        "an unknown status": frame["status"].isin(["unknown"]).to_numpy(),
        "missing a leg's time": np.any([np.isnan(time) for time in times], axis=0),
        "missing a leg's distance": frame[measured].isna().any(axis=1).to_numpy(),
        "a negative time": np.any([time < 0 for time in times], axis=0),
    }
    found[REPEAT] = repeats(frame.iloc[:, people.naming(frame.columns)], times, passing(found) & among)
    if plausibility:
        impossible = check_speeds(frame, "The results")
        if not (apart := marked_apart(frame))[matches(frame, subset or {})].all():
            found["a relay team or wheelchair racer"] = apart
        found |= {f"an impossible {leg} speed": impossible[leg] for leg in legs}
        found["legs adding up to more than the total"] = over_total(frame)
    return found


def passing(reasons: Mapping[str, NDArray[np.bool_]]) -> NDArray[np.bool_]:
    """Return the rows that none of these reasons to set a row aside applies to."""
    return ~np.any(list(reasons.values()), axis=0)


def repeats(labels: pd.DataFrame, numbers: Sequence[Floats], among: Any = True) -> NDArray[np.bool_]:
    """Return the rows that repeat an earlier one, since they name the same athlete and have the same numbers.

    Args:
        labels: The columns that name the athlete, and any others that must match. A row with none is no repeat, since
            two people may have the same times.
        numbers: The columns [row] of times and other numbers that must match.
        among: A mask of the rows to compare.
    """
    found = np.zeros(len(labels), bool)
    if labels.shape[1]:
        # Names are slow to compare, so it is done only for the few rows whose numbers have an equal checksum.
        checksum = sum(np.nan_to_num(values) * np.sqrt(2.5 + index) for index, values in enumerate(numbers))
        rows = np.flatnonzero(np.broadcast_to(among, len(labels)))
        rows = rows[groups.not_unique(np.asarray(checksum)[rows])]
        names = [
            (cells if cells.dtype.kind in "iuf" else named.keys(cells)).array for _, cells in labels.iloc[rows].items()
        ]
        same = pd.DataFrame(dict(enumerate([*names, *(values[rows] for values in numbers)])))
        found[rows] = same.duplicated().to_numpy() & same.iloc[:, : len(names)].notna().any(axis=1).to_numpy()
    return found


def slips(seconds: pd.Series, groups: pd.Series) -> NDArray[np.bool_]:
    """Mark the `seconds` [row] that are so far from their group's median that they are errors of unit or typing."""
    ratio = (seconds / seconds.groupby(groups.set_axis(seconds.index)).transform("median")).to_numpy()
    return (ratio > _SLIP) | (ratio < 1 / _SLIP)


def outlying(frame: pd.DataFrame, race: Integers, among: Any, pooled: bool) -> tuple[Any, list[str]]:
    """Return a mask [row] of the tidy frame's outliers, from `outliers.find`, and their names, which it logs."""
    seconds = frame[[f"{leg}_s" for leg in leg_names(frame)]].to_numpy()
    found = outliers.find(seconds, race, among, pooled)
    labels = frame[found].iloc[:, people.naming(frame.columns)]
    athletes = [" ".join(map(str, cells.dropna())) or None for _, cells in labels.iterrows()]
    rows = pd.Index(np.flatnonzero(found) + 1)
    outliers.report(listed := outliers.name(rows.map("{} of the results".format), athletes, seconds[found]))
    return found, listed


def count(
    reasons: dict[str, NDArray[np.bool_]], prefix: str = "", remedy: str | None = _REMEDY, index: pd.Index | None = None
) -> tuple[NDArray[np.bool_], dict[str, int]]:
    """Return the rows that no reason applies to, and the number set aside under each first reason.

    With the rows' `index`, the log names the first few of them. With a `remedy`, it is an error if none is left.
    """
    keep, counts, parts = np.ones(len(next(iter(reasons.values()))), bool), {}, []
    for reason, applies in reasons.items():
        if rows := int(np.count_nonzero(keep & applies)):
            counts[reason] = rows
            parts.append(
                f"{reason}: {rows:,}" + ("" if index is None else f", at row {some_rows(index, keep & applies)}")
            )
            keep &= ~applies
    listed = "; ".join(parts)
    if counts:
        _log.warning("%sSet aside %s of %s rows (%s).", prefix, f"{sum(counts.values()):,}", f"{len(keep):,}", listed)
    if remedy and not keep.any():
        raise InputError(f"{prefix}No row is usable ({listed}). {remedy}")
    return keep, counts
