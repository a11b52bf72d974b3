"""From splits as read to a field of runners, with their impossible times left out."""

import logging
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.pacing import cutoff, legs
from fairjax.pacing.field import Field
from fairjax.reading import screening, subsets
from fairjax.reading.cells import people, statuses
from fairjax.reading.cells.units import MARATHON_KM
from fairjax.reading.tables.halfway import GIVE_LENGTH
from fairjax.reading.tables.multisport import Multisport
from fairjax.reading.tables.splits import Splits
from fairjax.reading.tables.start_times import are_offsets
from fairjax.reading.tables.tidy import sport

MIN_HISTORY, _LEAST_DROPOUTS = 30, 10
# With more different start times than this, and than the root of the field's size, they are a mat's and not waves'.
_MOST_WAVES = 20
# In km/h: faster than any runner between two mats, and than any wheelchair downhill; slower than any walker overall.
_FASTEST, _WHEELS, _SLOWEST = 27.0, 70.0, 1.0


class Intake(NamedTuple):
    """A race's runners after screening.

    Attributes:
        splits: The table as it was read.
        field: The runners, without their impossible times.
        raw: The times as read, at the field's mats [mat, runner].
        apart: A mask [runner] of the relay teams and wheelchair racers.
        repeated: A mask [runner] of the rows that repeat an earlier one.
        blank: A mask [runner] of the rows with no time at all.
        km: The stated distance of each of the field's mats [mat].
    """

    splits: Splits
    field: Field
    raw: Floats
    apart: Any
    repeated: Any
    blank: Any
    km: Floats

    @property
    def gun(self) -> float | None:
        """The seconds after midnight of the first start, if the starts are known."""
        start = self.splits.start
        # Starts that are only offsets from the gun say nothing of the time of day.
        if start is None or self.field.start is None or (are_offsets(start) and not self.splits.gun_given):
            return None
        return float(np.nanmin(start))

    @property
    def marked_out(self) -> Any:
        """The rows that the table marks as not started, not finished or disqualified."""
        return np.isin(self.splits.status, (statuses.DNS, statuses.DNF, statuses.DQ))

    @property
    def typical(self) -> Any:
        """The rows that the day's conditions are estimated from: runners on foot who are in the race, each once."""
        return ~(self.apart | self.repeated | self.marked_out | self.unplaced)

    @property
    def unplaced(self) -> Any:
        """A mask [runner] of those who have been seen further on than their elapsed times show."""
        return np.broadcast_to(self.splits.unplaced > 0, len(self.field))

    @property
    def crossed_start(self) -> Any:
        """A mask [runner] of those whom the table shows to have started, by a status or a start time of their own."""
        start, racing = self.splits.start, self.splits.status == statuses.RACING
        if start is None or len(np.unique(start[~np.isnan(start)])) <= max(_MOST_WAVES, len(start) ** 0.5):
            return racing
        return racing | ~np.isnan(start)

    @property
    def ignored(self) -> Any:
        """A mask [mat, runner] of the times that were left out as impossible."""
        return ~np.isnan(self.raw) & ~self.field.seen


def race_length(splits: Splits, expected: float | None) -> float:
    """Return the race's km: what the file shows, or else the length `expected`, or else what its last mat implies."""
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
    """Screen the splits of a race of `length` km. Impossible times go, and so do mats that missed everyone."""
    km, raw, course = splits.km, splits.seconds, splits.multisport
    if km[-1] < length * 0.992:
        km, raw = np.append(km, length), np.vstack([raw, np.full(raw.shape[1], np.nan)])
    timed = np.count_nonzero(~np.isnan(raw), axis=1) > 0
    if (dead := ~timed & np.logical_or.accumulate(timed[::-1])[::-1]).any():
        km, raw = km[~dead], raw[~dead]
        course = course and course._replace(part=course.part[~dead], along=course.along[~dead])
    sex = np.zeros(raw.shape[1]) if splits.sex is None else 1.0 * (splits.sex == "F") - (splits.sex == "M")
    age = np.zeros(raw.shape[1]) if splits.ages is None else np.nan_to_num(splits.ages.mean(axis=0))
    apart, blank = subsets.marked_apart(splits.table), np.isnan(raw).all(axis=0)
    repeated = screening.repeats(splits.table.iloc[:, people.naming(splits.table.columns)], list(raw), ~blank)
    start = None
    if splits.start is not None and not np.isnan(splits.start).all():
        # One whose start is not known may have been the last to leave.
        start = np.nan_to_num(splits.start, nan=np.nanmax(splits.start)) - np.nanmin(splits.start)
    field = Field(legs.positions(course) if course else km, possible(km, course, raw, apart), sex, age, start, course)
    return Intake(splits, field, raw, apart, repeated, blank, km)


def possible(km: Floats, course: Multisport | None, raw: Floats, apart: Any) -> Floats:
    """Do what `believable` does, for a running race or a multisport `course`."""
    return believable(legs.least_seconds(course) * _FASTEST / 3600 if course else km, raw, apart)


