"""What a history says of whole races: how runners of each speed share out their time, and how long the legs take."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.pacing import legs
from fairjax.pacing.field import Field, interpolation
from fairjax.reading.tables.multisport import Multisport

# The stages of a race at which pacing is kept. Each leg and transition ends on one.
STAGES = np.arange(1, 61) / 60
# The finishers are put in this many bands by time, of at least this many each. A race gives at most this many.
_BANDS, _LEAST, _MOST = 16, 15, 20_000


class Background(NamedTuple):
    """The first axis of the first two is for men, for everyone, and for women.

    Attributes:
        finishes: The median log finish time in each band of runners [3, band].
        pacing: Their median pace up to each of `STAGES`, over that of their whole race [3, band, stage].
        lengths: In a multisport race, the typical time of the stretch before each stage, over its nominal time [stage].
        races: The number of races in the history.
        mismatch: How far today's length is from the history's, as the size of the log of their ratio.
    """

    finishes: Floats
    pacing: Floats
    lengths: Floats
    races: Any
    mismatch: Any = 0.0

    @property
    def typical(self) -> float:
        """The log of the history's median finish time."""
        return float(np.median(self.finishes[1]))

    def positions(self, course: Multisport) -> Floats:
        """Return each mat's place [mat] on a day when this `course` is like the history's."""
        places = np.cumsum(self.lengths * _nominal_stretches(course))
        return np.interp(legs.stages(course), np.r_[0, STAGES], np.r_[0, places])

    def shares(self, field: Field, log_finish: Floats, sex: Floats) -> Floats:
        """Return the share of time that runners with these finishes and sexes have used by each mat [mat, runner]."""
        to_mats = np.array([np.interp(field.stages, STAGES, unit) for unit in np.eye(len(STAGES))])
        found = np.empty((len(field.km), len(sex)))
        for group, (finishes, pacing) in enumerate(zip(self.finishes, self.pacing @ to_mats, strict=True)):
            own = np.flatnonzero(sex == group - 1)
            found[:, own] = [np.interp(log_finish[own], finishes, at_mat) for at_mat in pacing.T]
        return found * (field.km / field.km[-1])[:, None]

    def typical_times(self, field: Field, count: int) -> Floats:
        """Return the times [mat, value] on a `field`'s course of so many equally likely runners, the fastest first."""
        bands, values = (normal_quantiles((np.arange(n) + 0.5) / n) for n in (_BANDS, count))
        finishes = np.polyval(np.polyfit(bands, self.finishes[1], 2), values)
        longer = field.km[-1] / self.positions(field.multisport)[-1] if field.multisport else 1
        return longer * np.exp(finishes) * self.shares(field, finishes, np.zeros(count))


def of(history: Sequence[Field]) -> Background:
    """Summarise the finishers of these races. A multisport race's mats must be where its own field puts them."""
    finishes, pacing, sexes, lengths = [], [], [], []
    for whole in history:
        field = whole.take(whole.sample(np.ones(len(whole), bool), min(_MOST, 10 * _MOST // len(history))))
        places = np.interp(STAGES, np.r_[0, field.stages], np.r_[0, field.km])
        if course := field.multisport:
            nominal = np.cumsum(_nominal_stretches(course))
            places = np.interp(nominal, np.r_[0, legs.positions(course)], np.r_[0, field.km])
            lengths.append(np.diff(places, prepend=0) / _nominal_stretches(course))
        pacing.append(
            interpolation(field.km, places) @ field.filled / field.seconds[-1] * (places[-1] / places)[:, None]
        )
        finishes.append(np.log(field.seconds[-1]))
        sexes.append(field.sex)
    finish, paces, sex = np.hstack(finishes), np.hstack(pacing), np.hstack(sexes)

    def banded(among: Any) -> tuple[Floats, Floats]:
        rows = np.flatnonzero(among if among.sum() >= _LEAST * _BANDS else np.ones(len(sex), bool))
        bands = np.array_split(rows[np.argsort(finish[rows])], np.clip(len(rows) // _LEAST, 1, _BANDS))
        bands += bands[-1:] * (_BANDS - len(bands))
        return np.array([np.median(finish[band]) for band in bands]), np.array(
            [np.median(paces[:, band], axis=1) for band in bands]
        )

    by_sex = map(np.array, zip(*map(banded, (sex < 0, sex > -2, sex > 0)), strict=True))
    usual = np.median(lengths, axis=0) if lengths else np.ones(len(STAGES))
    return Background(next(by_sex), next(by_sex), usual, len(history))


def _nominal_stretches(course: Multisport) -> Floats:
    """Return the nominal length of the stretch before each stage [stage]."""
    each = len(STAGES) // len(course.parts)
    return np.repeat(legs.nominal_lengths(course.parts, course.km) / each, each)
