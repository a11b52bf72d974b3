"""From a history of finishers to a trained network."""

from collections.abc import Sequence
from typing import Any

import jax
import numpy as np

from fairjax.inference import compilation
from fairjax.inference.threads import in_threads
from fairjax.pacing.chunks import over_runners
from fairjax.pacing.core import forecast, network
from fairjax.pacing.field import Field

_MOST_EXAMPLES, _STEPS_A_CALL = 1_500_000, 100
_EPOCHS, _LEAST_STEPS, _MOST_STEPS = 8, 300, 20_000
_LEARNING_RATE = 6e-3
# Weight decay is this over the number of runners, so that a short history gives a plain model.
_DECAY = 600
# Shares of the runners who are shown with some mats missing, and with no sex or no age.
_THINNED, _WITHHELD = 0.12, 0.07
# A history this short is overfitted enough to narrow the intervals, which cross-validation measures.
_SHORT, _FOLDS = 10_000, 4


def train(history: Sequence[Field], seed: int) -> forecast.Model:
    """Train the network on the finishers of these races. Each finisher is a training row at each of their mats."""
    random = np.random.default_rng(seed)
    share = _MOST_EXAMPLES / sum(field.seen[:-1].sum() for field in history)
    inputs, log_ratios, uniform = _examples([field.take(field.uniform < share) for field in history], random)
    scales, table = _encoded(inputs, log_ratios)

    # The first model is fitted to every row. With a short history, each of the others holds out one fold of runners.
    runners = sum(map(len, history))
    fold = (uniform * 1e4).astype(int) % _FOLDS
    held_out = [None, *(np.unique(fold) if runners < _SHORT else ())]
    models = in_threads(
        lambda out: forecast.Model(_descend(table, np.flatnonzero(fold != out), runners, seed), scales, 1.0, 2.0),
        held_out,
    )

    validated = [
        _scores(model, inputs, log_ratios, fold == out) for model, out in zip(models[1:], held_out[1:], strict=True)
    ]
    finish, following, shares = np.hstack(validated or [_scores(models[0], inputs, log_ratios, fold >= 0)])
    link = _fit_link(finish, following, shares)
    stretch = max(np.quantile(np.abs(finish), 0.9) / 1.645, 1) if validated else 1.0
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), models[0]._replace(stretch=stretch, link=link))


def _encoded(inputs: network.Inputs, log_ratios: Any) -> tuple[network.Scales, Any]:
    """Return the scales of these training rows, and their table [row, encoded features and then the two targets]."""
    raw = over_runners(network.features, (), (inputs,))
    places = np.unique(inputs.place)
    if len(places) > network.PLACES:
        places = np.quantile(places, np.linspace(0, 1, network.PLACES))
    places = np.r_[places, 2 + np.arange(network.PLACES - len(places))]  # no runner gets to the spare ones
    moments = raw.min(axis=1), raw.max(axis=1), raw.mean(axis=1, dtype=float), raw.std(axis=1) + 1e-3
    scales = network.Scales(*moments, places, log_ratios[0].std() + 1e-3)
    table = np.empty((raw.shape[1], len(raw) + network.PLACES + 1), np.float32)
    table[:, :-2] = over_runners(network.encode, (scales,), (raw,)).T
    table[:, -2:] = log_ratios.T / scales.spread
    return scales, table


def _scores(model: forecast.Model, inputs: network.Inputs, log_ratios: Any, among: Any) -> Any:
    """Score a sample of the training rows in the mask `among`.

    The result [3, row] holds the normal scores to the finish and to the next mat, and the next segment's share of the
    distance that is left.
    """
    rows = np.flatnonzero(among)[:: 1 + len(among) // 100_000]
    inputs, log_ratios = jax.tree.map(lambda leaf: leaf[..., rows], (inputs, log_ratios))
    scores, _ = over_runners(forecast.normal_scores, (model,), (inputs, log_ratios))
    return np.vstack([scores, inputs.gaps[2] / (1 - inputs.place)])


def _fit_link(finish: Any, following: Any, shares: Any) -> float:
    """Return the `link` whose correlation matches the mean squared difference between the two scores [row]."""
    finish, following = np.clip(finish, -3, 3), np.clip(following, -3, 3)
    observed = np.mean(np.square(finish - following)) / np.mean(finish**2)

    def mismatch(link: float) -> float:
        return abs(2 - 2 * forecast.correlation(link, np.minimum(shares, 1)).mean() - observed)

    return min(np.linspace(1, 5, 41), key=mismatch)


def _examples(history: Sequence[Field], random: np.random.Generator) -> tuple[network.Inputs, Any, Any]:
    """Return the training rows' inputs, their two log pace ratios [2, row], and their runners' `uniform` [row].

    Some runners have mats, their sex or their age hidden at random, so that the network learns to do without them.
    """
    parts = []
    for whole in history:
        whole = whole.take(np.argsort(whole.uniform))
        kept = np.where(random.random(len(whole)) < _THINNED, random.uniform(0.15, 0.85, len(whole)), 1)
        shown = random.random(whole.seconds.shape) < kept
        sex, age = (values * (random.random(len(whole)) > _WITHHELD) for values in (whole.sex, whole.age))
        field = Field(whole.km, whole.seconds, sex, age).showing(shown)
        for mat in range(len(field.km) - 1):
            runners = np.flatnonzero(field.seen[mat])
            targets = [
                field.log_pace_ratio(mat, runners, later, whole.filled[later, runners]) for later in (-1, mat + 1)
            ]
            parts.append((field.inputs(mat, runners), np.array(targets), whole.uniform[runners]))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves, axis=-1, dtype=np.float32), *parts)


def _descend(table: Any, rows: Any, runners: int, seed: int) -> network.Weights:
    """Fit weights to these `rows` of the encoded `table`, by AdamW with a warm-up and a linear decay of its rate."""
    random = np.random.default_rng(seed)
    weights = network.initial(random)
    calls = int(np.clip(_EPOCHS * len(rows) / network.BATCH, _LEAST_STEPS, _MOST_STEPS)) // _STEPS_A_CALL
    progress = np.linspace(0, 1, calls * _STEPS_A_CALL).reshape(calls, -1)
    state = weights, [np.int32(0), *map(np.zeros_like, 2 * weights)]
    for rates in _LEARNING_RATE * np.minimum(20 * progress + 0.02, 1) * (1 - progress):
        batches = table[rows[random.integers(len(rows), size=(_STEPS_A_CALL, network.BATCH))]]
        state = compilation.run(network.train, (), "float32", state, batches, rates, min(_DECAY / runners, 10) + 0.01)
    return state[0]
