"""Athletes' codes, and which of them each row of today's race has."""

import functools
import logging
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Integers
from fairjax.errors import InputError
from fairjax.reading import athletes
from fairjax.reading.cells import vocabulary
from fairjax.reading.club import columns
from fairjax.reading.tables.columns import Column
from fairjax.reading.tables.splits import Splits
from fairjax.strings import TEXT

NOBODY = -1
_log = logging.getLogger("fairjax")


@dataclass(frozen=True, eq=False)
class Roster:
    """The athletes of a table of results.

    Attributes:
        ids: The keys of their ids. An id's position is its athlete's code.
        names: The keys of their names.
        owners: The code of the athlete who has each name, or NOBODY if several have.
    """

    ids: Any
    names: Any
    owners: Integers
    _last: list[tuple[pd.DataFrame, Integers]] = field(default_factory=list, init=False, repr=False)

    @functools.cached_property
    def _by_id(self) -> pd.Index:
        return pd.Index(np.asarray(self.ids, object), dtype=object)

    @functools.cached_property
    def _by_name(self) -> pd.Index:
        return pd.Index(np.asarray(self.names, object), dtype=object)

    def _named(self, table: pd.DataFrame, names: list[Column]) -> Integers:
        """Return the code that each row's name has [row]. A live file is read many times, and keeps its names."""
        cells = table.iloc[:, [column.position for column in names]]
        for earlier, codes in self._last:
            if cells.equals(earlier):
                return codes.copy()
        keys = pd.Series(athletes.name_keys(columns.texts(table, names)))
        codes = np.append(self.owners, NOBODY)[_positions(self._by_name, keys)]
        codes[keys.duplicated(keep=False).to_numpy()] = NOBODY
        self._last[:] = [(cells, codes)]
        return codes.copy()

    def match(self, splits: Splits) -> Integers:
        """Return the code of each row's athlete [runner], or NOBODY."""
        identity, table = athletes.of_splits(splits), splits.table
        by_id, by_name = bool(identity.ids and len(self.ids)), bool(identity.names and len(self.names))
        if not (by_id or by_name):
            has = " and ".join(word for word, keys in (("ids", self.ids), ("names", self.names)) if len(keys))
            raise InputError(
                f"{splits.source} cannot be matched to the careers, which have {has}. Give both a column Athlete with "
                "ids, or both a column Name."
            )
        named = self._named(table, identity.names) if by_name else np.full(len(table), NOBODY, np.intp)
        if identity.ids is None or not by_id:
            return named
        ids = athletes.id_keys(table.iloc[:, identity.ids.position])
        codes = _positions(self._by_id, ids)
        known = named != NOBODY
        if vocabulary.heading(identity.ids.header) == "id" and 2 * np.sum(known & (codes == named)) < known.sum():
            _log.warning("%s: its ids do not follow the careers' names, so it is matched by name.", splits.source)
            return named
        # A name stands in for an id that either table leaves blank.
        return np.where((codes == NOBODY) & (pd.isna(ids) | (named >= len(self.ids))), named, codes)


def enrol(table: pd.DataFrame, identity: athletes.Identity) -> tuple[Integers, Roster]:
    """Return the code of each row's athlete, or NOBODY if it has neither id nor name, and the roster."""
    none = np.full(len(table), NOBODY, np.intp), pd.array([], dtype=TEXT)
    name, names = _coded(columns.texts(table, identity.names), athletes.name_keys) if identity.names else none
    code, ids = none
    if identity.ids:
        code, ids = _coded(table.iloc[:, identity.ids.position], lambda cells: athletes.id_keys(pd.Series(cells)))
        # A column headed only ID, and different in every row, numbers the results.
        if vocabulary.heading(identity.ids.header) == "id" and 0 < len(names) < len(ids) == len(table):
            code, ids = none
    both = (code != NOBODY) & (name != NOBODY)
    least, most = np.full(len(names), len(ids)), np.full(len(names), NOBODY)
    np.minimum.at(least, name[both], code[both])
    np.maximum.at(most, name[both], code[both])
    # A row with no id belongs to the one athlete who has its name, or else to an athlete of that name alone.
    holder = np.where(least == most, most, len(ids) + np.cumsum(least != most) - 1)
    code = np.where(code == NOBODY, np.append(holder, NOBODY)[name], code)
    return code, Roster(ids, names, np.where(least < most, NOBODY, holder))


def _coded(cells: Any, keys: Any) -> tuple[Integers, Any]:
    """Return each cell's position among the distinct `keys` of the cells, and those keys."""
    codes, distinct = pd.factorize(cells)
    if distinct.dtype.kind in "iu":
        return codes, keys(distinct)
    merged, found = pd.factorize(keys(distinct))
    return np.append(merged, NOBODY)[codes], found


def _positions(index: pd.Index, keys: Any) -> Integers:
    return index.get_indexer(pd.Index(np.asarray(keys, object), dtype=object))
