"""The tables of results in a club's files, folders and workbooks. What holds none is skipped, and listed."""

import logging
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import dates
from fairjax.reading.club import columns, shapes, titles
from fairjax.reading.club.shapes import Layout, Part, Reading
from fairjax.reading.faults import FRAME, NoTableError
from fairjax.reading.formats.header import CLOCK, Header
from fairjax.reading.hints import Hints
from fairjax.reading.sources import Resolved, file_name
from fairjax.reading.table import PROSE_SUFFIXES, SUFFIXES, readers, suffix_of

_MOST_LISTED, _FEWEST_RESULTS = 20, 3
# The headers of an interval, which show that a table is an earlier answer, saved beside the results.
_ANSWER = {"lower_s", "upper_s"}


class _File(NamedTuple):
    """A file or frame, its `place` as `titles.of` takes it, and whether it was `asked` for or only in a folder."""

    source: Resolved
    place: list[str]
    asked: bool


class _Scorer:
    """Scores rows as the header of a club's results, and remembers whether any showed that the table holds results."""

    def __init__(self, hints: Hints) -> None:
        self._hints = hints
        self.forget()

    def forget(self) -> None:
        """Start on another table."""
        self.has_header, self._has_words, self._timed_rows = False, False, 0

    @property
    def lacks_header(self) -> bool:
        """Whether the table starts with rows of times."""
        return self._timed_rows >= _FEWEST_RESULTS

    def __call__(self, row: list[str]) -> float:
        filled = [cell for cell in row if cell.strip()]
        if len(filled) < 2:
            return 0
        if any(re.match(CLOCK, cell) for cell in filled):
            self._timed_rows += self._timed_rows > 0 or not self._has_words
        self._has_words = True
        if any(":" in cell and cell[0].isdigit() and not dates.split_name(cell)[1] for cell in filled):
            return 0
        found = columns.find(row, self._hints).keys()
        self.has_header |= (both := {"runner", "time"} <= found)
        return len(row) / 1e4 + len(found & {"runner", "race", "date", "time"}) + both


def read_parts(sources: Sequence[Resolved], name: str, hints: Hints, later: bool) -> list[Part]:
    """Return the results in each table of the sources, which together have this `name`.

    If they add `later` results to earlier ones, one race is enough.
    """
    skipped, parts, headers = list[str](), list[Part](), dict[Any, None]()
    files, readings = [file for source in sources for file in _files(source, skipped)], list[Reading]()
    for file in files:
        only = file.asked and len(files) == 1
        layouts = _layouts(file, hints, only, later, skipped)
        for sheet, layout in layouts.items():
            part = shapes.read(layout, titles.of(sheet, file.place, len(layouts) == 1 and hints.sheet is None))
            parts.append(part._replace(name=sheet if len(layouts) > 1 else "".join(file.place[:1])))
            headers |= dict.fromkeys(layout.table.columns)
            if layout.faults.source != FRAME:
                readings.append(shapes.reading(layout, part.races))
    _log_readings(readings)
    listed = ", ".join(skipped[:_MOST_LISTED]) + ", ..." * (len(skipped) > _MOST_LISTED)
    if not parts:
        raise InputError(f"{name} has no results{f' in {listed}' * bool(skipped)}. It {shapes.SHAPES}")
    if skipped:
        log = logging.getLogger("fairjax")
        log.warning("%s: skipped what holds no results (%s in all): %s.", name, len(skipped), listed)
    columns.check_somewhere(list(headers), hints, name)
    return parts


def _log_readings(readings: Sequence[Reading]) -> None:
    """Log how the tables were read, with one line for all that were read alike, so that warnings stand out."""
    alike: dict[tuple[str, bool], list[Reading]] = {}
    for each in readings:
        alike.setdefault((each.columns, bool(each.race)), []).append(each)
    for first, *others in alike.values():
        source, race = first.source, f"; the race is {first.race}"
        if others:
            source += f" and {len(others):,} more table{'s' * (len(others) > 1)} like it"
            race = f"; each is one race: the first is {first.race}, and the last is {others[-1].race}"
        rows = f"{first.rows + sum(each.rows for each in others):,}"
        logging.getLogger("fairjax").info("%s: %s rows; read %s%s.", source, rows, first.columns, first.race and race)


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


def _layouts(file: _File, hints: Hints, only: bool, later: bool, skipped: list[str]) -> dict[str, Layout]:
    """Return the tables of results in a file, which may be the `only` one, by sheet. Others are added to `skipped`."""
    name, scorer = file_name(file.source), _Scorer(hints)
    if name and not only and (name.startswith((".", "~$")) or titles.is_not_results(file.place[0])):
        skipped.append(repr(name))
        return {}
    sheets = readers(file.source, Header(scorer, f"found no header. It {shapes.SHAPES}"), hints)
    chosen = [sheet for sheet in sheets if not titles.is_not_results(sheet)] or list(sheets)
    layouts, refusals = dict[str, Layout](), list[InputError]()
    for sheet in chosen:
        try:
            scorer.forget()
            table, faults = sheets[sheet]()
            if not file.asked and {*table.columns} >= _ANSWER:
                continue
            alone = only and len(chosen) == 1
            own = hints if alone else columns.present(hints, list(table.columns))
            layouts[sheet] = shapes.recognise(table, faults, own, alone and not later)
        except InputError as error:
            # Prose may fail in any way, where the faults of a table must not pass unnoticed.
            prose = not file.asked and suffix_of(name) in PROSE_SUFFIXES and not scorer.has_header
            if scorer.lacks_header or not (prose or isinstance(error, NoTableError)):
                raise
            refusals.append(error)
    if not layouts and file.asked:
        raise refusals[0]
    if not file.asked or not all(layout.only_numbers for layout in layouts.values()):
        layouts = {sheet: layout for sheet, layout in layouts.items() if not layout.only_numbers}
    others = [f"sheet {sheet!r} of {name!r}" for sheet in sheets if sheet not in layouts]
    skipped += others if layouts else [repr(name)]
    return layouts
