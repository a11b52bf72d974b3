"""Check the default sampler on eight reference posteriors of posteriordb, and on two centred funnels.

    FAIRJAX_DATA=folder python -m experiments.validation.posteriordb [NAME...]

Each posterior is a plain NumPyro model function, sampled with no tuning. Every mean must lie within 0.1 posterior SD of
its reference, and every SD within 10%. A funnel also passes if its fit says that it did not converge. The script exits
with 1 on a miss.
"""

import inspect
import json
import logging
import re
import sys
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from jax import Array
from numpyro.distributions import constraints

import fairjax as fj
from experiments import real_data

MAX_MEAN_ERROR, MAX_SD_ERROR = 0.1, 0.1
FUNNEL_DIMENSIONS = 10


def flat(support: constraints.Constraint = constraints.real, *shape: int) -> dist.Distribution:
    """Return the improper flat prior that Stan gives a parameter with no prior of its own."""
    return dist.ImproperUniform(support, (), shape)


def autoregression(K: int, T: int, y: Array) -> None:
    """Regress a series of T values on its K previous ones."""
    alpha = numpyro.sample("alpha", dist.Normal(0, 10))
    beta = numpyro.sample("beta", dist.Normal(0, 10).expand([K]))
    sigma = numpyro.sample("sigma", dist.HalfCauchy(2.5))
    lagged = jnp.stack([y[K - lag : T - lag] for lag in range(1, K + 1)], axis=1)
    numpyro.sample("y", dist.Normal(alpha + lagged @ beta, sigma), obs=y[K:])


def eight_schools(J: int, y: Array, sigma: Array) -> None:
    """Pool the effects of J schools, in the non-centred parameterisation."""
    mu = numpyro.sample("mu", dist.Normal(0, 5))
    tau = numpyro.sample("tau", dist.HalfCauchy(5))
    with numpyro.plate("school", J):
        theta = numpyro.deterministic("theta", mu + tau * numpyro.sample("theta_trans", dist.Normal(0, 1)))
        numpyro.sample("y", dist.Normal(theta, sigma), obs=y)


def garch(y: Array, sigma1: Array) -> None:
    """Fit a GARCH(1, 1) series with first SD `sigma1`, under a prior that is flat over the stationary region."""
    mu = numpyro.sample("mu", flat())
    alpha0 = numpyro.sample("alpha0", flat(constraints.positive))
    alpha1 = numpyro.sample("alpha1", dist.Uniform(0, 1))
    beta1 = numpyro.sample("beta1", dist.Uniform(0, 1 - alpha1))
    numpyro.factor("flat_beta1", jnp.log1p(-alpha1))  # This cancels the normalising constant of that uniform.

    def step(variance: Array, shock: Array) -> tuple[Array, Array]:
        return shock + beta1 * variance, variance

    _, variances = jax.lax.scan(step, jnp.square(sigma1), alpha0 + alpha1 * (y - mu) ** 2)
    numpyro.sample("y", dist.Normal(mu, jnp.sqrt(variances)), obs=y)


def gaussian_process(N: int, x: Array, y: Array) -> None:
    """Regress N values on `x` with a squared-exponential kernel. As in posteriordb, `sigma` is the noise variance."""
    rho = numpyro.sample("rho", dist.Gamma(25, 4))
    alpha = numpyro.sample("alpha", dist.HalfNormal(2))
    sigma = numpyro.sample("sigma", dist.HalfNormal(1))
    covariance = alpha**2 * jnp.exp(-0.5 * (jnp.subtract.outer(x, x) / rho) ** 2) + sigma * jnp.eye(N)
    numpyro.sample("y", dist.MultivariateNormal(jnp.zeros(N), covariance), obs=y)


def kid_scores(kid_score: Array, mom_hs: Array, mom_iq: Array) -> None:
    """Regress children's scores on their mothers' schooling and IQ, and on the interaction of the two."""
    beta = numpyro.sample("beta", flat(constraints.real, 4))
    sigma = numpyro.sample("sigma", dist.HalfCauchy(2.5))
    mean = beta[0] + beta[1] * mom_hs + beta[2] * mom_iq + beta[3] * mom_hs * mom_iq
    numpyro.sample("kid_score", dist.Normal(mean, sigma), obs=kid_score)


def gaussian_mixture(y: Array) -> None:
    """Fit two normal components with ordered means, of which the first has weight `theta`."""
    mu = numpyro.sample("mu", flat(constraints.ordered_vector, 2))
    numpyro.factor("mu_prior", dist.Normal(0, 2).log_prob(mu).sum())
    sigma = numpyro.sample("sigma", dist.HalfNormal(2).expand([2]))
    theta = numpyro.sample("theta", dist.Beta(5, 5))
    weights = dist.Categorical(jnp.stack([theta, 1 - theta]))
    numpyro.sample("y", dist.MixtureSameFamily(weights, dist.Normal(mu, sigma)), obs=y)


def mesquite(
    weight: Array, diam1: Array, diam2: Array, canopy_height: Array, total_height: Array, density: Array, group: Array
) -> None:
    """Regress the log weight of a bush's leaves on the logs of its canopy's volume, area and shape, and more."""
    beta = numpyro.sample("beta", flat(constraints.real, 7))
    sigma = numpyro.sample("sigma", flat(constraints.positive))
    area = diam1 * diam2
    logs = jnp.log(jnp.stack([area * canopy_height, area, diam1 / diam2, total_height, density], axis=1))
    numpyro.sample("log_weight", dist.Normal(beta[0] + logs @ beta[1:6] + beta[6] * group, sigma), obs=jnp.log(weight))


