"""Looking at a user's model before it is compiled: what it computes now, and which of its data it needs as constants.

A function may read a variable that has changed since the function was last compiled. Its programs are therefore told
apart by a fingerprint of a fresh trace, which takes milliseconds.
"""

import hashlib
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import Array
from jax.extend import core

from fairjax import devices
from fairjax.errors import InputError
from fairjax.inference import compilation, constants, indexing
from fairjax.inference.model import Collapsed, Model
from fairjax.inference.noise import wrap_key
from fairjax.inference.target import Target, transform_of

# XLA hands these to LAPACK on a CPU, where one large matrix at a time is quicker than a batch.
_LAPACK = {"cholesky", "eigh", "eig", "lu", "svd", "qr", "geqrf", "triangular_solve"}
_NEEDS_CONSTANTS = (
    jax.errors.ConcretizationTypeError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
    jax.errors.NonConcreteBooleanIndexError,
)


class Trace(NamedTuple):
    """A hash of a function's operations and constants, whether any calls LAPACK on a CPU, and the trace itself."""

    fingerprint: str
    factorises: bool
    jaxpr: core.Jaxpr
    shapes: Any


def prepare(model: Model, data: Any, precision: str) -> tuple[Target, Any]:
    """Return a model's target, and its data with as few constants as let the model be traced."""
    for kinds in constants.TRACED_KINDS:
        frozen = constants.frozen(data, kinds)
        try:
            with jax.enable_x64(precision == "float64"):
                found = trace(lambda key, data: _exercise(model, key, data), np.zeros(2, np.uint32), frozen)
            break
        except _NEEDS_CONSTANTS:
            if not kinds:
                raise
    # A collapsed density is evaluated in batches by design, so it must guard its own factorisations.
    looped = found.factorises and devices.on_cpu() and not isinstance(model.log_density, Collapsed)
    indexes = indexing.check_indices(found.jaxpr, [None, *jax.tree.leaves(frozen)])
    return Target(model, found.fingerprint, looped, kinds, indexes, found.shapes[0].value), frozen


def _exercise(model: Model, key: Array, data: Any) -> Any:
    """Run the parts of a model that decide its posterior. The first result is the names of its variables' axes."""
    key, data = wrap_key(key), constants.restored(data)
    if exercise := getattr(model.log_density, "exercise", None):
        dims, results = exercise(key, data)
        return constants.Constant(dims, dims), results
    params, transform = model.init(key, data), transform_of(model)
    if not jax.tree.leaves(params):
        raise InputError("The model has no parameters.")
    value = model.log_density(params, data)
    if np.ndim(value):
        raise InputError(f"log_density must return one number; got the shape {np.shape(value)}. Sum its terms.")
    constrained = transform.constrain(transform.unconstrain(params, data), data)
    others = model.derived and model.derived(params, data), model.starts and model.starts(data)
    return constants.Constant((), ()), value, constrained, others


def trace(function: Callable[..., Any], *arguments: Any) -> Trace:
    """Trace a function afresh on pytrees shaped like these, and describe what it computes."""
    with compilation.TRACING:
        jaxpr, shapes = jax.make_jaxpr(lambda *given: function(*given), return_shape=True)(*arguments)
    digest, primitives = hashlib.sha256(str(jax.tree.structure(shapes)).encode()), set[str]()

    def add(item: Any) -> None:
        if isinstance(item, core.Jaxpr):
            add(item.consts)
            add_equations(item)
        elif isinstance(item, tuple | list):
            for part in item:
                add(part)
        elif isinstance(item, np.ndarray | jax.Array):
            keyed = isinstance(item, jax.Array) and jax.dtypes.issubdtype(item.dtype, jax.dtypes.prng_key)
            digest.update(np.asarray(jax.random.key_data(item) if keyed else item).tobytes())
        elif not callable(item) and " at 0x" not in (text := repr(item)):
            digest.update(text.encode())

    def add_equations(jaxpr: core.Jaxpr) -> None:
        numbers = {variable: number for number, variable in enumerate([*jaxpr.constvars, *jaxpr.invars])}

        def operands(atoms: Any) -> list[Any]:
            return [np.asarray(atom.val) if isinstance(atom, core.Literal) else numbers[atom] for atom in atoms]

        for equation in jaxpr.eqns:
            primitives.add(equation.primitive.name)
            add((equation.primitive.name, operands(equation.invars), list(equation.params.values())))
            numbers |= {variable: len(numbers) + index for index, variable in enumerate(equation.outvars)}
        add(operands(jaxpr.outvars))

    add(jaxpr)
    return Trace(digest.hexdigest(), not primitives.isdisjoint(_LAPACK), jaxpr, shapes)
