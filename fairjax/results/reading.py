"""Triathlon results, from a file or a frame, to the tidy frame."""

import logging
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.files import PathLike
from fairjax.results import cells, vocabulary
from fairjax.results.checks import check_leg_times, check_speeds
from fairjax.results.columns import Column, candidates, identify
from fairjax.results.table import FRAME, Header, read_table, without_other_rows
from fairjax.results.tidy import arranged, leg_names
from fairjax.results.units import parse_distance

_log = logging.getLogger("fairjax")
_NO_LEGS = (
    "found no header naming two or more legs. Head the time columns Swim, Bike and Run, "
    "and name any other leg in --distances, or give LEG_s beside LEG_km."
)


def read_results(source: PathLike | pd.DataFrame, distances: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Read triathlon results into a tidy frame, with a row for each athlete, finisher or not.

    The frame has `status` (finished, dnf, dns or dq), `LEG_s` for each leg and, where known, `LEG_km`, `t1_s`, `t2_s`
    and `total_s`. Other columns pass through. `distances`, such as `{"swim": "1.5km"}`, supplies those that the
    source lacks. Which column was taken for what is logged to the `fairjax` logger.
    """
    frame = read_legs(source, list(distances or ()))
    return with_distances(frame, distances) if distances else frame


def read_legs(source: PathLike | pd.DataFrame, named: Collection[str] = ()) -> pd.DataFrame:
    """`read_results` short of adding distances. A leg in `named` that the vocabulary lacks gets empty ones."""
    named = [leg for leg in named if vocabulary.plain(leg) not in vocabulary.LEGS]

    def legs_among(columns: Collection[str]) -> list[str]:
        return leg_names([*columns, *(f"{leg}_km" for leg in named)])

    header = Header(
        score=lambda row: float(len(legs_among(candidates(row, named))) > 1),
        missing=_NO_LEGS,
        numeric=lambda row: {each.position for found in candidates(row, named).values() for each in found if each.unit},
    )
    name = FRAME if isinstance(source, pd.DataFrame) else str(source)
    table = source if isinstance(source, pd.DataFrame) else read_table(Path(source).expanduser(), header)
    columns = identify(table.columns, name, named)
    legs = legs_among(columns)
    if len(legs) < 2:
        raise InputError(f"{name}: {_NO_LEGS}")
    if name != FRAME:
        table = without_other_rows(table, columns[f"{legs[0]}_s"], name)
    if table.empty:
        raise InputError(f"{name} has a header but no results.")

    frame = _tidy(table, columns, legs, name)
    frame = frame.assign(**{f"{leg}_km": np.nan for leg in legs if leg in named and f"{leg}_km" not in frame})
    frame.attrs["source"] = name
    check_leg_times(frame, name, labelled=all(columns[f"{leg}_s"].unit for leg in legs))
    if name != FRAME:
        renamed = [f"{column.header!r} as {tidy}" for tidy, column in columns.items() if column.header != tidy]
        _log.info("%s: %s rows%s.", name, f"{len(frame):,}", f"; read {', '.join(renamed)}" if renamed else "")
        check_speeds(frame, name)
    return arranged(frame)


def with_distances(frame: pd.DataFrame, distances: Mapping[str, str]) -> pd.DataFrame:
    """A tidy frame with these legs' distances added. They may repeat the frame's own, but not contradict them."""
    source, legs = frame.attrs.get("source", FRAME), leg_names(frame)
    for given, text in distances.items():
        leg, km = vocabulary.LEGS.get(vocabulary.plain(given), given), parse_distance(text)
        if leg not in legs:
            raise InputError(f"{source} has no times for {given!r}; its legs are {', '.join(legs)}.")
        if f"{leg}_km" in frame and not np.allclose(frame[f"{leg}_km"].dropna(), km, rtol=0.01):
            raise InputError(f"{source} gives its own {leg} distances, which are not all {text}. Leave that one out.")
        frame = frame.assign(**{f"{leg}_km": km})
    check_speeds(frame, source)
    return arranged(frame)


def _tidy(table: pd.DataFrame, columns: dict[str, Column], legs: list[str], source: str) -> pd.DataFrame:
    names = {column.position: name for name, column in columns.items()}
    tidy: dict[str, Any] = {}
    for position, header in enumerate(table.columns):
        name, values = names.get(position), table.iloc[:, position]
        if name is None:
            label = str(header).strip()
            if label or values.notna().any():
                taken = not label or label in tidy or label in columns
                tidy[f"{label} ({position + 1})".strip() if taken else label] = values.array
        elif name.endswith("_s"):
            tidy[name] = cells.seconds(values, columns[name], source)
        elif name.endswith("_km"):
            tidy[name] = cells.kilometres(values, columns[name], source)
        else:
            tidy[name] = cells.sexes(values) if name == "sex" else values.array
    tidy["status"] = _status(table, columns, [tidy[f"{leg}_s"] for leg in legs], tidy.get("total_s", np.nan), source)
    return pd.DataFrame(tidy, copy=False)


def _status(table: pd.DataFrame, columns: dict[str, Column], legs: list[Any], totals: Any, source: str) -> Any:
    """The status column's word; else one standing in for a time or a place; else what the times show."""
    timed, total = ~np.isnan(legs), ~np.isnan(totals)
    dns, dnf, finished = map(cells.STATUS_NAMES.index, ("dns", "dnf", "finished"))
    status = np.select([total if total.any() else timed[-1], timed.any(axis=0)], [finished, dnf], dns)

    places = [i for i, header in enumerate(table.columns) if vocabulary.plain(header) in vocabulary.PLACES]
    times = [column.position for name, column in columns.items() if name.endswith("_s")]
    stated = [cells.status_words(table.iloc[:, i]) for i in times + places if table.dtypes.iloc[i].kind == "O"]
    if column := columns.get("status"):
        stated.append(cells.statuses(table.iloc[:, column.position], column, source))
    for words in stated:
        np.copyto(status, words, where=words >= 0)
    return pd.array(cells.STATUS_NAMES, dtype="str").take(status)
