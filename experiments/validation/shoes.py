"""The default model of an effect, in simulated studies that mislead simpler ones.

    python -m experiments.validation.shoes [SITUATION ...] [--studies 100] [--first-seed 1000] [--dates]

Each line gives the mean over the studies. The fits get years, as `--race year` gives them, or with `--dates` days.
"""

import argparse
import logging
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

import fairjax as fj
from experiments.common.careers import COLUMNS, simulated_study

NO_SLOPES = {"athlete_slope": 0.0, "course_slope": 0.0}
# A simpler model, which is the true one for a clean study.
PLAIN = {"residuals": "normal", "trend": False}
Fit = Callable[..., fj.effects.EffectsFit]


def score(fit: fj.effects.EffectsFit, gain: float) -> dict[str, Any]:
    """Return how one study's average effect stands to the true `gain` in log time."""
    row, truth = fj.effects.answers.describe(*fit.average_draws()["average"], 0.9), 100 * np.expm1(-gain)
    return {
        "error, %": row["median_percent"] - truth,
        "covered": row["lower_percent"] < truth < row["upper_percent"],
        "width, %": row["upper_percent"] - row["lower_percent"],
        "check fires": fit.adoption["passed"] is False,
    }


def beside_plain(fit: Fit, study: pd.DataFrame, gain: float, **plain: Any) -> dict[str, Any]:
    """Score the default, and beside it a model with normal residuals and no trends."""
    default, simple = score(fit(study), gain), score(fit(study, **PLAIN | plain), gain)
    return default | {f"plain: {name}": value for name, value in simple.items() if name != "check fires"}


def clean(fit: Fit, seed: int) -> dict[str, Any]:
    return beside_plain(fit, simulated_study(seed), 0.02)


def clean_without_slopes(fit: Fit, seed: int) -> dict[str, Any]:
    return beside_plain(fit, simulated_study(seed, **NO_SLOPES), 0.02, slopes=False)


def varying(fit: Fit, seed: int) -> dict[str, Any]:
    """The effect's SDs between athletes and between courses are as large as itself, which its priors do not expect."""
    return score(fit(simulated_study(seed, athlete_slope=0.02, course_slope=0.02)), 0.02)


def improving(fit: Fit, seed: int) -> dict[str, Any]:
    return beside_plain(fit, simulated_study(seed, gain=0, improvement=0.01, **NO_SLOPES), 0)


def distances(fit: Fit, seed: int) -> dict[str, Any]:
    study = simulated_study(seed, km=(10, 15, 21.0975, 42.195), **NO_SLOPES)
    fitted, truth = fit(study), study.groupby("course")[["km", "course_effect"]].first()
    table = fitted.effect_by("course").join(truth).eval("covered = lower_percent < course_effect < upper_percent")
    by_length = table.groupby("km")[["median_percent", "covered"]].mean().iloc[[0, -1]]
    return score(fitted, 0.02) | {f"{km:.0f} km: {name}": value for (km, name), value in by_length.stack().items()}


def after_bad_race(fit: Fit, seed: int) -> dict[str, Any]:
    fitted = fit(simulated_study(seed, gain=0, after_bad_race=True, **NO_SLOPES))
    without = fitted.effect()["median_percent"].get(fj.effects.adoption.WITHOUT, np.nan)
    return score(fitted, 0) | {"error without those races, %": without}


def blow_ups(fit: Fit, seed: int) -> dict[str, Any]:
    fitted = fit(simulated_study(seed, blow_ups=0.02, **NO_SLOPES))
    return score(fitted, 0.02) | {"says it varies": fitted.compare_slopes().verdict == "The effect varies."}


def main() -> None:
    situations = {
        each.__name__: each
        for each in (clean, clean_without_slopes, varying, improving, distances, after_bad_race, blow_ups)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", choices=list(situations))
    parser.add_argument("--studies", type=int, default=100)
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--dates", action="store_true")
    given = parser.parse_args()
    logging.disable(logging.WARNING)

    def fit(study: pd.DataFrame, **options: Any) -> fj.effects.EffectsFit:
        return fj.effects.fit(study, **COLUMNS, date="date" if given.dates else None, progress=False, **options)

    for name in given.names or situations:
        rows, seeds = [], range(given.first_seed, given.first_seed + given.studies)
        for seed in seeds:
            try:
                rows.append(situations[name](fit, seed))
            except fj.ConvergenceError as error:
                print(f"{name}, seed {seed}: {error}")
        means = pd.DataFrame(rows).astype(float).mean()
        listed = "; ".join(f"{measure} {value:.3f}" for measure, value in means.items())
        print(f"{name}, {len(rows)} of {len(seeds)} converged: {listed}", flush=True)


if __name__ == "__main__":
    main()
