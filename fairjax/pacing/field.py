"""One race's runners as arrays, and what each had done by a given mat."""

import functools
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from fairjax.arrays import Floats, Integers
from fairjax.pacing.core.network import Inputs
from fairjax.reading.cells.units import MARATHON_KM

# The windows' edges back from a runner's mat, as shares of the race. In a marathon they match the usual mats.
_EDGES = np.array([0, 1.0975, 5, 10, 15, 20, 25, 30, 35, 40]) / MARATHON_KM


@dataclass(frozen=True)
class Field:
    """Elapsed `seconds` [mat, runner] at rising `km`, the last of which is the finish; NaN where there is none.

    A runner's times rise. `sex` is 1 for a woman, -1 for a man, and otherwise 0. `age` is 0 where unknown.
    """

    km: Floats
    seconds: Floats
    sex: Floats
    age: Floats

    def __len__(self) -> int:
        return self.seconds.shape[1]

    def take(self, runners: Any) -> Self:
        """Some of the runners."""
        return type(self)(self.km, self.seconds[:, runners], self.sex[runners], self.age[runners])

    def showing(self, shown: Any) -> Self:
        """The field with only these times [mat, runner]."""
        return type(self)(self.km, np.where(shown, self.seconds, np.nan), self.sex, self.age)

    @functools.cached_property
    def seen(self) -> Any:
        """Whether there is a time [mat, runner]."""
        return ~np.isnan(self.seconds)

    @functools.cached_property
    def working(self) -> Any:
        """Whether each mat is known to work, by having timed someone. For a lone runner all are taken to."""
        return self.seen.any(axis=1) | (len(self) == 1)

    @functools.cached_property
    def latest(self) -> Any:
        """The last mat with a time, up to each [mat, runner]; -1 before the first."""
        return np.maximum.accumulate(np.where(self.seen, np.arange(len(self.km), dtype=np.int16)[:, None], -1))

    @property
    def last(self) -> Any:
        """Each runner's last mat; -1 for one with no time."""
        return self.latest[-1]

    @functools.cached_property
    def filled(self) -> Floats:
        """The times, with each gap before a runner's last mat crossed at an even pace."""
        filled = self.seconds.copy()
        for mat in range(len(self.km) - 2, -1, -1):
            runners = np.flatnonzero(~self.seen[mat] & (self.last > mat))
            before = self.latest[mat, runners]
            start, time = np.append(self.km, 0)[before], np.where(before < 0, 0, filled[before, runners])
            share = (self.km[mat] - start) / (self.km[mat + 1] - start)
            filled[mat, runners] = time + share * (filled[mat + 1, runners] - time)
        return filled

    @functools.cached_property
    def luck(self) -> Floats:
        """A number from 0 to 1 for each runner, which looks random but is fixed by their own times."""
        turns = np.sqrt(np.arange(len(self.km)) + 2.5) @ np.where(self.seen, self.seconds, 0) + self.age * np.pi
        return np.modf(turns * 0.6180339887498949)[0]

    def sample(self, among: Any, most: int) -> Integers:
        """At most this many of the runners in a mask. The file's order does not decide which."""
        runners = np.flatnonzero(among)
        if len(runners) <= most:
            return runners
        return np.sort(runners[np.argpartition(self._turn[runners], most)[:most]])

    @functools.cached_property
    def _turn(self) -> Floats:
        return np.modf(self.luck * 1000)[0]

    @functools.cached_property
    def usual_pacing(self) -> Floats:
        """The typical time at each mat over that at the first. It is even where under ten runners have shown it."""
        seconds = self.seconds[:, self.sample(self.last > 0, 2048)]
        ratios = [row[~np.isnan(row)] for row in seconds[1:] / seconds[:-1]]
        even = self.km[1:] / self.km[:-1]
        return np.cumprod(
            [1, *(np.median(row) if len(row) >= 10 else each for row, each in zip(ratios, even, strict=True))]
        )

    def outcome(self, mat: int, runners: Integers, later: int, seconds: Any) -> Floats:
        """log(pace from a mat to a later one / pace so far), if the runners get there at these times."""
        elapsed, here = self.seconds[mat, runners], self.km[mat]
        return np.log(np.maximum((seconds - elapsed) / elapsed * here / (self.km[later] - here), 1e-9))

    def arrival(self, mat: int, runners: Integers, later: int, outcome: Any) -> Floats:
        """The inverse of `outcome`."""
        return self.seconds[mat, runners] * (1 + np.exp(outcome, dtype=float) * (self.km[later] / self.km[mat] - 1))

    def inputs(self, mat: int, runners: Integers) -> Inputs:
        """What the network is told of runners who were seen at a mat. Nothing after it is used."""
        here, length = self.km[mat], self.km[-1]
        paces = (_pace_matrix(tuple(self.km[: mat + 1]), length) @ self.filled[: mat + 1, runners]).astype(np.float32)
        before = np.append(self.km, 0)[self.latest[mat - 1, runners]] if mat else np.zeros(len(runners))
        count, one = self.seen[: mat + 1, runners].sum(axis=0), np.ones(len(runners), np.float32)
        gaps = np.array(
            [here - before, here / np.maximum(count, 1), (self.km[mat + 1] - here) * one], np.float32
        ) / np.float32(length)
        return Inputs(paces[0], paces[1:], one * np.float32(here / length), gaps, self.sex[runners], self.age[runners])


def interpolation(km: Any, places: Any) -> Floats:
    """The matrix [place, mat] that gives elapsed times at `places` from those at `km`, at an even pace between mats."""
    return np.array([np.interp(places, np.r_[0, km], np.r_[0, unit]) for unit in np.eye(len(km))]).T


@functools.lru_cache(1024)
def _pace_matrix(km: tuple[float, ...], length: float) -> Floats:
    """From elapsed times to the pace so far, and then in each window. One before the start has the pace so far."""
    here = km[-1]
    edges = np.maximum(here - length * _EDGES, 0)
    starts, ends = np.r_[0, edges[1:], 0], np.r_[here, edges[:-1], min(here, length * _EDGES[2])]
    empty = ends - starts < 1e-3 * length
    starts, ends = np.where(empty, 0, starts), np.where(empty, here, ends)
    return (interpolation(km, ends) - interpolation(km, starts)) / (ends - starts)[:, None]
