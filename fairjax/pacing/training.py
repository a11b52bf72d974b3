"""From a history of finishers to a trained network."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import jax
import numpy as np

from fairjax.inference import compilation
from fairjax.inference.threads import in_threads
from fairjax.pacing import background, legs, splitting
from fairjax.pacing.background import Background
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
# The share of a multisport race's athletes who are given simulated mats within its legs.
_SPLIT = 0.2
# The network of drop-outs has little to go on, so it is trained until its weight decay has taken effect.
_DROPOUT_STEPS = 1_000
# A history this short is overfitted enough to narrow the intervals, which cross-validation measures.
_SHORT, _FOLDS = 10_000, 4


def train(history: Sequence[Field], seed: int, starters: Sequence[Field] = ()) -> tuple[forecast.Model, Background]:
    """Train the networks, and summarise the history.

    Args:
        history: The finishers of each race. Each is a training row at each of their mats.
        seed: It fixes the first weights and the order of the rows.
        starters: All who started, in those races that show who dropped out.
    """
    random = np.random.default_rng(seed)
    history, starters = [*map(_at_own_places, history)], [*map(_at_own_places, starters)]
    inputs, log_ratios, (uniform, shares) = _examples(history, random, _log_ratios)
    scales = _scales(inputs, log_ratios)
    table = _table(scales, inputs, log_ratios / scales.spread)

    # The first model is fitted to every row. With a short history, each of the others holds out one fold of runners.
    runners = sum(map(len, history))
    fold = (uniform * 1e4).astype(int) % _FOLDS
    held_out = [None, *(np.unique(fold) if runners < _SHORT else ())]
    models = in_threads(
        lambda out: forecast.Model(
            _descend(network.pinball_loss, table, np.flatnonzero(fold != out), runners, seed), scales, 1.0, 2.0
        ),
        held_out,
    )

    validated = [
        _scores(model, inputs, log_ratios, shares, fold == out)
        for model, out in zip(models[1:], held_out[1:], strict=True)
    ]
    finish, following, shares = np.hstack(validated or [_scores(models[0], inputs, log_ratios, shares, fold >= 0)])
    link = _fit_link(finish, following, shares)
    stretch = max(np.quantile(np.abs(finish), 0.9) / 1.645, 1) if validated else 1.0
    model = models[0]._replace(stretch=stretch, link=link, dropouts=_dropouts(scales, starters, random, seed))
    return jax.tree.map(lambda leaf: np.asarray(leaf, np.float32), model), background.of(history)


def _dropouts(scales: network.Scales, starters: Sequence[Field], random: np.random.Generator, seed: int) -> Any:
    """Train the network of drop-outs, if there are any."""
    if not starters:
        return None
    table = _table(scales, *_examples(starters, random, _outcomes)[:2])
    stopped = sum(int(np.sum(~field.seen[-1])) for field in starters)
    return _descend(network.logistic_loss, table, np.arange(len(table)), stopped, seed, _DROPOUT_STEPS)


def _at_own_places(field: Field) -> Field:
    """Put a multisport race's mats where its median finisher passes them, so that no course is slow or fast."""
    if not field.multisport:
        return field
    segments = np.diff(field.filled[:, field.seen[-1]], axis=0, prepend=0)
    return field.replace(km=np.cumsum(np.median(segments, axis=1)) / legs.PACE_S)


def _scales(inputs: network.Inputs, log_ratios: Any) -> network.Scales:
    """Return the scales of these training rows."""
    raw = over_runners(network.features, (), (inputs,))
    places = np.unique(inputs.place)
    if len(places) > network.PLACES:
        places = np.quantile(places, np.linspace(0, 1, network.PLACES))
    places = np.r_[places, 2 + np.arange(network.PLACES - len(places))]  # no runner gets to the spare ones
    moments = raw.min(axis=1), raw.max(axis=1), raw.mean(axis=1, dtype=float), raw.std(axis=1) + 1e-3
    return network.Scales(*moments, places, log_ratios[0].std() + 1e-3)


def _table(scales: network.Scales, inputs: network.Inputs, targets: Any) -> Any:
    """Return the table [row, encoded features and then the two `targets`] of these training rows."""
    encoded = over_runners(network.encode, (scales,), (over_runners(network.features, (), (inputs,)),))
    table = np.empty((encoded.shape[1], len(encoded) + 2), np.float32)
    table[:, :-2], table[:, -2:] = encoded.T, targets.T
    return table


