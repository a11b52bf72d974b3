"""Simulated shoe trials, and the mixed model by dense algebra, written straight from its equations."""

import copy

import numpy as np
import pandas as pd
from scipy import stats

COLUMNS = {"time": "time_s", "treatment": "shoe", "athlete": "athlete", "course": "course", "race": "year"}
ADDITIVE = {"model": "additive", "trend": False}
TRUTH = {"athlete": 250, "course": 110, "race": 110, "athlete_slope": 90, "course_slope": 60, "resid": 200}


def trial(seed, rows=150, athletes=50, courses=5, years=2, effect=-180, **changes):
    random, sd = np.random.default_rng(seed), TRUTH | changes
    athlete = random.permutation(np.r_[np.arange(athletes), random.integers(athletes, size=rows - athletes)])
    course, year, shoe = (
        random.integers(courses, size=rows),
        random.integers(years, size=rows),
        random.random(rows) < 0.4,
    )

    def term(name, level):
        return random.normal(0, sd[name], level.max() + 1)[level]

    slope = effect + term("athlete_slope", athlete) + term("course_slope", course)
    base = 8400 + term("athlete", athlete) + term("course", course) + term("race", course * years + year)
    return pd.DataFrame(
        {
            "athlete": [f"a{number:05}" for number in athlete],
            "course": [f"c{number:03}" for number in course],
            "year": 2015 + year,
            "shoe": shoe,
            "time_s": np.round(base + slope * shoe + term("resid", np.arange(rows))),
        }
    )


class Dense:
    """The additive model without trends, given its SDs: one multivariate normal for the rows and all effects."""

    def __init__(self, frame, sd, covariate=None):
        self.y, z = frame["time_s"].to_numpy(), frame[["shoe"]].to_numpy(float)
        race = frame["course"] + " / " + frame["year"].astype(str)
        levels = {"athlete": frame["athlete"], "course": frame["course"], "race": race}
        levels = {name: pd.get_dummies(values).to_numpy(float) for name, values in levels.items()}
        fixed = [np.ones_like(z), z]
        if covariate:
            values = frame[[covariate]].to_numpy()
            fixed.append((values - values.mean()) / (2 * values.std()))
        blocks = {
            "fixed": np.hstack(fixed),
            **levels,
            **{f"{name}_slope": levels[name] * z for name in list(levels)[:2]},
        }
        self.term = np.concatenate([[name] * block.shape[1] for name, block in blocks.items()])
        self.design, self.centred = np.hstack(list(blocks.values())), self.y - self.y.mean()
        self._set(sd)

    def given(self, sd):
        """The same rows with other SDs."""
        (other := copy.copy(self))._set(sd)
        return other

    def _set(self, sd):
        sd = sd | {"fixed": 2.5 * self.y.std(ddof=1)}
        self.prior = np.array([sd[name] ** 2 for name in self.term])
        self.covariance = self.design * self.prior @ self.design.T + sd["resid"] ** 2 * np.eye(len(self.y))

    def log_likelihood(self, rows=slice(None)):
        return stats.multivariate_normal(cov=self.covariance[rows][:, rows]).logpdf(self.centred[rows])

    def posterior(self):
        cross = self.design * self.prior
        gain = np.linalg.solve(self.covariance, cross).T
        return gain @ self.centred, np.diag(self.prior) - gain @ cross


def log_prior(frame, sd):
    spread = frame["time_s"].std()
    return sum(stats.halfnorm.logpdf(value, scale=spread / (2 if "slope" in name else 1)) for name, value in sd.items())
