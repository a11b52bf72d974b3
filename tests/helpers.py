"""Independent answers, in NumPy and SciPy, written straight from the model's equations."""

import numpy as np
import pandas as pd
from scipy import stats

from fairjax.triathlon.core import THESIS_PRIORS
from fairjax.triathlon.thesis import published

MILE = 1.609344
KNOTS = {leg: np.array(priors.knots) for leg, priors in THESIS_PRIORS.items()}
COURSES_KM = {"swim": [1.5, 1.9, 3.8, 7.6], "bike": [40, 90, 180, 360], "run": [10, 21.1, 42.2, 84.4]}


def mu(params, knots, miles):
    tau1, tau2, beta, _, _ = params
    return tau1 + (tau2 - tau1) * np.expm1(-beta * (miles - knots[0])) / np.expm1(-beta * (knots[1] - knots[0]))


def distribution(params, knots, miles):
    return stats.lognorm(s=np.sqrt(params[3]), loc=-params[4], scale=np.exp(mu(params, knots, miles)))


def log_prior(params, priors):
    gammas = [(value, prior) for value, prior in zip(params, priors, strict=False) if prior is not priors.beta]
    total = sum(stats.gamma.logpdf(value, prior.shape, scale=1 / prior.rate) for value, prior in gammas)
    return total + stats.norm.logpdf(params[2], *priors.beta)


def miles_for_sd(params, knots, sd):
    """The closed-form inverse of SD(d): 0 where it is not positive, inf where the curve never gets there."""
    tau1, tau2, beta, sigma2, _ = params
    share = (np.log(sd) - sigma2 / 2 - np.log(np.expm1(sigma2)) / 2 - tau1) / (tau2 - tau1)
    inner = share * np.expm1(-beta * (knots[1] - knots[0]))
    with np.errstate(all="ignore"):
        miles = knots[0] - np.log1p(inner) / beta
    return np.where(inner <= -1, np.where(beta > 0, np.inf, 0), np.maximum(miles, 0))


def simulate_results(per_race, seed, truth=published.MEANS):
    random, columns = np.random.default_rng(seed), {}
    for leg, params in truth.items():
        km = np.repeat(COURSES_KM[leg], per_race).astype(float)
        minutes = distribution(params, KNOTS[leg], km / MILE).rvs(random_state=random)
        columns |= {f"{leg}_km": km, f"{leg}_s": np.round(60 * minutes)}
    return pd.DataFrame(columns)
