"""Which rows a fit uses, and the count of those it does not."""

import logging

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairjax.errors import InputError
from fairjax.results.checks import check_speeds, impossible_speed, over_total, require_distances
from fairjax.results.subsets import Subset, marked_apart, matches
from fairjax.results.table import some_rows
from fairjax.results.tidy import leg_names

_REMEDY = "Check the distances; --no-screen (screen=False) believes any time."
_SLIP = 4
_log = logging.getLogger("fairjax")


def screen(
    frame: pd.DataFrame, *, plausibility: bool = True, subset: Subset | None = None
) -> tuple[NDArray[np.bool_], dict[str, int]]:
    """A mask of the tidy frame's usable rows, and how many were set aside for each reason.

    A row goes whole, so that every leg is measured on the same athletes, and counts under its first reason.
    Without `plausibility`, any positive time is believed.
    """
    return count(reasons(frame, plausibility, subset) | {"outside the subset": ~matches(frame, subset or {})})


def reasons(frame: pd.DataFrame, plausibility: bool, subset: Subset | None = None) -> dict[str, NDArray[np.bool_]]:
    """The rows that each reason applies to."""
    legs = leg_names(frame)
    require_distances(frame)
    times = [frame[f"{leg}_s"].to_numpy() for leg in legs]
    found = {
        "did not finish": ~frame["status"].isin(["finished"]).to_numpy(),
        "missing a leg's time": np.any([np.isnan(time) for time in times], axis=0),
        "missing a leg's distance": np.any([np.isnan(frame[f"{leg}_km"].to_numpy()) for leg in legs], axis=0),
        "a negative time": np.any([time < 0 for time in times], axis=0),
    }
    if plausibility:
        check_speeds(frame, "The results")
        if not (apart := marked_apart(frame))[matches(frame, subset or {})].all():
            found["a relay team or wheelchair racer"] = apart
        found |= {f"an impossible {leg} speed": impossible_speed(frame, leg) for leg in legs}
        found["legs adding up to more than the total"] = over_total(frame)
    return found


def slips(seconds: pd.Series, groups: pd.Series) -> NDArray[np.bool_]:
    """The times so far from their group's median that they are slips of the unit or the finger."""
    ratio = (seconds / seconds.groupby(groups.array).transform("median")).to_numpy()
    return (ratio > _SLIP) | (ratio < 1 / _SLIP)


def count(
    reasons: dict[str, NDArray[np.bool_]], prefix: str = "", remedy: str | None = _REMEDY, index: pd.Index | None = None
) -> tuple[NDArray[np.bool_], dict[str, int]]:
    """The rows that no reason applies to, and the number set aside under each first reason.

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
