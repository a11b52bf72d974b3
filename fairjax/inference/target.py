"""A model and one data set as the samplers see them: a log-density on a flat, unconstrained vector.

Everything here runs while a program is traced. The vector lists the shared coordinates and then each block's.
"""

import functools
import math
from collections import OrderedDict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from fairjax.errors import InputError, require_choice
from fairjax.inference import compilation, constants
from fairjax.inference.model import Collapsed, Incremental, Model, Transform, from_named, named_leaves, path_name
from fairjax.inference.noise import wrap_key

SEARCHES = 8
# A model with more coordinates than this, and no blocks, has a diagonal preconditioner.
MAX_DENSE = 200


@dataclass(frozen=True)
class Target:
    """The static part of a sampling problem, by which its compiled programs are told apart.

    Attributes:
        model: The model.
        fingerprint: For a user's model, a hash of what it computes now, in case a variable that it reads has changed.
        looped: Whether to loop where `vmap` would batch, which suits calls to LAPACK on a CPU.
        traced_kinds: The kinds of array in a user's data that are arguments of the programs, and not constants.
        indexes: Whether a user's model indexes by arrays of integers.
        dims: The names of each variable's axes, where a NumPyro model's plates give them.
    """

    model: Model
    fingerprint: str = ""
    looped: bool = False
    traced_kinds: str = constants.TRACED_KINDS[0]
    indexes: bool = False
    dims: tuple[tuple[str, tuple[str, ...]], ...] = ()

    def map(self, function: Callable[..., Any]) -> Callable[..., Any]:
        """Return `function` mapped over the first axis of all its arguments."""
        if self.looped:
            return lambda *arguments: lax.map(lambda each: function(*each), arguments)
        return jax.vmap(function)


