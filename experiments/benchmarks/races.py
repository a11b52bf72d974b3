"""The hierarchical model on all real results, beside the same model written row by row for NumPyro's NUTS."""

import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from numpyro import infer

import fairjax as fj
from experiments import real_data
from experiments.common.real_races import real_results
from experiments.common.timing import print_heading, report, run_parts
from fairjax.inference import compilation, diagnose
from fairjax.inference.modes import find_modes, select
from fairjax.inference.problem import Problem
from fairjax.inference.target import Density, Target
from fairjax.triathlon import HierarchicalFit
from fairjax.triathlon.core import hierarchy, race
from fairjax.triathlon.hierarchical import model

CHAINS, WARMUP, DRAWS, DEPTH = 2, 60, 300, 6


def row_by_row(position: jax.Array, density: Density, athletes: model.Rows) -> jax.Array:
    """Return minus the log posterior, in fairjax's own coordinates, with a term for each athlete."""
    (params, log_jacobian), arrays, (which, minutes) = density.constrain(position), density.data, athletes
    races, _ = jax.vmap(race.from_position)(params[model.RACES], arrays.nodes)
    w, count = races.shape, arrays.nodes.count
    slope = jnp.sign(w) * jnp.sqrt(jnp.expm1(w**2)) * jnp.exp(-races.log_sd)
    g, own = jnp.sinh(races.link) * jnp.cosh(races.link), jnp.cosh(races.link) ** 2
    total = 1 + jnp.sum(own - 1, axis=1, keepdims=True)
    table = jnp.stack([slope, jnp.exp(races.log_mean), 1 / w, w / 2, own, g / jnp.sqrt(total)], axis=1)
    b, mean, inverse, half, weight, shared = jnp.unstack(table[which], axis=1)
    logs = jnp.log1p(b * (minutes - mean))
    z = logs * inverse + half
    rows = -jnp.sum(logs + weight * z**2 / 2) + jnp.sum(jnp.sum(shared * z, axis=1) ** 2) / 2
    constants = count @ (jnp.sum(jnp.log(slope / w * jnp.sqrt(own)), axis=1) - jnp.log(total[:, 0]) / 2)
    return -(rows + constants + model.log_prior(params, arrays) + log_jacobian)


@jax.enable_x64(True)
def numpyro_run(fit: HierarchicalFit) -> tuple[float, dict[str, np.ndarray]]:
    """Return the seconds once compiled, and the population's unconstrained draws [chain, draw, ...] by name.

    The peer is given its start and its mass matrix free.
    """
    target, arrays = Target(fit.model), fit.data._replace(rows=None)
    modes = find_modes(Problem.of(target, [arrays], "float64"), [0])
    laplace, density = select(compilation.to_host(modes), 0).heaviest(), Density(target, arrays)
    noise = np.random.default_rng(0).standard_normal((500, len(laplace.origin)))
    # The coordinates that pad the last block are left out.
    steps = np.asarray(jax.vmap(laplace.step)(noise))[:, : density.shared + 4 * arrays.km.size]

    def chain(key: Any, start: jax.Array, rows: model.Rows) -> dict[str, jax.Array]:
        kernel = infer.NUTS(
            potential_fn=lambda position: row_by_row(position, density, rows),
            inverse_mass_matrix=steps.var(axis=0),
            adapt_mass_matrix=False,
            step_size=0.05,
            max_tree_depth=DEPTH,
        )
        mcmc = infer.MCMC(kernel, num_warmup=WARMUP, num_samples=DRAWS, progress_bar=False)
        mcmc.run(key, init_params=start)
        drawn, _ = jax.vmap(density.unflatten)(mcmc.get_samples())
        return {name: values for name, values in drawn.items() if name != model.RACES}

    starts = laplace.origin[: steps.shape[1]] + steps[:CHAINS]
    inputs = [(jax.random.key(seed), start, fit.data.rows) for seed, start in enumerate(starts)]
    compiled = jax.jit(chain).lower(*inputs[0]).compile({"xla_cpu_experimental_ynn_fusion_type": ""})
    start = time.perf_counter()
    with ThreadPoolExecutor(CHAINS) as pool:
        chains = list(pool.map(jax.enable_x64(True)(lambda given: jax.device_get(compiled(*given))), inputs))
    return time.perf_counter() - start, jax.tree.map(lambda *each: np.stack(each), *chains)


def compare(fit: HierarchicalFit) -> tuple[float, float, float]:
    """Return the peer's seconds and least ESS, and how far its means are from the fit's in its standard errors."""
    seconds, named = numpyro_run(fit)
    draws, free = np.dstack(list(named.values())), hierarchy.unconstrain(fit.population._asdict())
    ours, ess = np.column_stack([free[name] for name in named]), diagnose(np.moveaxis(draws, -1, 0)).ess
    errors = (draws.mean(axis=(0, 1)) - ours.mean(axis=0)) / ours.std(axis=0) * ess**0.5
    return seconds, ess.min(), np.abs(errors).max()


def main(folder: Path) -> None:
    print_heading()
    results, runs = real_results(), []
    for seed in range(3):
        start = time.perf_counter()
        fit = fj.triathlon.fit(results, seed=seed)
        fit.require_converged()
        runs.append((time.perf_counter() - start, fit.diagnostics.ess.min()))
    path = real_data() / "triathlon" / "results.csv.gz"
    fair = ["-m", "fairjax", "fair", "--anchor", "run=10km"]
    report(len(results), "hierarchical: fairjax", runs[1:], [*fair, path], folder, 1)

    seconds, ess, apart = compare(fit)
    report(len(results), "hierarchical: numpyro", [(seconds, ess)], None, folder, 1)
    print(f"\nThe two posteriors' means differ by at most {apart:.1f} Monte Carlo standard errors.\n")


if __name__ == "__main__":
    run_parts({"races": main})
