"""A multisport race as the network sees it: a run whose stretches take as long as its legs and transitions."""

from collections.abc import Mapping, Sequence

import numpy as np

from fairjax.arrays import Floats
from fairjax.reading.tables.leg_course import cumulative, given
from fairjax.reading.tables.multisport import Multisport
from fairjax.reading.tables.tidy import sport

# The seconds that a typical athlete takes for a kilometre of that run, and for a transition.
PACE_S = 300.0
# The number of features that `fairjax.pacing.careers` gives each athlete.
CAREER_FEATURES = 12
_MOST_PARTS = 5
# For each sport in km/h: a typical age-grouper's speed, and one that nobody reaches even with a current or a hill.
_TYPICAL_KMH, _FASTEST_KMH = {"swim": 2.9, "bike": 29.0}, {"swim": 15.0, "bike": 80.0, "run": 27.0}
_USUAL_KMH = 9.5


def course_of(distances: Mapping[str, str]) -> Multisport:
    """Return the course of legs with these `distances`, which is timed at the end of each leg and transition."""
    parts = [
        (name, km) for number, leg in enumerate(given(distances).items()) for name, km in ((f"t{number}", 0.0), leg)
    ]
    names, km = zip(*parts[1:], strict=True)
    return Multisport(names, km, np.arange(len(names)), np.ones(len(names)))


def stages(course: Multisport) -> Floats:
    """Return how far through the race each mat is, from 0 to 1 [mat]. Each part counts the same."""
    return (course.part + course.along) / len(course.parts)


def nominal_lengths(parts: Sequence[str], km: Sequence[float]) -> Floats:
    """Return the length of run [part] that takes as long as each part does for a typical athlete."""
    speeds = np.array([_TYPICAL_KMH.get(sport(part), _USUAL_KMH) for part in parts])
    return np.where(np.array(km) > 0, 3600 * np.array(km) / speeds / PACE_S, 1.0)


def positions(course: Multisport, lengths: Floats | None = None) -> Floats:
    """Return each mat's place [mat], if the parts have these `lengths` [part], or else the nominal ones."""
    return cumulative(course, nominal_lengths(course.parts, course.km) if lengths is None else lengths)


def least_seconds(course: Multisport) -> Floats:
    """Return the least time in which anyone could reach each mat [mat]."""
    speeds = np.array([_FASTEST_KMH.get(sport(part), _FASTEST_KMH["bike"]) for part in course.parts])
    return positions(course, np.maximum(3600 * np.array(course.km) / speeds, 1))


def windows(course: Multisport, km: Floats, mat: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return where each window starts and ends, for an athlete at this one of the mats at `km` [mat].

    The windows are the last segment, the thirds of the present part from last to first, the first half of the part
    before it, and then each part.
    """
    bounds = np.interp(np.cumsum(nominal_lengths(course.parts, course.km)), np.r_[0, positions(course)], np.r_[0, km])
    here, part = km[mat], course.part[mat]
    edges = np.minimum(np.r_[0, bounds, np.full(_MOST_PARTS - len(bounds), here)], here)
    thirds, before = np.linspace(here, edges[part], 4), edges[max(part - 2, 0) : max(part, 2)][:2]
    starts = (km[mat - 1] if mat else 0, *thirds[1:], before[0], *edges[:-1])
    return starts, (here, *thirds[:-1], before.mean(), *edges[1:])


def features(course: Multisport, km: Floats, mat: int, paces: Floats) -> Floats:
    """Return the log of each part's pace against the typical, and how slow the day has been [feature, runner].

    `paces` [1 + window, runner] are the pace so far, and then those of the `windows`.
    """
    slowness = np.full(paces.shape[1], np.log(km[mat] / positions(course)[mat]))
    return np.vstack([np.clip(np.log(paces[-_MOST_PARTS:] / PACE_S), -1, 1.5), slowness])
