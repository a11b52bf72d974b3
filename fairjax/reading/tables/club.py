"""A club's times, from a long table or a wide sheet of runners by races, to a row for each result."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import durations, spreadsheet, statuses, vocabulary
from fairjax.reading.faults import FRAME, Faults, some_rows
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import IGNORE, Hints
from fairjax.reading.sources import Source, Sources, joint_name, resolve_all, stack
from fairjax.reading.table import read_table, without_other_rows
from fairjax.reading.tables import layouts, named, race_columns
from fairjax.reading.tables.columns import Column, candidates

_ROLES = {"runner": vocabulary.RUNNERS, "race": vocabulary.RACES, "date": sorted(vocabulary.DATES)}
_SHAPES = (
    "needs the columns runner, race and time, or a column of runners and then one of times for each race. "
    'Name them, as in `Hints(columns={"runner": "HEADER"})`.'
)
_log = logging.getLogger("fairjax")


def read_club(source: Sources, hints: Hints) -> tuple[pd.DataFrame, str]:
    """Read a club's results from a file or a table, or from a list of them whose rows are taken together.

    Returns:
        A frame with the columns `runner`, `race`, `time_s` and `status`, indexed by the source's rows; and what to call
        the source. A status is what the table states, as a position in `statuses.NAMES`.
    """
    sources = resolve_all(source)
    parts = [_read_one(each, hints) for each in sources]
    if len(parts) == 1:
        return parts[0]
    return stack([frame for frame, _ in parts], sources), joint_name(sources) or FRAME


def _read_one(source: Source, hints: Hints) -> tuple[pd.DataFrame, str]:
    """Do what `read_club` does for one source, which may be a long table or a sheet of runners by races."""

    def score(row: list[str]) -> float:
        filled = [cell for cell in row if cell.strip()]
        plausible = len(filled) > 1 and not any(":" in cell and cell[0].isdigit() for cell in filled)
        return plausible * (len(row) / 1e4 + len(_find(row, hints)))

    table, faults = read_table(source, Header(score, f"found no header. It {_SHAPES}"), hints)
    name = faults.source
    if name == FRAME and _index_names_runners(table, hints):
        table = table.rename_axis("runner").reset_index()
    hints.check(list(table.columns), name, {*_ROLES, "time", "status"}.__contains__, "runner, race, date, time, status")
    found = _find(list(table.columns), hints)
    long = "race" in found and "time" in found
    if table.shape[1] < 2 or ("runner" not in found and (long or layouts.looks_timed(table.iloc[:50, 0]))):
        raise InputError(f"{name} {_SHAPES}")
    found.setdefault("runner", [Column(0, str(table.columns[0]))])
    table = without_other_rows(
        table, found["time"][0].position if long else table.shape[1] - 1, faults, names_first=not long
    )
    runners = _joined(table, found["runner"])
    if long:
        races, columns = _joined(table, found["race"]), [_filled(table, found["time"])]
        # A date tells apart the years of one race, if that needs doing.
        if "date" in found and pd.Series(dates := _joined(table, found["date"])).groupby(races).nunique().max() > 1:
            races = (pd.Series(races) + (" " + pd.Series(dates)).fillna("")).array
    else:
        races, columns = np.zeros(len(table)), race_columns.find(table, found["runner"], hints, name)
        if len(columns) < 2:
            raise InputError(f"{name} {_SHAPES}")
    seconds, words = _seconds(table, columns, races, hints, faults)
    # In a sheet, a column of statuses is about the runner, and not about any one race.
    own = candidates(list(table.columns), (), hints).get("status", [])
    status = statuses.stated(table, own, words, hints, faults) if long else words.T.ravel()
    faults.report()
    if name != FRAME:
        _log_columns(name, len(table), found, None if long else columns)
    if long:
        results = {"runner": runners, "race": races, "time_s": seconds[0], "status": status}
        return pd.DataFrame(results, table.index), name
    return _melted(runners, columns, seconds, status, table.index), name


def _index_names_runners(table: pd.DataFrame, hints: Hints) -> bool:
    """Return whether a frame has its runners in its index, as a pivoted one has."""
    if "runner" in _find(list(table.columns), hints):
        return False
    all_times = all(dtype.kind in "fm" for dtype in table.dtypes)
    return bool(table.index.name or all_times or table.index.dtype.kind == "O")


def _log_columns(source: str, rows: int, found: dict[str, list[Column]], races: Sequence[Column] | None) -> None:
    """Log which column was taken for what. `races` are the columns of times in a sheet, and None for a long table."""
    read = f"{' and '.join(repr(column.header) for column in found['runner'])} as runner"
    if races is None:
        read += "".join(f", {found[role][0].header!r} as {role}" for role in ("race", "time"))
    else:
        read += f", and {len(races)} columns as races: {', '.join(repr(column.header) for column in races[:50])}"
    _log.info("%s: %s rows; read %s.", source, f"{rows:,}", read)


def _melted(runners: Any, columns: Sequence[Column], seconds: Any, status: Any, index: pd.Index) -> pd.DataFrame:
    """Turn a sheet's `seconds` [race, runner] and `status` [runner * race] into a row for each result."""
    races = named.labels(pd.Series([column.header for column in columns]))
    row, race = np.divmod(np.arange(seconds.size), len(columns))
    results = {"runner": runners.take(row), "race": races.take(race), "time_s": seconds.T.ravel(), "status": status}
    frame = pd.DataFrame(results, index[row])
    # A blank cell is no result. One is kept for a runner with none, so that the runner is accounted for.
    stated = frame["time_s"].notna().to_numpy() | (status != statuses.UNSTATED)
    return frame[stated | ((race == 0) & np.isnan(seconds).all(axis=0)[row])]


