"""From a design's mode to labelled draws, by sampling or by REML."""

import contextlib
import dataclasses
from collections.abc import Callable, Mapping
from typing import Any, NamedTuple

import jax
import numpy as np

from fairjax import devices
from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference import Model, Options, compilation, driver, threads
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.inference.groups import sample_stats
from fairjax.inference.plans import Plan, Result
from fairjax.inference.problem import Problem
from fairjax.mixed import core, emulation, model, search
from fairjax.mixed.core.priors import GAMMA_PRECISION
from fairjax.mixed.core.residuals import Sites
from fairjax.mixed.design import Design
from fairjax.mixed.posterior import MAX_STORED, Posterior
from fairjax.mixed.search import Mode

# An odd count, so that the median is the estimate itself.
_REML_DRAWS = 8_001
# The exact likelihood is sampled if it costs no more than this many seconds. The long tails that gamma priors give
# are hard to emulate, so under them it may cost more.
_CHEAP, _CHEAP_UNDER_GAMMA = 4e-4, 5e-3
# A dense matrix larger than this is worth BLAS's own threads.
_THREADED = 512
_COMPILED: set[Any] = set()


class Estimate(NamedTuple):
    """A fit's `posterior`, what to add to its `spec`, and the group `sample_stats` if it was sampled."""

    posterior: Posterior
    spec: dict[str, Any]
    sample_stats: Mapping[str, Any] | None = None


def compile_sampler(design: Design, options: Options, metropolis: bool) -> None:
    """Do `compile_emulated` for a design, if its likelihood will be emulated."""
    if not (design.reml or _is_exact(design, options)):
        compile_emulated(design.priors, options, metropolis)


def compile_emulated(priors: core.Priors, options: Options, metropolis: bool) -> None:
    """Start compiling the sampler of an emulator in another thread, while this one works on the likelihood."""
    target, data = model.for_sampling(priors, *emulation.placeholder(priors))
    key = jax.tree.structure(data), *map(np.shape, jax.tree.leaves(data)), options.chains, options.precision
    if not metropolis or len(devices.in_use()) > 1 or key in _COMPILED:
        return
    _COMPILED.add(key)
    brief = dataclasses.replace(options, draws=4, progress=False)
    threads.submit(lambda: driver.run_one(Problem.of(target, [data], options.precision), brief))


def _is_exact(design: Design, options: Options) -> bool:
    """Return whether to sample the likelihood itself, and not an emulator of it."""
    cheap = _CHEAP_UNDER_GAMMA if design.priors.family == GAMMA_PRECISION else _CHEAP
    return (
        design.normal
        and design.layout.cost <= cheap
        and not design.layout.sums.nesting
        and options.precision == "float64"
    )


def find_mode(design: Design, progress: bool = False) -> Mode:
    """Search for REML's estimates or the posterior's mode, with as many BLAS threads as help."""
    large = design.layout.sums.partner.shape[1] > _THREADED
    with contextlib.nullcontext() if large else compilation.one_blas_thread():
        return search.find_mode(design, progress)


def estimate(mode: Mode, options: Options, metropolis: bool) -> Estimate:
    """Finish a fit. With `metropolis`, independence Metropolis is tried before the back end."""
    if mode.likelihood.design.reml:
        return at_reml(mode, options.seed)
    target, data, finish = plan(mode, options, metropolis, lambda found: found)
    with compilation.one_blas_thread():
        return finish(driver.run_one(Problem.of(target, [data], options.precision), options, metropolis))


