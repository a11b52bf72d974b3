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
from fairjax.inference import diagnose
from fairjax.inference.blocks import find_arrow
from fairjax.triathlon.core import hierarchy, race
from fairjax.triathlon.hierarchical import cleaning, problem

CHAINS, WARMUP, DRAWS, DEPTH = 2, 60, 300, 6


def row_by_row(position: jax.Array, arrays: hierarchy.Problem, minutes: jax.Array, which: jax.Array) -> jax.Array:
    """Minus the log posterior, in fairjax's own coordinates, with a term for each athlete."""
    size = len(arrays.prior_mean)
    races, jacobians = jax.vmap(race.from_position)(position[size:].reshape(len(arrays.km), 4, -1), arrays.nodes)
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
    above = hierarchy.log_population(races, hierarchy.unpack(position[:size]), arrays.km, arrays.event, arrays.axes)
    return (
        jnp.sum((arrays.prior_root @ (position[:size] - arrays.prior_mean)) ** 2) / 2
        - rows
        - constants
        - above
        - jnp.sum(jacobians)
    )


@jax.enable_x64(True)
def numpyro_run(fields: list[cleaning.Field], legs: list[str]) -> tuple[float, np.ndarray]:
    """Seconds once compiled, and the population's draws. The peer is given its start and its mass matrix free."""
    arrays = problem.build(fields, legs, "power", None)
    arrow = find_arrow(hierarchy.density_around, arrays, arrays.prior_mean, problem.starting_blocks(arrays), "float64")
    noise, size = np.random.default_rng(0).standard_normal((500, len(arrow.origin))), len(arrays.prior_mean)
    steps = arrow.step(noise, np)[:, : size + 4 * arrays.km.size]
    rows = (
        np.concatenate([field.minutes for field in fields]),
        np.repeat(np.arange(len(fields)), [len(f.rows) for f in fields]),
    )

    def chain(key: Any, start: jax.Array, rows: Any) -> jax.Array:
        kernel = infer.NUTS(
            potential_fn=lambda position: row_by_row(position, arrays, *rows),
            inverse_mass_matrix=steps.var(axis=0),
            adapt_mass_matrix=False,
            step_size=0.05,
            max_tree_depth=DEPTH,
        )
        mcmc = infer.MCMC(kernel, num_warmup=WARMUP, num_samples=DRAWS, progress_bar=False)
        mcmc.run(key, init_params=start)
        return mcmc.get_samples()[:, :size]

    inputs = [(jax.random.key(seed), arrow.origin[: steps.shape[1]] + steps[seed], rows) for seed in range(CHAINS)]
    compiled = jax.jit(chain).lower(*inputs[0]).compile({"xla_cpu_experimental_ynn_fusion_type": ""})
    start = time.perf_counter()
    with ThreadPoolExecutor(CHAINS) as pool:
        draws = np.stack(list(pool.map(jax.enable_x64(True)(lambda given: np.asarray(compiled(*given))), inputs)))
    return time.perf_counter() - start, draws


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

    cleaned = cleaning.clean(results, {}, True)
    seconds, draws = numpyro_run(problem.in_blocks(cleaned.fields), cleaned.legs)
    ours, peer = hierarchy.pack(fit.population), diagnose(np.moveaxis(draws, -1, 0))
    fitted = ours.std(axis=0) > 0
    report(len(results), "hierarchical: numpyro", [(seconds, peer.ess[fitted].min())], None, folder, 1)
    errors = (draws.mean(axis=(0, 1)) - ours.mean(axis=0))[fitted] / ours.std(axis=0)[fitted] * peer.ess[fitted] ** 0.5
    print(f"\nThe two posteriors' means differ by at most {np.abs(errors).max():.1f} Monte Carlo standard errors.\n")


if __name__ == "__main__":
    run_parts({"races": main})
