"""Tables with a row for each split, turned into ones with a row for each athlete."""

import logging
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairjax.reading import limits
from fairjax.reading.cells import people, vocabulary
from fairjax.reading.faults import Faults
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import NO_HINTS
from fairjax.reading.tables.columns import Column, candidates
from fairjax.strings import TEXT

_DISTANCES = {"km": "km", "distance km": "km", "split km": "km", "mile": "mi", "miles": "mi", "distance mi": "mi"}


def allowing(header: Header) -> Header:
    """Extend a header to tables with a row for each split, whose own must outscore the splits' names below it."""
    return header._replace(score=lambda row: header.score(row) or 1e6 * (_find(row) is not None))


def widen(table: pd.DataFrame, faults: Faults) -> pd.DataFrame:
    """Pivot a table with a row for each split to one with a column of times for each split.

    Each athlete keeps the number of their first row, and the columns that are constant for them. A table of any other
    shape comes back as it is.
    """
    if (found := _find(list(table.columns))) is None:
        return table
    (split, time), table = found, table[table.notna().any(axis=1)]
    headings = [vocabulary.heading(str(header)) for header in table.columns]
    keys = [*people.naming(table.columns), *(i for i, word in enumerate(headings) if word in vocabulary.OCCASIONS)]
    cells = table.set_axis(range(table.shape[1]), axis="columns")
    athlete = cells.groupby(keys, dropna=False, sort=False, observed=True).ngroup().to_numpy()
    names = cells[split.position].astype(TEXT).fillna("").str.strip()
    if unit := _DISTANCES.get(headings[split.position]):
        names = names.where(~names.str.fullmatch(r"[\d.,]+", na=False), names + unit)
    codes, splits = pd.factorize(names)
    first = np.unique(athlete, return_index=True)[1]
    limits.require_shape(faults.source, len(first), len(splits))

    times = pd.DataFrame({"athlete": athlete, "split": codes, "time": cells[time.position].array})
    times = times.dropna().drop_duplicates()
    clashing = times["athlete"][times.duplicated(["athlete", "split"])].unique()
    faults.note_rows(table.index[first[clashing]], "it has two times at one split, as namesakes with no bib would")
    wide = times[~times["athlete"].isin(clashing)].pivot(index="athlete", columns="split", values="time")
    wide = wide.reindex(index=range(len(first)), columns=range(len(splits))).set_axis(list(splits), axis="columns")

    others = cells.drop(columns=[split.position, time.position]).groupby(athlete)
    constant = others.nunique().max() <= 1
    own = others.first().loc[:, constant].rename(columns=lambda position: table.columns[position])
    left = ", ".join(repr(str(table.columns[position])) for position in constant.index[~constant])
    logging.getLogger("fairjax").info(
        "%s: %s rows, one for each %r, make %s athletes%s.",
        *(faults.source, f"{len(table):,}", split.header, f"{len(first):,}", left and f"; left out {left}"),
    )
    return pd.concat([own, wide], axis="columns").set_axis(table.index[first])


def _find(headers: Sequence[object]) -> tuple[Column, Column] | None:
    """Return the columns that name the split and hold its time, if there are such and one that names the athlete."""
    headings = [vocabulary.heading(str(header)) for header in headers]
    split = next((i for i, word in enumerate(headings) if word in vocabulary.SPLIT_NAMES | _DISTANCES.keys()), None)
    if split is None or not people.naming(headers):
        return None
    times = [column for column in candidates(headers, (), NO_HINTS).get("total_s", []) if column.position != split]
    # Beside a finish time that every row repeats, the split's own is the one that says only Time.
    plain = [column for column in times if set(headings[column.position].split()) <= vocabulary.TIME_WORDS]
    return (Column(split, str(headers[split]).strip()), (plain or times)[0]) if times else None
