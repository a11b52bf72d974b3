"""The finish of a multisport race, from a column of totals that may also hold the time so far of those still out."""

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells.units import DAY
from fairjax.reading.tables import layouts, leg_course
from fairjax.reading.tables.checks import SLACK_S
from fairjax.reading.tables.layouts import FEW, Reading, median, most
from fairjax.reading.tables.leg_elapsed import Race, count, usual_seconds

# No athlete covers the rest of a course in less than this share of a typical time.
_LEAST = 0.45
# In log time: how far a typical total may be from the last leg's end, and from what the earlier mats suggest.
_AT_END, _SUGGESTED = 0.25, 0.5


def finish(race: Race, seconds: Floats, reading: Reading) -> tuple[Floats, int | None]:
    """Return the elapsed seconds at the finish [row], and the number of the column of totals that was used, if any.

    `seconds` [mat, row] are the elapsed times that the mats' own columns give.
    """
    filled = [index for index, total in enumerate(race.totals) if count(total)]
    if not filled:
        return seconds[-1], None
    usual = leg_course.cumulative(race.course, usual_seconds(race.course))
    latest, passed = np.zeros((2, seconds.shape[1]))
    for times, typical in zip(seconds, usual, strict=True):
        latest, passed = np.fmax(latest, times), np.where(np.isnan(times), passed, typical)
    left, unended = usual[-1] - passed, np.isnan(race.times[-1].values)
    for index in filled:
        total = _elapsed(race, index, seconds[-1], latest, latest + left)
        if total is None:
            continue
        short = total < latest + _LEAST * left
        if most(np.abs(total - latest) <= SLACK_S, unended & ~np.isnan(total)):
            # These totals run on, so one may be far past the latest elapsed time only because a part was missed.
            cells = np.array([times.values for times in race.times])
            short |= (~np.isnan(cells) & np.isnan(seconds)).any(axis=0)
        total = np.where(unended & short, np.nan, total)
        first, second = (total, seconds[-1]) if reading.layout == "segment" else (seconds[-1], total)
        return np.where(np.isnan(first), second, first), index
    if max(count(total) for total in race.totals) < FEW < np.count_nonzero(latest):  # these are stray times
        return seconds[-1], None
    raise InputError(
        f"{race.source}: the totals do not follow from the legs. If they are times of day, give `start=...`. Otherwise "
        'check `distances=...`, name the total with `Hints(columns={"total": "HEADER"})`, or leave it unread with '
        '`Hints(columns={"ignore": "HEADER"})`.'
    )


def _elapsed(race: Race, index: int, end: Floats, latest: Floats, suggested: Floats) -> Floats | None:
    """Return a column of totals as elapsed seconds [row], in the form that the mats bear out, or None if none is."""
    column, fits = race.totals[index], []
    starts = [each for each in (race.origin, race.start) if each is not None]
    for unit in layouts.UNITS if column.bare else [None]:
        raw = column.seconds(unit)
        for form in (raw, *((raw - start) % DAY for start in starts)):
            total = layouts.elapsed(np.array([latest, form]))[1]
            if not np.isnan(ratio := median(total / end)):
                misfit = abs(np.log(max(ratio, 1e-9))) / _AT_END
            elif (known := ~np.isnan(total)).any() and most(np.abs(total - latest) <= SLACK_S, known):
                misfit = np.float64(0)
            else:
                misfit = abs(np.log(np.maximum(median(total / suggested), 1e-9))) / _SUGGESTED
            fits += [(misfit, total)] if misfit < 1 else []
    return min(fits, key=lambda fit: fit[0])[1] if fits else None
