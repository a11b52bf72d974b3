"""Simulation-based calibration (Talts et al. 2018): a true value drawn from the prior ranks uniformly in its posterior.

    python -m experiments.validation.calibration OUT [thesis] [effect] [hierarchical]

Each model's fits go to a folder under OUT, and a run that was stopped goes on. It exits 1 if the ranks are not uniform.
"""

import logging
import sys
from pathlib import Path

import numpy as np
import pandas as pd
from scipy import stats

import fairjax as fj
from experiments.common.simulation import SHOE_COLUMNS, SHOE_TRUTH, simulated_marathons, simulated_races
from fairjax.batch import Replicate, Study
from fairjax.triathlon.hierarchical import cleaning, priors

# The shoe model's priors scale with the SD of the times. `prior_scale` undoes that, and holds them at this.
SPREAD_S = 300.0
# The SDs of the hierarchical priors, where they are not 0.3.
PRIOR_SDS = {"level": 0.08, "shape": 0.05, "exponent": 0.05, "event": 0.7}


def thesis() -> Study:
    return Study(fj.triathlon.example_results(), fit={"model": "thesis"}, resample="prior", replicates=1000)


def effect() -> Study:
    def simulate(random: np.random.Generator) -> Replicate:
        truth = {name: abs(random.normal(0, SPREAD_S / (1 + ("slope" in name)))) for name in SHOE_TRUTH if "sd" in name}
        truth |= {"effect_s": random.normal(0, 2.5 * SPREAD_S), "intercept_s": SHOE_TRUTH["intercept_s"]}
        results = simulated_marathons(random, rows=300, athletes=100, courses=6, years=2, **truth)
        return Replicate(results, truth, {"prior_scale": SPREAD_S / results["time_s"].std()})

    return Study(
        simulate,
        question="effects",
        fit=SHOE_COLUMNS | {"screen": False, "model": "additive", "trend": False},
        replicates=240,
    )


def hierarchical() -> Study:
    """48 races of 300: two years of 24 events, on four courses and in three series. Priors centre on the reference."""
    reference, pairs = fj.triathlon.reference(), {}
    for label, mean in reference.summary()["mean"].items():
        role = priors.role_of(name := label.rpartition(".")[2])
        if name in priors.WEAK and role not in ("growth", "coupling"):
            pairs[label] = (np.log(mean / (1 - mean)) if role == "event" else mean), PRIOR_SDS.get(role, 0.3)
    prior = priors.Prior.weak(reference.legs, [], bends=False)
    named = prior.change(pairs)

    def draw(random: np.random.Generator) -> Replicate:
        drawn = {name: prior.draw(name, random, 1)[0] for name in named}
        truth = {name: value for name, value in drawn.items() if value.ndim == 0}
        for name, values in drawn.items():
            truth |= {f"{leg}.{name}": values[i] for i, leg in enumerate(reference.legs) if values.ndim}
        return Replicate(simulated_races(random.integers(2**31), 24, 300, drawn, years=2, series=3)[0], truth)

    def simulate(random: np.random.Generator) -> Replicate:
        """Fitting what cleaning leaves would cut the tails. Choosing whole replicates by their data alone is exact."""
        made = draw(random)
        return simulate(random) if cleaning.clean(fj.read_results(made.results), {}, False).set_aside else made

    return Study(simulate, fit={"reference": True, "priors": pairs, "screen": False}, replicates=240, seed=1)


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
