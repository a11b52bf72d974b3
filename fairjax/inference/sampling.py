"""Sampling a user's own model, to one data set or to many."""

import inspect
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from fairjax.errors import ConvergenceWarning, InputError
from fairjax.inference import batching, cache, compilation, constants, driver, tracing
from fairjax.inference.fit import Fit
from fairjax.inference.groups import labelled, sample_stats
from fairjax.inference.model import Model
from fairjax.inference.modes import find_modes
from fairjax.inference.options import Options
from fairjax.inference.problem import Problem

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
    require_arguments(model, data := as_data(model, data))
    model = as_model(model)
    target, frozen = tracing.prepare(model, data, options.precision)
    problem = Problem.of(target, [frozen], options.precision)
    with compilation.one_blas_thread():
        modes = find_modes(problem, [options.seed])
        if not compilation.to_host(modes.finite).all():
            raise InputError(
                "The log-density or its gradient is not finite at any starting point. Check the data for missing "
                "values, and that each parameter is constrained to its support."
            )
        fit = as_fit(model, data, driver.run_one(problem, options, backend is None, modes))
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
    seeds, data = _seeds(seed, len(data)), [as_data(model, each) for each in data]
    for each in data:
        require_arguments(model, each)
    if not data:
        return []
    target, _ = tracing.prepare(as_model(model), data[0], options.precision)
    frozen = [constants.frozen(each, target.traced_kinds) for each in data]
    with compilation.one_blas_thread():
        runs = batching.run_batch(target, frozen, seeds, options, backend is None)
    fits = [as_fit(target.model, each, run) for each, run in zip(data, runs, strict=True)]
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


def as_data(model: ModelLike, data: Any) -> Any:
    """Return data with its columns as arrays. A data frame becomes a dict of the columns that the model takes."""
    if hasattr(data, "columns"):
        names = list(getattr(data, "column_names", data.columns))
        taken = inspect.signature(model).parameters if callable(model) else names
        data = {name: data[name] for name in names if name in taken}
    if not isinstance(model, Model) and not isinstance(data, Mapping | None):
        raise InputError(f"data must be a dict of the model's keyword arguments; got {type(data).__name__}.")
    return constants.as_arrays({} if data is None else data)


def require_arguments(model: ModelLike, data: Any) -> None:
    """Refuse data that a NumPyro function cannot be called with."""
    if callable(model):
        try:
            inspect.signature(model).bind(**data)
        except TypeError as error:
            raise InputError(f"The data does not suit the model's arguments: {error}. It has {list(data)}.") from None


def as_fit(model: Model, data: Any, run: driver.Run) -> Fit:
    """Label the draws of a user's model."""
    draws = run.draws
    groups = {"posterior": labelled(draws.posterior), "sample_stats": sample_stats(draws.acceptance, draws.diverging)}
    if draws.latent:
        groups["blocks" if model.blocks else "effects"] = labelled(draws.latent)
    sampling = run.sampling | ({"block_rhat": run.block_rhat} if model.blocks else {})
    spec = {"model": model.name, "sampling": sampling, "versions": dict(cache.versions())}
    return Fit(groups, {}, spec, run.statistics, lambda: (model, data))


def _seeds(seed: int | Sequence[int], count: int) -> list[int]:
    if np.ndim(seed) == 0:
        state = np.random.SeedSequence(Options(seed=seed).seed).generate_state(count, np.uint64)  # type: ignore[arg-type]
        return (state >> np.uint64(1)).tolist()
    if np.shape(seed) != (count,):
        raise InputError(f"seed must be one number, or one for each of the {count:,} fits.")
    return [Options(seed=each).seed for each in np.asarray(seed).tolist()]
