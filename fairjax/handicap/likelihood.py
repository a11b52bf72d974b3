"""The default model's likelihood, with every effect integrated out, as the mixed-model engine searches it."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.handicap import terms
from fairjax.handicap.core import propagation
from fairjax.handicap.core.propagation import Evaluation, State
from fairjax.handicap.design import Design
from fairjax.inference import compilation, memory
from fairjax.mixed import search
from fairjax.mixed.core.iterative import MAX_STEPS
from fairjax.mixed.core.residuals import Sites
from fairjax.mixed.likelihood import in_float64, jacobian

COEFFICIENTS = ("intercept", "distance_power", "climb_power")
# How near to its solution conjugate gradients go in each sweep, in posterior SDs.
ERROR = 0.2
# The seconds that one evaluation takes on one core, for each row and in any case.
_SECONDS_A_ROW, _SECONDS = 2e-6, 5e-3
# With more results than this, freed memory is worth handing back.
_LARGE = 500_000
# The first sites are weak, so that each result is judged by a wide cavity before any is discounted.
_FIRST_WEIGHT = 0.1
_FIRST_NU, _FIRST_SKEW = 2.2, 1.0
# A residual's scale under this is no real race's: it is a fifth of a second in half an hour.
_EXACT = 1e-4


class Point(NamedTuple):
    """The model at one vector of `parameters`.

    Attributes:
        parameters: [parameter].
        coefficients, covariance: The posterior moments of the `COEFFICIENTS`.
        state: Where to start an evaluation nearby, on the device.
        found: The evaluation, whose cavities are on the device.
    """

    parameters: Floats
    coefficients: Floats
    covariance: Floats
    state: State
    found: Evaluation


class Likelihood:
    """A design's rows on the device, and the programs that take them. Any thread may call these."""

    normal = False

    def __init__(self, design: Design) -> None:
        self.design, self.cost = design, _SECONDS + _SECONDS_A_ROW * len(design.results)
        with in_float64():
            self.data = compilation.to_device(design.data(), "float64")

    def run(self, program: Callable[..., Any], *arguments: Any) -> Any:
        """Return `program(data, priors, *arguments)`, on the device."""
        if len(self.design.results) > _LARGE:
            memory.release()
        with in_float64():
            return compilation.run_on_device(program, (), "float64", self.data, self.design.priors, *arguments)

    def at(self, parameters: Floats, state: State | None = None, sweeps: int = 1, damping: float = 1.0) -> Point:
        """Evaluate the model, after updating the `state` of an evaluation nearby this many times.

        With a `damping` over 1, the sites move less far, and the means are found more exactly.
        """
        design, error = self.design, ERROR / damping**4
        state, found = self.run(
            propagation.propagate, parameters, state or blank_state(design), np.int32(sweeps), error, damping
        )
        found = compilation.to_host(found._replace(cavity=None))._replace(cavity=found.cavity)
        if found.steps >= MAX_STEPS:
            found = found._replace(gradient=np.nan * found.gradient)
        mean = terms.COURSE_MEANS + terms.COURSE_SDS * found.coefficients + [design.centre, 0, 0]
        # The intercept is that of the average runner, whom a few runners place only roughly.
        average = parameters[: 1 + design.dated] @ parameters[: 1 + design.dated] / len(design.runners)
        covariance = found.covariance * np.outer(terms.COURSE_SDS, terms.COURSE_SDS) + np.diag([average, 0, 0])
        return Point(parameters, mean, covariance, state, found)

    def gradient(self, point: Point, chart: Callable[[Floats], Floats], x: Floats) -> Floats:
        """Return the log-likelihood's gradient in coordinates `x`, from which `chart` gives the point's parameters."""
        return jacobian(chart, x) @ point.found.gradient


def blank_state(design: Design) -> State:
    """Return a state that knows nothing."""
    sites, zeros = Sites(design.centred, _FIRST_WEIGHT * design.weight), np.zeros(design.layout.shape)
    spread = np.full(design.padded_races, 0.05)
    spread[: len(design.races)] /= np.sqrt(1 + design.fields * _FIRST_WEIGHT)
    shared = np.zeros(len(spread) + len(design.covariates[1]))
    return State(Sites(*map(design.layout.pack, sites)), zeros, zeros, shared, spread)


def find_mode(likelihood: Likelihood, progress: bool = False) -> search.Mode[Likelihood, Point]:
    """Climb from the priors' centres to the posterior's mode."""
    design = likelihood.design
    repeats, events = len(design.results) - np.count_nonzero(design.counts), len(design.events[1])
    # Roughly, what each kind of result says of each parameter's log.
    information = {
        "sd_runner": np.count_nonzero(design.counts),
        "sd_event": 2 * events,
        "sd_race": 2 * (len(design.races) - events),
        "scale_day": 0.7 * repeats,
    }
    chart, x = search.Chart(design.priors, np.zeros(0)), np.log([*design.priors.scale, _FIRST_NU - 1, _FIRST_SKEW])
    rough = np.array([information.get(name, 0.1 * repeats) for name in design.names]) + 3
    return search.climb(likelihood, chart, x, rough, _require_noise, progress)


def _require_noise(parameters: Floats) -> None:
    if parameters[-3] < _EXACT:
        raise InputError(
            "Nearly every time follows exactly from the runner's others, so nothing shows how much a time varies. "
            'Check that they are results, and not predictions, or use `model="published"`.'
        )
