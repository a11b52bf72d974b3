"""The engine's posteriors beside NumPyro's NUTS on the joint model, with every effect sampled.

    FAIRJAX_DATA=folder python -m experiments.validation.joint OUT [sleepstudy_normal] [sleepstudy_student] [vaporfly]

NUTS's summaries go to OUT, and the tests keep a copy of them.
"""

import functools
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import numpyro.distributions as dist
import pandas as pd
from numpyro.infer import MCMC, NUTS

import fairjax as fj
from experiments import real_data
from experiments.reproductions.vaporfly import COLUMNS
from fairjax.inference import diagnose

Case = tuple[fj.inference.Fit, Callable[[], None]]


def sleepstudy(residuals: str) -> Case:
    """Return the fit of lme4's example of correlated slopes, and the same model written from the documented priors."""
    frame = pd.read_csv(real_data() / "lme4" / "sleepstudy.csv.gz")
    y, days, subject = frame["Reaction"].to_numpy(), frame["Days"].to_numpy(), pd.factorize(frame["Subject"])[0]
    spread, standard = y.std(ddof=1), (days - days.mean()) / days.std()

    def model() -> None:
        level, slope = 2.5 * spread * numpyro.sample("fixed", dist.Normal().expand([2]))
        numpyro.deterministic("Intercept", y.mean() + level - slope * days.mean() / days.std())
        numpyro.deterministic("Days", slope / days.std())
        first = numpyro.sample("sd_Subject", dist.HalfNormal(spread * np.hypot(1, days.mean() / days.std())))
        second = numpyro.sample("sd_Subject_Days", dist.HalfNormal(spread / days.std()))
        root = numpyro.sample("root", dist.LKJCholesky(2, 2.0))
        numpyro.deterministic("cor_Subject_Intercept_Days", root[1, 0])
        own = jnp.array([[first], [second]]) * root @ numpyro.sample("own", dist.Normal().expand([2, 18]))
        mean = y.mean() + level + slope * standard + own[0, subject] + own[1, subject] * days
        sigma = numpyro.sample("sigma", dist.HalfNormal(spread))
        if residuals == "normal":
            numpyro.sample("y", dist.Normal(mean, sigma), obs=y)
        else:
            nu = numpyro.deterministic("nu", 1 + numpyro.sample("nu_less_1", dist.Gamma(2, 0.1)))
            numpyro.sample("y", dist.StudentT(nu, mean, sigma), obs=y)

    return fj.mixed.fit("Reaction ~ Days + (1 + Days | Subject)", frame, residuals=residuals), model


def vaporfly() -> Case:
    """Return the default fit of the Vaporfly study's men, in logs, and the gallery's model of the same rows."""
    fit = fj.effects.fit(fj.datasets.vaporfly("men"), **COLUMNS, model="log")
    return fit, functools.partial(fj.gallery.shoes, **fj.gallery.shoes_data(fit))


def by_nuts(model: Callable[[], None], names: Any) -> pd.DataFrame:
    """Return the mean, SD and ESS of some quantities in one long chain."""
    with jax.enable_x64(True):
        chain = MCMC(NUTS(model, max_tree_depth=7), num_warmup=1000, num_samples=10_000, progress_bar=False)
        chain.run(jax.random.key(0))
        draws = np.array([chain.get_samples()[name] for name in names])
    return pd.DataFrame(
        {"mean": draws.mean(axis=1), "sd": draws.std(axis=1), "ess": diagnose(draws[:, None]).ess}, names
    )


if __name__ == "__main__":
    cases = {f"sleepstudy_{name}": functools.partial(sleepstudy, name) for name in ("normal", "student")}
    cases["vaporfly"] = vaporfly
    folder, *chosen = sys.argv[1:] or sys.exit(__doc__)
    for name in chosen or cases:
        fit, joint = cases[name]()
        found, nuts = fit.summary(), by_nuts(joint, fit.summary().index)
        nuts.to_csv(Path(folder) / f"{name}_nuts.csv", float_format="%.6g")
        gaps = {"gap in SDs": (found["mean"] - nuts["mean"]) / nuts["sd"], "ratio of SDs": found["sd"] / nuts["sd"]}
        gaps["Monte Carlo error"] = np.hypot(found["ess"] ** -0.5, nuts["ess"] ** -0.5)
        print(name, pd.DataFrame(gaps).round(3), "", sep="\n", flush=True)
