"""Simulation-based calibration (Talts et al. 2018): a true value drawn from the prior ranks uniformly in its posterior.

    python -m experiments.validation.calibration OUT [thesis] [effect] [hierarchical]

Each model's fits go to a folder under OUT, and a run that was stopped goes on. It exits 1 if the ranks are not uniform.
"""

import logging
import sys
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from scipy import stats

import fairjax as fj
from experiments.common.simulation import SHOE_COLUMNS, SHOE_TRUTH, simulated_marathons, simulated_races
from fairjax.batch import Replicate, Study
from fairjax.inference import Variable
from fairjax.triathlon import fitting
from fairjax.triathlon.core import hierarchy
from fairjax.triathlon.hierarchical import cleaning, model

# The shoe model's priors scale with the SD of the times. `prior_scale` undoes that, and holds them at this.
SPREAD_S = 300.0
# The reference is widened by this factor, so that 32 races have nearly as much say as their prior.
WIDENING = 2.0


def thesis() -> Study:
    return Study(fj.triathlon.example_results(), fit={"model": "thesis"}, resample="prior", replicates=1000)


def effect() -> Study:
    def simulate(random: np.random.Generator) -> Replicate:
        truth = {name: abs(random.normal(0, SPREAD_S / (1 + ("slope" in name)))) for name in SHOE_TRUTH if "sd" in name}
        truth |= {"effect_s": random.normal(0, 2.5 * SPREAD_S), "intercept_s": SHOE_TRUTH["intercept_s"]}
        results = simulated_marathons(random, rows=300, athletes=100, courses=6, years=2, **truth)
        return Replicate(results, truth, {"prior_scale": SPREAD_S / results["time_s"].std()})

    return Study(simulate, question="effects", fit=SHOE_COLUMNS | {"screen": False}, replicates=1000)


def hierarchical() -> Study:
    shipped = fj.triathlon.reference()
    draws = hierarchy.pack(shipped.population)
    wide = hierarchy.unpack(draws.mean(axis=0) + WIDENING * (draws - draws.mean(axis=0)))._asdict()
    posterior = {
        name: Variable(dims, wide[name].reshape(values.shape))
        for name, (dims, values) in shipped.groups["posterior"].items()
    }
    reference = type(shipped)({**shipped.groups, "posterior": posterior}, shipped.coords, shipped.spec)
    # With a reference for every leg, the prior does not depend on the races.
    target, data, _ = fitting.plan(simulated_races(0, 4)[0], "hierarchical", reference=reference, screen=False)
    sample_prior = jax.jit(target.model.sample_prior)  # type: ignore[arg-type]

    def draw(random: np.random.Generator) -> Replicate:
        params = jax.device_get(sample_prior(jax.random.key(random.integers(2**31)), data))
        truth = {name: value for name, value in params.items() if value.ndim == 0}
        for name, values in params.items():
            truth |= {f"{leg}.{name}": values[i] for i, leg in enumerate(shipped.legs) if values.ndim}
        return Replicate(simulated_races(random.integers(2**31), 32, 300, model.population(params))[0], truth)

    def simulate(random: np.random.Generator) -> Replicate:
        """Fitting what cleaning leaves would cut the tails. Choosing whole replicates by their data alone is exact."""
        made = draw(random)
        return simulate(random) if cleaning.clean(fj.read_results(made.results), {}, False).set_aside else made

    return Study(simulate, fit={"reference": reference, "screen": False}, replicates=1000)


def uniform(name: str, table: pd.DataFrame) -> bool:
    ranks = table.dropna(subset="rank").groupby("quantity")["rank"]
    p, covered = (
        ranks.apply(lambda each: stats.kstest(each, "uniform").pvalue),
        ranks.apply(lambda r: r.between(0.05, 0.95).mean()),
    )
    converged = table.groupby("fit")["converged"].first()
    print(f"| {name} | {converged.sum():,} of {len(converged):,} | {len(p)} | {p.min():.3f} ({p.idxmin()}) ", end="")
    print(f"| {covered.mean():.1%} | {covered.min():.1%} to {covered.max():.1%} |", flush=True)
    return p.min() > 0.05 / len(p)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    out, *names = sys.argv[1:] or sys.exit(__doc__)
    print(
        "| model | converged | parameters | least KS p-value | 90% coverage | by parameter |",
        "| --- " * 6 + "|",
        sep="\n",
    )
    chosen = [make for make in (thesis, effect, hierarchical) if make.__name__ in names or not names]
    passed = [uniform(make.__name__, fj.batch.run(make(), Path(out) / make.__name__)) for make in chosen]
    sys.exit(not all(passed))
