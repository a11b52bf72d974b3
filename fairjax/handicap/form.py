"""The posterior of every race's effect and every runner's form, at one vector of parameters."""

import dataclasses
import functools
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple, Self

import jax
import numpy as np

from fairjax.arrays import Floats, Integers
from fairjax.handicap import forecasts, lanes, terms
from fairjax.handicap.core import propagation
from fairjax.handicap.core.propagation import State
from fairjax.handicap.design import Design, in_careers
from fairjax.handicap.forecasts import Forecast
from fairjax.handicap.likelihood import ERROR, Likelihood, Point, blank_state
from fairjax.handicap.terms import Course, Starts
from fairjax.inference import Variable, compilation
from fairjax.inference.noise import wrap_key
from fairjax.inference.padding import in_pieces
from fairjax.inference.threads import in_threads, submit
from fairjax.mixed.core.residuals import Mixture, Sites, mixture
from fairjax.mixed.likelihood import in_float64

# Expectation propagation has converged when a sweep changes the sites' weights by under this share, as an RMS.
TOLERANCE = 0.01
# It is checked after this many sweeps, is damped more after each `_PATIENCE`, and is given up at the last.
_SWEEPS, _PATIENCE, _MOST_SWEEPS = 2, 20, 400
# New results get at least this many sweeps. Once all have grown by this factor, the parameters are learnt again.
_SWEEPS_FOR_NEW, GROWTH = 8, 1.25
# The shared effects are drawn this many at a time. There are fewer draws for more results, when they matter less.
_BLOCK, _MOST_BLOCKS, _LEAST_BLOCKS, _DRAWN_ROWS = 8, 16, 2, 60_000
# Answers are worked out for about this many rows at a time.
_ROWS_AT_ONCE = 2**19


class Effects(NamedTuple):
    """Effects less their prior means, each [level, ...].

    Attributes:
        race: Each race's.
        covariate: The whitened coefficients of `terms.covariates`.
        course: The whitened coefficients of `terms.course_columns`.
        event: Each event's.
    """

    race: Floats
    covariate: Floats
    course: Floats
    event: Floats


class Messages(NamedTuple):
    """Each result's site, as a log time and a weight, and two more parts of its `propagation.State` [result]."""

    log_time: Floats
    weight: Floats
    race_variance: Floats
    race_shift: Floats


