"""A multisport race's course: the legs' distances, and the column that times each of its mats."""

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import parsing, vocabulary
from fairjax.reading.cells.units import parse_distance
from fairjax.reading.faults import Faults
from fairjax.reading.tables import duplicates, formats
from fairjax.reading.tables.columns import Column
from fairjax.reading.tables.leg_layout import TRANSITIONS
from fairjax.reading.tables.leg_mats import Found
from fairjax.reading.tables.multisport import Multisport
from fairjax.reading.tables.tidy import sport
from fairjax.strings import TEXT

_EXAMPLE = '`distances={"swim": "1.9km", "bike": "90km", "run": "21.1km"}`'
# A distance this near a leg's, as a share of it, is the same: 1.2 miles is the swim of 1.9 km.
_SAME = 0.02
_STANDARD_ORDER = ("swim", "bike", "run")


def given(distances: Any) -> dict[str, float]:
    """Return the km of each leg in race order, from the argument `distances`."""
    if not isinstance(distances, Mapping):
        raise InputError(f"Give each leg its distance, as in {_EXAMPLE}; got {distances!r}.")
    km = {vocabulary.LEGS.get(vocabulary.plain(leg), str(leg)): parse_distance(text) for leg, text in distances.items()}
    if len(km) != len(distances) or len(km) not in (2, 3) or km.keys() & {*TRANSITIONS, "total", "start"}:
        raise InputError(f"`distances=...` must name two or three different legs; got {list(distances)!r}.")
    return {leg: km[leg] for leg in _STANDARD_ORDER} if km.keys() == set(_STANDARD_ORDER) else km


def distances(table: pd.DataFrame, found: Found, km: Mapping[str, float], faults: Faults) -> dict[str, float]:
    """Return each leg's km: those given as `km`, or else what the table's columns, format or headers show."""
    source, own = faults.source, {}
    for leg in (leg for leg in found.legs if f"{leg}_km" in found.others):
        column = duplicates.cells(table, f"{leg}_km", found.others[f"{leg}_km"], faults)
        own[leg] = parsing.kilometres(table.iloc[:, column.position], column, faults)
    shown = _one_course(own, source)
    if km:
        if wrong := [leg for leg in shown if abs(shown[leg] / km[leg] - 1) > _SAME]:
            raise InputError(f"{source} gives its own {wrong[0]} as {shown[wrong[0]]:g} km. Check `distances=...`.")
        for leg in (leg for leg in _STANDARD_ORDER if f"{leg}_s" in found.others and leg not in map(sport, km)):
            if (
                table.iloc[:, found.others[f"{leg}_s"][0].position]
                .dropna()
                .astype(TEXT)
                .str.contains("[1-9]", na=False)
                .any()
            ):
                raise InputError(f"{source} has times for the {leg}, which `distances=...` leaves out.")
        return dict(km)
    shown = shown or _one_course(formats.standard_distances(table, found.legs, source), source)
    shown = shown or _headed(found, source)
    if len(found.legs) not in (2, 3) or shown.keys() != set(found.legs):
        raise InputError(
            f"{source} is of a multisport race, and does not give its legs' distances. Supply them with "
            f"`distances=...`, as in {_EXAMPLE}."
        )
    return {leg: shown[leg] for leg in found.legs}


def lay_out(found: Found, km: Mapping[str, float], source: str) -> tuple[Multisport, list[list[Column]]]:
    """Return the course, and the columns for each of its mats. The end of a leg may have none."""
    parts = [part for pair in zip((None, *TRANSITIONS), km, strict=False) for part in pair if part]
    mats: list[tuple[int, float, list[Column]]] = []
    for number, part in enumerate(parts):
        end, within = found.others.get(f"{part}_s", []), dict(sorted(found.mats.get(part, {}).items()))
        if within and (last := max(within)) > km[part] * (1 + _SAME):
            raise InputError(
                f"{source}: {within[last][0].header!r} lies past the end of the {part}, at {km[part]:g} km. Check "
                "`distances=...`, and give a mat's distance from the start of its own leg."
            )
        if within and not end and last > km[part] * (1 - _SAME):
            end = within.pop(last)
        mats += [(number, place / km[part], each) for place, each in within.items() if place < 0.998 * km[part]]
        mats += [(number, 1.0, end)] if end or part in km else []
    numbers, along, columns = zip(*mats, strict=True)
    lengths = tuple(km.get(part, 0.0) for part in parts)
    return Multisport(tuple(parts), lengths, np.array(numbers, np.intp), np.array(along)), list(columns)


def cumulative(course: Multisport, sizes: Any) -> Floats:
    """Return how much lies before each mat [mat], given the size of each part [part] in km or seconds."""
    sizes = np.asarray(sizes, float)
    return np.round(np.cumsum(sizes)[course.part] - (1 - course.along) * sizes[course.part], 9)


def _one_course(km: Mapping[str, Floats], source: str) -> dict[str, float]:
    """Return the one distance that each leg's km [row] hold, for the legs that have any."""
    known = {leg: each[~np.isnan(each)] for leg, each in km.items() if not np.isnan(each).all()}
    if any(each.max() > each.min() * (1 + _SAME) for each in known.values()):
        raise InputError(f"{source} holds races of different lengths. Save each as its own file.")
    return {leg: float(np.median(each)) for leg, each in known.items()}


def _headed(found: Found, source: str) -> dict[str, float]:
    """Return the distances in headers such as `Swim 750m`, if those are plainly the ends of the legs."""
    if not found.legs or any(f"{leg}_s" in found.others or leg not in found.mats for leg in found.legs):
        return {}
    km = {leg: max(found.mats[leg]) for leg in found.legs}
    standard = tuple(km) == _STANDARD_ORDER and any(
        np.allclose([*km.values()], lengths, rtol=_SAME) for lengths in formats.STANDARD_KM.values()
    )
    # A live file's last column may only be the last so far.
    if not standard and not ("total_s" in found.others and all(len(mats) == 1 for mats in found.mats.values())):
        return {}
    listed = ", ".join(f"{leg} {size:g} km" for leg, size in km.items())
    logging.getLogger("fairjax").info("%s: took the distances from the headers: %s.", source, listed)
    return km
