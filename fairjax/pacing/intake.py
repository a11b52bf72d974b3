"""From splits as read to a field of runners whose times can be believed."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.pacing.field import Field
from fairjax.reading import screening, subsets
from fairjax.reading.cells import people, statuses
from fairjax.reading.cells.units import MARATHON_KM
from fairjax.reading.tables.halfway import GIVE_LENGTH
from fairjax.reading.tables.splits import Splits, label

MIN_HISTORY = 30
# In km/h: faster than any runner between two mats, and than any wheelchair downhill; slower than any walker overall.
_FASTEST, _WHEELS, _SLOWEST = 27.0, 70.0, 1.0


class Intake(NamedTuple):
    """The `field`, the times as read at its mats, and masks of some kinds of row.

    Those are the relay teams or wheelchair racers, who are `apart`; the `repeated` rows; and those `blank` of any time.
    """

    splits: Splits
    field: Field
    raw: Floats
    apart: Any
    repeated: Any
    blank: Any

    @property
    def marked_out(self) -> Any:
        """The rows that the table marks as not started, not finished or disqualified."""
        return np.isin(self.splits.status, (statuses.DNS, statuses.DNF, statuses.DQ))

    @property
    def typical(self) -> Any:
        """The rows that may show the day's conditions: runners on foot who are in the race, each once."""
        return ~(self.apart | self.repeated | self.marked_out)

    @property
    def ignored(self) -> Any:
        """The times [mat, runner] that were not believed."""
        return ~np.isnan(self.raw) & ~self.field.seen


def race_length(splits: Splits, expected: float | None) -> float:
    """The length that a file shows, or else the one `expected`, or else the one that its last mat implies."""
    last = float(splits.km[-1])
    if shown := splits.length or splits.implied:
        return shown
    if expected and last < expected:
        return expected
    if 34 < last < 41.8:
        return MARATHON_KM
    if abs(last / MARATHON_KM - 1) < 0.01:
        return last
    # A live file's last column may only be the last so far. It is the finish if the rows say so, or all are there.
    there, started = ~np.isnan(splits.seconds[-1]), ~np.isnan(splits.seconds).all(axis=0)
    said = there.any() and np.mean(splits.status[there] == statuses.FINISHED) > 0.5
    over = there.sum() > 0.9 * np.sum(started & ~np.isin(splits.status, (statuses.DNF, statuses.DQ)))
    if (said or over) and not splits.unfinished and (last > 41.8 or abs(last - MARATHON_KM / 2) < 0.11):
        return last
    raise InputError(f"{splits.source} ends at {last:g} km, which may or may not be the finish. {GIVE_LENGTH}")


def take(splits: Splits, length: float) -> Intake:
    """The runners of a race of this length, without impossible times, and without mats that missed everyone."""
    km, raw = splits.km, splits.seconds
    if km[-1] < length * 0.992:
        km, raw = np.append(km, length), np.vstack([raw, np.full(raw.shape[1], np.nan)])
    timed = np.count_nonzero(~np.isnan(raw), axis=1) > 0
    if (dead := ~timed & np.logical_or.accumulate(timed[::-1])[::-1]).any():
        km, raw = km[~dead], raw[~dead]
    sex = np.zeros(raw.shape[1]) if splits.sex is None else 1.0 * (splits.sex == "F") - (splits.sex == "M")
    age = np.zeros(raw.shape[1]) if splits.ages is None else np.nan_to_num(splits.ages.mean(axis=0))
    apart, blank = subsets.marked_apart(splits.table), np.isnan(raw).all(axis=0)
    repeated = screening.repeats(splits.table.iloc[:, people.naming(splits.table.columns)], list(raw), ~blank)
    return Intake(splits, Field(km, believable(km, raw, apart), sex, age), raw, apart, repeated, blank)


