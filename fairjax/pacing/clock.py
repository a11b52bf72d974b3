"""Times of day: the moment at which a file ends, when mats close, and the columns that say when runners will come."""

import functools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.pacing.intake import Intake
from fairjax.reading import parse_time_of_day
from fairjax.reading.cells.units import DAY
from fairjax.strings import TEXT


def since_gun(intake: Intake, time: Any, not_before: float = 0) -> float:
    """Return the seconds from the first gun to a `time` of day, on the first day that is not too early."""
    if intake.gun is None:
        raise InputError(f"The time of day {time} needs the start: give `start=...`, or a column of start times.")
    return not_before + (parse_time_of_day(time) - intake.gun - not_before) % DAY


def columns(intake: Intake, times: Mapping[str, Floats], runners: Any = slice(None)) -> dict[str, Any]:
    """Return these runners' elapsed `times` as times of day, named as in `finish_clock`, if the start is known."""
    if intake.gun is None or intake.splits.start is None:
        return {}
    began = intake.splits.start[runners]
    return {f"{name.removesuffix('_s')}_clock": written(began + seconds) for name, seconds in times.items()}


def written(seconds: Floats) -> Any:
    """Write seconds after midnight as `hh:mm:ss`. NaN stays blank."""
    return _times_of_day().take(np.nan_to_num(np.round(seconds) % DAY, nan=-1).astype(np.intp), allow_fill=True)


@functools.cache
def _times_of_day() -> Any:
    two = [f"{number:02}" for number in range(60)]
    return pd.array([f"{hour}:{minute}:{second}" for hour in two[:24] for minute in two for second in two], dtype=TEXT)
