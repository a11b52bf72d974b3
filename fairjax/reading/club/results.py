"""A club's results, from its files as they are kept, as one table."""

import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import dates
from fairjax.reading.club import columns, races, runners, shapes, titles
from fairjax.reading.club.races import Race
from fairjax.reading.club.shapes import Layout, Part
from fairjax.reading.faults import FRAME, NoTableError
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import Hints
from fairjax.reading.sources import Resolved, Sources, file_name, joint_name, resolve_all
from fairjax.reading.table import SUFFIXES, TEXT_SUFFIXES, readers, suffix_of

_MOST_LISTED = 20
_log = logging.getLogger("fairjax")


class Club(NamedTuple):
    """A club's results as they were typed.

    Attributes:
        results: A row for each, labelled by where it is from. It has the columns of `runners.details`, with births as
            `runners.with_births` leaves them; `time_s`; `status`; and `race`, a position in `races` or else -1.
        races: The distinct races.
        source: What to call the files in a message.
        day_first: Whether the dates put the day before the month, if they show it.
        cautions: What could not be settled.
    """

    results: pd.DataFrame
    races: list[Race]
    source: str
    day_first: bool | None
    cautions: list[str]


class _File(NamedTuple):
    """A file or frame, its `place` as `titles.of` takes it, and whether it was `asked` for or only in a folder."""

    source: Resolved
    place: list[str]
    asked: bool


def read_club(times: Sources, hints: Hints, *, later: bool = False, day_first: bool | None = None) -> Club:
    """Read a file, a folder or a table, or a list of them whose rows are taken together.

    Args:
        times: The sources. Sheets, and files in a folder, that hold no results are skipped and logged.
        hints: Overrides for the reading.
        later: Whether these add to earlier results, so that one race is enough.
        day_first: What the dates of those earlier results showed.
    """
    sources, skipped = resolve_all(times), list[str]()
    first = sources[0]
    source = str(first) if len(sources) == 1 and not isinstance(first, pd.DataFrame) else joint_name(sources) or FRAME
    files = [file for each in sources for file in _files(each, skipped)]
    parts = [each for file in files for each in _parts(file, hints, len(files) == 1, later, skipped)]
    listed = ", ".join(skipped[:_MOST_LISTED]) + ", ..." * (len(skipped) > _MOST_LISTED)
    if not parts:
        raise InputError(f"{source} has no results{f' in {listed}' * bool(skipped)}. It {shapes.SHAPES}")
    if skipped:
        _log.warning("%s: skipped what holds no results (%s in all): %s.", source, len(skipped), listed)

    results, tables = _stack(parts), [part.races for _, part in parts]
    typed = [race.when for table in tables for race in table]
    order = dates.day_first([*typed, *(results["born"].dropna().unique() if "born" in results else ())])
    order = day_first if order is None and all(dates.day_first([text]) is None for text in typed) else order
    cautions = races.settle_dates(tables, order, source)
    numbers, distinct = races.merged([race for table in tables for race in table])
    results["race"] = np.append(numbers, -1)[results["race"].to_numpy()]
    return Club(runners.with_births(results, order, source), distinct, source, order, cautions)


def _files(source: Resolved, skipped: list[str]) -> list[_File]:
    """Return a source as it is, or else a folder's files in order of name, less those that cannot be tables."""
    if isinstance(source, pd.DataFrame):
        return [_File(source, [_stem(name)] if (name := file_name(source)) else [], True)]
    if not (folder := Path(source).expanduser()).is_dir():
        return [_File(source, [_stem(folder.name), *_dated(folder.absolute().parent.name)], True)]
    files = []
    for path in sorted(folder.rglob("*")):
        steps = path.relative_to(folder).parts
        if not path.is_file() or any(step.startswith((".", "__MACOSX")) for step in steps[:-1]):
            continue
        if path.name.startswith((".", "~")) or suffix_of(path) not in SUFFIXES:
            skipped.append(repr("/".join(steps)))
        else:
            files.append(_File(path, [_stem(path.name), *steps[-2::-1], *_dated(folder.absolute().name)], False))
    return files