class Density:
    """One data set's posterior on the flat vector.

    Attributes:
        shared: The number of coordinates outside the blocks.
        blocks: The number of blocks, and of coordinates in each. Rows that pad the last block are standard normal.
        collapsed: Whether the log-density is `Collapsed`.
        diagonal: Whether the coordinates are too many for a dense preconditioner, so that each is its own block.
    """

    def __init__(self, target: Target, data: Any, chain_devices: compilation.Devices = ()) -> None:
        self.model, self.map, self._chain_devices = target.model, target.map, chain_devices
        self.data = constants.restored(jax.tree.map(lambda leaf: leaf[None], data) if self.model.independent else data)
        self.collapsed = isinstance(self.model.log_density, Collapsed)
        self.transform = transform_of(self.model)
        self._template = jax.eval_shape(self._describe, np.zeros(2, np.uint32))
        self._shapes = OrderedDict((name, leaf.shape) for name, leaf in named_leaves(self._template).items())
        self._blocked = self.model.blocks.names if self.model.blocks else ()
        for name in self._blocked:
            require_choice("A parameter in blocks", name, self._shapes)
        self._unblocked = [name for name in self._shapes if name not in self._blocked]
        self._free = sum(math.prod(self._shapes[name]) for name in self._unblocked)
        self.diagonal = not self._blocked and self._free > MAX_DENSE
        self.shared: int = 0 if self.diagonal else self._free
        self.blocks: tuple[int, int] = (self._free, 1) if self.diagonal else self._block_shape()

    def _describe(self, key: Array) -> Any:
        """Note the parameters' order, and return an unconstrained point."""
        params = self.model.init(wrap_key(key), self.data)
        self._names = list(named_leaves(params))
        return self.transform.unconstrain(jax.tree.map(as_floats, params), self.data)

    def _block_shape(self) -> tuple[int, int]:
        if not self.model.blocks:
            return 0, 0
        lengths, rows = {self._shapes[name][:1] for name in self._blocked}, self.model.blocks.rows
        if len(lengths) != 1 or lengths == {()}:
            raise InputError(f"The parameters in blocks need first axes of one length; got the shapes {lengths}.")
        return -(-lengths.pop()[0] // rows), rows * sum(math.prod(self._shapes[name][1:]) for name in self._blocked)

    def flatten(self, params: Any) -> Array:
        """Return the vector [coordinate] of some parameters."""
        leaves = named_leaves(self.transform.unconstrain(jax.tree.map(as_floats, params), self.data))
        parts = [leaves[name].ravel() for name in self._unblocked]
        if self._blocked:
            rows = jnp.hstack([leaves[name].reshape(len(leaves[name]), -1) for name in self._blocked]).ravel()
            parts.append(jnp.pad(rows, (0, math.prod(self.blocks) - len(rows))))
        return jnp.concatenate(parts)

    def unflatten(self, position: Array) -> tuple[Any, Array]:
        """Return the unconstrained pytree at a vector [coordinate], and the coordinates that are padding."""
        leaves, start = {}, 0
        for name in self._unblocked:
            leaves[name] = position[start : (start := start + math.prod(self._shapes[name]))].reshape(
                self._shapes[name]
            )
        if self._blocked:
            widths = [math.prod(self._shapes[name][1:]) for name in self._blocked]
            count = self._shapes[self._blocked[0]][0]
            rows = position[start : (start := start + count * sum(widths))].reshape(count, -1)
            for name, columns in zip(self._blocked, jnp.split(rows, np.cumsum(widths)[:-1], axis=1), strict=True):
                leaves[name] = columns.reshape(self._shapes[name])
        return from_named(leaves, self._template), position[start:]

    def constrain(self, position: Array) -> tuple[Any, Any]:
        """Return the parameters at a vector [coordinate], and the log-determinant of the Jacobian."""
        return self.transform.constrain(self.unflatten(position)[0], self.data)

    def starts(self, key: Array) -> Array:
        """Return the points [search, coordinate] from which to search for modes."""
        if self.model.starts:
            return jax.vmap(self.flatten)(self.model.starts(self.data))
        return self.map(lambda key: self.flatten(self.model.init(key, self.data)))(jax.random.split(key, SEARCHES))

    def is_incremental(self, dtype: Any) -> bool:
        """Return whether the values of `around` have a constant that depends on the origin."""
        density = self.model.log_density
        return isinstance(density, Incremental) and density.transform == self.transform and dtype in density.precisions

    def around(self, origin: Array) -> Callable[[Array], Array]:
        """Return the function from a step [coordinate] to the log-density at `origin + step`, with the Jacobian."""
        model: Any = self.model
        increment = self.is_incremental(origin.dtype) and model.log_density.around(self.unflatten(origin)[0], self.data)

        def log_density(step: Array) -> Array:
            unconstrained, padding = self.unflatten(origin + step)
            if increment:
                value = increment(self.unflatten(step)[0])
            else:
                params, log_jacobian = self.transform.constrain(unconstrained, self.data)
                value = model.log_density(params, self.data) + log_jacobian
            return value - jnp.sum(padding**2) / 2 if padding.size else value

        return log_density

    def draw(self, key: Array, position: Array) -> tuple[Any, OrderedDict[str, Any], OrderedDict[str, Any]]:
        """Return what is kept of a position [coordinate].

        Returns:
            The log-density, for a collapsed model; the posterior's quantities by name; and the latent variables by
            name, which are the blocks or the collapsed effects.
        """
        params, log_jacobian = self.constrain(position)
        leaves, value = named_leaves(params), None
        posterior = OrderedDict((name, leaves[name]) for name in self._names if name not in self._blocked)
        latent = OrderedDict((name, leaves[name]) for name in self._blocked)
        if isinstance(self.model.log_density, Collapsed):
            value, quantities, effects = self.model.log_density.draw(key, params, self.data)
            others = {name: leaf for name, leaf in posterior.items() if name not in quantities}
            value, posterior, latent = value + log_jacobian, OrderedDict(**others, **quantities), latent | dict(effects)
        if self.model.derived:
            derived = named_leaves(self.model.derived(params, self.data))
            posterior |= {name: as_floats(leaf) for name, leaf in derived.items()}
        return value, posterior, latent

    def share_chains(self, array: Array) -> Array:
        """Spread an array [chain, ...] over the devices, if its chains divide evenly among several."""
        if not self._chain_devices or len(array) % len(self._chain_devices):
            return array
        return lax.with_sharding_constraint(array, compilation.sharding(self._chain_devices, True))


def as_floats(leaf: Any) -> Array:
    """Return an array in the working precision."""
    return jnp.asarray(leaf, jnp.result_type(float))


def transform_of(model: Model) -> Transform:
    """Return a model's transform, made from its constraints if they are given by name."""
    if isinstance(model.constraints, Transform):
        return model.constraints
    constraints = model.constraints or {}
    return Transform(functools.partial(_constrain, constraints), functools.partial(_unconstrain, constraints))


def _bijection(constraints: Mapping[str, Any], name: str) -> Any:
    from numpyro.distributions import biject_to

    return biject_to(constraints[name])


def _constrain(constraints: Mapping[str, Any], unconstrained: Any, _: Any) -> tuple[Any, Any]:
    leaves, log_jacobian = named_leaves(unconstrained), jnp.zeros(())
    for name in constraints:
        bijection, free = _bijection(constraints, name), leaves[name]
        leaves[name] = bijection(free)
        log_jacobian += jnp.sum(bijection.log_abs_det_jacobian(free, leaves[name]))
    return from_named(leaves, unconstrained), log_jacobian


def _unconstrain(constraints: Mapping[str, Any], params: Any, _: Any) -> Any:
    for name in constraints:
        require_choice("A constrained parameter", name, named_leaves(params))

    def inverse(path: tuple[Any, ...], leaf: Array) -> Array:
        return _bijection(constraints, path_name(path)).inv(leaf) if path_name(path) in constraints else leaf

    return jax.tree.map_with_path(inverse, params)
