"""The groups that ArviZ's LOO and predictive checks need, worked out from a fit's model."""

import math
from collections.abc import Mapping
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from fairjax.errors import InputError
from fairjax.inference import compilation, constants, tracing
from fairjax.inference.groups import DRAW, Groups, Variable, labelled
from fairjax.inference.model import Model, from_named, named_leaves
from fairjax.inference.noise import wrap_key
from fairjax.inference.padding import in_pieces
from fairjax.inference.target import Target

# Draws are thinned until a group holds about this many numbers, but not below this many draws in all.
_MOST_NUMBERS, _FEWEST_DRAWS = 2**24, 256
_PIECE = 64


def with_predictions(
    groups: Groups, parameters: Mapping[str, Variable], model: Model, data: Any, seed: int, precision: str
) -> Groups:
    """Return a fit's groups with `prior`, `posterior_predictive`, `log_likelihood` and the matching `observed_data`.

    `parameters` has the draws of the model's parameters. If some of those are thinned, so is every group.
    """
    if model.simulate is None and model.log_likelihood is None and model.sample_prior is None:
        raise InputError("The model has no simulate, log_likelihood or sample_prior to predict with.")
    target, data = tracing.prepare(model, data, precision)
    observed = compilation.run(_observed, (target,), precision, data)
    groups = _thinned({**groups, "": parameters}, sum(values.size for values in observed.values()))
    chains, length = groups["sample_stats"]["diverging"].values.shape
    kept = groups.pop("")
    draws = {name: values.reshape(chains * length, *values.shape[2:]) for name, (_, values) in kept.items()}
    keys = np.random.SeedSequence(seed, spawn_key=(4,)).generate_state(2 * chains * length).reshape(-1, 2)

    placed = compilation.to_device(data, precision)
    with compilation.one_blas_thread():
        made = in_pieces(
            lambda part: compilation.run(_predict, (target,), precision, placed, *part), (keys, draws), _PIECE
        )
    made = jax.tree.map(lambda leaf: leaf.reshape(chains, length, *leaf.shape[1:]), made)
    dims = {name: variable.dims[2:] for name, variable in kept.items()}
    added = {group: labelled(arrays, DRAW, dims if group == "prior" else None) for group, arrays in made.items()}
    return {**groups, **added} | ({"observed_data": labelled(observed, ())} if observed else {})


def _thinned(groups: Groups, observations: int) -> dict[str, Any]:
    """Return the groups with the same evenly spaced draws in each, few enough for this many observations."""
    chains, length = groups["sample_stats"]["diverging"].values.shape
    fewest = min(values.shape[1] for _, values in groups[""].values())
    wanted = max(_MOST_NUMBERS // max(observations, 1), _FEWEST_DRAWS, 4 * chains)

    def spacing(count: int) -> int:
        """Return how far apart the draws of a variable are, if it has this many in each chain."""
        return 2 ** math.ceil(math.log2(length / count))

    def thin(variable: Variable) -> Variable:
        if variable.dims[:2] != DRAW:
            return variable
        step = spacing(fewest) * math.ceil(chains * fewest / wanted)
        return Variable(variable.dims, variable.values[:, :: step // spacing(variable.values.shape[1])])

    return {group: {name: thin(each) for name, each in variables.items()} for group, variables in groups.items()}


def _observed(target: Target, data: Any) -> Any:
    return named_leaves(target.model.observed(constants.restored(data))) if target.model.observed else {}


def _predict(target: Target, data: Any, keys: Array, draws: dict[str, Array]) -> dict[str, Any]:
    """Return each new group [draw, ...] for some posterior draws [draw, ...]."""
    model, data = target.model, constants.restored(data)
    like = jax.eval_shape(lambda key: model.init(wrap_key(key), data), keys[0])

    def one(inputs: tuple[Array, dict[str, Array]]) -> dict[str, Any]:
        (simulate_key, prior_key), params = jax.random.split(wrap_key(inputs[0])), from_named(inputs[1], like)
        made = {
            "prior": model.sample_prior and model.sample_prior(prior_key, data),
            "posterior_predictive": model.simulate and model.simulate(simulate_key, params, data),
            "log_likelihood": model.log_likelihood and model.log_likelihood(params, data),
        }
        return {group: named_leaves(tree) for group, tree in made.items() if tree}

    return lax.map(one, (keys, draws))
