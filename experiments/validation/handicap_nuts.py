"""Check the handicap model's approximations against NumPyro's NUTS on the gallery's version, for a small club.

python -m experiments.validation.handicap_nuts
"""

import jax
import numpy as np
from numpyro.infer import MCMC, NUTS

import fairjax as fj
from experiments.benchmarks.handicap import small_club
from fairjax.inference.diagnostics import statistics


def main() -> None:
    fit = fj.handicap.fit(small_club())
    names, arguments, ours = list(fit.design.names), fj.gallery.handicap_data(fit), fit.summary()
    with jax.enable_x64(True):
        chain = MCMC(
            NUTS(lambda: fj.gallery.handicap(**arguments)), num_warmup=500, num_samples=1500, progress_bar=False
        )
        chain.run(jax.random.key(0))
        drawn = jax.device_get(chain.get_samples())
    draws = np.array([drawn[name] for name in names])
    ess = np.minimum(*statistics(draws[:, None], 0)[1:])
    table = ours.loc[names, ["mean", "sd"]].assign(
        nuts_mean=draws.mean(axis=1), nuts_sd=draws.std(axis=1), nuts_ess=ess
    )
    print(table.round(4).to_string())
    found = fit._tables.residuals(np.lexsort((fit.design.order[0], fit.design.runner)))[1]
    gaps = np.abs(found.mean - drawn["expected"].mean(axis=0)) / drawn["expected"].std(axis=0)
    ratio = np.median(np.sqrt(found.variance) / drawn["expected"].std(axis=0))
    print(f"Expected times differ by a median of {np.median(gaps):.2f} SDs, and their SDs by a factor of {ratio:.2f}.")


if __name__ == "__main__":
    main()