def believable(km: Floats, raw: Floats, apart: Any) -> Floats:
    """Keep the largest set of each runner's times that can all be true, with the finish if possible.

    Args:
        km: The mats' distances [mat].
        raw: The elapsed seconds as read [mat, runner].
        apart: A mask [runner] of the relay teams and wheelchair racers, who may be faster.

    Returns:
        The times [mat, runner], with NaN in place of those that are left out.
    """
    least_pace = _least_pace(km, raw, apart)
    out_of_range = (raw > 3600 * km[:, None] / _SLOWEST) | (raw < 0)
    faulty = out_of_range.any(axis=0)
    latest_time, latest_km = np.zeros((2, raw.shape[1]))
    for times, here in zip(raw, km, strict=True):
        faulty |= times - latest_time < least_pace * (here - latest_km)
        # For a runner with nothing wrong so far, the latest time is the greatest.
        latest_time, latest_km = np.fmax(latest_time, times), np.maximum(latest_km, here * (times > 0))
    if not faulty.any():
        return raw
    seconds = raw.copy()
    in_range = np.where(out_of_range[:, faulty], np.nan, raw[:, faulty])
    seconds[:, faulty] = _longest_chain(km, in_range, least_pace[faulty])
    return seconds


def _least_pace(km: Floats, raw: Floats, apart: Any) -> Floats:
    """Return the fewest seconds a km that each runner can take [runner]."""
    # A wheelchair racer who is not marked as one shows by being too fast for most of the way.
    timed = raw > 0
    too_fast = timed & (raw < 3600 * km[:, None] / (_FASTEST - 4))
    mostly_too_fast = 2 * too_fast.sum(axis=0, dtype=np.int16) > timed.sum(axis=0, dtype=np.int16) + 1
    return 3600 / np.where(apart | mostly_too_fast, _WHEELS, _FASTEST)


def _longest_chain(km: Floats, seconds: Floats, least_pace: Floats) -> Floats:
    """Keep the longest chain of times [mat, runner] that are each possible after the one before.

    It is found by dynamic programming. Of equally long chains, one with the finish counts first, then the most even.
    """
    runners = np.arange(seconds.shape[1])
    times, places = np.vstack([np.zeros(len(runners)), seconds]), np.r_[0, km]  # the start is mat 0
    score, previous = np.zeros(times.shape), np.zeros(times.shape, int)
    for mat in range(1, len(times)):
        paces = (times[mat] - times[:mat]) / (places[mat] - places[:mat])[:, None]
        unevenness = np.abs(np.log(np.maximum(paces, 1) * places[mat] / np.maximum(times[mat], 1)))
        candidates = np.where(paces >= least_pace, score[:mat] + 1 - unevenness / 100, -np.inf)
        score[mat], previous[mat] = candidates.max(axis=0) + 0.5 * (mat == len(km)), candidates.argmax(axis=0)

    kept, mats = np.zeros(times.shape, bool), np.asarray(score.argmax(axis=0))
    for _ in km:
        kept[mats, runners] = True
        mats = previous[mats, runners]
    return np.where(kept[1:], seconds, np.nan)


def finishers(intake: Intake) -> tuple[Field, dict[str, int]]:
    """Return the runners who can serve as history, and the number who cannot for each reason."""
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
        reasons, f"History in {source}. ", f"It needs finishers at {field.labels[-1]} with splits."
    )
    return field.take(keep), counts


def starters(intake: Intake) -> Field | None:
    """Return the finishers and the drop-outs of a past race, or None if it does not show who dropped out.

    They are the runners marked DNF or, if none is, those with splits and no finish, unless these are too many.
    """
    field, status = intake.field, intake.splits.status
    marked, usable = status == statuses.DNF, field.seen[:-1].any(axis=0) & ~(intake.apart | intake.repeated)
    finished = usable & field.seen[-1] & ~intake.marked_out
    stopped = usable & (marked if marked.any() else np.isnan(intake.raw[-1]) & (status == statuses.UNSTATED))
    if stopped.sum() < _LEAST_DROPOUTS or (
        not marked.any() and stopped.sum() > cutoff.most_dropouts(field) * usable.sum()
    ):
        return None
    # One who came in after the race had closed has a time, and did not finish.
    on_time = np.vstack([field.seen[:-1], finished])
    return field.showing(on_time).take(finished | stopped)


def require_history(history: Sequence[Field]) -> None:
    """Refuse a history that is too short, or of races that differ in length."""
    if (count := sum(map(len, history))) < MIN_HISTORY:
        raise InputError(
            f"A history needs at least {MIN_HISTORY} finishers with splits, and there are {count}. Give an earlier "
            'year\'s results with `history=...`, or use `method="constant-pace"`.'
        )
    for field in history:
        require_same_race(history[-1], field)


def require_same_race(known: Field, field: Field) -> None:
    """Refuse to carry what is known of one kind or length of race to another."""
    if not (known.multisport or field.multisport):
        return require_like(known.km[-1], field.km[-1])
    one, other = (
        [*zip(each.parts, each.km, strict=True)][::2] if each else [] for each in (known.multisport, field.multisport)
    )
    alike = [sport(a) == sport(b) and 0.85 < x / y < 1 / 0.85 for (a, x), (b, y) in zip(one, other, strict=False)]
    if len(one) != len(other) or not all(alike):
        past, today = (", ".join(f"{leg} {km:g} km" for leg, km in each) or "running" for each in (one, other))
        raise InputError(
            f"A history of {past} cannot speak for a race of {today}. Check `distances=...`, or give a history of "
            "that race."
        )
    return None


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
