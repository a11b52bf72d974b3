"""Segments that look too fast to be right, for a person to look into."""

from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.pacing.field import Field
from fairjax.pacing.intake import take
from fairjax.reading import read_splits
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.sources import Sources
from fairjax.reading.tables.splits import Splits

# In log pace: a segment this much faster than the runner's better ones, or this many of the field's quartile ranges.
_FASTER, _SPREADS = 0.3, 4.5
_LEAST_GAIN_S, _LEAST_FIELD = 120, 20
_CHECK = "check the timing and the route"
REASONS = (
    f"does not fit with the runner's other times; {_CHECK}",
    f"much faster than the runner's other segments; {_CHECK}",
)


def review(splits: Sources | Splits, *, distance: str | None = None, hints: Hints = NO_HINTS) -> pd.DataFrame:
    """List the segments that look too fast to be right, for a person to check. A flag is no finding: mats fail too.

    Args:
        splits: A file or a table of splits, or a list of those that hold one race's runners.
        distance: The race's length, where the splits do not show it.
        hints: Overrides for the reading.

    Returns:
        A row for each segment: its runner's `row`, bib and name, its ends, its time, the runner's usual time for it,
            and the reason.
    """
    splits = splits if isinstance(splits, Splits) else read_splits(splits, distance, hints)
    intake = take(splits, splits.km[-1])
    field = intake.field
    usual, fast = _too_fast(field)
    mat, runner = np.nonzero(fast | intake.ignored)
    order = np.lexsort([mat, runner])
    mat, runner = mat[order], runner[order]
    before = np.where(mat > 0, field.latest[mat - 1, runner], -1)
    columns: dict[str, Any] = {"row": splits.table.index[runner]}
    columns |= {
        name: splits.table.iloc[runner, splits.taken[name].position].array
        for name in ("bib", "name")
        if name in splits.taken
    }
    columns |= {"from_km": np.append(intake.km, 0)[before], "to_km": intake.km[mat]}
    columns["time_s"] = intake.raw[mat, runner] - np.where(before < 0, 0, field.seconds[before, runner])
    return pd.DataFrame(
        columns | {"usual_s": usual[mat, runner].round(), "reason": np.take(REASONS, fast[mat, runner])}
    )


def _too_fast(field: Field) -> tuple[Floats, Any]:
    """Return what each segment would take at the runner's better pace, and whether it took far less [mat, runner]."""
    effort = _effort(field)
    previous = np.vstack([np.full(len(field), -1), field.latest[:-1]])  # the mat at which each segment starts
    opening = previous < 0
    took = field.seconds - np.where(opening, 0, np.take_along_axis(field.seconds, previous, axis=0))
    lengths = effort[:-1, None] - effort[previous]
    paces = took / lengths

    # The better pace is that a third of the way down the runner's own, so two or three odd segments cannot hide.
    count = field.seen.sum(axis=0)
    rank = np.maximum(count // 3, 1).clip(max=len(took) - 1)
    better_pace = np.take_along_axis(np.sort(paces, axis=0), rank[None], axis=0)
    usual = np.where(field.seen, better_pace * lengths, np.nan)

    # Many start too fast and then walk, so a segment must also beat the pace up to it; the first, the second's.
    pace_so_far = (field.seconds - took) / np.maximum(effort[previous], 1e-9)
    second_pace = np.take_along_axis(paces, np.argmax(field.seen & ~opening, axis=0)[None], axis=0)
    at_adjacent_pace = np.where(opening, second_pace, pace_so_far) * lengths

    limit = np.minimum(usual, at_adjacent_pace) * np.exp(-_threshold(np.log(took / usual)))
    # A quick transition is no short cut.
    moving = np.array(field.multisport.km)[field.multisport.part, None] > 0 if field.multisport else True
    return usual, moving & (took < limit) & (usual - took > _LEAST_GAIN_S) & (count > 2)


def _effort(field: Field) -> Floats:
    """Return each mat's distance as measured by how long the field takes, and lastly 0 for the start [mat + 1].

    That allows for hills, for tiring, and for a misplaced mat.
    """
    lengths = np.diff(field.km, prepend=0)
    mean_pace = np.fmax.reduce(field.seconds) / field.km[field.last]
    for mat, km in enumerate(np.diff(field.seconds, axis=0, prepend=0) / mean_pace):
        if len(known := km[~np.isnan(km)]) >= _LEAST_FIELD:
            lengths[mat] = np.median(known)
    return np.r_[np.cumsum(lengths), 0]


def _threshold(log_ratios: Floats) -> float:
    """Return the gain in log pace that is flagged, from log(time / usual time) [mat, runner].

    Where paces vary a lot for everyone, as in an ultra, it is larger.
    """
    known = [row[~np.isnan(row)] for row in log_ratios]
    ranges = [np.ptp(np.quantile(row, [0.25, 0.75])) if len(row) >= _LEAST_FIELD else 0 for row in known]
    return max(_FASTER, _SPREADS * float(np.median(ranges)))
