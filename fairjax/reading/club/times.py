"""The times in the columns of a club's table."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.reading.cells import durations, spreadsheet
from fairjax.reading.faults import Faults, some_rows
from fairjax.reading.hints import Hints
from fairjax.reading.tables import layouts
from fairjax.reading.tables.columns import Column


def seconds(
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
            logging.getLogger("fairjax").info(
                "%s: took the numbers under %r for seconds.", faults.source, column.header
            )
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
