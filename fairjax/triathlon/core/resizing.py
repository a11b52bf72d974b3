"""One field of athletes on any course. Distances are in km and times in minutes.

Athletes who race two lengths show how a leg's times grow when every leg grows together. A later leg grows faster than
its length, partly because it is longer and partly because it starts later. With r the leg's length over its base
length, and T the time to its middle at the base paces over that time on the base course:

    log size = curve(distance) + tiredness log(T / r)

So the last term vanishes when all legs grow alike. Given only NumPy arrays, these functions stay in NumPy.
"""

from typing import Any, NamedTuple

from fairjax.triathlon.core import scaling
from fairjax.triathlon.core.growth import namespace
from fairjax.triathlon.core.race import Race
from fairjax.triathlon.core.scaling import Scaling

# T / r is held at this. On a curve that stops above zero, a vanishing leg would otherwise spread without limit.
_MOST_ELAPSED = 10.0


class Size(NamedTuple):
    """How a mean or an SD grows: by its `curve`, and by the power `tiredness` of the time elapsed."""

    curve: Scaling
    tiredness: Any


class Profile(NamedTuple):
    """A field. Every leaf has the same shape, whose last axis is the legs, or is one leg's scalar.

    Attributes:
        mean, sd: How these grow.
        measure: How the quantity grows that a fair course makes equal.
        shape, link: As in a `Race`.
        base_km: The course on which the field was seen.
        base_minutes: Its mean time in each leg there.
        base_midway: Its mean time to the middle of each leg there.
        before: The time that the earlier legs of the present course take, at the base paces.
    """

    mean: Size
    sd: Size
    measure: Size
    shape: Any
    link: Any
    base_km: Any
    base_minutes: Any
    base_midway: Any
    before: Any


def on_course(profile: Profile, km: Any) -> Profile:
    """Return the profile in which each leg follows the earlier legs of the course `km` [..., leg]."""
    minutes = profile.base_minutes * km / profile.base_km
    return profile._replace(before=namespace(minutes).cumsum(minutes, axis=-1) - minutes)


def log_size(profile: Profile, size: Size, km: Any) -> Any:
    """Return the log of one of a profile's sizes at a distance, with the earlier legs as they are."""
    elapsed = (profile.before * profile.base_km / km + profile.base_minutes / 2) / profile.base_midway
    xp = namespace(elapsed)
    return scaling.log_size(size.curve, km) + size.tiredness * xp.log(xp.minimum(elapsed, _MOST_ELAPSED))


def mean_time(profile: Profile, km: Any) -> Any:
    """Return the mean time at a distance."""
    return namespace(km, profile.before).exp(log_size(profile, profile.mean, km))


def sd_time(profile: Profile, km: Any) -> Any:
    """Return the SD of the times at a distance."""
    return namespace(km, profile.before).exp(log_size(profile, profile.sd, km))


def measure(profile: Profile, km: Any) -> Any:
    """Return what a fair course makes equal, at a distance."""
    return namespace(km, profile.before).exp(log_size(profile, profile.measure, km))


def race_on(profile: Profile, km: Any) -> Race:
    """Return the field's race on the course `km` [..., leg]."""
    placed = on_course(profile, km)
    return Race(log_size(placed, placed.mean, km), log_size(placed, placed.sd, km), placed.shape, placed.link)
