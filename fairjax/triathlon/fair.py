"""The fair course of every posterior draw, and its summary."""

import functools
from collections.abc import Callable, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax

from fairjax.arrays import Floats
from fairjax.errors import InputError, require_choice
from fairjax.inference import compilation
from fairjax.inference.intervals import interval
from fairjax.inference.padding import in_pieces
from fairjax.reading import parse_distance, parse_duration
from fairjax.triathlon.core import Solution, match_leg, match_level, match_total
from fairjax.triathlon.core.solver import Curve

CRITERIA = ("sd", "share", "mean")
# Draws go through the solver in blocks of one size, so that one compiled program serves every fit.
_BLOCK = 1024
# Legs that depend on each other are solved this often. Each round leaves under a fifth of the error.
_ROUNDS = 4


class Target(NamedTuple):
    """What sets a fair course's size. `kind` is anchor, sd or total; `value` is in km or minutes."""

    kind: str
    value: float
    leg: int = 0


class Legs(NamedTuple):
    """A model's draws, with leaves [draw, leg]; its curves in minutes; and the km in its unit of distance.

    If a leg's curves depend on the other legs' lengths, `on_course` goes from one draw and a course to that draw there.
    """

    draws: Any
    measure: Curve
    sd: Curve
    mean: Curve
    km: float
    on_course: Callable[[Any, Array], Any] | None = None


class Courses(NamedTuple):
    """For each leg and draw: the fair distance in km (0 or inf where none), and the SD and mean there in minutes."""

    distance: Any
    exists: Any
    sd: Any
    mean: Any


def parse_target(
    legs: Sequence[str],
    anchor: Mapping[str, str] | None = None,
    sd: str | timedelta | None = None,
    total: str | timedelta | None = None,
    criterion: str = "sd",
) -> Target:
    """The one target among the three ways to give it."""
    require_choice("criterion", criterion, CRITERIA)
    if sd is not None and criterion != "sd":
        raise InputError(f"Under the criterion {criterion} the SDs differ, so give an anchor or a total instead.")
    if sum(option is not None for option in (anchor, sd, total)) != 1:
        raise InputError(
            'Give exactly one of `anchor={"run": "10km"}`, `sd="8min"` and `total="2h30m"`, to set the race\'s size.'
        )
    if sd is not None:
        return Target("sd", parse_duration(sd) / 60)
    if total is not None:
        return Target("total", parse_duration(total) / 60)
    if not isinstance(anchor, Mapping) or len(anchor) != 1:
        raise InputError(f'The anchor is one leg and its distance, as in `anchor={{"run": "10km"}}`; got {anchor!r}.')
    ((leg, distance),) = anchor.items()
    require_choice("The anchor's leg", leg, legs)
    return Target("anchor", parse_distance(distance), legs.index(leg))


def solve(legs: Legs, target: Target, precision: str) -> Courses:
    """Fair courses [leg, draw]."""
    anchored = target.kind == "anchor"
    goal, statics = (
        (np.int32(target.leg), target.value / (legs.km if anchored else 1)),
        (_MATCHERS[target.kind], *legs[1:4], legs.on_course),
    )
    solve_block = functools.partial(compilation.run, _solve_block, statics, precision)
    courses = jax.tree.map(np.transpose, in_pieces(lambda block: solve_block(block, *goal), legs.draws, _BLOCK))
    km = courses.distance.astype(float) * legs.km
    if anchored:  # exactly as given, whatever the precision
        km[target.leg] = target.value
    return courses._replace(distance=km)


def evaluate(curve: Curve, draws: Any, leg: int, distances: Floats, precision: str) -> Floats:
    """One leg's curve [distance, draw], for draws spread evenly through the posterior."""
    rows = np.linspace(0, len(jax.tree.leaves(draws)[0]) - 1, _BLOCK).astype(int)
    return compilation.run(_along, (curve,), precision, jax.tree.map(lambda leaf: leaf[rows, leg], draws), distances)


