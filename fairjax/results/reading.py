"""Triathlon results, from a file or a frame, to the tidy frame."""

import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.files import PathLike
from fairjax.results import cells, vocabulary
from fairjax.results.checks import check_leg_times, check_speeds
from fairjax.results.columns import Column, identify
from fairjax.results.table import NO_LEGS, read_table
from fairjax.results.tidy import arranged, leg_names
from fairjax.results.units import parse_distance

_log = logging.getLogger("fairjax")
_FRAME = "The table"
_SUMMARIES = [
    form + end for word in vocabulary.SUMMARIES for form in (word, word.title(), word.upper()) for end in ("", ":")
]


def read_results(source: PathLike | pd.DataFrame, distances: Mapping[str, str] | None = None) -> pd.DataFrame:
    """Read triathlon results into a tidy frame, with a row for each athlete, finisher or not.

    The frame has `status` (finished, dnf, dns or dq), `LEG_s` for each leg and, where known, `LEG_km`, `t1_s`, `t2_s`
    and `total_s`. Other columns pass through. `distances`, such as `{"swim": "1.5km"}`, supplies those that the
    source lacks. Which column was taken for what is logged to the `fairjax` logger.
    """
    name = _FRAME if isinstance(source, pd.DataFrame) else str(source)
    table = source if isinstance(source, pd.DataFrame) else read_table(Path(source).expanduser())
    columns = identify(table.columns, name)
    legs = leg_names(columns)
    if len(legs) < 2:
        raise InputError(f"{name}: {NO_LEGS}")
    if name != _FRAME:
        table = _athletes(table, columns[f"{legs[0]}_s"], name)
    if table.empty:
        raise InputError(f"{name} has a header but no results.")

    frame = _tidy(table, columns, name)
    frame.attrs["source"] = name
    check_leg_times(frame, name, labelled=all(columns[f"{leg}_s"].unit for leg in legs))
    if name != _FRAME:
        renamed = [f"{column.header!r} as {tidy}" for tidy, column in columns.items() if column.header != tidy]
        _log.info("%s: %s rows%s.", name, f"{len(frame):,}", f"; read {', '.join(renamed)}" if renamed else "")
        check_speeds(frame, name)
    return with_distances(frame, distances) if distances else arranged(frame)


def with_distances(frame: pd.DataFrame, distances: Mapping[str, str]) -> pd.DataFrame:
    """A tidy frame with these legs' distances added. They may repeat the frame's own, but not contradict them."""
    source, legs = frame.attrs.get("source", _FRAME), leg_names(frame)
    for given, text in distances.items():
        leg, km = vocabulary.LEGS.get(vocabulary.plain(given), given), parse_distance(text)
        if leg not in legs:
            raise InputError(f"{source} has no times for {given!r}; its legs are {', '.join(legs)}.")
        if f"{leg}_km" in frame and not np.allclose(frame[f"{leg}_km"].dropna(), km, rtol=0.01):
            raise InputError(f"{source} gives its own {leg} distances, which are not all {text}. Leave that one out.")
        frame = frame.assign(**{f"{leg}_km": km})
    check_speeds(frame, source)
    return arranged(frame)


def _athletes(table: pd.DataFrame, leg: Column, source: str) -> pd.DataFrame:
    """A file's rows without the empty ones, repeats of the header, totals, and lines of text such as a footer."""
    filled = table.notna().to_numpy()
    count, times = filled.sum(axis=1), table.iloc[:, leg.position]
    other = np.zeros(len(table), bool)
    if times.dtype.kind == "O":
        other |= times.isin([leg.header, table.columns[leg.position]]).to_numpy()
    if (first := table.iloc[:, 0]).dtype.kind == "O":
        other |= first.isin(_SUMMARIES).to_numpy()
    if (alone := filled[:, 0] & (count == 1)).any():
        other[alone] = ~first[alone].astype(str).str.match(r"[\d:.,]+$").to_numpy()
    if other.any():
        rows = ", ".join(map(str, table.index[other][:5])) + (", ..." if other.sum() > 5 else "")
        _log.warning(
            "%s: skipped what is not an athlete, such as a repeated header or a total (%s in all: row %s).",
            source,
            other.sum(),
            rows,
        )
    return table if (keep := (count > 0) & ~other).all() else table[keep]


def _tidy(table: pd.DataFrame, columns: dict[str, Column], source: str) -> pd.DataFrame:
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
    tidy["status"] = _status(table, columns, tidy, source)
    return pd.DataFrame(tidy, copy=False)


def _status(table: pd.DataFrame, columns: dict[str, Column], tidy: dict[str, Any], source: str) -> Any:
    """The status column's word; else one standing in for a time or a place; else what the times show."""
    timed = np.array([~np.isnan(tidy[f"{leg}_s"]) for leg in leg_names(columns)])
    total = ~np.isnan(tidy.get("total_s", np.nan))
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