def believable(km: Floats, raw: Floats, apart: Any) -> Floats:
    """Of each runner's times, the most that can all be true, and the finish if possible. The rest become NaN."""
    # A wheelchair racer who is not marked as one shows by being too fast for most of the way.
    hours, timed = 3600 * km[:, None], raw > 0
    fast, count = (np.sum(part, axis=0, dtype=np.int16) for part in (timed & (raw < hours / (_FASTEST - 4)), timed))
    least, slow = (
        3600 / np.where(apart | (2 * fast > count + 1), _WHEELS, _FASTEST),
        (raw > hours / _SLOWEST) | (raw < 0),
    )
    wrong, time, place = slow.any(axis=0), np.zeros(raw.shape[1]), np.zeros(raw.shape[1])
    for times, here in zip(raw, km, strict=True):
        wrong |= times - time < least * (here - place)
        # For a runner with nothing wrong so far, the latest time is the greatest.
        time, place = np.fmax(time, times), np.maximum(place, here * (times > 0))
    if not wrong.any():
        return raw

    # The longest chain of times that are each possible after the one before. Of equals, the most even counts.
    times, places = np.vstack([np.zeros(wrong.sum()), np.where(slow[:, wrong], np.nan, raw[:, wrong])]), np.r_[0, km]
    worth, before = np.zeros(times.shape), np.zeros(times.shape, int)
    for mat in range(1, len(times)):
        paces = (times[mat] - times[:mat]) / (places[mat] - places[:mat])[:, None]
        uneven = np.abs(np.log(np.maximum(paces, 1) * places[mat] / np.maximum(times[mat], 1)))
        chains = np.where(paces >= least[wrong], worth[:mat] + 1 - uneven / 100, -np.inf)
        worth[mat], before[mat] = chains.max(axis=0) + 0.5 * (mat == len(km)), chains.argmax(axis=0)
    kept, mat, runners = np.zeros(times.shape, bool), worth.argmax(axis=0), np.arange(wrong.sum())
    for _ in km:
        kept[mat, runners], mat = True, before[mat, runners]
    seconds = raw.copy()
    seconds[:, wrong] = np.where(kept[1:], times[1:], np.nan)
    return seconds


def finishers(intake: Intake) -> tuple[Field, dict[str, int]]:
    """Those of a race who can serve as history, and how many do not for each reason."""
    field, source = intake.field, intake.splits.source
    reasons = statuses.out_of_race(intake.splits.status)
    reasons |= {
        "did not finish": reasons["did not finish"] | np.isnan(intake.raw[-1]),
        screening.REPEAT: intake.repeated,
        "a relay team or wheelchair racer": intake.apart & ~intake.apart.all(),
        "an impossible time": intake.ignored.any(axis=0),
        "no split": ~field.seen[:-1].any(axis=0),
    }
    keep, counts = screening.count(
        reasons, f"History in {source}. ", f"It needs finishers at {label(field.km[-1])} with splits."
    )
    return field.take(keep), counts


def require_history(history: Sequence[Field]) -> None:
    """Refuse a history that is too short, or of races that differ in length."""
    if (count := sum(map(len, history))) < MIN_HISTORY:
        raise InputError(
            f"A history needs at least {MIN_HISTORY} finishers with splits, and there are {count}. Give an earlier "
            'year\'s results with `history=...`, or use `method="constant-pace"`.'
        )
    for field in history:
        require_like(history[-1].km[-1], field.km[-1])


def require_like(known: float, length: float) -> None:
    """Refuse to carry what is known of one length of race to another."""
    if not 0.85 < length / known < 1 / 0.85:
        raise InputError(
            f"A history of races over {known:g} km cannot speak for one over {length:g} km. Check `distance=...`, or "
            "give a history of that race."
        )


def log_length(splits: Splits, length: float) -> None:
    """Say what length was assumed, if the file does not show it."""
    if length != splits.km[-1]:
        logging.getLogger("fairjax").info("%s: took the race to be %g km long.", splits.source, length)