@dataclass(frozen=True, eq=False)
class Form:
    """A fitted default model.

    Attributes:
        design: The model and its results.
        parameters: The SDs and the residual's shape, in the order of the design's names [parameter].
        messages: What stands in for each result.
        means: The posterior means of the effects that runners share.
        race_sds: The races' posterior SDs by belief propagation, which precondition a later solve [race].
        change: How far expectation propagation was from converging, to compare with `TOLERANCE`.
        most_blocks: How many blocks of draws of the shared effects to make at most.
    """

    design: Design
    parameters: Floats
    messages: Messages
    means: Effects
    race_sds: Floats
    change: float
    most_blocks: int = _MOST_BLOCKS

    @classmethod
    def settle(
        cls,
        likelihood: Likelihood,
        parameters: Floats,
        state: State,
        sweeps: int = _SWEEPS,
        most_blocks: int = _MOST_BLOCKS,
    ) -> tuple[Self, Point]:
        """Run expectation propagation from a `state` for this many `sweeps`, and then until it converges.

        The last evaluation is returned with the fit.
        """
        for done in range(0, _MOST_SWEEPS, _SWEEPS):
            *_, state, found = point = likelihood.at(
                parameters, state, _SWEEPS if done else sweeps, 1.0 + done // _PATIENCE
            )
            if found.change < TOLERANCE:
                break
        design, ((y, weight), variance, shift, shared, spread) = likelihood.design, compilation.to_host(state)
        y, *rest = map(design.layout.unpack, (y, weight, variance, shift))
        messages = Messages(y + design.prior_means, *rest)
        change = float(found.change) if np.isfinite(found.gradient).all() else 1.0
        means = _trimmed(design, shared, found.coefficients, found.events)
        return cls(design, parameters, messages, means, spread[: len(design.races)], change, most_blocks), point

    def updated(self, likelihood: Likelihood) -> Self:
        """Return the posterior at the same parameters, given a design whose first results and races are this one's."""
        state = self.state_for(likelihood.design)
        return self.settle(likelihood, self.parameters, state, _SWEEPS_FOR_NEW, self.most_blocks)[0]

    def without(self, results: Integers) -> Self:
        """Return this with some results given no weight in their runners' form. The shared effects stay as they are."""
        (weight := self.messages.weight.copy())[results] = 0
        form = dataclasses.replace(self, messages=self.messages._replace(weight=weight))
        vars(form)["deviations"] = self.deviations
        return form

    def state_for(self, design: Design) -> State:
        """Return the state from which to fit a design whose first results and races are this one's."""
        (y, weight), *rest, shared, spread = blank_state(design)
        results, run = len(self.design.results), np.flatnonzero(self.design.fields)
        known = self.messages._replace(log_time=self.messages.log_time - design.prior_means[:results])
        packed = [each.copy() for each in (y, weight, *rest)]
        for each, own in zip(packed, known, strict=True):
            each.ravel()[design.layout.position[:results]] = own
        shared[run], spread[run] = self.race_means[run] - design.race_prior_means[run], self.race_sds[run]
        shared[design.padded_races :] = self.means.covariate
        return State(Sites(*packed[:2]), packed[2], packed[3], shared, spread)

    @property
    def residual(self) -> Mixture:
        """The distribution of a day's residual in log time."""
        return mixture(self.parameters, self.design.priors)

    @property
    def scale(self) -> float:
        """The residuals' scale."""
        return float(self.variances.scale**0.5)

    @property
    def residuals(self) -> Floats:
        """Each result's log time less its posterior mean [result]. A result with no weight has 0."""
        site, weight, variance, shift = self.messages
        fitted = site - shift / variance * self.variances.scale / np.where(weight > 0, weight, 1)
        return (self.design.log_times - fitted) * (weight > 0)

    def of_courses(self, course: Course) -> tuple[Floats, Floats]:
        """Return the mean and variance [race] of what distance and climb add to the typical race's log time."""
        columns = terms.course_columns(course, self.design.typical) * [0, 1, 1]
        drawn = columns * terms.COURSE_SDS @ self.deviations.course
        return columns @ (terms.COURSE_MEANS + terms.COURSE_SDS * self.means.course), (drawn**2).mean(axis=1)

    @property
    def variances(self) -> propagation.Variances:
        """The variances that the parameters give."""
        return propagation.variances(self.parameters, self.design.priors)

    @functools.cached_property
    def race_means(self) -> Floats:
        """The posterior mean of each race's log time for a runner with no effects [race]."""
        return self.design.race_prior_means + self.means.race

    @functools.cached_property
    def deviations(self) -> Effects:
        """Posterior draws [level, draw] of the effects' deviations from their means. They depend on no seed."""
        likelihood = Likelihood(self.design)
        blocks = min(max(lanes.coarse(_DRAWN_ROWS // len(self.design.results)), _LEAST_BLOCKS), self.most_blocks)
        keys = np.random.SeedSequence(0).generate_state(2 * _BLOCK * blocks)
        state = self.state_for(self.design)
        drawn = in_threads(
            lambda block: compilation.to_host(likelihood.run(_draw, self.parameters, state, block, 2 * ERROR)),
            list(keys.reshape(blocks, _BLOCK, 2)),
        )
        return _trimmed(self.design, *(np.concatenate(parts).T for parts in zip(*drawn, strict=True)))

    def difficulties(self, mixes: Floats, mix: Integers) -> tuple[Floats, Floats]:
        """Return the mean and variance of each race's effect [race], less that of the mix with this number [race]."""
        table = self._races(mixes)
        contrasts = table[: len(mix)] - table[len(mix) + mix]
        return contrasts[:, 0], (contrasts[:, 1:] ** 2).mean(axis=1)

    def limits(self, forecast: Forecast, level: float) -> Floats:
        """Return the medians, and the ends of the intervals at this `level`, of log times to come [3, start]."""
        return forecasts.quantiles(self.residual, forecast, [0.5, (1 - level) / 2, (1 + level) / 2])

    def multiple(self, level: float) -> float:
        """Return how many posterior SDs an interval of an effect reaches to each side."""
        return NormalDist().inv_cdf((1 + level) / 2)

    def _races(self, mixes: Floats | None) -> Floats:
        """Return the mean and then the drawn deviations of each race's effect, and then each mix's [race, 1 + draw]."""
        table = np.c_[self.race_means, self.deviations.race]
        return table if mixes is None else np.vstack([table, mixes.T @ table])

    def of_runners(
        self, runner: Integers, year: Floats, course: Course, race: Integers, mixes: Floats | None = None
    ) -> Forecast:
        """Forecast some starts.

        Args:
            runner: The number of the runner [start].
            year: The date [start].
            course: The course, to which the runner may lean [start].
            race: The number of the race whose effect to add [start]. The mixes are numbered after the races.
            mixes: Weights [race, mix] that each make a mean of races.
        """
        table = self._races(mixes)
        shared = np.zeros((2 ** len(table).bit_length() + len(self.means.covariate), table.shape[1]))
        shared[: len(table)], shared[-len(self.means.covariate) :] = (
            table,
            np.c_[self.means.covariate, self.deviations.covariate],
        )

        asked = np.bincount(runner, minlength=len(self.design.runners))
        block = np.cumsum(asked + self.design.counts * (asked > 0)) // _ROWS_AT_ONCE
        found = np.empty((3, len(runner)))
        for number in np.unique(block[asked > 0]):
            own = np.flatnonzero(block[runner] == number)
            results = np.flatnonzero(((block == number) & (asked > 0))[self.design.runner])
            found[:, own] = self._smooth(results, runner[own], year[own], course.take(own), race[own], shared.T)
        return Forecast(*found)

    def _smooth(
        self, results: Integers, runner: Integers, year: Floats, course: Course, race: Integers, shared: Floats
    ) -> Forecast:
        """Forecast some starts, by putting them with no weight among their runners' `results`."""
        design, count = self.design, len(runner)
        runner, year = np.r_[runner, design.runner[results]], np.r_[year, design.year[results]]
        course = Course(*np.c_[course, design.course.take(design.race[results])])
        numbers = np.unique(runner, return_inverse=True)[1]
        place, gap = in_careers(numbers, year)
        earlier = np.r_[_results_before(numbers, place, count), design.order[0][results]]
        starts = design.starts(runner, year, earlier, course)
        (mean, columns), spread = terms.covariates(starts, design.typical), terms.day_spread(starts, design.typical)
        y = np.r_[np.zeros(count), self.messages.log_time[results] - mean[count:]]
        sites = Sites(y, np.r_[np.zeros(count), self.messages.weight[results] / self.variances.scale])

        layout = lanes.lay_out(numbers, place, (1, lanes.coarse(int(design.counts.max()) + 2), 1))
        rows = design.rows(layout, gap, course, np.r_[race, design.race[results]], columns, sites)
        with in_float64():
            given = compilation.to_device((self.variances.form, shared[0], shared[1:]), "float64")
            found = in_pieces(lambda chunk: compilation.run(_expected, (), "float64", chunk, *given), rows, 1)
        own, variance = (layout.unpack(each)[:count] for each in found)
        return Forecast(mean[:count] + own, np.maximum(variance, 0), spread[:count])

    def of_newcomers(self, starts: Starts, race: Integers, mixes: Floats) -> Forecast:
        """Do what `of_runners` does, for runners with no results."""
        typical, table = self.design.typical, self._races(mixes)[race]
        (mean, columns), leanings = terms.covariates(starts, typical), terms.leanings(starts.course, typical)
        own = zip(self.design.components, self.variances.form, strict=True)
        variance = sum(each * leanings.get(name, 1) ** 2 for name, each in own)
        table += columns.T @ np.c_[self.means.covariate, self.deviations.covariate]
        return Forecast(
            mean + table[:, 0], variance + (table[:, 1:] ** 2).mean(axis=1), terms.day_spread(starts, typical)
        )

    def of_new_races(self, course: Course, event: Integers, mix: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance [race] of coming races' effects, less the mean of a `mix` [race] of those run.

        `event` [race] is the number of each one's event, or -1 for a new one.
        """
        design, known, drawn = self.design, event >= 0, self.deviations
        columns = terms.course_columns(course, design.typical) * terms.COURSE_SDS
        mean = (
            design.centre + design.course_means(course) + columns @ self.means.course + known * self.means.event[event]
        )
        deviations = columns @ drawn.course + known[:, None] * drawn.event[event] - mix @ drawn.race
        unseen = self.variances.race + ~known * (self.variances.event + design.unmeasured(course))
        return mean - mix @ self.race_means, unseen + (deviations**2).mean(axis=1)

    def to_groups(self) -> dict[str, dict[str, Variable]]:
        """Return the arrays to save."""
        means = {f"{name}_effect": Variable((name,), values) for name, values in self.means._asdict().items()}
        return {
            "sites": {name: Variable(("result",), values) for name, values in self.messages._asdict().items()},
            "estimates": means
            | {"race_sd": Variable(("race",), self.race_sds), "parameters": Variable(("parameter",), self.parameters)},
        }

    @classmethod
    def from_groups(cls, design: Design, groups: Mapping[str, Mapping[str, Variable]], change: float) -> Self:
        """Return what `to_groups` stored."""
        messages = Messages(*(groups["sites"][name].values for name in Messages._fields))
        means = Effects(*(groups["estimates"][f"{name}_effect"].values for name in Effects._fields))
        parameters, sds = (groups["estimates"][name].values for name in ("parameters", "race_sd"))
        return cls(design, parameters, messages, means, sds, change)


def compile_draws(likelihood: Likelihood) -> None:
    """Start compiling the draws of the shared effects in another thread, so that the first answer need not wait."""
    design, keys = likelihood.design, np.zeros((_BLOCK, 2), np.uint32)
    submit(likelihood.run, _draw, np.full(len(design.names), 2.0), blank_state(design), keys, np.inf)


def _trimmed(design: Design, shared: Floats, course: Floats, event: Floats) -> Effects:
    """Return the effects without their padding."""
    return Effects(shared[: len(design.races)], shared[design.padded_races :], course, event[: len(design.events[1])])


def _results_before(runner: Integers, place: Integers, count: int) -> Integers:
    """Return how many results come before each of the first `count` rows, when all the other rows are results."""
    return place[:count] - in_careers(runner[:count], place[:count] / (1 + place.max()))[0]


def _draw(data: propagation.Data, priors: Any, parameters: Any, state: State, keys: Any, error: Any) -> Any:
    return jax.vmap(lambda key: propagation.draw_shared(data, priors, parameters, state, wrap_key(key), error))(keys)


def _expected(chunks: propagation.Rows, *given: Any) -> Any:
    return jax.tree.map(
        lambda leaf: leaf[None], propagation.expected(jax.tree.map(lambda leaf: leaf[0], chunks), *given)
    )
