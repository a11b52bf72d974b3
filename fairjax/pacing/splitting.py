"""Simulated mats within a multisport race's legs, so that a network trained on whole legs can project from any mat.

No public results have such mats. The pacing here is therefore an assumption, which the day's own athletes correct.
"""

from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.pacing import legs
from fairjax.pacing.field import Field
from fairjax.reading.tables.multisport import Multisport
from fairjax.reading.tables.tidy import sport

# In log pace over a leg: the mean and SD of an athlete's slowing, how much of a bad leg comes of it, and a random walk.
_PACING = {"run": (0.14, 0.11, 0.9, 0.09)}
_OTHER_PACING = 0.03, 0.07, 0.5, 0.05
# One who stops in a leg would have taken this much longer over it than others, in log time, with this SD.
_STOPPING, _STOPPING_SD = 0.06, 0.12


def with_mats_in_legs(field: Field, random: np.random.Generator) -> Field:
    """Return a field that is timed at the ends of its parts, with a few more mats at random in each leg."""
    course = field.multisport
    assert course is not None
    km, seconds, part, along = (list[Any]() for _ in range(4))
    for mat, number in enumerate(course.part):
        start, began = (field.km[mat - 1], field.seconds[mat - 1]) if mat else (0.0, np.zeros(len(field)))
        shares, times = np.ones(1), field.seconds[mat : mat + 1]
        if course.km[number] and (course.part[mat - 1] if mat else -1) == number - 1:
            count = random.integers(2) if sport(course.parts[number]) == "swim" else random.integers(1, 6)
            shares = np.r_[(np.arange(1, count + 1) + random.uniform(-0.7, 0.7, count) / 2) / (count + 1), 1]
            usual = (field.km[mat] - start) * legs.PACE_S * (began / (start * legs.PACE_S) if mat else 1) ** 0.8
            took, stopped = field.seconds[mat] - began, field.last == mat - 1
            took = np.where(stopped, usual * np.exp(random.normal(_STOPPING, _STOPPING_SD, len(field))), took)
            times = began + took * _time_shares(course.parts[number], shares, np.log(took / usual), random)
            times[stopped & (shares[:, None] > random.random(len(field)))] = np.nan
            times[-1] = field.seconds[mat]
        km += [*(start + shares * (field.km[mat] - start))]
        seconds += [*times]
        part, along = [*part, *[number] * len(shares)], [*along, *shares]
    longer = Multisport(course.parts, course.km, np.array(part), np.array(along))
    return field.replace(km=np.array(km), seconds=np.array(seconds), multisport=longer)


def _time_shares(leg: str, shares: Floats, excess: Floats, random: np.random.Generator) -> Floats:
    """Draw the time used by these `shares` of a leg [mat, runner], as a share, given its log `excess` [runner]."""
    mean, sd, blame, walk = _PACING.get(sport(leg), _OTHER_PACING)
    lengths = np.diff(shares, prepend=0)[:, None]
    slowing = mean + sd * (random.gamma(4, 0.5, len(excess)) - 2) + blame * np.clip(np.nan_to_num(excess), -0.15, 0.6)
    steps = walk * np.sqrt(lengths) * random.standard_t(5, (len(shares), len(excess)))
    times = np.cumsum(
        lengths * np.exp(slowing * (shares[:, None] - lengths / 2) ** 1.3 + np.cumsum(steps, axis=0)), axis=0
    )
    return times / times[-1]
