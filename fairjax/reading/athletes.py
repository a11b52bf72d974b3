"""Who each row of a table is: an id, a name or both, in the form in which two tables are compared."""

from typing import Any, NamedTuple

import pandas as pd

from fairjax.reading.cells import names, vocabulary
from fairjax.reading.club import columns
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.tables import named
from fairjax.reading.tables.columns import Column
from fairjax.reading.tables.splits import Splits
from fairjax.strings import TEXT

# These stand over ids as often as over names.
_EITHER = ("athlete", "runner")


class Identity(NamedTuple):
    """The column of `ids` if there is one, and the columns that make up the `names`, which may be none."""

    ids: Column | None
    names: list[Column]


def identify(table: pd.DataFrame, hints: Hints = NO_HINTS) -> Identity:
    """Find who the rows are. Athlete or Runner heads ids if its cells have digits, or if another column has names."""
    headers = list(table.columns)
    found = columns.find(headers, hints)
    ids, called = found.get("id", [None])[0], found.get("runner", [])
    either = [i for i, header in enumerate(headers) if vocabulary.heading(str(header)) in _EITHER]
    numbered = [i for i in either if _has_digits(table.iloc[:, i])]
    if (position := next(iter(numbered or either), None)) is not None and "id" not in hints.columns:
        rest = columns.find(["" if i == position else header for i, header in enumerate(headers)], hints)
        others = [column for column in rest.get("runner", []) if column.position != position]
        # Beside a first name or a surname alone, the column holds whole names.
        whole = len(others) > 1 or any(vocabulary.heading(each.header) in vocabulary.RUNNERS for each in others)
        if numbered or (whole and ids is None):
            ids, called = Column(position, str(headers[position]).strip()), others
    if ids is None and len(called) == 1 and table.dtypes.iloc[called[0].position].kind in "iuf":
        ids, called = called[0], []
    return Identity(ids, called)


def of_splits(splits: Splits) -> Identity:
    """Find who a race's rows are, also where the user has named the column of names."""
    identity, name = identify(splits.table), splits.taken.get("name")
    if name and not identity.names and (identity.ids is None or identity.ids.position != name.position):
        return identity._replace(names=[name])
    return identity


def id_keys(cells: pd.Series) -> Any:
    """Return each id as text without its case or the zeros that a spreadsheet drops, or missing where it is blank."""
    if cells.dtype.kind == "f" and (cells.dropna().abs() < 2**53).all() and (cells.dropna() % 1 == 0).all():
        cells = cells.astype("Int64")
    if cells.dtype.kind in "iu":
        return named.labels(cells)
    if isinstance(cells.dtype, pd.StringDtype) and cells.str.fullmatch("[1-9][0-9]*", na=False).all():
        return cells.array
    return pd.Series(named.labels(cells)).str.lower().str.replace(r"^0*(\d+)(?:\.0+)?$", r"\1", regex=True).array


def name_keys(texts: Any) -> Any:
    """Return the key of each name, or missing where nothing is left of it."""
    keys = pd.Series(names.keys(texts))
    return keys.where(keys != "").array


def athlete_names(splits: Splits) -> pd.Series:
    """Return each row's id as text or, where it has none, its name. A row with neither is missing."""
    identity, table = of_splits(splits), splits.table
    texts = pd.Series(columns.texts(table, identity.names) if identity.names else None, table.index, TEXT, "runner")
    if identity.ids is None:
        return texts
    ids = pd.Series(columns.texts(table, [identity.ids]), table.index, name="runner")
    return ids.where(ids.notna(), texts.array)


def _has_digits(cells: pd.Series) -> bool:
    """Return whether most cells are single words with a digit, as ids are and names are not."""
    some = cells.iloc[:: 1 + len(cells) // 200].dropna().astype(TEXT)
    return 2 * some.str.fullmatch(r"\s*\S*\d\S*\s*", na=False).sum() > len(some)
