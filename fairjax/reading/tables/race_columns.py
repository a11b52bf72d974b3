"""Which columns of a club's sheet, with a row for each runner, hold the times of races."""

import logging
import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import durations, parsing, vocabulary
from fairjax.reading.cells.units import SECONDS
from fairjax.reading.faults import FRAME, Faults
from fairjax.reading.hints import Hints
from fairjax.reading.tables import layouts, named
from fairjax.reading.tables.columns import Column
from fairjax.strings import TEXT

# The fewest runners whose times can show that a column was worked out from the others.
_ENOUGH = 8


def find(table: pd.DataFrame, runner: Sequence[Column], hints: Hints, source: str) -> list[Column]:
    """Return the columns that are races, by their headers and their numbers. The others are logged.

    Beside written times, a column of bare numbers is something else. One that the user calls a race is one.
    """
    roles = hints.roles(list(table.columns))
    skipped = {column.position for column in runner} | {position for position in roles if roles[position] != "race"}
    written, bare, others = (list[Column]() for _ in range(3))
    for position, (header, values) in enumerate(table.items()):
        words = _words(str(header))
        column = Column(position, str(header).strip(), SECONDS.get(words[-1]) if len(words) > 1 else None)
        if position in skipped or values.isna().all():
            continue
        if position not in roles and _headed_otherwise(words):
            others.append(column)
        elif layouts.looks_timed(values[values.astype(TEXT).str.contains(r"[1-9]", na=False)]):
            written.append(column)
        else:
            some = values.dropna()[:200]
            numbers = 2 * some.map(parsing.bare).count() > some.astype(TEXT).str.contains(r"\d", na=False).sum()
            (bare if numbers else others).append(column)
    timed = sorted(written + [column for column in bare if column.unit or not written])
    derived = _derived(table, timed)
    races = [column for column in timed if column.position in roles or column not in derived]
    if len(races) > 1 and (left := sorted({*bare, *others, *timed} - set(races))):
        logging.getLogger("fairjax").info(
            '%s: not taken for races: %s. If one is, say so with `Hints(columns={"race": "HEADER"})`.',
            *(source, ", ".join(repr(column.header) for column in left)),
        )
    names = [named.key(column.header) for column in races]
    if unnamed := [
        str(c.position + 1) for c, name in zip(races, names, strict=True) if not name or names.count(name) > 1
    ]:
        raise InputError(f"{source}: column {', '.join(unnamed)} holds times, and needs a header of its own.")
    return races


def may_be_race(header: object) -> bool:
    """Return whether a header could be the name of a race."""
    return not _headed_otherwise(_words(str(header)))


def _words(header: str) -> list[str]:
    """Return a header's words. `H'cap` is one, and a unit such as min/mile is a pace."""
    paced = re.sub(r"(?i)/ ?(km|mi|miles?)\b", " pace", header[:200])
    return vocabulary.heading(re.sub("['\u2019]", "", paced)).split()


def _headed_otherwise(words: list[str]) -> bool:
    """Return whether a header's words name something other than a race, such as a best time, a pace or a date."""
    only_others = set(words) <= vocabulary.NOT_RACES | vocabulary.TIME_WORDS | SECONDS.keys()
    return bool(words) and (
        only_others or " ".join(words) in vocabulary.DATES or not vocabulary.DERIVED.isdisjoint(words)
    )


def _derived(table: pd.DataFrame, columns: Sequence[Column]) -> list[Column]:
    """Return the columns whose numbers show that they were worked out from the others."""
    rows = table.iloc[:2000]
    values = [durations.parse(rows.iloc[:, column.position], column, Faults(FRAME)).values for column in columns]
    times = pd.DataFrame(dict(enumerate(values))).where(lambda frame: frame > 0)
    form = np.log(times / times.median())
    totals, counts, headings = form.sum(axis=1), form.count(axis=1), [" ".join(_words(c.header)) for c in columns]
    derived = []
    for index, column in enumerate(columns):
        words, own = headings[index].split(), times[index].dropna()
        rest = " ".join(word for word in words if word not in vocabulary.HANDICAPS)
        handicap = len(rest.split()) < len(words)
        # A start is later for a faster runner, so it falls as the runner's other times rise.
        others = (totals - form[index]) / (counts - 1).where(counts > 1)
        trend = pd.concat([own, others], axis=1).corr("spearman", min_periods=4 if handicap else _ENOUGH).iloc[0, 1]
        if (handicap and (rest in headings or trend < 0)) or trend < -0.8 or _worked_out(times, index):
            derived.append(column)
    return derived


def _worked_out(times: pd.DataFrame, index: int) -> bool:
    """Return whether a column is a fixed part of its left neighbour, or sums up the columns on one side."""
    own = times[index].dropna()
    if len(own) < _ENOUGH or own.nunique() < _ENOUGH:
        return False
    guesses = []
    if index and (share := layouts.median((own / times[index - 1]).to_numpy())) < 0.5:
        guesses.append(share * times[index - 1])
    # Such columns stand at the edges of a sheet.
    for side in (
        times.iloc[:, :index] if index >= times.shape[1] - 4 else None,
        times.iloc[:, 1:] if not index else None,
    ):
        if side is not None and side.shape[1] > 1:
            several = side[side.count(axis=1) > 1]
            guesses += [several.mean(axis=1), several.sum(axis=1), several.min(axis=1)]
    misses = [(guess - own).abs().dropna() for guess in guesses]
    return any(len(miss) >= _ENOUGH and (miss <= 1).all() for miss in misses)
