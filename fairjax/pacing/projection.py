"""A method's answer beside the rows as they came, with a note wherever one is due."""

import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference.intervals import check_level
from fairjax.pacing import cutoff, states
from fairjax.pacing.answers import Answer
from fairjax.pacing.field import Field
from fairjax.pacing.intake import Intake
from fairjax.reading import format_duration, screening
from fairjax.reading.cells import statuses
from fairjax.reading.faults import FRAME, some_rows
from fairjax.strings import TEXT

_MAX_QUANTILES = 99
# Over a leg's usual time: what a field can take, even in a river or off road; and what is odd. It needs so many times.
_POSSIBLE_RATIOS, _ODD_RATIO, _LEAST_ARRIVALS = {"swim": (0.2, 1.75), "bike": (0.57, 3.0)}, 1.6, 20
_CHECK = "Check `distances=...`."
_log = logging.getLogger("fairjax")


def chances(level: float, quantiles: Sequence[float]) -> Floats:
    """Check `level` and `quantiles`, and return the probabilities of the median, the interval's ends and the others."""
    check_level(level)
    if len(quantiles) > _MAX_QUANTILES or not all(isinstance(q, float) and 0 < q < 1 for q in quantiles):
        raise InputError(f"Give up to {_MAX_QUANTILES} quantiles between 0 and 1, as in 0.25; got {quantiles!r}.")
    return np.array([0.5, (1 - level) / 2, (1 + level) / 2, *quantiles])


def names(quantiles: Sequence[float]) -> list[str]:
    """Return the names of the columns for the median, the interval's ends, and these other quantiles."""
    return ["finish_s", "lower_s", "upper_s", *(f"q{100 * quantile:g}_s" for quantile in quantiles)]


def settle(field: Field, raw: Floats, answer: Answer, target: Floats) -> tuple[Floats, Floats]:
    """Round a method's answer, and reconcile it with what has been observed.

    A finisher's time is certain. No other comes before the runner's last split, or while the finish would have seen
    them.

    Args:
        field: The runners.
        raw: Their times as read [mat, runner].
        answer: The method's answer.
        target: The targets that it was asked about, in seconds [target, runner].

    Returns:
        The times to a tenth of a second [quantile, runner], and the probability of beating each target [target,
            runner].
    """
    last = raw[len(raw) - 1 - np.argmax(~np.isnan(raw[::-1]), axis=0), np.arange(raw.shape[1])]
    last = np.nan_to_num(last)
    if (earliest := answer.cutoff.earliest_finish(field)).any():
        last = np.maximum(last, np.ceil(earliest) + 1)
        # A forecast that lies wholly before then is moved, so that it keeps its width.
        answer = answer._replace(times=answer.times + np.maximum(last - answer.times[0], 0))
    finish, done = raw[-1], ~np.isnan(raw[-1])
    times = np.where(done, finish, np.maximum(answer.times.round(1), last))
    chance = np.where(done, finish <= target, np.where(target <= last, 0 * answer.chance, answer.chance.round(4)))
    return times, np.where(np.isnan(target), np.nan, chance)


def notes(intake: Intake, state: Any, projected: Any, method: str, unlike: Any) -> Any:
    """Return a note for each row, which says why it has no projection or what was left out of it.

    Args:
        intake: The screened runners.
        state: Each runner's position in `states.NAMES` [runner].
        projected: A mask [runner] of those who have a projection.
        method: The method's name.
        unlike: A mask [runner] of those whose pace is outside the history's range.
    """
    field, ignored, splits = intake.field, intake.ignored, intake.splits
    waiting, unread = ~projected & (state == states.RACING) & ~intake.unplaced, splits.faults.notes(splits.table.index)
    marks = {
        "disqualified": state == states.DQ,
        "did not finish": state == states.DNF,
        "did not start": splits.status == statuses.DNS,
        "long overdue at the next mat": state == states.OVERDUE,
        screening.REPEAT: intake.repeated,
        **unread,
        "no split": intake.blank & ~intake.marked_out,
        "projected from earlier races alone": projected & (field.last < 0),
        "no usable split": waiting & ignored.any(axis=0) & (field.last < 0),
        f"{method} gives nothing from so early a mat": waiting & (field.last >= 0),
        "marked as finished, with no finish time": (splits.status == statuses.FINISHED) & np.isnan(intake.raw[-1]),
        "not a runner on foot, unlike the history": projected & intake.apart,
        "faster or slower than anyone in the history": projected & unlike & ~intake.apart,
        "seen later, after a part whose own time is missing": intake.unplaced,
        "the finish time does not fit the splits": ignored[-1],
    }
    marks |= {
        f"ignored an impossible time at {mat}": rows & (projected | waiting)
        for mat, rows in zip(field.labels[:-1], ignored, strict=False)
    }
    rows = np.flatnonzero(np.any(list(marks.values()), axis=0))
    codes, texts = np.zeros(len(field), int), [""]
    if len(rows):
        kinds, codes[rows] = np.unique(np.array([mask[rows] for mask in marks.values()]).T, axis=0, return_inverse=True)
        codes[rows] += 1
        texts += ["; ".join(np.array(list(marks))[kind]) for kind in kinds]
    return pd.array(texts, dtype=TEXT).take(codes)