def _scores(model: forecast.Model, inputs: network.Inputs, log_ratios: Any, shares: Any, among: Any) -> Any:
    """Score a sample of the training rows in the mask `among`.

    The result [3, row] holds the normal scores to the finish and to the next mat, and the `shares` [row].
    """
    rows = np.flatnonzero(among)[:: 1 + len(among) // 100_000]
    inputs, log_ratios = jax.tree.map(lambda leaf: leaf[..., rows], (inputs, log_ratios))
    scores, _ = over_runners(forecast.normal_scores, (model,), (inputs, log_ratios))
    return np.vstack([scores, shares[rows]])


def _fit_link(finish: Any, following: Any, shares: Any) -> float:
    """Return the `link` whose correlation matches the mean squared difference between the two scores [row]."""
    finish, following = np.clip(finish, -3, 3), np.clip(following, -3, 3)
    observed = np.mean(np.square(finish - following)) / np.mean(finish**2)

    def mismatch(link: float) -> float:
        return abs(2 - 2 * forecast.correlation(link, np.minimum(shares, 1)).mean() - observed)

    return min(np.linspace(1, 5, 41), key=mismatch)


def _log_ratios(whole: Field, mat: int, runners: Any) -> Any:
    """Return the log pace ratios from a mat to the finish and to the next mat [2, runner]."""
    return np.array(
        [whole.log_pace_ratio(mat, runners, later, whole.filled[later, runners]) for later in (-1, mat + 1)]
    )


def _outcomes(whole: Field, mat: int, runners: Any) -> Any:
    """Return whether each runner finished, and whether they got past the next mat [2, runner]."""
    return np.array([whole.seen[-1, runners], whole.last[runners] > mat])


def _thinned(history: Sequence[Field], random: np.random.Generator) -> Iterator[Field]:
    """Yield few enough of each race's runners. Some of a multisport race's are given mats within its legs."""
    share = _MOST_EXAMPLES / sum(field.seen[:-1].sum() for field in history)
    for field in history:
        if field.multisport and (field.multisport.along == 1).all():
            split = random.random(len(field)) < _SPLIT
            yield splitting.with_mats_in_legs(field.take(split & (field.uniform < share)), random)
            field = field.take(~split)
        yield field.take(field.uniform < share)


def _examples(
    history: Sequence[Field], random: np.random.Generator, targets: Callable[[Field, int, Any], Any]
) -> tuple[network.Inputs, Any, Any]:
    """Return the training rows' inputs and their two `targets` [2, row].

    Also return their runners' `uniform`, and the next segment's share of the distance that is left [2, row]. Some
    runners have mats, their sex or their age hidden at random, so that the network learns to do without them.
    """
    parts = []
    for whole in _thinned(history, random):
        whole = whole.take(np.argsort(whole.uniform))
        kept = np.where(random.random(len(whole)) < _THINNED, random.uniform(0.15, 0.85, len(whole)), 1)
        shown = random.random(whole.seconds.shape) < kept
        sex, age = (values * (random.random(len(whole)) > _WITHHELD) for values in (whole.sex, whole.age))
        field = whole.replace(sex=sex, age=age).showing(shown)
        for mat in range(len(field.km) - 1):
            runners = np.flatnonzero(field.seen[mat])
            share = np.full(len(runners), (field.km[mat + 1] - field.km[mat]) / (field.km[-1] - field.km[mat]))
            about = np.array([whole.uniform[runners], share])
            parts.append((field.inputs(mat, runners), targets(whole, mat, runners), about))
    return jax.tree.map(lambda *leaves: np.concatenate(leaves, axis=-1, dtype=np.float32), *parts)


def _descend(loss: Any, table: Any, rows: Any, runners: int, seed: int, steps: int = _LEAST_STEPS) -> network.Weights:
    """Fit weights to these `rows` of the encoded `table`, by AdamW with a warm-up and a linear decay of its rate.

    The weight decay falls with the number of `runners`, and it takes at least this many `steps`.
    """
    random = np.random.default_rng(seed)
    weights = network.initial(random, table.shape[1] - 2)
    calls = int(np.clip(_EPOCHS * len(rows) / network.BATCH, steps, _MOST_STEPS)) // _STEPS_A_CALL
    progress = np.linspace(0, 1, calls * _STEPS_A_CALL).reshape(calls, -1)
    state = weights, [np.int32(0), *map(np.zeros_like, 2 * weights)]
    for rates in _LEARNING_RATE * np.minimum(20 * progress + 0.02, 1) * (1 - progress):
        batches = table[rows[random.integers(len(rows), size=(_STEPS_A_CALL, network.BATCH))]]
        state = compilation.run(
            network.train, (loss,), "float32", state, batches, rates, min(_DECAY / runners, 10) + 0.01
        )
    return state[0]
