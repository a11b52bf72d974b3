"""The usual course at each length of race. A race's length is that of its last leg with a distance."""

import math

import numpy as np

from fairjax.arrays import Floats

KNOTS = 6


def usual_courses(km: Floats) -> tuple[Floats, Floats]:
    """Sort races' distances [race, leg] into `KNOTS` bands of length, each at least a doubling.

    Returns:
        A course [knot, leg] for each band, and those [band, leg] of the bands that have races. A band's course is the
        median of its races or, if it has none, the nearest band's in proportion. A leg with no distance is NaN.
    """
    length = _log_length(km, km)
    values, counts = np.unique(length, return_counts=True)
    width = max(math.log(2), np.ptp(length) / (KNOTS - 1))
    band = np.rint((length - values[counts.argmax()]) / width).astype(int)
    band = np.minimum(band - band.min(), KNOTS - 1)
    seen, every = np.unique(band), np.arange(KNOTS)
    courses = np.array([np.median(km[band == each], axis=0) for each in seen])
    nearest = np.abs(every[:, None] - seen).argmin(axis=1)
    return courses[nearest] * np.exp(width * (every - seen[nearest]))[:, None], courses


def weights(courses: Floats, km: Floats) -> Floats:
    """Return the weights [..., course] that interpolate between `courses` [course, leg] to the lengths of `km`.

    They are linear in log length, and held beyond the shortest and the longest course.
    """
    knots, length = np.maximum.accumulate(_log_length(courses, courses)), _log_length(km, courses)
    return np.stack([np.interp(length, knots, unit) for unit in np.eye(len(courses))], axis=-1)


def course_at(courses: Floats, km: Floats) -> Floats:
    """Return the usual course [leg] at the length of `km` [leg], or the nearest of `courses` [course, leg] to it."""
    return np.exp(weights(courses, km) @ np.log(courses))


def _log_length(km: Floats, courses: Floats) -> Floats:
    """Return the log distance [...] of the last leg that has one in `courses`, or zeros if none has."""
    measured = np.flatnonzero(np.isfinite(courses[0]))
    return np.log(km[..., measured[-1]]) if len(measured) else np.zeros(km.shape[:-1])
