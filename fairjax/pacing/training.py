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
_RATE = 6e-3
# Weight decay is this over the number of runners, so that a short history gives a plain model.
_DECAY = 600
# Shares of the runners who are shown with some mats missing, and with no sex or no age.
_THINNED, _UNTOLD = 0.12, 0.07
# A history this short is overfitted enough to narrow the intervals, which cross-validation measures.
_SHORT, _FOLDS = 10_000, 4


def train(history: Sequence[Field], seed: int) -> forecast.Model:
    """Each finisher is an example at each of their mats."""
    random = np.random.default_rng(seed)
    share = _MOST_EXAMPLES / sum(field.seen[:-1].sum() for field in history)
    inputs, outcomes, luck = _examples([field.take(field.luck < share) for field in history], random)
    runners = sum(map(len, history))

    raw = over_runners(network.features, (), (inputs,))
    places = np.unique(inputs.place)
    if len(places) > network.PLACES:
        places = np.quantile(places, np.linspace(0, 1, network.PLACES))
    places = np.r_[places, 2 + np.arange(network.PLACES - len(places))]  # no runner gets to the spare ones
    moments = raw.min(axis=1), raw.max(axis=1), raw.mean(axis=1, dtype=float), raw.std(axis=1) + 1e-3
    scales = network.Scales(*moments, places, outcomes[0].std() + 1e-3)
    table = np.empty((len(luck), len(raw) + network.PLACES + 1), np.float32)
    table[:, :-2], table[:, -2:] = over_runners(network.encode, (scales,), (raw,)).T, outcomes.T / scales.spread
    del raw

    fold = (luck * 1e4).astype(int) % _FOLDS
    held_out = [None, *(np.unique(fold) if runners < _SHORT else ())]
    models = in_threads(
        lambda out: forecast.Model(_descend(table, np.flatnonzero(fold != out), runners, seed), scales, 1.0, 2.0),
        held_out,
    )

    def scores(model: forecast.Model, among: Any) -> Any:
        rows = np.flatnonzero(among)[:: 1 + len(among) // 100_000]
        chosen = jax.tree.map(lambda leaf: leaf[..., rows], (inputs, outcomes))
        shares = chosen[0].gaps[2] / (1 - chosen[0].place)
        return np.vstack([over_runners(forecast.assess, (model,), chosen)[0], shares])

    parts = [scores(model, fold == out) for model, out in zip(models[1:], held_out[1:], strict=True)]
    finish, following, shares = np.hstack(parts or [scores(models[0], fold >= 0)])
    links = np.linspace(1, 5, 41)
    gap = np.mean(np.square(np.clip(finish, -3, 3) - np.clip(following, -3, 3))) / np.mean(np.clip(finish, -3, 3) ** 2)
    link = min(links, key=lambda link: abs(2 - 2 * forecast.correlation(link, np.minimum(shares, 1)).mean() - gap))
    stretch = max(np.quantile(np.abs(finish), 0.9) / 1.645, 1) if parts else 1.0
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), models[0]._replace(stretch=stretch, link=link))


def _examples(history: Sequence[Field], random: np.random.Generator) -> tuple[network.Inputs, Any, Any]:
    """The inputs, the two outcomes, and the runner's luck, for each example."""
    parts = []
    for whole in history:
        whole = whole.take(np.argsort(whole.luck))
        kept = np.where(random.random(len(whole)) < _THINNED, random.uniform(0.15, 0.85, len(whole)), 1)
        shown = random.random(whole.seconds.shape) < kept
        sex, age = (told * (random.random(len(whole)) > _UNTOLD) for told in (whole.sex, whole.age))
        field = Field(whole.km, whole.seconds, sex, age).showing(shown)
        for mat in range(len(field.km) - 1):
            runners = np.flatnonzero(field.seen[mat])
            outcomes = [field.outcome(mat, runners, later, whole.filled[later, runners]) for later in (-1, mat + 1)]
            parts.append((field.inputs(mat, runners), np.array(outcomes), whole.luck[runners]))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves, axis=-1, dtype=np.float32), *parts)


def _descend(table: Any, rows: Any, runners: int, seed: int) -> network.Weights:
    random = np.random.default_rng(seed)
    weights = network.initial(random)
    calls = int(np.clip(_EPOCHS * len(rows) / network.BATCH, _LEAST_STEPS, _MOST_STEPS)) // _STEPS_A_CALL
    done = np.linspace(0, 1, calls * _STEPS_A_CALL).reshape(calls, -1)
    state = weights, [np.int32(0), *map(np.zeros_like, 2 * weights)]
    for rates in _RATE * np.minimum(20 * done + 0.02, 1) * (1 - done):
        batches = table[rows[random.integers(len(rows), size=(_STEPS_A_CALL, network.BATCH))]]
        state = compilation.run(network.train, (), "float32", state, batches, rates, min(_DECAY / runners, 10) + 0.01)
    return state[0]
