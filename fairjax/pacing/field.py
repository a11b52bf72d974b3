"""One race's runners as arrays, and what each had done by a given mat."""

import dataclasses
import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fairjax.arrays import Floats, Integers
from fairjax.pacing import legs
from fairjax.pacing.core.network import Inputs
from fairjax.reading.cells.units import MARATHON_KM
from fairjax.reading.tables.multisport import Multisport
from fairjax.reading.tables.splits import label

# The windows' edges back from a runner's mat, as shares of the race. In a marathon they match the usual mats.
_EDGES = np.array([0, 1.0975, 5, 10, 15, 20, 25, 30, 35, 40]) / MARATHON_KM
# The share of runners that a mat usually misses, and how many of today's runners that counts for.
_MISSED, _MISSED_RUNNERS = 0.01, 100
# The cached properties that need not be worked out again when the mats are moved.
_OF_TIMES_ALONE = {
    "delay",
    "since_gun",
    "last_time",
    "seen",
    "working",
    "missing",
    "latest",
    "times_seen",
    "uniform",
    "_sampling_key",
}


@dataclass(frozen=True)
class Field:
    """One race's runners.

    Attributes:
        km: The mats' distances, rising, the last of which is the finish [mat]. A multisport race's are those of
            a run that takes as long.
        seconds: Elapsed times, which rise for each runner, and are NaN where there is none [mat, runner].
        sex: 1 for a woman, -1 for a man, and otherwise 0 [runner].
        age: The age in years, or 0 where it is unknown [runner].
        start: The seconds after the first gun at which each started, if they are known [runner].
        multisport: The legs that the mats are in, or None for a running race.
        careers: In a multisport race, the features of each athlete's earlier races, or None [feature, runner].
    """

    km: Floats
    seconds: Floats
    sex: Floats
    age: Floats
    start: Any = None
    multisport: Multisport | None = None
    careers: Any = None

    def __len__(self) -> int:
        return self.seconds.shape[1]

    def take(self, runners: Any) -> Self:
        """Return the field of some runners, given as positions or as a mask."""
        own = {name: getattr(self, name) for name in ("seconds", "sex", "age", "start", "careers")}
        return self.replace(**{name: values[..., runners] for name, values in own.items() if values is not None})

    def replace(self, **changes: Any) -> Self:
        """Return the field with some attributes changed."""
        changed = dataclasses.replace(self, **changes)
        if changes.keys() <= {"km", "careers"}:
            vars(changed).update({name: value for name, value in vars(self).items() if name in _OF_TIMES_ALONE})
        return changed

    def showing(self, shown: Any) -> Self:
        """Return the field with only the times that the mask `shown` [mat, runner] marks."""
        return self.replace(seconds=np.where(shown, self.seconds, np.nan))

    @functools.cached_property
    def delay(self) -> Floats:
        """The seconds after the first gun at which each runner started, or 0 if that is not known [runner]."""
        return np.zeros(len(self)) if self.start is None else self.start

    @functools.cached_property
    def since_gun(self) -> Floats:
        """The times since the first gun [mat, runner]."""
        return self.seconds if self.start is None else self.seconds + self.start

    @functools.cached_property
    def last_time(self) -> float:
        """The latest of all the times since the first gun, or 0 if there is none."""
        return float(np.nanmax(self.since_gun, initial=0))

    @property
    def stages(self) -> Floats:
        """How far through the race each mat is, from 0 to 1 [mat]. Each leg and transition counts the same."""
        return legs.stages(self.multisport) if self.multisport else self.km / self.km[-1]

    @property
    def labels(self) -> list[str]:
        """The mats' names."""
        return self.multisport.labels if self.multisport else [*map(label, self.km)]

    @functools.cached_property
    def seen(self) -> Any:
        """Whether there is a time [mat, runner]."""
        return ~np.isnan(self.seconds)

    @functools.cached_property
    def working(self) -> Any:
        """Whether each mat is known to work, by having timed someone. For a lone runner all are taken to."""
        return self.seen.any(axis=1) | (len(self) == 1)

    @functools.cached_property
    def missing(self) -> Floats:
        """The share of runners that each mat misses, among those whom the mats before and after it have seen [mat]."""
        before = np.vstack([np.ones(len(self), bool), self.seen[:-1]])
        passed = before & (self.last > np.arange(len(self.km))[:, None])
        counts, missed = np.count_nonzero(passed, axis=1), np.count_nonzero(passed & ~self.seen, axis=1)
        pooled = (missed.sum() + _MISSED * _MISSED_RUNNERS) / (counts.sum() + _MISSED_RUNNERS)
        return (missed + pooled * _MISSED_RUNNERS) / (counts + _MISSED_RUNNERS)

    @functools.cached_property
    def latest(self) -> Any:
        """The last mat with a time, up to each [mat, runner]; -1 before the first."""
        return np.maximum.accumulate(np.where(self.seen, np.arange(len(self.km), dtype=np.int16)[:, None], -1))

    @functools.cached_property
    def times_seen(self) -> Any:
        """The number of mats with a time, up to each [mat, runner]."""
        return np.cumsum(self.seen, axis=0, dtype=np.int16)

    @property
    def last(self) -> Any:
        """Each runner's last mat; -1 for one with no time."""
        return self.latest[-1]

    @functools.cached_property
    def filled(self) -> Floats:
        """The times [mat, runner], with each gap before a runner's last mat interpolated at an even pace."""
        filled = self.seconds.copy()
        for mat in range(len(self.km) - 2, -1, -1):
            runners = np.flatnonzero(~self.seen[mat] & (self.last > mat))
            before = self.latest[mat, runners]
            start, time = np.append(self.km, 0)[before], np.where(before < 0, 0, filled[before, runners])
            share = (self.km[mat] - start) / (self.km[mat + 1] - start)
            filled[mat, runners] = time + share * (filled[mat + 1, runners] - time)
        return filled

    @functools.cached_property
    def uniform(self) -> Floats:
        """A pseudo-random uniform number for each runner [runner]. It is a hash of their times and age."""
        checksum = np.sqrt(np.arange(len(self.km)) + 2.5) @ np.where(self.seen, self.seconds, 0) + self.age * np.pi
        return np.modf(checksum * 0.6180339887498949)[0]

    def sample(self, among: Any, most: int) -> Integers:
        """Return the positions of at most `most` runners in the mask `among`, chosen regardless of their order."""
        runners = np.flatnonzero(among)
        if len(runners) <= most:
            return runners
        return np.sort(runners[np.argpartition(self._sampling_key[runners], most)[:most]])

    @functools.cached_property
    def _sampling_key(self) -> Floats:
        return np.modf(self.uniform * 1000)[0]

    @functools.cached_property
    def usual_pacing(self) -> Floats:
        """The typical time at each mat over that at the first [mat]. The pace is even where few runners show it."""
        seconds = self.seconds[:, self.sample(self.last > 0, 2048)]
        growth = self.km[1:] / self.km[:-1]
        for mat, ratios in enumerate(seconds[1:] / seconds[:-1]):
            if len(known := ratios[~np.isnan(ratios)]) >= 10:
                growth[mat] = np.median(known)
        return np.cumprod([1, *growth])

    def log_pace_ratio(self, mat: int, runners: Integers, later: int, seconds: Any) -> Floats:
        """Return log(pace from `mat` to the mat `later` / pace so far), if `runners` get there at `seconds`.

        This is the quantity that the network forecasts. The last axis of `seconds`, and of the result, is the runner.
        """
        elapsed, here = self.seconds[mat, runners], self.km[mat]
        return np.log(np.maximum((seconds - elapsed) / elapsed * here / (self.km[later] - here), 1e-9))

    def arrival(self, mat: int, runners: Integers, later: int, log_ratio: Any) -> Floats:
        """Return the elapsed seconds at the mat `later` for this `log_ratio`. It is the inverse of `log_pace_ratio`."""
        return self.seconds[mat, runners] * (1 + np.exp(log_ratio, dtype=float) * (self.km[later] / self.km[mat] - 1))

    def inputs(self, mat: int, runners: Integers) -> Inputs:
        """Return the network's inputs for `runners` [runner] who were seen at a mat. No later time is used."""
        here, length = self.km[mat], self.km[-1]
        windows = legs.windows(self.multisport, self.km, mat) if self.multisport else _windows(here, length)
        used, weights = _pace_matrix(tuple(self.km[: mat + 1]), length, *windows)
        paces = (weights @ self.filled[np.ix_(used, runners)]).astype(np.float32)
        extra = np.zeros((0, len(runners)))
        if self.multisport:
            careers = (
                np.zeros((legs.CAREER_FEATURES, len(runners))) if self.careers is None else self.careers[:, runners]
            )
            extra = np.vstack([legs.features(self.multisport, self.km, mat, paces), careers])

        ones = np.ones(len(runners), np.float32)
        previous_km = np.append(self.km, 0)[self.latest[mat - 1, runners]] if mat else np.zeros(len(runners))
        last_gap, mean_gap = here - previous_km, here / np.maximum(self.times_seen[mat, runners], 1)
        next_gap = (self.km[mat + 1] - here) * ones
        gaps = np.array([last_gap, mean_gap, next_gap], np.float32) / np.float32(length)
        place = ones * np.float32(self.stages[mat])
        return Inputs(paces[0], paces[1:], place, gaps, self.sex[runners], self.age[runners], extra.astype(np.float32))


