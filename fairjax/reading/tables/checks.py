"""Whether a table's numbers bear out the way it was read."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairjax.errors import InputError
from fairjax.reading.cells.units import format_duration
from fairjax.reading.tables.tidy import leg_names, sport

# Average speeds in km/h: slower than any finisher, and faster than any record over a triathlon's distances.
POSSIBLE_KMH = {"swim": (0.5, 7.0), "bike": (5.0, 60.0), "run": (2.0, 25.0)}
# Rounding, and mats a few steps apart, can leave the legs a little over the total.
SLACK_S = 60
# Two fields whose typical times differ by this factor were not on one course.
OTHER_RACE = 1.7
# In robust SDs of log speed: how far ahead of its median the best of a field may be.
_ORDINARY = 4.0


def impossible_speed(frame: pd.DataFrame, leg: str) -> NDArray[np.bool_]:
    """Return the rows whose time for this leg nobody could take over its distance, under the conditions of their race.

    A current can carry the best swimmers past any record. So where a race's median speed is possible, one that is
    ordinary beside it is possible too.
    """
    if sport(leg) not in POSSIBLE_KMH or f"{leg}_km" not in frame:
        return np.zeros(len(frame), bool)
    slowest, fastest = POSSIBLE_KMH[sport(leg)]
    speed = 3600 * frame[f"{leg}_km"].to_numpy() / frame[f"{leg}_s"].to_numpy()
    wrong = (speed < slowest) | (speed > fastest)
    if (near := (speed > fastest) & (speed < 2 * fastest)).any():
        labels = frame[[*frame.columns.intersection(["race", "year"]), f"{leg}_km"]]
        rows = np.flatnonzero(labels.iloc[:, 0].isin(labels.iloc[near, 0].unique()).to_numpy() & (speed > 0))
        races = labels.iloc[rows].groupby(list(labels), dropna=False, sort=False).ngroup().to_numpy()
        logs = pd.Series(np.log(speed[rows]))
        middle = logs.groupby(races).transform("median")
        spread = 1.4826 * (logs - middle).abs().groupby(races).transform("median")
        ordinary = (middle < np.log(fastest)) & (logs - middle < np.minimum(_ORDINARY * spread, np.log(2)))
        wrong[rows[ordinary.to_numpy() & near[rows]]] = False
    return wrong


def over_total(frame: pd.DataFrame) -> NDArray[np.bool_]:
    """Return the rows whose legs add up to more than their total."""
    if "total_s" not in frame:
        return np.zeros(len(frame), bool)
    return sum(frame[f"{leg}_s"].to_numpy() for leg in leg_names(frame)) > frame["total_s"].to_numpy() + SLACK_S


def check_speeds(frame: pd.DataFrame, source: str) -> dict[str, NDArray[np.bool_]]:
    """Return each leg's impossible times [row]. It is an error if most are, since a unit or a distance is wrong."""
    impossible = {leg: impossible_speed(frame, leg) for leg in leg_names(frame)}
    for leg, wrong in impossible.items():
        if wrong.any() and 2 * wrong.sum() > (frame[f"{leg}_s"] * frame[f"{leg}_km"]).count():
            time, km = frame.iloc[wrong.argmax()][[f"{leg}_s", f"{leg}_km"]]
            raise InputError(
                f"{source}: most {leg} times are impossible for their distance, such as {format_duration(time)} "
                f"(h:mm:ss) for {km:g} km. Check the distance and the times' unit."
            )
    return impossible


def without_distance(frame: pd.DataFrame) -> list[str]:
    """Return the legs of a tidy frame that have no distance by nature: their column of km is there, and is blank."""
    return [leg for leg in leg_names(frame) if f"{leg}_km" in frame and frame[f"{leg}_km"].isna().all()]


def require_distances(frame: pd.DataFrame, optional: bool = False) -> None:
    """Refuse a tidy frame with no distances for some leg. If they are `optional`, a blank column of them will do."""
    blank = [] if optional or frame.empty else without_distance(frame)
    if lacking := [leg for leg in leg_names(frame) if f"{leg}_km" not in frame or leg in blank]:
        stations = any(sport(leg) not in POSSIBLE_KMH for leg in blank)
        raise InputError(
            f"{frame.attrs.get('source', 'The table')} gives no distance for {', '.join(lacking)}. Supply them, "
            'as in `read_results(file, distances={"swim": "1.5km", "bike": "40km", "run": "10km"})`.'
            + " Only an audit takes legs with no distance."
            * stations
        )