def read_entrants(source: Any, hints: Hints) -> pd.Series:
    """Read runners' names from a list or a series of them, or from a table's column of runners."""
    if isinstance(source, list | tuple | np.ndarray) or hasattr(type(source), "to_list"):  # as any series has
        return pd.Series(named.labels(pd.Series(list(source), dtype=object))).dropna()
    hints = Hints(
        columns={role: header for role, header in hints.columns.items() if role == "runner"}, encoding=hints.encoding
    )
    header = Header(lambda row: "runner" in _find(row, hints), "a list of entrants needs the header runner or name.")
    table, faults = read_table(source, header, hints)
    if "runner" not in (found := _find(list(table.columns), hints)):
        raise InputError(f"{faults.source}: {header.missing}")
    return pd.Series(_joined(table, found["runner"])).dropna()


def _find(headers: Sequence[Any], hints: Hints) -> dict[str, list[Column]]:
    """Return the columns for each role that the headers show. A runner's name may take two."""
    roles, found = hints.roles(headers), {}
    words = {vocabulary.heading(str(header)): i for i, header in reversed(list(enumerate(headers))) if i not in roles}
    for role, known in _ROLES.items():
        found[role] = [i for i in roles if roles[i] == role] or [words[word] for word in known if word in words][:1]
    first, last = (
        [words[word] for word in sorted(known) if word in words][:1]
        for known in (vocabulary.FORENAMES, vocabulary.SURNAMES)
    )
    if "runner" not in roles.values() and (first or last) and not (first and last and found["runner"]):
        # Beside Vorname or Prénom, Name and Nom are the surname.
        found["runner"] = sorted({*first, *last, *found["runner"]}, key=lambda i: i not in first)
    columns = {role: [Column(i, str(headers[i]).strip()) for i in places] for role, places in found.items() if places}
    as_totals = Hints(
        columns={
            IGNORE: [f"#{i + 1}" for i in roles if roles[i] != "time"],
            "total": [f"#{i + 1}" for i in roles if roles[i] == "time"],
        }
    )
    times = [
        c
        for c in candidates(headers, (), as_totals).get("total_s", [])
        if c.position in roles or vocabulary.plain(c.header) != "overall"
    ]
    return columns | ({"time": times} if times else {})


def _joined(table: pd.DataFrame, columns: Sequence[Column]) -> Any:
    parts = [pd.Series(named.labels(table.iloc[:, column.position])) for column in columns]
    return named.labels(parts[0].str.cat(parts[1:], sep=" ", na_rep="")) if len(parts) > 1 else parts[0].array


def _filled(table: pd.DataFrame, columns: Sequence[Column]) -> Column:
    """Return the first of these columns that is not blank."""
    return next((column for column in columns if table.iloc[:, column.position].notna().any()), columns[0])


def _seconds(
    table: pd.DataFrame, columns: Sequence[Column], races: Any, hints: Hints, faults: Faults
) -> tuple[Any, Any]:
    """Return the times, and the statuses that stand in for times, each [column, row]. `races` label the rows.

    Bare numbers are seconds if, as minutes, every race would take most of a day.
    """
    parsed = []
    for column in columns:
        values = table.iloc[:, column.position]
        times = durations.without_negatives(durations.parse(values, column, faults, hints.unit), values, column, faults)
        known = ~np.isnan(times.values)
        if times.bare and layouts.median(times.values) < 600:
            faults.note_cells(known, values, column, f"a bare number needs a unit. {durations.GIVE_UNIT}", fatal=True)
        elif times.bare:
            _log.info("%s: took the numbers under %r for seconds.", faults.source, column.header)
        elif not (column.unit or hints.unit):
            spreadsheet.repair_races(times.values, races, table.index, faults.source)
            long = times.values >= 12 * 3600
            if long.sum() > 1 and np.all(times.values[long] % 60 == 0):
                faults.refuse(
                    f"row {some_rows(table.index, long)}, column {column.header!r}: a spreadsheet seems to have taken "
                    "mm:ss for hours and minutes. Write h:mm:ss or, if these are hours, confirm with "
                    '`Hints(time_unit="h")`.'
                )
        parsed.append(times)
    return np.array([times.values for times in parsed]), np.array([times.words for times in parsed])