def _stem(name: str) -> str:
    return Path(name.removesuffix(".gz")).stem


def _dated(folder: str) -> list[str]:
    """Return the name of a folder that is not itself searched, if it is a year and so must be that of its races."""
    return [folder] if len(folder) == 4 and dates.split_name(folder) == ("", folder) else []


def _parts(file: _File, hints: Hints, only: bool, later: bool, skipped: list[str]) -> Iterator[tuple[str, Part]]:
    """Yield the results in each of a file's tables, with a name for the table. The others are added to `skipped`."""
    name, recognised = file_name(file.source), False

    def score(row: list[str]) -> float:
        nonlocal recognised
        filled = [cell for cell in row if cell.strip()]
        if len(filled) < 2 or any(":" in cell and cell[0].isdigit() for cell in filled):
            return 0
        found = columns.find(row, hints).keys()
        recognised |= (both := {"runner", "time"} <= found)
        return len(row) / 1e4 + len(found & {"runner", "race", "date", "time"}) + both

    required = file.asked and only
    if name and not required and (name.startswith((".", "~$")) or titles.is_not_results(file.place[0])):
        skipped.append(repr(name))
        return
    sheets = readers(file.source, Header(score, f"found no header. It {shapes.SHAPES}"), hints)
    chosen = [sheet for sheet in sheets if len(sheets) == 1 or not titles.is_not_results(sheet)] or list(sheets)
    layouts, refusals = dict[str, Layout](), list[InputError]()
    for sheet in chosen:
        try:
            table, faults = sheets[sheet]()
            own = hints if only and len(chosen) == 1 else columns.present(hints, list(table.columns))
            if not required and "predicted_s" in table.columns:  # an earlier answer, saved beside the results
                raise NoTableError(f"{faults.source} holds predictions, and not results.")
            layouts[sheet] = shapes.recognise(table, faults, own, required and len(chosen) == 1 and not later)
        except InputError as error:
            # Prose in a text file may fail in any way, where a table's faults must not pass unnoticed.
            prose = not (file.asked or recognised) and (suffix_of(name) not in TEXT_SUFFIXES[:3] or _is_blank(file))
            if not (isinstance(error, NoTableError) or (prose and not sheet)):
                raise
            refusals.append(error)
    if file.asked and not layouts:
        raise refusals[0]
    if not all(layout.wide for layout in layouts.values()):
        layouts = {sheet: layout for sheet, layout in layouts.items() if not _sums_up(layout, list(layouts))}
    if not layouts:
        skipped.append(repr(name))
        return
    skipped += [f"sheet {sheet!r} of {name!r}" for sheet in sheets if sheet not in layouts]
    for sheet, layout in layouts.items():
        title = titles.of(sheet, file.place, len(layouts) == 1 and hints.sheet is None)
        yield sheet if len(layouts) > 1 else "".join(file.place[:1]), shapes.read(layout, title)


def _is_blank(file: _File) -> bool:
    return Path(file.source).stat().st_size < 8


def _sums_up(layout: Layout, sheets: Sequence[str]) -> bool:
    """Return whether a wide sheet only gathers the races that have sheets of their own."""
    names = {dates.split_name(sheet)[0].casefold() for sheet in sheets}
    return 2 * sum(dates.split_name(column.header)[0].casefold() in names for column in layout.wide) > len(layout.wide)


def _stack(parts: Sequence[tuple[str, Part]]) -> pd.DataFrame:
    """Concatenate the tables' results, with their races numbered on from each other's."""
    if len(parts) == 1:
        return parts[0][1].results
    results = pd.concat([part.results for _, part in parts])
    table = np.repeat(np.arange(len(parts)), [len(part.results) for _, part in parts])
    race, before = results["race"].to_numpy(), np.cumsum([0, *(len(part.races) for _, part in parts)])
    results["race"] = np.where(race < 0, -1, race + before[table])
    names = pd.Index([f" of {name or number}" for number, (name, _) in enumerate(parts, 1)])
    return results.set_axis(results.index.astype(str) + names[table])
