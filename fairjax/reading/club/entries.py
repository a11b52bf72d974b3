"""The entries for a race, as they were typed."""

import csv
import logging
import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import courses, dates, vocabulary
from fairjax.reading.cells.units import SECONDS
from fairjax.reading.club import columns, races, runners, times
from fairjax.reading.club.columns import Found
from fairjax.reading.club.races import Race
from fairjax.reading.faults import FRAME, Faults
from fairjax.reading.formats import text
from fairjax.reading.formats.header import ROWS, Header
from fairjax.reading.hints import Hints
from fairjax.reading.sources import resolve
from fairjax.reading.table import TEXT_SUFFIXES, read_table, readers, suffix_of, without_other_rows
from fairjax.reading.tables.columns import LENGTH, Column
from fairjax.strings import TEXT

_BEST = re.compile(r"(?i)(?<![a-z])(?:pb|pr|best|time|declared)(?![a-z])")
_LISTS = ("entries", "entrants", "entry list", "start list", "names", "runners")
_MISSING = "a list of entrants needs the header runner or name."


def read_entries(source: Any, hints: Hints, day_first: bool | None) -> tuple[pd.DataFrame, list[Race]]:
    """Read entries from a list or a series of names, a table or a file.

    Returns:
        A row for each entry, with the columns of `runners.details` after `runners.with_births`, those of `event`, `km`,
        `climb_m`, `declared_s` and `declared_km` that are given, and `race`; and the races that this column numbers.
    """
    # The hints may be those of the results, whose sheet and order of columns are not these.
    kept = {role: given for role, given in hints.columns.items() if role == "runner" or "#" not in str(given)}
    hints = Hints(columns=kept, time_unit=hints.time_unit, encoding=hints.encoding)
    table, faults = _table(source, hints)
    own = columns.present(hints, list(table.columns))
    found = columns.find(list(table.columns), own)
    if not (names := found.get("runner") or found.get("id")):
        raise InputError(f"{faults.source}: {_MISSING}")
    table = without_other_rows(table, names[0].position, faults, names_first=True)
    optional = Faults(faults.source, lenient=True)
    cells = races.per_row(table, found, optional)
    rows = {name: cells[name] for name in cells.keys() & {"event", "km", "climb_m"}}
    none = pd.array([""], dtype=TEXT).repeat(len(table))
    titles, days = (cells[role].fillna("") if role in cells else none for role in ("race", "date"))
    race, pairs = pd.factorize(titles + "\n" + days)
    listed = [Race(title, when, title) for title, when in (pair.split("\n") for pair in pairs)]
    rows |= runners.details(table, found, race, optional) | {"race": race}
    rows |= _declared(table, found, own, optional)
    faults.report()
    optional.report()
    if (order := dates.day_first(rows["born"].dropna() if "born" in rows else ())) is None:
        order = day_first
    for caution in races.settle_dates([listed], order, faults.source):
        logging.getLogger("fairjax").warning("%s: %s", faults.source, caution)
    return runners.with_births(pd.DataFrame(rows, table.index), order, faults.source), listed


def _declared(table: pd.DataFrame, found: Found, hints: Hints, faults: Faults) -> dict[str, Floats]:
    """Return `declared_s` and `declared_km` [row], if given. A header such as `10k PB` gives both."""
    column, declared = next(iter(found.get("declared", [])), None), {}
    for position, header in enumerate(map(str, table.columns)):
        if column is None and _BEST.search(header) and (length := LENGTH.search(header.replace("_", " "))):
            column = Column(position, header)
            declared["declared_km"] = np.full(len(table), courses.distance(length[0]))
    if column is not None:
        column = column._replace(unit=SECONDS.get(vocabulary.heading(column.header).rpartition(" ")[2]))
        seconds = times.seconds(table, [column], np.zeros(len(table)), hints, faults)[0][0]
        declared["declared_s"] = np.where(faults.in_column(column.position, len(table)), np.nan, seconds)
    for column in found.get("declared_distance", [])[:1]:
        declared["declared_km"] = courses.kilometres(table.iloc[:, column.position], column, faults)
    return declared


def _table(source: Any, hints: Hints) -> tuple[pd.DataFrame, Faults]:
    """Return the cells of a list of entries under their header."""

    def score(row: list[str]) -> float:
        found = columns.find(row, hints)
        return len(found) * ("runner" in found or "id" in found)

    if isinstance(source, list | tuple | np.ndarray) or hasattr(type(source), "to_list"):  # as any series has
        return pd.DataFrame({"runner": pd.Series(list(source), dtype=object)}), Faults(FRAME)
    source, header = resolve(source), Header(score, _MISSING)
    if isinstance(source, pd.DataFrame):
        lone = source.shape[1] == 1 and not score([str(source.columns[0])])
        return source.set_axis(["runner"], axis="columns") if lone else source, Faults(FRAME)
    if suffix_of(source) in TEXT_SUFFIXES:
        lines = text.read(Path(source).expanduser(), hints.encoding).splitlines()
        if (names := _one_column(lines, header)) is not None:
            return names.to_frame("runner"), Faults(str(source))
    sheets = readers(source, header, hints)
    own = [sheet for sheet in sheets if vocabulary.plain(sheet) in _LISTS]
    return sheets[own[0]]() if len(own) == 1 else read_table(source, header, hints)


def _one_column(lines: list[str], header: Header) -> pd.Series | None:
    """Return the names in a text with one on each line, with or without a header; or None if it has more columns."""
    if any(mark in line.strip(",;\t ") for line in lines[:ROWS] for mark in ";\t|"):
        return None
    rows = [[cell.strip() for cell in next(csv.reader([line.rstrip(";\t ")]), []) if cell.strip()] for line in lines]
    score, cells, above = header.locate(rows)
    # Without a header, a comma can only be that of `Surname, First`.
    if len(cells) > 1 or (not score and any(len(row) > 2 or any(map(str.isdigit, "".join(row[1:]))) for row in rows)):
        return None
    above = above or int(vocabulary.plain(lines[0]) in _LISTS)
    return pd.Series([", ".join(row) or None for row in rows], range(1, len(rows) + 1), dtype=TEXT).iloc[above:]
