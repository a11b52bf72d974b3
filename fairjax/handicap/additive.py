"""log time = runner + race, solved with the runners eliminated, so that only the races' system is dense."""

import functools
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from fairjax.arrays import Floats, Integers


class Moments(NamedTuple):
    """The posterior moments of the runners' and the races' effects, whose sum is a log time.

    Attributes:
        runner: The means of the runners' effects [runner].
        race: The means of the races' effects [race].
        runner_variance: The variances of the runners' effects [runner].
        cross: The covariances between the two [runner, race].
        race_covariance: The covariance of the races' effects [race, race].
    """

    runner: Floats
    race: Floats
    runner_variance: Floats
    cross: Floats
    race_covariance: Floats

    def of(self, runners: Any, weights: Floats) -> tuple[Floats, Floats]:
        """Return the mean and variance [runner, mix] of the `runners`' log times in mixes of races.

        `weights` [race, mix] give each race's share in each mix.
        """
        variance = self.runner_variance[runners, None] + 2 * self.cross[runners] @ weights
        variance += np.sum(weights * (self.race_covariance @ weights), axis=0)
        return self.runner[runners, None] + self.race @ weights, np.maximum(variance, 0)


@dataclass(frozen=True)
class Results:
    """Each result's runner and race, numbered with no gaps, and its seconds."""

    runner: Integers
    race: Integers
    seconds: Floats

    def counts(self) -> Any:
        """Return the sparse table [runner, race] that has a 1 for each result."""
        return sparse.csr_array((np.ones(len(self.runner)), (self.runner, self.race)))

    def groups(self) -> tuple[Integers, Integers]:
        """Return the connected component of each runner [runner] and of each race [race]. The largest is 0."""
        return self._groups

    @functools.cached_property
    def _groups(self) -> tuple[Integers, Integers]:
        table = self.counts()
        labels = csgraph.connected_components(sparse.block_array([[None, table], [table.T, None]]))[1]
        ranks = np.argsort(np.argsort(-np.bincount(labels[self.runner]), kind="stable"))[labels]
        return ranks[: table.shape[0]], ranks[table.shape[0] :]

    def freedom(self) -> int:
        """Return the residual degrees of freedom of the least squares fit."""
        runners, races = self.groups()
        return len(self.runner) - len(runners) - len(races) + int(races.max()) + 1

    def solve(self) -> Moments:
        """Return the least squares effects, with variances in units of the residual variance."""
        table, logs = self.counts(), np.log(self.seconds)
        runner_sums, race_sums = np.bincount(self.runner, logs), np.bincount(self.race, logs)
        # The runners' block of the normal equations is diagonal, so the races are solved by its Schur complement.
        conditional_variance = 1 / table.sum(axis=1)
        shares = table * conditional_variance[:, None]
        schur = np.diag(table.sum(axis=0)) - (table.T @ shares).toarray()
        race_covariance = np.linalg.pinv(schur, 1e-11, hermitian=True)
        race = race_covariance @ (race_sums - shares.T @ runner_sums)

        runner = conditional_variance * runner_sums - shares @ race
        cross = -(shares @ race_covariance)
        runner_variance = conditional_variance - (shares * cross).sum(axis=1)
        return Moments(runner, race, runner_variance, cross, race_covariance)

    def residuals(self, moments: Moments) -> Floats:
        """Return the residuals [result] in log time."""
        return np.log(self.seconds) - moments.runner[self.runner] - moments.race[self.race]

    def least_squares(self) -> tuple[Moments, float]:
        """Fit the published model, and return its moments and residual SD. That is NaN with no degrees of freedom."""
        moments, freedom = self.solve(), self.freedom()
        variance = np.sum(self.residuals(moments) ** 2) / freedom if freedom else np.nan
        return Moments(*moments[:2], *(variance * part for part in moments[2:])), float(np.sqrt(variance))
