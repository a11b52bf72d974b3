"""Sampling a user's own model, to one data set or to many."""

import functools
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fairjax.errors import ConvergenceWarning, InputError
from fairjax.inference import batching, cache, compilation, constants, driver, tracing
from fairjax.inference.arguments import Arguments, arguments
from fairjax.inference.fit import Fit
from fairjax.inference.groups import DRAW, labelled, sample_stats
from fairjax.inference.model import Model, named_leaves
from fairjax.inference.modes import find_modes
from fairjax.inference.options import Options
from fairjax.inference.plans import Plan, run_plans
from fairjax.inference.problem import Problem
from fairjax.inference.target import Target

ModelLike = Model | Callable[..., Any]


def sample(
    model: ModelLike,
    data: Any = None,
    *,
    seed: int = Options.seed,
    chains: int | None = None,
    draws: int | None = Options.draws,
    backend: str | None = None,
    precision: str | None = None,
    progress: bool = Options.progress,
) -> Fit:
    """Draw from a model's posterior until the convergence checks pass.

    Args:
        model: A `Model`, or a NumPyro model function.
        data: For a NumPyro function, a dict of its keyword arguments. For a `Model`, the pytree its functions take.
            A data frame or a file also serves: its columns go to the arguments of their names, with labels numbered.
        seed: It fixes the PRNG keys.
        chains: The chains to run at once. By default 16 on a CPU and up to 256 on an accelerator.
        draws: The draws in each chain. By default, as many as the convergence checks need.
        backend: `blackjax` or `numpyro`. By default the first, after independence Metropolis if the model is collapsed.
        precision: `float64` or `float32`. By default the first, except on a TPU.
        progress: Whether a long run shows a progress bar.

    Warns:
        ConvergenceWarning: If the checks fail. Such a fit can be inspected, and has `converged` false.
    """
    options = Options.given(
        seed=seed, chains=chains, draws=draws, backend=backend, precision=precision, progress=progress
    )
    planned = plan(model, arguments(model, data), options.precision)
    problem = Problem.of(planned.target, [planned.data], options.precision)
    with compilation.one_blas_thread():
        modes = find_modes(problem, [options.seed])
        if not compilation.to_host(modes.finite).all():
            raise InputError(
                "The log-density or its gradient is not finite at any starting point. "
                + (_missing(planned.data) or "Check the data, and that each parameter is constrained to its support.")
            )
        fit = planned.finish(driver.run_one(problem, options, backend is None, modes))
    if not fit.converged:
        warnings.warn(fit.verdict(), ConvergenceWarning, stacklevel=2)
    return fit


def sample_many(
    model: ModelLike,
    data: Sequence[Any],
    *,
    seed: int | Sequence[int] = Options.seed,
    chains: int | None = None,
    draws: int | None = Options.draws,
    backend: str | None = None,
    precision: str | None = None,
) -> list[Fit]:
    """Fit a model to each of many data sets. Those with the same shapes share one vmapped program.

    Each fit gets 8 chains and about the fewest draws that can pass the checks. One that fails them is run again alone.

    Args:
        model: A `Model`, or a NumPyro model function.
        data: The data of each fit, as `sample` takes it.
        seed: One for each fit, or one from which theirs are derived.
        chains, draws, backend, precision: As for `sample`.

    Warns:
        ConvergenceWarning: If any fit fails its checks. Such a fit has `converged` false.
    """
    if isinstance(data, Mapping | str) or not isinstance(data, Sequence):
        raise InputError(f"data must be a list with the data of each fit; got {type(data).__name__}.")
    options = Options.given(
        chains=batching.CHAINS if chains is None else chains, draws=draws, backend=backend, precision=precision
    )
    seeds, plans = _seeds(seed, len(data)), list[Plan[Fit]]()
    for each in data:
        plans.append(plan(model, arguments(model, each), options.precision, plans[0].target if plans else None))
    with compilation.one_blas_thread():
        fits = run_plans(plans, seeds, options, backend is None)
    if failed := [index for index, fit in enumerate(fits) if not fit.converged]:
        message = f"{len(failed):,} of {len(fits):,} fits failed. Fit {failed[0]}: {fits[failed[0]].verdict()}"
        warnings.warn(message, ConvergenceWarning, stacklevel=2)
    return fits


def as_model(model: ModelLike) -> Model:
    """Return a `Model` as it is, and a NumPyro function as one."""
    if isinstance(model, Model):
        return model
    if not callable(model):
        raise InputError(f"model must be a fairjax.Model or a NumPyro model function; got {type(model).__name__}.")
    from fairjax.inference.numpyro_models import from_numpyro

    return from_numpyro(model)


def plan(model: ModelLike, given: Arguments, precision: str, traced: Target | None = None) -> Plan[Fit]:
    """Return the plan of one fit. `traced` is the model's target for other data, which saves tracing it again."""
    if traced is None or traced.indexes:  # Each data set's indices are checked.
        traced, frozen = tracing.prepare(as_model(model), given.data, precision)
    else:
        frozen = constants.frozen(given.data, traced.traced_kinds)
    return Plan(traced, frozen, functools.partial(_labelled, traced, given))


def _labelled(target: Target, given: Arguments, run: driver.Run) -> Fit:
    """Label the draws. A plate with the name and the length of a column of labels takes those labels."""
    model, draws, dims = target.model, run.draws, dict(target.dims)
    posterior = labelled(draws.posterior, dims=dims)
    groups = {"posterior": posterior, "sample_stats": sample_stats(draws.acceptance, draws.diverging)}
    if draws.latent:
        groups["blocks" if model.blocks else "effects"] = labelled(draws.latent)
    sizes = {dim: size for each in posterior.values() for dim, size in zip(each.dims, each.values.shape, strict=True)}
    coords = {
        dim: labels
        for dim, size in sizes.items()
        for column, labels in given.labels.items()
        if dim.casefold() == column.casefold() and dim not in DRAW and size == len(labels)
    }
    sampling = run.sampling | ({"block_rhat": run.block_rhat} if model.blocks else {})
    spec = {"model": model.name, "labels": given.labels, "sampling": sampling, "versions": dict(cache.versions())}
    return Fit(groups, coords, spec, run.statistics, lambda: (model, given.data))


def _missing(data: Any) -> str:
    """Return a sentence on the first array that has a NaN, if any does."""
    names = [name for name, leaf in named_leaves(data).items() if np.isnan(leaf).any()]
    return f"The data's {names[0]} has missing values." if names else ""


def _seeds(seed: int | Sequence[int], count: int) -> list[int]:
    if np.ndim(seed) == 0:
        state = np.random.SeedSequence(Options(seed=seed).seed).generate_state(count, np.uint64)  # type: ignore[arg-type]
        return (state >> np.uint64(1)).tolist()
    if np.shape(seed) != (count,):
        raise InputError(f"seed must be one number, or one for each of the {count:,} fits.")
    return [Options(seed=each).seed for each in np.asarray(seed).tolist()]