def beside(intake: Intake, added: Mapping[str, Any]) -> pd.DataFrame:
    """Return the table with the `added` columns last. One of its own with the same name gets the prefix `input_`."""
    table = intake.splits.table
    table = table if intake.splits.source == FRAME else table.reset_index(drop=True)
    renamed = {name: f"input_{name}" for name in added if name in table.columns}
    while clashes := [old for old, new in renamed.items() if new in table.columns]:
        renamed |= {old: f"input_{renamed[old]}" for old in clashes}
    result = pd.concat([table.rename(columns=renamed), pd.DataFrame(added, copy=False).set_axis(table.index)], axis=1)
    result.attrs = {}
    return result


def misplaced(intake: Intake, answer: Answer) -> list[str]:
    """Return a sentence on each mat of a running race that the field's times put somewhere else."""
    if answer.day is None or intake.field.multisport or len(answer.day.km) != len(intake.km):
        return []
    return [
        f"The field's times put the {stated:g} km mat at about {found:.1f} km, and the projections take it to be there."
        for stated, found in zip(intake.km, answer.day.km, strict=True)
        if abs(found - stated) > 0.1
    ]


def leg_ratios(intake: Intake, answer: Answer) -> dict[str, float]:
    """Return how many times longer than usual the field takes over each leg of a multisport race, so far."""
    if not (course := intake.field.multisport) or answer.day is None:
        return {}
    shown = intake.field.seen.sum(axis=1) >= _LEAST_ARRIVALS
    found, usual = (np.bincount(course.part, shown * np.diff(km, prepend=0)) for km in (answer.day.km, intake.field.km))
    return {part: found[n] / usual[n] for n, part in enumerate(course.parts) if course.km[n] and usual[n]}


def require_plausible_legs(intake: Intake, answer: Answer) -> None:
    """Refuse a triathlon whose swim or bike shows that the distances are another race's."""
    ratios = leg_ratios(intake, answer)
    for leg, (least, most) in _POSSIBLE_RATIOS.items():
        if not least < ratios.get(leg, 1) < most:
            raise InputError(f"The field takes {ratios[leg]:.1f} times as long as usual over such a {leg}. {_CHECK}")


def account(intake: Intake, state: Any, projected: Any, answer: Answer) -> None:
    """Log what became of the rows, which mats seem to be misplaced, and where the file was found to stop."""
    stop = answer.cutoff
    for sentence in misplaced(intake, answer):
        _log.warning("%s", sentence)
    for leg, ratio in leg_ratios(intake, answer).items():
        if not 1 / _ODD_RATIO < ratio < _ODD_RATIO:
            _log.warning("The field takes %.1f times as long as usual over such a %s. %s", ratio, leg, _CHECK)
    for mat in np.flatnonzero(np.isfinite(last_reads := cutoff.silences(intake.field, stop))):
        _log.warning(
            "The mat at %s has timed nobody since %s, though many were due. It is taken to have failed, so they are "
            "not overdue until they miss the next.",
            intake.field.labels[mat],
            format_duration(last_reads[mat]),
        )
    counts = dict(zip(states.NAMES, np.bincount(state, minlength=len(states.NAMES)), strict=True))
    listed = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    _log.info("Runners: %s. Projected: %s. Any other row has a note.", listed, f"{projected.sum():,}")
    if counts["dnf"] > 0.2 * len(state) and not counts["racing"]:
        _log.warning(
            "If those marked DNF were stopped by the organiser, project them with "
            '`Hints(columns={"ignore": "Status"})`.'
        )
    if intake.repeated.any():
        rows = some_rows(intake.splits.table.index, intake.repeated)
        _log.warning("Rows that repeat another, and are not counted: %s (row %s).", f"{intake.repeated.sum():,}", rows)
    if stray := np.count_nonzero(intake.ignored.any(axis=0)):
        _log.warning("Runners with a time that cannot be right, which `pacing.review()` lists: %s.", f"{stray:,}")
    if np.isfinite(stop.early) and counts["racing"] + counts["overdue"]:
        times = " to ".join(dict.fromkeys(format_duration(stop.early + more) for more in (0, stop.ramp)))
        _log.info("The times stop at %s. A runner not seen at a mat by then is still to come, or overdue.", times)
    elif counts["racing"] and counts["finished"]:
        _log.warning(
            "The times do not stop at any one moment, so every runner with no finish is taken to be racing. If the "
            "race was stopped, say when with `at=...`. If it is over, they dropped out, and their times are only "
            "what they would have run."
        )
