"""Each result's place around its athlete's first treated one, and tests of the results before that.

If athletes take up a shoe after a bad race, their times recover whatever it does. Such selection leaves a trace
before adoption, where a treatment can have had no effect.
"""

from collections.abc import Mapping
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.effects.design import Design
from fairjax.effects.encoded import Observations
from fairjax.mixed import core
from fairjax.mixed.search import Mode

WITHOUT = "without the races before adoption"
# A sound study fails one of the two tests this often.
FALSE_ALARMS = 0.05
# A departure under this share of the residuals' scale passes, however many rows make it certain.
_NEGLIGIBLE = 0.1
# A test needs this many athletes with the results that it compares.
_FEWEST = 5
TESTS = {
    "dip": "their last race before it",
    "placebo": "the later half of their races before it",
}


class Events(NamedTuple):
    """Where each row [row] stands for an athlete who was untreated first and then treated.

    Attributes:
        adopter: Whether its athlete is such a one.
        before: 1 for the last date of an untreated result up to adoption, 2 for the one before, and so on; else 0.
        after: 1 for the first date of a treated result, 2 for the next, and so on; else 0.
        dates: The number of its athlete's dates before adoption.
    """

    adopter: Any
    before: Any
    after: Any
    dates: Any

    def marked(self, test: str) -> Any:
        """Return the rows [row] that one of the `TESTS` is about."""
        return self.before == 1 if test == "dip" else (self.before > 0) & (self.before <= self.dates // 2)


def events(observed: Observations) -> Events:
    """Place each row. An untreated result with the same date as the first treated one counts as before it."""
    athlete, years, treated = observed.codes["athlete"], np.asarray(observed.years), observed.treated > 0
    first = np.full(athlete.max() + 1, np.inf)
    np.minimum.at(first, athlete[treated], years[treated])
    earlier = ~treated & (years <= first[athlete]) & np.isfinite(first[athlete])
    before, dates = _ranks(athlete, -years, earlier), np.zeros(len(first), np.intp)
    np.maximum.at(dates, athlete, before)
    adopter = dates[athlete] > 0
    return Events(adopter, before, _ranks(athlete, years, treated & adopter), dates[athlete])


def _ranks(athlete: Any, values: Floats, among: Any) -> Any:
    """Number each athlete's distinct `values` from 1, for the rows `among` a mask, and give the others 0."""
    rows = np.flatnonzero(among)[np.lexsort((values[among], athlete[among]))]
    new_athlete = np.diff(athlete[rows], prepend=-1) != 0
    counted = np.cumsum(new_athlete | (np.diff(values[rows], prepend=np.nan) != 0))
    ranks = np.zeros(len(athlete), np.intp)
    ranks[rows] = counted - np.maximum.accumulate(counted * new_athlete) + 1
    return ranks


def untestable(observed: Observations) -> str | None:
    """Say why the results before adoption cannot be tested, if they cannot."""
    if observed.continuous.all():
        return "a continuous treatment has no adoption"
    if observed.years is None:
        return "the results have no dates. Name their column with `date=...`"
    found = events(observed)
    if len(np.unique(observed.codes["athlete"][found.adopter])) < _FEWEST:
        return f"fewer than {_FEWEST} athletes were untreated first and then treated"
    return None


def test(design: Design, mode: Mode) -> dict[str, Any]:
    """Test for a dip and for a placebo effect, and return the outcome as plain data.

    Each is the score test of one more fixed column, at the posterior mode of the parameters. Beside it stands a column
    for being an adopter, so that adopters' being faster or slower than others is no dip.
    """
    observed, outcome = design.observed, dict[str, Any]()
    if reason := untestable(observed):
        return {"tested": False, "passed": None, "reason": reason}
    found, likelihood, athlete = events(observed), mode.likelihood, observed.codes["athlete"]
    working = design.mixed.layout.in_rows(np.asarray(mode.point.state.sites.y))
    adopter = likelihood.times_precision(mode.point, found.adopter.astype(float))
    baseline, limit = mode.point.coefficients[0], NormalDist().inv_cdf(1 - FALSE_ALARMS / (2 * len(TESTS)))
    negligible = _NEGLIGIBLE * core.variances(mode.point.parameters, design.priors).residual ** 0.5
    for name in TESTS:
        marked = found.marked(name)
        if (athletes := len(np.unique(athlete[marked]))) < _FEWEST:
            outcome[name] = None
            continue
        weights = np.array([likelihood.times_precision(mode.point, marked.astype(float)), adopter])
        # The coefficients' usual prior keeps this defined even if every athlete is an adopter.
        information = weights @ np.c_[marked, found.adopter] + np.eye(2) / design.priors.fixed.coefficients[0]
        covariance = np.linalg.inv(information)
        estimate, error = (covariance @ weights @ working)[0], np.sqrt(covariance[0, 0])
        times = design.to_seconds(baseline + np.array([0, estimate, error]))
        percent, percent_error = (100 * (times[1:] / times[0] - 1)).tolist()
        z = float(estimate / error)
        outcome[name] = {"percent": percent, "error_percent": percent_error, "z": z, "athletes": athletes}
        outcome[name]["passed"] = bool(abs(z) < limit or abs(estimate) < negligible)
    return {"tested": True, "passed": all(each["passed"] for each in outcome.values() if each), **outcome}


def failed_test(outcome: Mapping[str, Any]) -> str | None:
    """Return the name of the first test that failed, if any did."""
    return next((name for name in TESTS if outcome.get(name) and not outcome[name]["passed"]), None)


def verdict(outcome: Mapping[str, Any]) -> str:
    """Put the `outcome` of `test` in plain words."""
    if not outcome["tested"]:
        return f"The results before adoption were not tested, since {outcome['reason']}."
    if name := failed_test(outcome):
        percent, error = outcome[name]["percent"], outcome[name]["error_percent"]
        return (
            f"The estimate cannot be read as the treatment's effect: those who took it up were {abs(percent):.2f}% "
            f"{'slower' if percent > 0 else 'faster'} than expected (SE {error:.2f}) in {TESTS[name]}."
        )
    sizes = [
        f"{name} {outcome[name]['percent']:+.2f}% (SE {outcome[name]['error_percent']:.2f})"
        for name in TESTS
        if outcome[name]
    ]
    return f"The results before adoption show nothing beyond chance: {', '.join(sizes)}."
