"""Which field an answer is for, and its fair courses. A course is the km [leg], with NaN for a leg with no distance."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from fairjax.arrays import Floats
from fairjax.triathlon import fair, newton
from fairjax.triathlon.core import resizing
from fairjax.triathlon.core.race import Race
from fairjax.triathlon.core.resizing import Profile
from fairjax.triathlon.hierarchical import lengths, profile
from fairjax.triathlon.hierarchical.entrants import Entrants
from fairjax.triathlon.hierarchical.summaries import as_race

# A search for the field that suits an answer stops when its course moves by less than this share.
_SETTLED, _MOST_SEARCHES = 2e-3, 12


@dataclass
class Resizer:
    """The fields of a population: those of its `own` races, or else the typical ones."""

    entrants: Entrants
    own: bool
    precision: str

    @functools.cached_property
    def courses(self) -> Floats:
        """The usual courses [course, leg] of the races fitted."""
        return self.entrants.of_legs("usual_km", max(len(leg["usual_km"] or [None]) for leg in self.entrants.legs))

    def usual_course(self, km: Floats | None = None) -> Floats:
        """Return the usual course at the length of `km`, by default in the middle of those fitted."""
        return lengths.course_at(self.courses, self.entrants.of_legs("pivot_km") if km is None else km)

    def field_for(self, solve: Callable[[Floats], Floats], present: Floats | None) -> Floats:
        """Return the course whose field an answer resizes. `solve` goes from such a course to the answer's.

        Unless a `present` course is given, it is the usual course that is as long as the answer that it leads to.
        """
        if present is not None:
            return self.usual_course(present) if self.own else present
        km = self.usual_course()
        for _ in range(_MOST_SEARCHES * (len(self.courses) > 1)):
            before, km = km, self.usual_course(np.nan_to_num(solve(km), nan=1).clip(1e-9))
            if np.abs(km / before - 1).max() < _SETTLED:
                break
        return km

    def fair_field(self, target: fair.Target, criterion: str, present: Floats | None) -> Floats:
        """Return the course whose field is resized to meet a target."""

        def solve(km: Floats) -> Floats:
            if (target.kind, target.leg) == ("anchor", len(km) - 1):
                return np.full(len(km), target.value)
            return self.solve(profile.middle(self.profile(km, criterion)), target).distance[:, 0]

        return self.field_for(solve, present)

    def profile(self, km: Floats, criterion: str = "sd") -> Profile:
        """Return the field [draw, leg] on the course `km`."""
        base, draws = as_race(self.entrants.typical(km)), self.entrants.draws
        if self.own:
            sizes = base.log_mean + draws["own_mean"], base.log_sd + draws["own_sd"]
            base = Race(*sizes, draws["own_shape"], draws["own_link"])
        return profile.of_race(self.entrants, base, km, criterion, self.precision)

    def new_fields(self, km: Floats, criterion: str) -> Profile:
        """Return the fields [draw, leg] of new races on the course `km`."""
        return profile.of_race(self.entrants, as_race(self.entrants.new_races(km)), km, criterion, self.precision)

    def solve(self, field: Profile, target: fair.Target) -> fair.Courses:
        """Return the fair course of each draw of a field."""
        return newton.solve(field, target) or fair.solve(as_legs(field), target, self.precision)


def as_legs(field: Profile) -> fair.Legs:
    """Return a field as the compiled solver and the plots take it."""
    return fair.Legs(field, resizing.measure, resizing.sd_time, resizing.mean_time, 1.0, resizing.on_course)
