"""Splits to aim for, as runners who finish in a wanted time really pace it."""

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.pacing.background import Background
from fairjax.pacing.field import Field
from fairjax.reading import format_duration

# In log time, how far outside the history's bands of runners a target may be.
_REACH = 0.3


def splits(background: Background, course: Field, km: Floats, seconds: float, sex: float) -> pd.DataFrame:
    """Give the table of `PacingFit.target_splits`, for the mats of a `course` whose real distances are `km` [mat]."""
    if not background.finishes.min() - _REACH < np.log(seconds) < background.finishes.max() + _REACH:
        usual = " to ".join(format_duration(np.exp(each)) for each in background.finishes[1, [0, -1]])
        raise InputError(f"Nobody in the history took anything like {format_duration(seconds)}. Most took {usual}.")
    course = course.replace(km=background.positions(course.multisport)) if course.multisport else course
    elapsed = (seconds * background.shares(course, np.log([seconds]), np.array([sex]))[:, 0]).round()
    segments, lengths = np.diff(elapsed, prepend=0), np.diff(km, prepend=0)
    paces = (segments / np.where(lengths > 0, lengths, np.nan)).round(1)
    return pd.DataFrame(
        {"mat": course.labels, "km": km, "time_s": elapsed, "segment_s": segments, "pace_s_per_km": paces}
    )
