"""Who will not finish: the network's odds, shifted by how many have stopped today, given each runner's absence."""

from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.pacing.chunks import over_mats, over_runners
from fairjax.pacing.core import forecast
from fairjax.pacing.field import Field

# Between races, the SD of the log odds of stopping in a segment, and its correlation between two segments.
_SD, _CORRELATION = 0.5, 0.5
_SAMPLE, _SCORING_STEPS = 1024, 6


def shifts(model: forecast.Model, field: Field, training: Any, odds: Floats, absence: Floats) -> Floats:
    """Estimate how much higher than in the history the log odds of stopping after each mat are today [mat].

    It is the posterior mode. One who has gone on from a mat did not stop there, and one who has not either stopped or
    is still on their way.

    Args:
        model: The trained networks.
        field: Today's runners.
        training: A mask [runner] of the rows to go by.
        odds: The network's log odds of finishing and of reaching the next mat, from each runner's last [2, runner].
        absence: The probability that one who is still racing would not have been seen since then [runner].
    """
    count, waiting = len(field.km), np.flatnonzero(training & np.isfinite(absence))
    parts = [(field.last[waiting], odds[:, waiting].max(axis=0), absence[waiting], np.ones(len(waiting)))]
    went_on = training & field.seen & (field.last > np.arange(count)[:, None])

    def from_mat(mat: int) -> tuple[Any, ...]:
        size = len(runners := field.sample(went_on[mat], _SAMPLE))
        own = over_runners(forecast.log_odds, (model,), (field.inputs(mat, runners),)).max(axis=0)
        return np.full(size, mat), own, np.full(size, np.nan), np.full(size, went_on[mat].sum() / size)

    parts += over_mats(from_mat, went_on.any(axis=1))
    mats, going, unseen, weight = map(np.concatenate, zip(*parts, strict=True))

    precision, found = np.linalg.inv(_SD**2 * (_CORRELATION + (1 - _CORRELATION) * np.eye(count))), np.zeros(count)
    for _ in range(_SCORING_STEPS):
        prior = _logistic(found[mats] - going)
        posterior = np.nan_to_num(prior / (prior + (1 - prior) * unseen))
        score = np.bincount(mats, weight * (posterior - prior), count) - precision @ found
        information = np.bincount(mats, weight * (prior * (1 - prior) - posterior * (1 - posterior)), count)
        found += np.clip(np.linalg.solve(precision + np.diag(np.maximum(information, 0)), score), -0.7, 0.7)
    return found


def chances(field: Field, shift: Floats, odds: Floats, absence: Floats) -> tuple[Floats, Floats]:
    """Return each runner's chances of finishing and of reaching the next mat [runner], under the `shift` [mat]."""
    to_finish, to_next = odds[0], odds.max(axis=0)
    # The chance of stopping further on takes the mean shift of the segments there, by their length.
    lengths = np.diff(field.km, append=field.km[-1])
    further = (shift @ lengths - np.cumsum(shift * lengths)) / np.maximum(lengths.sum() - np.cumsum(lengths), 1e-9)
    later = 1 - _logistic(to_finish) / np.maximum(_logistic(to_next), 1e-12)
    later = later / (later + (1 - later) * np.exp(-np.clip(further, -3, 3))[field.last])
    stopping = _logistic(shift[field.last] - to_next)
    continuing = (1 - stopping) * absence / ((1 - stopping) * absence + stopping)
    return continuing * (1 - later), continuing


def _logistic(log_odds: Floats) -> Floats:
    return (1 + np.tanh(np.clip(log_odds, -25, 25) / 2)) / 2
