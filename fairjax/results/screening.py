"""Which rows a fit uses, and the count of those it does not."""

import logging

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairjax.errors import InputError
from fairjax.results.checks import check_speeds, impossible_speed, over_total, require_distances
from fairjax.results.subsets import Subset, matches
from fairjax.results.tidy import leg_names

_log = logging.getLogger("fairjax")


def screen(
    frame: pd.DataFrame, *, plausibility: bool = True, subset: Subset | None = None
) -> tuple[NDArray[np.bool_], dict[str, int]]:
    """A mask of the tidy frame's usable rows, and how many were set aside for each reason.

    A row goes whole, so that every leg is measured on the same athletes, and counts under its first reason.
    Without `plausibility`, any positive time is believed.
    """
    return count(reasons(frame, plausibility) | {"outside the subset": ~matches(frame, subset or {})})


def reasons(frame: pd.DataFrame, plausibility: bool) -> dict[str, NDArray[np.bool_]]:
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
        found |= {f"an impossible {leg} speed": impossible_speed(frame, leg) for leg in legs}
        found["legs adding up to more than the total"] = over_total(frame)
    return found


def count(reasons: dict[str, NDArray[np.bool_]]) -> tuple[NDArray[np.bool_], dict[str, int]]:
    """The rows that no reason applies to, and the number set aside under each first reason."""
    keep, counts = np.ones(len(next(iter(reasons.values()))), bool), {}
    for reason, applies in reasons.items():
        if rows := int(np.count_nonzero(keep & applies)):
            counts[reason] = rows
            keep &= ~applies
    listed = "; ".join(f"{reason}: {rows:,}" for reason, rows in counts.items())
    if counts:
        _log.warning("Set aside %s of %s rows (%s).", f"{sum(counts.values()):,}", f"{len(keep):,}", listed)
    if not keep.any():
        raise InputError(
            f"No row is usable ({listed}). Check the distances; --no-screen (screen=False) believes any time."
        )
    return keep, counts
