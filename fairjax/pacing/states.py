"""Where each runner stands: finished, racing, overdue at a mat, or out of the race."""

from typing import Any

import numpy as np
import pandas as pd

from fairjax.pacing.cutoff import Cutoff, overdue
from fairjax.pacing.intake import Intake
from fairjax.reading.cells import statuses
from fairjax.strings import TEXT

NAMES = ("finished", "racing", "overdue", "dnf", "dns", "dq")
FINISHED, RACING, OVERDUE, DNF, DNS, DQ = range(len(NAMES))


def of(intake: Intake, stop: Cutoff) -> Any:
    """Return each runner's state [runner] as a position in NAMES: what the table states, else what the times show."""
    field, stated = intake.field, intake.splits.status
    unseen = intake.blank & ~intake.splits.faults.rows(intake.splits.table.index)
    # One who has no time has not started, once the slowest would long have been at the first mat.
    first = field.seconds[0][field.seen[0]]
    now = stop.early if np.isfinite(stop.early) else field.last_time
    missing = unseen & (len(first) > 0 and now - field.delay > 3 * np.median(first))
    # A finish that cannot be read is a finish all the same.
    finish = intake.splits.taken.get(field.labels[-1])
    garbled = finish is not None and intake.splits.faults.in_column(finish.position, len(field))
    ended = intake.splits.unplaced == intake.km[-1]
    rules = {
        DQ: stated == statuses.DQ,
        DNF: stated == statuses.DNF,
        DNS: stated == statuses.DNS,
        FINISHED: ~np.isnan(intake.raw[-1]) | garbled | ended | ((stated == statuses.FINISHED) & unseen),
        OVERDUE: (overdue(field, stop) | (missing & intake.crossed_start)) & ~intake.unplaced,
    }
    otherwise = np.where(missing & ~intake.unplaced, DNS, RACING)
    return np.select(list(rules.values()), list(rules), otherwise)


def labels(states: Any) -> Any:
    """Return the names of these states [runner]."""
    return pd.array(NAMES, dtype=TEXT).take(states)
