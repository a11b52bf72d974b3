"""A running race's entry list, as splits that have no times yet."""

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import durations, statuses
from fairjax.reading.faults import Faults
from fairjax.reading.hints import Hints
from fairjax.reading.table import without_other_rows
from fairjax.reading.tables import checkpoints, entrants, layouts, start_times
from fairjax.reading.tables.columns import candidates
from fairjax.reading.tables.splits import NO_MATS, Splits, label


def from_table(
    table: pd.DataFrame, faults: Faults, length: float | None, hints: Hints, given: start_times.Start
) -> Splits:
    """Read a table that has no checkpoints as the entries for a race of `length` km, whose start may be `given`."""
    source, headers = faults.source, list(table.columns)
    hints.check(headers, source, lambda role: candidates([role]), "start, sex, age, status, bib, name")
    others = checkpoints.find(headers, hints)[1]
    entrants.require_list(table, others, True, f"{source}: {NO_MATS}", hints)
    if length is None:
        raise InputError(f"{source} has no times, so give the course with `distance=...` or `distances=...`.")
    table = without_other_rows(table, 0, faults, entrants.names_first(table))
    if table.empty:
        raise InputError(f"{source} has a header but no entries.")
    seconds, starts = np.full((1, len(table)), np.nan), others.get("start_s", [])
    totals = layouts.parse_totals(table, others.get("total_s", []), faults, hints)
    status = statuses.stated(table, others.get("status", []), [each.words for each in totals.values()], hints, faults)
    stated = layouts.start_times(table, starts, (), durations.Times(seconds[0], False, None), faults, hints, False)[0]
    start = entrants.blank_unless(start_times.merged(table, stated, given, source), table, starts)
    sex, ages, taken = entrants.describe(table, others)
    taken |= {label(length): column for column in list(totals)[:1]}
    faults.report()
    km = np.array([length])
    return Splits(table, source, km, seconds, length, None, bool(totals), sex, ages, taken, status, faults, start)
