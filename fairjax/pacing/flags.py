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
    """Segments that look too fast to be right, for a person to check. A flag is not a finding: mats fail too.

    Each has its runner's `row`, bib and name, its ends, its time, the runner's usual time for it, and the reason.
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
    columns |= {"from_km": np.append(field.km, 0)[before], "to_km": field.km[mat]}
    columns["time_s"] = intake.raw[mat, runner] - np.where(before < 0, 0, field.seconds[before, runner])
    return pd.DataFrame(
        columns | {"usual_s": usual[mat, runner].round(), "reason": np.take(REASONS, fast[mat, runner])}
    )


def _too_fast(field: Field) -> tuple[Floats, Any]:
    """What each segment would have taken at the runner's better pace, and whether it took far less [mat, runner]."""
    # Lengths are measured by how long the field takes, which allows for hills, for tiring, and for a misplaced mat.
    lengths, segments = np.diff(field.km, prepend=0), np.diff(field.seconds, axis=0, prepend=0)
    shares = segments / (np.fmax.reduce(field.seconds) / field.km[field.last])
    known = [row[~np.isnan(row)] for row in shares]
    effort = np.r_[
        np.cumsum([np.median(row) if len(row) >= _LEAST_FIELD else km for row, km in zip(known, lengths, strict=True)]),
        0,
    ]
    before = np.vstack([np.full(len(field), -1), field.latest[:-1]])
    took = field.seconds - np.where(before < 0, 0, np.take_along_axis(field.seconds, before, axis=0))
    spans = effort[:-1, None] - effort[before]
    # The better pace is that a third of the way down the runner's own, so two or three odd segments cannot hide.
    count = field.seen.sum(axis=0)
    better = np.take_along_axis(
        np.sort(took / spans, axis=0), np.maximum(count // 3, 1).clip(max=len(took) - 1)[None], axis=0
    )
    usual = np.where(field.seen, better * spans, np.nan)
    # Many start too fast and then walk, so a segment must also beat the pace up to it; the first, the second's.
    so_far = np.where(before < 0, np.nan, (field.seconds - took) / np.maximum(effort[before], 1e-9))
    following = np.take_along_axis(took / spans, np.argmax(field.seen & (before >= 0), axis=0)[None], axis=0)
    beside = np.where(before < 0, following, so_far) * spans
    # Where paces vary a lot for everyone, as in an ultra, the limit is further out.
    changes = [row[~np.isnan(row)] for row in np.log(took / usual)]
    spreads = [np.ptp(np.quantile(row, [0.25, 0.75])) if len(row) >= _LEAST_FIELD else 0 for row in changes]
    limit = np.minimum(usual, beside) * np.exp(-max(_FASTER, _SPREADS * float(np.median(spreads))))
    return usual, (took < limit) & (usual - took > _LEAST_GAIN_S) & (count > 2)