def _along(curve: Curve, draws: Any, distances: Array) -> Array:
    return jax.vmap(jax.vmap(curve, (0, None)), (None, 0))(draws, distances)


def limits(courses: Courses, level: float) -> dict[str, Floats]:
    """The median, lower and upper fair distance [leg]. One that lands on a draw with no fair distance is NaN."""
    found = interval(courses.distance, level)
    return {name: np.where((km > 0) & (km < np.inf), km, np.nan).round(9) for name, km in found.items()}


def summarise(courses: Courses, legs: Sequence[str], seen: Floats, level: float, sampled: bool) -> pd.DataFrame:
    """The table of `TriathlonFit.fair_distances`. `seen` is the data's shortest and longest distance [leg, 2]."""
    table = limits(courses, level)
    if not sampled:
        table["lower"] = table["upper"] = np.full(len(legs), np.nan)
    table["p_exists"] = courses.exists.mean(axis=1)
    times = (np.where(courses.exists, minutes, courses.distance) for minutes in (courses.sd, courses.mean))
    sd, mean = (interval(60 * minutes, level) for minutes in times)
    columns = {"sd_s": sd["median"], "mean_s": mean["median"], "sd_s_lower": sd["lower"], "sd_s_upper": sd["upper"]}
    for name, seconds in columns.items():
        known = ~np.isnan(table["median"]) & (seconds > 0) & (seconds < np.inf) & (sampled or name.endswith("_s"))
        table[name] = np.where(known, seconds, np.nan)

    shortest, longest = seen.T
    table["outside_data"] = (table["median"] < 0.999 * shortest) | (table["median"] > 1.001 * longest)
    frame = pd.DataFrame(table, index=pd.Index(legs, name="leg"))
    frame["note"] = list(map(_note, legs, courses.distance, frame["outside_data"], shortest, longest))
    frame.attrs |= {"unit": "km", "level": level}
    return frame


def _note(leg: str, distances: Floats, outside: bool, shortest: float, longest: float) -> str:
    notes = []
    for end, cause in ((np.inf, "none is long enough"), (0, "none is short enough")):
        share = np.mean(distances == end)
        if share == 1:
            notes.append(f"No fair {leg} distance exists: {cause}.")
        elif share:
            notes.append(f"In {np.clip(share, 0.001, 0.999):.1%} of draws no fair {leg} distance exists: {cause}.")
    if outside:
        notes.append(f"The {leg} lies outside the distances in the data, {shortest:.3g} to {longest:.3g} km.")
    return " ".join(notes)


def _by_anchor(measure: Curve, mean: Curve, legs: Any, index: Array, value: Array) -> Solution:
    return match_leg(measure, legs, index, value)


def _by_sd(measure: Curve, mean: Curve, legs: Any, index: Array, value: Array) -> Solution:
    return match_level(measure, legs, value)


def _by_total(measure: Curve, mean: Curve, legs: Any, index: Array, value: Array) -> Solution:
    return match_total(measure, mean, legs, value)


_MATCHERS = {"anchor": _by_anchor, "sd": _by_sd, "total": _by_total}


def _solve_block(
    matcher: Any, measure: Curve, sd: Curve, mean: Curve, on_course: Any, block: Any, index: Array, value: Array
) -> Courses:
    def solve_once(legs: Any, _: None) -> tuple[Any, Courses]:
        distance, exists = matcher(measure, mean, legs, index, value)
        at = jnp.where(exists, distance, 1)
        found = Courses(distance, exists, jax.vmap(sd)(legs, at), jax.vmap(mean)(legs, at))
        return on_course(legs, at) if on_course else legs, found

    def one(legs: Any) -> Courses:
        rounds = lax.scan(solve_once, legs, length=_ROUNDS if on_course else 1)[1]
        return jax.tree.map(lambda leaf: leaf[-1], rounds)

    return jax.vmap(one)(block)