def interpolation(km: Any, places: Any) -> Floats:
    """Return the matrix [place, mat] that interpolates elapsed times linearly, from mats at `km` to `places`."""
    numbers = np.arange(len(km) + 1)
    positions = np.interp(places, np.r_[0, km], numbers)
    return np.maximum(1 - np.abs(positions[:, None] - numbers[1:]), 0)


def _windows(here: float, length: float) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """Return where each of a running race's windows starts and ends, for a runner at `here` km."""
    edges = np.maximum(here - length * _EDGES, 0)
    return (*edges[1:], 0), (*edges[:-1], min(here, length * _EDGES[2]))


@functools.lru_cache(1024)
def _pace_matrix(
    km: tuple[float, ...], length: float, first: tuple[float, ...], last: tuple[float, ...]
) -> tuple[Integers, Floats]:
    """Return the mats that the paces depend on, and the matrix [1 + window, such mat] from their times to the paces.

    The first pace is that so far. The windows run from `first` to `last`, and one that is empty, as before the start,
    has the pace so far. Each depends on at most four mats, however many there are.
    """
    here = km[-1]
    starts, ends = np.r_[0, first], np.r_[here, last]
    empty = ends - starts < 1e-3 * length
    starts, ends = np.where(empty, 0, starts), np.where(empty, here, ends)
    weights = (interpolation(km, ends) - interpolation(km, starts)) / (ends - starts)[:, None]
    used = np.flatnonzero(weights.any(axis=0))
    return used, weights[:, used]