def plan(mode: Mode, options: Options, metropolis: bool, finish: Callable[[Estimate], Result]) -> Plan[Result]:
    """Return the plan of sampling the parameters, and of drawing the coefficients given each draw.

    The likelihood is emulated, unless it is Gaussian, cheap and in float64. `finish` makes the study's result.
    """
    design, emulated, sites = mode.likelihood.design, None, None
    exact = _is_exact(design, options)
    size = len(design.priors.mean) + exact * design.layout.sums.partner.shape[1]
    if options.chains * (options.draws or 1) * size > MAX_STORED:
        raise InputError(f"That many draws of {size:,} effects would not fit in memory. Ask for fewer.")
    if not exact:
        with compilation.one_blas_thread():
            emulated = emulation.emulate(mode, options.progress)
    if not design.normal:
        sites = Sites(*map(design.layout.in_rows, compilation.to_host(mode.point.state.sites)))
    emulator = emulated and emulated.emulator

    def label(run: driver.Run) -> Result:
        parameters, spec, stats = outcome(run, len(design.names), emulated, metropolis)
        posterior = Posterior(
            design, parameters, run.draws.posterior.get("coefficients"), run.sampling["seed"], sites, emulator
        )
        posterior = posterior.with_emulated() if emulated else posterior.with_whitened(run.draws.latent["random"])
        return finish(Estimate(posterior, spec, stats))

    # An exact likelihood may have another mode, so its search also starts with the SDs all smaller and all larger.
    centre = emulated.centre if emulated else mode.point.parameters
    is_sd = np.arange(len(centre)) < len(design.priors.scale)
    starts = centre[None] if emulated else centre * np.array([[1.0], [0.3], [3.0]]) ** is_sd
    return Plan(*model.for_sampling(design.priors, starts, emulator or design.sums()), label)


def outcome(
    run: driver.Run, count: int, emulated: emulation.Emulation | None, metropolis: bool
) -> tuple[Floats, dict[str, Any], dict[str, Any]]:
    """Return a run's draws [chain, draw, count], what to add to a fit's specification, and the group `sample_stats`."""
    parameters = np.stack([run.draws.posterior[name] for name in model.numbered(count)], axis=-1)
    spec = {"sampling": run.sampling | ({"backend": None} if metropolis else {})}
    if emulated:
        spec["emulator"] = {"error": min(np.nan_to_num(emulated.error, nan=99), 99.0), "points": emulated.points}
    return parameters, spec, sample_stats(run.draws.acceptance, run.draws.diverging)


def sampled_model(posterior: Posterior, response: Floats) -> tuple[Model, model.Data]:
    """Return the model that was sampled and its data, with the rows and their `response` [row] for predictions."""
    design, starts = posterior.design, np.median(posterior.parameters, axis=(0, 1))[None]
    observed = model.Observed(design.layout.position.astype(np.int32), response, design.observed.y)
    data = model.Data(design.priors, starts, design.sums(posterior.sites), posterior.emulator, observed)
    return model.mixed_model(design.names), data


def problems(spec: Mapping[str, Any]) -> list[str]:
    """Return, in plain words, what a fit's specification says went wrong besides its sampler's checks."""
    found = [] if spec.get("reml", {}).get("converged", True) else ["REML found no maximum"]
    if (error := spec.get("emulator", {}).get("error", 0)) > emulation.LIMIT:
        found.append(f"the likelihood's emulator is off by {error:.2f} SDs (needs under {emulation.LIMIT})")
    return found


def at_reml(mode: Mode, seed: int) -> Estimate:
    """Return REML's estimates. The draws are the coefficients' given those, so their intervals are Wald's."""
    design, point, random = mode.likelihood.design, mode.point, np.random.default_rng(seed)
    if design.layout.sums.nesting:
        point = mode.likelihood.at(point.parameters, point.state, value=True)
    # The draws have exactly the mean and covariance of the estimates, and the first column exact normal quantiles.
    size = len(point.coefficients)
    scores = normal_quantiles((np.arange(_REML_DRAWS) + 0.5) / _REML_DRAWS)
    half = np.linalg.qr(np.c_[scores[: _REML_DRAWS // 2], random.standard_normal((_REML_DRAWS // 2, size - 1))])[0]
    noise = np.r_[half, np.zeros((1, size)), -half] * (_REML_DRAWS // 2) ** 0.5
    order = np.roll(np.arange(size), -min(size - 1, 1))
    root = np.linalg.cholesky(point.covariance[np.ix_(order, order)])[np.argsort(order)]
    coefficients = (point.coefficients + noise @ root.T)[None]

    widths = core.variances(point.parameters, design.priors).coefficients
    criterion = -2 * point.log_likelihood - np.log(2 * np.pi * widths).sum() - 2 * design.log_jacobian
    outcome = {"criterion": float(criterion), "criterion_error": 2 * point.error, "seed": seed}
    outcome["converged"] = bool(mode.converged and np.isfinite(criterion))
    parameters = np.tile(mode.estimates, (1, _REML_DRAWS, 1))
    return Estimate(Posterior(design, parameters, coefficients, seed), {"reml": outcome})
