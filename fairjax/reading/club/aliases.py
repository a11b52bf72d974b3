"""A club's file of names that are, or are not, the same person."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import vocabulary
from fairjax.reading.faults import FRAME, Faults, some_rows
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import Hints
from fairjax.reading.table import read_table
from fairjax.reading.tables import named

Pair = tuple[str, str, bool]

# Of two columns, the one whose header comes earlier here holds the spelling to be replaced.
_HEADERS = (
    *("alias", "aliases", "variant", "spelling", "from", "old", "old name", "wrong", "also known as", "aka"),
    *("name", "runner", "athlete"),
    *("same as", "other", "to", "new", "new name", "right", "correct", "correct name", "real name", "canonical"),
    *("canonical name", "person"),
)
_VERDICTS = ("same", "same person", "verdict", "decision")
_ANSWERS = {word: answer == "yes" for word, answer in vocabulary.ANSWERS.items()} | {"same": True, "different": False}
_FORM = "needs two columns of names, such as alias and name, and may have a third, same, that says yes or no."


def read_aliases(source: Any, encoding: str | None = None) -> list[Pair]:
    """Return each alias, the name that it is paired with, and whether they are one person.

    The source is a file, a table, or a dict from an alias to its name or from a pair of names to True or False. A row
    whose column `same` is blank is not yet settled, and is left out.
    """
    if isinstance(source, list | tuple | set):
        raise InputError(f"Aliases must be a file, a table or a dict; got {type(source).__name__}.")
    if isinstance(source, Mapping):
        rows = [(*key, value) if isinstance(key, tuple) else (key, value, True) for key, value in source.items()]
        if any(len(row) != 3 or isinstance(row[1], list | tuple | set | bool) for row in rows):
            raise InputError("A dict of aliases maps an alias to a name, or a pair of names to True or False.")
        source = pd.DataFrame(rows, columns=["alias", "name", "same"], dtype=object)

    def score(row: list[str]) -> float:
        known = sum(vocabulary.heading(cell) in _HEADERS for cell in row)
        return (sum(bool(cell.strip()) for cell in row) > 1) * (1 + known)

    table, faults = read_table(source, Header(score, f"a file of aliases {_FORM}"), Hints(encoding=encoding))
    faults.report()
    if len(ragged := table.index[faults.rows(table.index)]):
        raise InputError(f"{faults.source}, row {some_rows(ragged)}: put quotes around a name that has a comma.")
    table, (alias, name), verdict = _columns(table, faults)
    aliases, names = (named.labels(table.iloc[:, position]) for position in (alias, name))
    answers = np.ones(len(table), object) if verdict is None else _answers(table.iloc[:, verdict], faults)
    settled = pd.notna(answers)
    if (lone := settled & (aliases.isna() != names.isna())).any():
        raise InputError(f"{faults.source}, row {some_rows(table.index, lone)}: an alias needs two names.")
    rows = settled & ~aliases.isna()
    return list(zip(aliases[rows], names[rows], map(bool, answers[rows]), strict=True))


def _columns(table: pd.DataFrame, faults: Faults) -> tuple[pd.DataFrame, list[int], int | None]:
    """Return the table, with its header as a row if it is one; and the positions of the two names and the verdict."""
    headings = [vocabulary.heading(str(header)) for header in table.columns]
    verdict = next((i for i, words in enumerate(headings) if words in _VERDICTS), None)
    if len(others := [i for i in range(len(headings)) if i != verdict]) < 2:
        raise InputError(f"{faults.source} {_FORM}")
    known = sorted((i for i in others if headings[i] in _HEADERS), key=lambda i: _HEADERS.index(headings[i]))
    if not known and verdict is None and faults.source != FRAME:
        first = pd.DataFrame([[header or None for header in table.columns]], [1], table.columns)
        table, verdict = pd.concat([first, table]), 2 if "".join(headings[2:3]) in _ANSWERS else None
    return table, known[:2] if len(known) > 1 else others[:2], verdict


def _answers(cells: pd.Series, faults: Faults) -> Any:
    """Return True, False or None [row] for whether the two are one person."""
    words = [vocabulary.plain(word) for word in named.labels(cells).fillna("")]
    if (odd := np.array([bool(word) and word not in _ANSWERS for word in words], bool)).any():
        raise InputError(
            f"{faults.source}, row {some_rows(cells.index, odd)}: {str(cells[odd].iloc[0])!r} is neither yes nor no."
        )
    return np.array([_ANSWERS.get(word) for word in words], object)
