"""Following one runner: their splits as a tracker gives them, and their projection as it stood at each mat."""

import datetime
from collections.abc import Mapping
from numbers import Real
from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.pacing import projection, questions, states
from fairjax.pacing.answers import Ask
from fairjax.pacing.field import Field
from fairjax.pacing.live import GRID, Live
from fairjax.pacing.methods import Network, Published
from fairjax.reading import parse_distance
from fairjax.reading.cells import vocabulary
from fairjax.reading.cells.units import written_seconds

SAME_MAT_KM = 0.05


def one_runner(course: Field, splits: Mapping[str, Any], length: float | None) -> tuple[Field, Floats]:
    """Return the mats of a runner with these `splits` in a race of this `length`, and their times there [mat, 1].

    The history's `course` tells where the runner would be seen next.
    """
    if course.multisport:
        if not splits or not splits.keys() <= set(course.labels):
            raise InputError(f"Give elapsed times at one or more of {', '.join(course.labels)}; got {dict(splits)!r}.")
        return course, np.array([[_seconds(mat, splits.get(mat))] for mat in course.labels])
    given = {parse_distance(mat): _seconds(mat, time) for mat, time in splits.items()}
    if length is None or not given or max(given) > length + SAME_MAT_KM:
        raise InputError("Give one or more splits, and the race's length (`distance=...`) if there is no history.")
    later = [km for km in course.km[:-1] if max(given) + SAME_MAT_KM < km < length - SAME_MAT_KM]
    km = np.array([*sorted(given), *later, *([length] if max(given) < length - SAME_MAT_KM else [])])
    return course.replace(km=km), np.array([[given.get(place, np.nan)] for place in km])


def sex_code(sex: str | None) -> float:
    """Return 1 for a woman, -1 for a man, and otherwise 0."""
    return {"F": 1.0, "M": -1.0}.get(vocabulary.SEXES.get(vocabulary.plain(sex), ""), 0.0)


def projections_by_mat(method: Network | Published, live: Live, row: int) -> Floats:
    """Return one runner's finish times [quantile, mat], as projected at each mat where they were seen.

    The quantiles are the median, the ends of the 90% interval, and the quartiles.
    """
    intake, field = live.intake, live.intake.field
    if not 0 <= row < len(field) or not len(mats := np.flatnonzero(field.seen[:-1, row])):
        raise InputError(f"The fan chart needs one of the {len(field):,} runners who has a split before the finish.")
    chances = projection.chances(0.9, (0.25, 0.75))
    # The earlier projections use the day's conditions as they are known now.
    past = field.take(np.full(len(mats), row)).showing(np.arange(len(field.km))[:, None] <= mats)
    times = questions.had_they_gone_on(method, past, chances, live.answer)
    if live.state[row] == states.RACING and isinstance(method, Network):
        now = live.answer.times[-len(GRID) :, row]
        times[:, -1] = np.interp(normal_quantiles(chances), normal_quantiles(GRID), now)
    elif live.state[row] == states.RACING:
        ask = Ask.times_only(chances, field, intake.typical)
        times[:, -1] = projection.settle(field, intake.raw, method.project(field, ask), ask.target)[0][:, row]
    return times


def _seconds(mat: str, time: Any) -> float:
    if isinstance(time, datetime.timedelta):
        return time.total_seconds()
    if time is None or isinstance(time, Real):
        return float(time or np.nan)
    if (seconds := written_seconds(str(time))) is None:
        raise InputError(f"The split at {mat} is {time!r}. Give seconds as a number, or text such as 25:10 or 1:02:03.")
    return seconds or np.nan
