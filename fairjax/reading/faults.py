"""What is wrong with a table. An odd cell costs its row, and a fault of a whole column refuses the table."""

import logging
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.strings import TEXT

# What a DataFrame is called, in place of a file's name.
FRAME = "The table"
# A column is at fault, and not its rows, if it has more different odd values than this number and this share.
_FEW, _SHARE = 3, 0.02
_MOST_LISTED = 20


class NoTableError(InputError):
    """A file or a sheet holds no table of the kind that is sought, as opposed to one that has faults."""


class Fault(NamedTuple):
    """A `message` on the cells of the column at `position` that the mask `rows` marks, and a `note` for such a row."""

    position: int
    rows: Any
    message: str
    note: str
    fatal: bool


class Faults:
    """Collects the faults of one table while it is read, so that they can all be reported at once.

    If it is `lenient`, as for columns that can be done without, no fault in the cells refuses the table.
    """

    def __init__(self, source: str, *, lenient: bool = False) -> None:
        self.source, self._lenient = source, lenient
        self._cells: list[Fault] = []
        self._rows: dict[str, pd.Index] = {}
        self._refusals: list[str] = []

    def note_cells(self, wrong: Any, cells: pd.Series, column: Any, reason: str, fatal: bool | None = None) -> None:
        """Note the cells of a `Column` that the mask `wrong` marks, which the caller then leaves blank.

        Unless `fatal` says so, the table is refused only if they are most of the column, or of many different values.
        """
        if not wrong.any():
            return
        values, filled = cells[wrong].astype(TEXT), cells.count()
        if self._lenient:
            fatal = False
        elif fatal is None:
            fatal = 2 * len(values) > filled or values.nunique() > max(_FEW, _SHARE * filled)
        listed = ", ".join(repr(value[:60]) for value in values.unique()[:5])
        count = f" ({len(values):,} in all)" * (len(values) > 1)
        message = f"row {some_rows(cells.index, wrong)}{count}, column {column.header!r} holds {listed}: {reason}"
        self._cells.append(Fault(column.position, wrong, message, f"could not read {column.header!r}", fatal))

    def note_rows(self, rows: pd.Index, reason: str) -> None:
        """Note the rows of a file, by their numbers, whose times the caller leaves blank."""
        if len(rows):
            self._rows[reason] = rows

    def refuse(self, message: str) -> None:
        """Note a fault that no reading can get past."""
        self._refusals.append(message)

    def forget(self, position: int) -> None:
        """Drop the faults of a column that turns out not to be needed."""
        self._cells = [fault for fault in self._cells if fault.position != position]

    def is_fatal(self, position: int) -> bool:
        """Return whether the column at this position cannot be read."""
        return any(fault.fatal for fault in self._cells if fault.position == position)

    def in_column(self, position: int, rows: int) -> Any:
        """Return a mask of the `rows` rows, of those whose cell in the column at this position could not be read."""
        return np.any([np.zeros(rows, bool), *(f.rows for f in self._cells if f.position == position)], axis=0)

    def notes(self, index: pd.Index) -> dict[str, Any]:
        """Return a mask [row] for each kind of fault, under a note for people. `index` labels the rows."""
        notes = {reason: index.isin(rows) for reason, rows in self._rows.items()}
        for fault in self._cells:
            notes[fault.note] = notes.get(fault.note, False) | fault.rows
        return notes

    def rows(self, index: pd.Index) -> Any:
        """Return a mask of the rows that have any fault."""
        return np.any([np.zeros(len(index), bool), *self.notes(index).values()], axis=0)

    def check(self) -> None:
        """If any fault is fatal, raise one error that lists all that have been found."""
        if self._refusals or any(fault.fatal for fault in self._cells):
            messages = self._refusals + [fault.message for fault in sorted(self._cells, key=lambda f: not f.fatal)]
            if len(messages) == 1:
                raise InputError(f"{self.source}{':' if self._refusals else ','} {messages[0]}")
            listed = "".join(f"\n- {message}" for message in messages[:_MOST_LISTED])
            raise InputError(f"{self.source} has {len(messages)} problems:{listed}")

    def report(self) -> None:
        """Call `check`, and then log the faults that cost only their rows."""
        self.check()
        log = logging.getLogger("fairjax")
        for reason, rows in self._rows.items():
            listed = some_rows(rows)
            log.warning("%s, row %s (%s in all) is kept with no times: %s.", self.source, listed, len(rows), reason)
        for fault in self._cells:
            log.warning("%s, %s That value is taken as missing.", self.source, fault.message)


def some_rows(index: pd.Index, rows: Any = slice(None)) -> str:
    """Return the first few rows of an index, or of those in the mask `rows`, for a message."""
    chosen = index[rows]
    return ", ".join(map(str, chosen[:5])) + (", ..." if len(chosen) > 5 else "")
