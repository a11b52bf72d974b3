"""The default handicaps on a real club, beside their Student-t model in PyMC with nutpie."""

import time
from pathlib import Path

import numpy as np
import pandas as pd

import fairjax as fj
from experiments import real_data
from experiments.benchmarks.peers import thesis as peers
from experiments.common.timing import run_parts, seconds


def main(folder: Path) -> None:
    import nutpie
    import pymc as pm

    times = pd.read_csv(real_data() / "handicap" / "fife_2023_2026.csv")
    ours = fj.handicap.fit(times).summary()
    rate = ours["ess"].min() / seconds(lambda: fj.handicap.fit(times).predict())

    (runner, runners), (race, races), logs = (
        pd.factorize(times["runner"]),
        pd.factorize(times["race"]),
        np.log(times["time_s"]),
    )
    with pm.Model() as model:
        sds, intercept = pm.HalfNormal("sd", logs.std(), shape=3), pm.Normal("intercept", logs.mean(), 2.5 * logs.std())
        # Runners that sum to zero take the ridge out of the posterior, which is much the peer's best form.
        own = pm.ZeroSumNormal("runner", sds[0], shape=len(runners))
        level = pm.Normal("race", intercept, sds[1], shape=len(races))
        pm.StudentT("time", nu=4, mu=own[runner] + level[race], sigma=sds[2], observed=logs)
    compiled, rates = nutpie.compile_pymc_model(model), []
    for depth in (4, 5, 6):
        start = time.perf_counter()
        drawn = nutpie.sample(compiled, draws=3000, tune=300, chains=2, maxdepth=depth, seed=1, progress_bar=False)
        taken, sd = time.perf_counter() - start, np.moveaxis(drawn.posterior["sd"].to_numpy(), -1, 0)
        rates.append(peers.smallest_ess(sd) / taken)
    print(f"ESS a second on {len(times):,} times: fairjax {rate:,.0f}, nutpie {max(rates):,.0f}.")
    print("Posterior means of the three SDs:", ours["mean"][1:].round(4).tolist(), sd.mean(axis=(1, 2)).round(4))


if __name__ == "__main__":
    run_parts({"handicap": main})
