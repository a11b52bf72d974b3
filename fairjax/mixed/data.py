"""A design as the model and the data that the samplers take."""

from typing import Any

import numpy as np

from fairjax import devices
from fairjax.arrays import Floats
from fairjax.inference import Model, compilation
from fairjax.inference.modes import Modes, find_modes, parameters_at
from fairjax.inference.problem import Problem
from fairjax.inference.target import Target
from fairjax.mixed import core, model, sums
from fairjax.mixed.core import centred, collapsed
from fairjax.mixed.design import Design
from fairjax.mixed.models import SLOPES
from fairjax.mixed.quantities import Layout, Scales

# The matrices that are factorised together hold about this many numbers, and are at most this many.
_BATCH_ENTRIES, _MAX_BATCH = 2**22, 32


def layout_of(design: Design) -> Layout:
    """Return what a design's programs are compiled for."""
    named, covariates = design.model, len(design.covariate_units)
    parts = tuple(named.alpha.items()), tuple(named.beta.items())
    return Layout(named.kind, named.log, *parts, tuple(design.sds), covariates, design.has_slopes)


def scales_of(design: Design) -> Scales:
    """Return the numbers that undo a design's centring and scaling."""
    fixed = (design.model.variance or 0) * design.prior_scale**2 * sum(term in SLOPES for term in design.terms)
    return Scales(
        design.response.mean(), np.ptp(design.coding), design.covariate_units, design.prior_scale, float(fixed)
    )


def model_of(design: Design) -> Model:
    """Return a design's model."""
    batch = min(2 ** (max(_BATCH_ENTRIES // design.columns**2, 1).bit_length() - 1), _MAX_BATCH)
    return model.mixed_model(layout_of(design), batch)


def data_of(design: Design, precision: str, rows: bool = False) -> model.Data:
    """Return a design's data, with its `rows` if asked. In float32 it is centred on the posterior's mode."""
    observations, centre, shared = design.data, None, None
    if precision == "float64":
        summed, priors = design.sums, design.priors
    else:
        with devices.host_cpu():
            sd, shared, *_ = at_mode(design, tolerance=1.0)
        observations = observations._replace(
            y=observations.y - np.sum(observations.value * shared[observations.column], axis=1)
        )
        summed = sums.summarise(sums.project(observations, design.columns), design.least)
        priors = design.priors._replace(mean=design.priors.mean - shared)
        centre = centred.Centre(sd, _response_squares(summed))
    each = model.Rows(observations, design.projection.basis, design.response) if rows else None
    return model.Data(summed, priors, scales_of(design), design.starts(), centre, shared, each)


def problem_of(design: Design, precision: str) -> Problem:
    """Return a design's model with its data on the device."""
    return Problem.of(Target(model_of(design)), [data_of(design, precision)], precision)


def sds_at(design: Design, problem: Problem, modes: Modes) -> Floats:
    """Return the estimated SDs [SD] at the highest point that a search for modes reached."""
    params = compilation.to_host(problem.run(parameters_at, (), modes.highest))
    return np.abs([params[name][0] for name in layout_of(design).parameters], dtype=float)


def at_mode(design: Design, tolerance: float) -> tuple[Floats, Floats, Floats, float, float]:
    """Find the highest mode in float64, to within `tolerance` posterior SDs if that can be done.

    Returns:
        The SDs there; the shared effects' mean [column] and a root of their covariance [column, column] given those
        SDs; the log-density; and how many posterior SDs from the mode the search ended.
    """
    modes = find_modes(problem := problem_of(design, "float64"), [0], tolerance)
    sd = sds_at(design, problem, modes)
    mean, root, height = compilation.run(collapsed.conditional, (), "float64", sd, design.sums, design.priors)
    return sd, mean, root, float(height), float(compilation.to_host(modes.distance)[0])


def _response_squares(summed: core.Sums) -> Any:
    """Return the entry for y'y in each matrix of the sums."""
    size, last = 1 + 3 * len(summed.count), summed.sparse_at == summed.dense.shape[1] - 1
    matrices = np.r_[summed.dense_of, summed.sparse_of[last]]
    return np.bincount(matrices, np.r_[summed.dense[:, -1], summed.sparse[last]], size)