def linear_regression(D: int, X: Array, y: Array) -> None:
    """Regress `y` on the D correlated columns of `X`."""
    beta = numpyro.sample("beta", dist.Normal(0, 10).expand([D]))
    sigma = numpyro.sample("sigma", dist.HalfNormal(10))
    numpyro.sample("y", dist.Normal(X @ beta, sigma), obs=y)


def funnel(D: int) -> None:
    """Draw from Neal's funnel in D dimensions, where `v` is the log variance of `x`.

    The kurtosis of `x` is 3 exp(9), so even exact draws would need to number about a million to give its SD within
    10%. The check is on `v` and on `standardised`, which is standard normal.
    """
    v = numpyro.sample("v", dist.Normal(0, 3))
    x = numpyro.sample("x", dist.Normal(0, jnp.exp(v / 2)).expand([D - 1]))
    numpyro.deterministic("standardised", x * jnp.exp(-v / 2))


def eight_schools_centred(J: int, y: Array, sigma: Array) -> None:
    """Give the posterior of `eight_schools` in the centred parameterisation, which is a funnel."""
    mu = numpyro.sample("mu", dist.Normal(0, 5))
    tau = numpyro.sample("tau", dist.HalfCauchy(5))
    with numpyro.plate("school", J):
        theta = numpyro.sample("theta", dist.Normal(mu, tau))
        numpyro.sample("y", dist.Normal(theta, sigma), obs=y)


# Each model, with the posteriordb name of the file that holds its data and reference.
_MODELS: dict[str, tuple[Callable[..., None], str]] = {
    "arK": (autoregression, "arK-arK"),
    "eight_schools": (eight_schools, "eight_schools-eight_schools_noncentered"),
    "garch": (garch, "garch-garch11"),
    "gp_regr": (gaussian_process, "gp_pois_regr-gp_regr"),
    "kidiq": (kid_scores, "kidiq-kidscore_interaction"),
    "gauss_mix": (gaussian_mixture, "low_dim_gauss_mix-low_dim_gauss_mix"),
    "mesquite": (mesquite, "mesquite-logmesquite_logvas"),
    "blr": (linear_regression, "sblrc-blr"),
    "eight_schools_centred": (eight_schools_centred, "eight_schools-eight_schools_noncentered"),
}
FUNNELS = ("funnel", "eight_schools_centred")
POSTERIORS = tuple(name for name in _MODELS if name not in FUNNELS)


class Posterior(NamedTuple):
    """A NumPyro model function, its keyword arguments, and the reference `mean` and `sd` by the rows of a summary."""

    model: Callable[..., None]
    data: dict[str, Any]
    reference: pd.DataFrame


def load(name: str) -> Posterior:
    """Return one of POSTERIORS or FUNNELS. Sizes in its data are Python integers, and the rest are NumPy arrays."""
    if name == "funnel":
        sds = {"v": 3.0} | {f"standardised[{index}]": 1.0 for index in range(FUNNEL_DIMENSIONS - 1)}
        return Posterior(funnel, {"D": FUNNEL_DIMENSIONS}, pd.DataFrame({"mean": 0.0, "sd": pd.Series(sds)}))
    model, file = _MODELS[name]
    stored = json.loads((real_data() / "posteriordb" / f"{file}.json").read_text(encoding="utf-8"))
    arguments = {key: stored["data"][key] for key in inspect.signature(model).parameters}
    data = {key: value if isinstance(value, int) else np.asarray(value, float) for key, value in arguments.items()}
    return Posterior(model, data, pd.DataFrame(stored["reference"]).T.rename(index=_zero_based))


def _zero_based(row: str) -> str:
    return re.sub(r"\[(\d+)\]", lambda index: f"[{int(index[1]) - 1}]", row)


def worst_errors(summary: pd.DataFrame, reference: pd.DataFrame) -> tuple[float, float]:
    """Return the largest error of a mean, in reference SDs, and the largest relative error of an SD."""
    found = summary.loc[reference.index]
    of_means = (found["mean"] - reference["mean"]).abs() / reference["sd"]
    of_sds = (found["sd"] / reference["sd"] - 1).abs()
    return of_means.max(skipna=False), of_sds.max(skipna=False)


def check(name: str) -> bool:
    """Sample one posterior with the defaults, print its row of the table, and return whether it passed."""
    model, data, reference = load(name)
    fit = fj.sample(model, data, seed=0)
    summary = fit.summary()
    of_mean, of_sd = worst_errors(summary, reference)
    right = of_mean <= MAX_MEAN_ERROR and of_sd <= MAX_SD_ERROR
    passed = (right or not fit.converged) if name in FUNNELS else (right and fit.converged)
    print(
        f"| {name} | {of_mean:.3f} | {of_sd:.1%} | {summary['ess'].min():,.0f} | {summary['rhat'].max():.3f} "
        f"| {'yes' if fit.converged else 'no'} | {'ok' if passed else 'MISSED'} |",
        flush=True,
    )
    return bool(passed)


def main() -> int:
    names = [*POSTERIORS, *FUNNELS]
    if not set(names) >= set(sys.argv[1:]):
        sys.exit(f"The posteriors are {', '.join(names)}.")
    logging.disable(logging.WARNING)
    warnings.simplefilter("ignore", fj.ConvergenceWarning)
    print("| posterior | worst mean, in SDs | worst SD | smallest ESS | largest R-hat | converged | check |")
    print("| --- " * 7 + "|")
    passed = [check(name) for name in sys.argv[1:] or names]
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
