"""What a table says of each row's status: in a column of statuses, or in place of a time or a rank."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from fairjax.reading.cells import vocabulary
from fairjax.reading.faults import Faults
from fairjax.reading.hints import IGNORE, Hints
from fairjax.reading.tables.columns import Column
from fairjax.strings import TEXT

# `racing` is an athlete who has started and not finished, with no word of why. `unknown` is any word not known.
NAMES = ("dns", "dnf", "finished", "dq", "unknown", "racing")
DNS, DNF, FINISHED, DQ, UNKNOWN, RACING = range(len(NAMES))
UNSTATED = -1
CODES = {word: NAMES.index(name) for word, name in vocabulary.STATUSES.items()}

_TIME = re.compile(r"\d[:h']\d\d")
_ADVICE = "that is not a known status. Write finished, DNF, DNS or DQ, or use `Hints(columns={!r})`."
# These mean a status under any header. Others, such as AB and NP, could as well be a province or a club.
_PLAIN = ("dnf", "dns", "dq", "dsq", "disq", "did not finish", "did not start", "disqualified")
_UNMISTAKABLE = [form for word in _PLAIN for form in (word, word.upper(), word.title(), word.capitalize())]


def stated(
    table: pd.DataFrame, columns: Sequence[Column], words: Iterable[Any], hints: Hints, faults: Faults
) -> NDArray[np.int8]:
    """Return each row's status as a position in NAMES, or UNSTATED.

    Args:
        table: The cells.
        columns: Its columns of statuses, which have the last word.
        words: The statuses [row] that stood in for times, from each column of times.
        hints: The columns that these name are not searched for statuses.
        faults: Takes the words that are not known.
    """
    status = np.full(len(table), UNSTATED, np.int8)
    named = hints.roles(list(table.columns)).keys() | {column.position for column in columns}
    places = (_among_places(table.iloc[:, i]) for i in range(table.shape[1]) if i not in named)
    for codes in (*words, *places, *(_own_column(table.iloc[:, each.position], each, faults) for each in columns)):
        if codes is not None:  # to have finished is no news beside a disqualification
            np.copyto(status, codes, where=(codes != UNSTATED) & ((status != DQ) | (codes != FINISHED)))
    return status


def out_of_race(status: NDArray[np.int8]) -> dict[str, Any]:
    """Return the rows whose time is not that of a valid finish, under each reason to set them aside."""
    return {
        "did not finish": np.isin(status, (DNS, DNF, RACING)),
        "disqualified": status == DQ,
        "an unknown status": status == UNKNOWN,
    }


def _own_column(cells: pd.Series, column: Column, faults: Faults) -> Any:
    """Return the statuses [row] in a column of them.

    A word that most rows have marks the ordinary case, whatever it is, and leaves it to the times. A column that is
    mostly filled, and has no known word, is about something else, such as membership.
    """
    codes, distinct = pd.factorize(cells)
    words = [vocabulary.plain(cell) for cell in distinct.tolist()]
    silent = vocabulary.MISSING | vocabulary.APART
    found = np.array(
        [*(CODES.get(_without_reason(word), UNSTATED if word in silent else UNKNOWN) for word in words), UNSTATED],
        np.int8,
    )
    counts = np.bincount(codes[codes >= 0], minlength=len(found))
    strange = found == UNKNOWN
    about_else = 2 * counts[strange].sum() > len(cells) and np.all(strange | (found == UNSTATED))
    found[strange & (about_else | (2 * counts > len(cells)))] = UNSTATED
    unknown = (found[codes] == UNKNOWN) & ~cells.isin(["unknown"]).to_numpy()
    faults.note_cells(unknown, cells, column, _ADVICE.format({IGNORE: column.header}), fatal=False)
    return found[codes]


def _without_reason(words: str) -> str:
    """Return a status without what may follow it, as in `DQ (cut the course)`."""
    return next((status for status in _PLAIN if f"{words} ".startswith(f"{status} ")), words)


def _among_places(cells: pd.Series) -> Any:
    """Return the statuses in a column of ranks or remarks, or None for any other, such as one of last year's times."""
    if cells.dtype.kind != "O":
        return None
    if vocabulary.heading(str(cells.name)) not in vocabulary.PLACES:
        if (
            _TIME.search(" ".join(map(str, cells.array[:60].tolist())))
            or not (marked := cells.isin(_UNMISTAKABLE)).any()
        ):
            return None
        cells = cells.where(marked)
    codes, distinct = pd.factorize(cells.where(cells.astype(TEXT).str.contains("[A-Za-z]", na=False)))
    return np.array([*(CODES.get(vocabulary.plain(cell), UNSTATED) for cell in distinct), UNSTATED], np.int8)[codes]
