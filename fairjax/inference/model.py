"""A model as the samplers take it: a log-density on named parameters, and what else is known about it."""

import dataclasses
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import jax
from jax import Array

# Parameters and data are pytrees of arrays. Parameters are named by their keys or fields, as in `sigma` or `swim.beta`.
Params = Any
Data = Any
Named = Mapping[str, Any]


class Transform(NamedTuple):
    """A bijection between the parameters and a pytree of unconstrained real numbers, in which the samplers move.

    Attributes:
        constrain: From `(unconstrained, data)` to the parameters and the log-determinant of the Jacobian.
        unconstrain: From `(params, data)` back to the unconstrained pytree.
    """

    constrain: Callable[[Any, Data], tuple[Params, Any]]
    unconstrain: Callable[[Params, Data], Any]


class Blocks(NamedTuple):
    """Parameters whose rows are nearly independent of each other given the rest, such as each race's own.

    The Hessian is then an arrowhead matrix, so Newton's method and preconditioning take time in proportion to the rows.
    The samplers are exact whether or not this holds.

    Attributes:
        names: The parameters. Their first axes have the same length.
        rows: How many consecutive rows form one block.
    """

    names: tuple[str, ...]
    rows: int = 1


@dataclass(frozen=True)
class Incremental:
    """A log-density that can also give its increment from a nearby point, which keeps its digits in float32.

    Attributes:
        log_density: The function of `(params, data)`.
        around: From `(origin, data)` to the function `step -> log p(origin + step) + constant`. Both points are
            unconstrained under `transform`, and the Jacobian is included.
        transform: The coordinates in which `around` works.
        precisions: Those in which the samplers use `around`.
    """

    log_density: Callable[[Params, Data], Array]
    around: Callable[[Any, Data], Callable[[Any], Array]]
    transform: Transform
    precisions: tuple[str, ...] = ("float32",)

    def __call__(self, params: Params, data: Data) -> Array:
        return self.log_density(params, data)


@dataclass(frozen=True)
class Collapsed:
    """A log-density of a few parameters, with many effects integrated out. It is sampled without gradients.

    Attributes:
        log_density: The function of `(params, data)`.
        draw: From `(key, params, data)` to that log-density and an exact draw of the effects given the parameters. The
            draw is two dicts: quantities to add to the posterior and check, and effects to keep unchecked.
        batch: About how many points to evaluate at once on a CPU, which bounds the memory used.
        draws: The draws in all before the first check, where the usual numbers are too many or too few.
    """

    log_density: Callable[[Params, Data], Array]
    draw: Callable[[Array, Params, Data], tuple[Array, Named, Named]]
    batch: int = 32
    draws: int | None = None

    def __call__(self, params: Params, data: Data) -> Array:
        return self.log_density(params, data)


@dataclass(frozen=True, eq=False)
class Model:
    """A Bayesian model as pure JAX functions of named parameters and data. Only the first two are needed.

    Attributes:
        log_density: From `(params, data)` to the log joint density, up to a constant and without any Jacobian.
        init: From `(key, data)` to parameters at which to start. A dict, a named tuple or a nest of them.
        constraints: The `numpyro.distributions.constraints` of the parameters that have any, by name; or a `Transform`.
        derived: From `(params, data)` to a dict of further quantities to keep in the posterior.
        simulate: From `(key, params, data)` to a dict of simulated observations.
        log_likelihood: From `(params, data)` to a dict with the log-density of each observation.
        observed: From `data` to a dict of the observations themselves.
        sample_prior: From `(key, data)` to a draw of the parameters from their prior.
        starts: From `data` to the parameters from which to search for modes, stacked along a first axis. By default
            they are eight draws of `init`.
        blocks: The parameters that form `Blocks`. Their draws are thinned if they are many.
        independent: Whether the first axis of all parameters and data runs over parts with independent posteriors.
            Each part is then preconditioned and tuned by itself.
        name: What fits and files call the model.
    """

    log_density: Callable[[Params, Data], Array]
    init: Callable[[Array, Data], Params]
    _: dataclasses.KW_ONLY
    constraints: Mapping[str, Any] | Transform | None = None
    derived: Callable[[Params, Data], Named] | None = None
    simulate: Callable[[Array, Params, Data], Named] | None = None
    log_likelihood: Callable[[Params, Data], Named] | None = None
    observed: Callable[[Data], Named] | None = None
    sample_prior: Callable[[Array, Data], Params] | None = None
    starts: Callable[[Data], Params] | None = None
    blocks: Blocks | None = None
    independent: bool = False
    name: str = "custom"

    def replace(self, **changes: Any) -> Self:
        """Return a copy of the model with some attributes changed.

        Args:
            changes: The new value of each attribute, by its name, as in `model.replace(log_density=mine)`.
        """
        return dataclasses.replace(self, **changes)


def path_name(path: tuple[Any, ...]) -> str:
    """Return the name of the leaf at a path in a pytree, with its keys joined by full stops."""
    return jax.tree_util.keystr(path, simple=True, separator=".") or "value"


def named_leaves(tree: Any) -> OrderedDict[str, Any]:
    """Return a pytree's leaves by name. A dict at the top keeps its order, which JAX would sort."""
    ordered = OrderedDict(tree) if isinstance(tree, Mapping) else tree
    return OrderedDict((path_name(path), leaf) for path, leaf in jax.tree.leaves_with_path(ordered))


def from_named(leaves: Named, like: Any) -> Any:
    """Return the pytree that has the structure of `like`, and these leaves by name."""
    return jax.tree.map_with_path(lambda path, _: leaves[path_name(path)], like)
