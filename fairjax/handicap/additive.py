"""log time = runner + race, solved with the runners eliminated, so that only the races' system is dense."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from fairjax.arrays import Floats, Integers

# The default's residuals are Student's t with these degrees of freedom. Its pseudo-times vary this much more than a
# normal with the t's scale would.
FREEDOM = 4
INFLATION = (FREEDOM + 3) / (FREEDOM + 1)
_ROUNDS, _TOLERANCE = 200, 1e-4
# In log time: a fifth of a second in a race of half an hour.
_EXACT = 1e-4


class Moments(NamedTuple):
    """The means of the runners' and the races' effects, whose sum is a log time, and their covariances."""

    runner: Floats
    race: Floats
    runner_variance: Floats
    cross: Floats
    race_covariance: Floats

    def of(self, runners: Any, weights: Floats) -> tuple[Floats, Floats]:
        """The mean and variance [runner, mix] of log time in mixes of races, with `weights` [race, mix]."""
        variance = self.runner_variance[runners, None] + 2 * self.cross[runners] @ weights
        variance += np.sum(weights * (self.race_covariance @ weights), axis=0)
        return self.runner[runners, None] + self.race @ weights, np.maximum(variance, 0)


@dataclass(frozen=True)
class Results:
    """Each result's runner and race, numbered with no gaps, and its seconds."""

    runner: Integers
    race: Integers
    seconds: Floats

    def counts(self, weights: Any = 1.0) -> Any:
        """The sparse table [runner, race] of each result's weight."""
        return sparse.csr_array((np.broadcast_to(weights, self.runner.shape), (self.runner, self.race)))

    def groups(self) -> tuple[Integers, Integers]:
        """For each runner and each race, the group of races that are linked by runners. The largest is 0."""
        table = self.counts()
        labels = csgraph.connected_components(sparse.block_array([[None, table], [table.T, None]]))[1]
        ranks = np.argsort(np.argsort(-np.bincount(labels[self.runner]), kind="stable"))[labels]
        return ranks[: table.shape[0]], ranks[table.shape[0] :]

    def freedom(self) -> int:
        """The results left over once every runner and race has its effect."""
        runners, races = self.groups()
        return len(self.runner) - len(runners) - len(races) + int(races.max()) + 1

    def solve(self, weights: Floats, shrinkage: float) -> Moments:
        """Weighted least squares, with the runners pulled to their mean. Variances are in units of the residual's."""
        table, logs = self.counts(weights), np.log(self.seconds)
        own = 1 / (table.sum(axis=1) + shrinkage)
        shares, sums = table * own[:, None], np.bincount(self.runner, weights * logs)
        covariance = np.linalg.pinv(np.diag(table.sum(axis=0)) - (table.T @ shares).toarray(), 1e-11, hermitian=True)
        race = covariance @ (np.bincount(self.race, weights * logs) - shares.T @ sums)
        cross = -(shares @ covariance)
        return Moments(own * sums - shares @ race, race, own - (shares * cross).sum(axis=1), cross, covariance)

    def residuals(self, moments: Moments) -> Floats:
        """In log time."""
        return np.log(self.seconds) - moments.runner[self.runner] - moments.race[self.race]

    def least_squares(self) -> tuple[Moments, float]:
        """The published model, and its residual SD; NaN if nothing is left over to measure that."""
        moments, freedom = self.solve(np.ones(len(self.seconds)), 0), self.freedom()
        variance = np.sum(self.residuals(moments) ** 2) / freedom if freedom else np.nan
        return Moments(*moments[:2], *(variance * part for part in moments[2:])), float(np.sqrt(variance))

    def fits_exactly(self) -> bool:
        """Whether least squares leaves a residual SD far under any real race's, as when one race copies another."""
        return self.least_squares()[1] < _EXACT

    def pseudo_seconds(self) -> Floats:
        """Times with bad days and slips drawn in, such that a normal model of them acts as a Student-t one of the real.

        These are Huber's pseudo-observations, around the Student-t fit that EM finds.
        """
        weights, shrinkage, variance = np.ones(len(self.seconds)), 0.05, 0.03**2
        for _ in range(_ROUNDS):
            moments, before = self.solve(weights, shrinkage), weights
            residuals, runner, race = self.residuals(moments), self.runner, self.race
            doubt = (
                moments.runner_variance[runner] + 2 * moments.cross[runner, race] + moments.race_covariance[race, race]
            )
            squares = residuals**2 + variance * doubt
            shrinkage = variance / (np.mean(moments.runner**2 + variance * moments.runner_variance) + 1e-8)
            weights = (FREEDOM + 1) / (FREEDOM + squares / variance)
            variance = np.sum(weights * squares) / np.sum(weights) + 1e-10
            if np.mean(np.abs(weights - before)) < _TOLERANCE:
                break
        return self.seconds * np.exp((INFLATION * weights - 1) * residuals)
