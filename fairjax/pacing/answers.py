"""What a method is asked about a field, and what it answers."""

from __future__ import annotations

from typing import Any, NamedTuple, Self

import numpy as np

from fairjax.arrays import Floats, Integers
from fairjax.pacing.core.forecast import Correction
from fairjax.pacing.cutoff import Cutoff
from fairjax.pacing.field import Field


class Ask(NamedTuple):
    """What a method is asked. Only the default takes notice of the last three.

    Attributes:
        probabilities: The probabilities at which to give quantiles, of which the first is 0.5 [quantile].
        target: Finish times to compare with, in seconds [target, runner].
        training: A mask [runner] of the rows that the day's conditions may be estimated from, or None.
        at: The time at which the file ends, if that is known.
        doubt: The variance of each runner's log pace to come that is due to being unlike the history's [runner].
        career: What earlier races say of each runner's log finish time: a centre and a scale [2, runner].
        cutoff: Where the file's times stop, if that has been found already.
    """

    probabilities: Floats
    target: Floats
    training: Any
    at: float | None = None
    doubt: Floats | None = None
    career: Floats | None = None
    cutoff: Cutoff | None = None

    @classmethod
    def times_only(cls, probabilities: Floats, field: Field, training: Any) -> Self:
        """Ask for quantiles alone, with no target."""
        return cls(probabilities, np.full((1, len(field)), np.nan), training)


class Day(NamedTuple):
    """What the default has learnt of today.

    Attributes:
        corrections: The correction at each mat, by its number.
        km: Where the mats seem to be [mat].
        anomalies: The log of how much longer than forecast the segment before each mat still takes [mat].
        stopping: How much higher than in the history the log odds of stopping after each mat are [mat].
    """

    corrections: dict[int, Correction]
    km: Floats
    anomalies: Floats
    stopping: Floats

    def at(self, mats: Integers) -> Day:
        """Return the day for a field that has only some of its `mats`, among them the finish."""
        corrections = {number: self.corrections[mat] for number, mat in enumerate(mats) if mat in self.corrections}
        return Day(corrections, self.km[mats], self.anomalies[mats], self.stopping[mats])


class Ahead(NamedTuple):
    """What the default says of the way to the finish.

    Attributes:
        following: The quantiles of the elapsed time at the next mat [quantile, runner].
        absence: The probability that one who is still racing would not have been seen since their last mat [runner].
        finishing, continuing: The probabilities of finishing and of reaching the next mat [runner].
    """

    following: Floats
    absence: Floats
    finishing: Floats
    continuing: Floats


class Answer(NamedTuple):
    """What a method answers. Its arrays are NaN where the method gives nothing.

    Attributes:
        times: The quantiles of the finish times, in seconds [quantile, runner].
        chance: The probability of beating each target [target, runner].
        day: What the method has learnt of today, if anything.
        cutoff: Where the file's times stop.
        ahead: What it says of the way to the finish, if anything.
    """

    times: Floats
    chance: Floats
    day: Day | None
    cutoff: Cutoff
    ahead: Ahead | None = None
