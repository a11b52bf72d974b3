"""The table of a club's runners, and what their results say of their sex and age."""

from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.handicap.records.namesakes import Traits, club_keys
from fairjax.strings import TEXT

TEXTS = ("key", "id", "club")
# `sex_votes` is the results marked male less those marked female. `born_votes` is the number that agree on the range
# from `born_from` to `born_to`.
NUMBERS = {"sex_votes": 0, "born_from": np.nan, "born_to": np.nan, "born_votes": 0}
SEXES = pd.array(["F", "", "M"], dtype=TEXT)


def table(name: Any, **columns: Any) -> pd.DataFrame:
    """Return the table of the runners with these names. Any of `TEXTS` and `NUMBERS` that is not given is blank."""
    texts = {column: pd.array(columns[column], TEXT) if column in columns else blank(len(name)) for column in TEXTS}
    numbers = {column: columns.get(column, np.full(len(name), fill)) for column, fill in NUMBERS.items()}
    shown = {
        "name": pd.array(name, TEXT),
        "sex": SEXES.take(np.sign(numbers["sex_votes"]) + 1),
        "born": (numbers["born_from"] + numbers["born_to"]) / 2,
    }
    return pd.DataFrame(shown | texts | numbers, copy=False)


def blank(rows: int) -> Any:
    """Return this many empty texts."""
    return SEXES.take(np.ones(rows, np.intp))


def traits(rows: pd.DataFrame) -> list[Traits]:
    """Return the traits in each row of a table of runners, or of results with the same columns."""
    sex = np.sign(rows["sex_votes"].to_numpy()).tolist()
    clubs = map(club_keys, rows["club"].tolist())
    return list(map(Traits, sex, rows["born_from"].tolist(), rows["born_to"].tolist(), clubs))


def updated(held: pd.DataFrame, rows: pd.DataFrame, runner: Integers, names: Any) -> pd.DataFrame:
    """Return the `held` runners and then new ones with these `names`, with what the `rows` of `runner` [row] add.

    A runner keeps the first key and id, and takes the club of the last row that has one.
    """
    count, columns = len(held) + len(names), dict[str, Any]()
    for column in TEXTS:
        old, given = held[column].array, rows[column].array
        source = np.append(np.where(old != "", np.arange(len(held)), -1), np.full(len(names), -1))
        filled = np.flatnonzero((given != "") & ((source[runner] < 0) | (column == "club")))
        # Of several rows for one runner, the one that is written last stays.
        filled = (
            filled[np.argsort(rows["year"].to_numpy()[filled], kind="stable")] if column == "club" else filled[::-1]
        )
        source[runner[filled]] = len(held) + filled
        columns[column] = joined(old, given, blank(1)).take(source)
    for column, fill in NUMBERS.items():
        columns[column] = np.append(held[column].to_numpy(), np.full(len(names), fill))
    columns["sex_votes"] += np.bincount(runner, rows["sex_votes"].to_numpy(), count).astype(int)

    aged = rows["born_from"].notna().to_numpy()
    before = np.flatnonzero((np.bincount(runner[aged], minlength=count) > 0) & (columns["born_votes"] > 0))
    starts, ends = (np.append(columns[end][before], rows[end].to_numpy()[aged]) for end in ("born_from", "born_to"))
    votes = np.append(columns["born_votes"][before], np.ones(aged.sum(), int))
    who, *agreed = _most_agreed(np.append(before, runner[aged]), starts, ends, votes)
    for column, values in zip(("born_from", "born_to", "born_votes"), agreed, strict=True):
        columns[column][who] = values
    return table(joined(held["name"].array, pd.array(names, TEXT)), **columns)


def joined(*texts: Any) -> Any:
    """Concatenate arrays of text."""
    return pd.concat(map(pd.Series, texts), ignore_index=True).array


def _most_agreed(runner: Integers, start: Floats, end: Floats, votes: Integers) -> tuple[Any, ...]:
    """Return the distinct runners, and for each the range that most of their ranges cover, with the votes for it.

    This is Marzullo's algorithm, so that a mistyped age is outvoted. Ranges that tie are joined.
    """
    if not len(runner):
        return runner, start, end, votes
    who, at, step = np.tile(runner, 2), np.append(start, end), np.append(votes, -votes).astype(np.int32)
    # Every year of birth is within 5,000 of zero. Ranges that only touch count as overlapping.
    order = np.argsort(who * 1e4 + at, kind="stable")
    who, at, depth = who[order], at[order], np.cumsum(step[order], dtype=np.int32)
    first = np.flatnonzero(np.diff(who, prepend=-1))
    most = np.maximum.reduceat(depth, first)
    peaks = np.flatnonzero(depth == np.repeat(most, np.diff(first, append=len(who))))
    edges = np.searchsorted(peaks, np.append(first, len(who)))
    return who[first], at[peaks[edges[:-1]]], at[peaks[edges[1:] - 1] + 1], most
