"""A method's answer beside the rows as they came, with a note wherever one is due."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference.intervals import check_level
from fairjax.pacing.intake import Intake
from fairjax.pacing.methods import Answer
from fairjax.results import format_duration
from fairjax.results.splits import label
from fairjax.results.table import FRAME

_MAX_QUANTILES = 99
_log = logging.getLogger("fairjax")


def chances(level: float, quantiles: Sequence[float]) -> Floats:
    """The median, the interval's ends, and any other quantiles."""
    check_level(level)
    if len(quantiles) > _MAX_QUANTILES or not all(isinstance(q, float) and 0 < q < 1 for q in quantiles):
        raise InputError(f"Give up to {_MAX_QUANTILES} quantiles between 0 and 1, as in 0.25; got {quantiles!r}.")
    return np.array([0.5, (1 - level) / 2, (1 + level) / 2, *quantiles])


def names(quantiles: Sequence[float]) -> list[str]:
    """The columns that hold the times at `chances`."""
    return ["finish_s", "lower_s", "upper_s", *(f"q{100 * quantile:g}_s" for quantile in quantiles)]


def settle(raw: Floats, answer: Answer, target: Floats) -> tuple[Floats, Floats]:
    """The times, to a tenth of a second and never before the last split, and the chances. A finisher's are certain."""
    last = raw[len(raw) - 1 - np.argmax(~np.isnan(raw[::-1]), axis=0), np.arange(raw.shape[1])]
    finish, done = raw[-1], ~np.isnan(raw[-1])
    times = np.where(done, finish, np.maximum(answer.times.round(1), last))
    chance = np.where(done, finish <= target, np.where(target <= last, 0 * answer.chance, answer.chance.round(4)))
    return times, np.where(np.isnan(target), np.nan, chance)


def notes(intake: Intake, projected: Any, method: str, unlike: Any) -> Any:
    """Why a row has no projection, or what was left out of it."""
    field, ignored = intake.field, intake.ignored
    waiting = ~projected & np.isnan(intake.raw[-1])
    marks = {
        "no split": waiting & ~ignored.any(axis=0) & (field.last < 0),
        "no usable split": waiting & ignored.any(axis=0) & (field.last < 0),
        f"{method} gives nothing from so early a mat": waiting & (field.last >= 0),
        "not a runner on foot, unlike the history": projected & intake.apart,
        "faster or slower than anyone in the history": projected & unlike & ~intake.apart,
        "the finish time does not fit the splits": ignored[-1],
    }
    marks |= {
        f"ignored an impossible time at {label(km)}": rows & (projected | waiting)
        for km, rows in zip(field.km[:-1], ignored, strict=False)
    }
    rows = np.flatnonzero(np.any(list(marks.values()), axis=0))
    codes, texts = np.zeros(len(field), int), [""]
    if len(rows):
        kinds, codes[rows] = np.unique(np.array([mask[rows] for mask in marks.values()]).T, axis=0, return_inverse=True)
        codes[rows] += 1
        texts += ["; ".join(np.array(list(marks))[kind]) for kind in kinds]
    return pd.array(texts, dtype="str").take(codes)


def beside(intake: Intake, added: Mapping[str, Any]) -> pd.DataFrame:
    """The table with these columns after its own. One of its own with the same name gets `input_` before it."""
    table = intake.splits.table
    table = table if intake.splits.source == FRAME else table.reset_index(drop=True)
    renamed = {name: f"input_{name}" for name in added if name in table.columns}
    while clashes := [old for old, new in renamed.items() if new in table.columns]:
        renamed |= {old: f"input_{renamed[old]}" for old in clashes}
    result = pd.concat([table.rename(columns=renamed), pd.DataFrame(added, copy=False).set_axis(table.index)], axis=1)
    result.attrs = {}
    return result


def account(intake: Intake, projected: Any, answer: Answer) -> None:
    """Log what became of the rows, and where the file was found to stop."""
    finished = np.count_nonzero(~np.isnan(intake.raw[-1]))
    counts = (finished, projected.sum(), len(projected) - finished - projected.sum())
    _log.info("Finished: %s. Projected: %s. Neither, with the reason noted: %s.", *(f"{n:,}" for n in counts))
    if stray := np.count_nonzero(intake.ignored.any(axis=0)):
        _log.warning("Runners with a time that cannot be right, which --review lists: %s.", f"{stray:,}")
    if answer.cutoff and np.isfinite(answer.cutoff.early):
        times = dict.fromkeys(format_duration(answer.cutoff.early + more) for more in (0, answer.cutoff.ramp))
        _log.info(
            "The times stop at %s, so a runner not seen at a mat by then is likely still to come.", " to ".join(times)
        )
