"""Compiling a function once for each shape of its arguments, and calling it in a chosen precision.

A call has three kinds of argument. `statics` are hashable and fixed at compilation. The others are pytrees of arrays.
`precision` is `float32` or `float64`, and every float is cast to it, so that no global setting of JAX has to change.
"""

import contextlib
import dataclasses
import functools
import secrets
import threading
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import jax
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from fairjax import provenance
from fairjax.devices import default_device
from fairjax.inference import cache

# Programs run side by side, so XLA need not split their loops as well.
_CPU_OPTIONS: dict[str, Any] = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}

# Programs on several devices run in turn, as their collectives must.
_SHARDED_RUN = threading.Lock()
# NumPyro keeps its handlers on one stack for the process, so only one thread may trace at a time.
TRACING = threading.RLock()

_LIGHTWEIGHT: set[Any] = set()

Statics = tuple[Hashable, ...]
Devices = tuple[Any, ...]
Function = TypeVar("Function", bound=Callable[..., Any])


def lightweight(function: Function) -> Function:
    """Mark a function that does so little work that XLA should not optimise it. A CPU then compiles it sooner."""
    _LIGHTWEIGHT.add(function)
    return function


def run_on_device(
    function: Callable[..., Any], statics: Statics, precision: str, *arguments: Any, devices: Devices = ()
) -> Any:
    """Return `function(*statics, *arguments)` as arrays that stay on the device. Any thread may call this.

    With several `devices`, each holds a copy of the arguments and of the result, and `function` may shard its work.
    """
    leaves, structure = jax.tree.flatten(arguments)
    with jax.enable_x64(precision == "float64"):
        leaves = [_cast(precision, leaf) for leaf in leaves]
        shapes = tuple((leaf.shape, leaf.dtype) for leaf in leaves)
        program = _program(function, statics, precision, structure, shapes, devices or (default_device(),))
        if len(devices) < 2:
            return execute(program.get(), leaves)
        with _SHARDED_RUN:
            return execute(program.get(), [_replicated(leaf, devices) for leaf in leaves])


def run(function: Callable[..., Any], statics: Statics, precision: str, *arguments: Any) -> Any:
    """Return `function(*statics, *arguments)` as NumPy arrays."""
    return to_host(run_on_device(function, statics, precision, *arguments))


def execute(program: jax.stages.Compiled, leaves: list[Any]) -> Any:
    """Run a compiled program and wait for it. All compiled work passes through here."""
    return jax.block_until_ready(program(*leaves))


def to_host(tree: Any) -> Any:
    """Return a pytree's arrays as NumPy's. All results reach the host through here."""
    return jax.tree.map(np.asarray, tree)


def to_device(tree: Any, precision: str, devices: Devices = ()) -> Any:
    """Move arguments to the device once, for programs that take them again and again."""
    with jax.enable_x64(precision == "float64"):
        tree = jax.tree.map(functools.partial(_cast, precision), tree)
        if len(devices) > 1:
            return jax.tree.map(lambda leaf: _replicated(leaf, devices), tree)
        return jax.device_put(tree, devices[0] if devices else default_device())


def sharding(devices: Devices, first_axis: bool) -> NamedSharding:
    """Return the layout in which devices share an array's first axis, or else each hold all of it."""
    return NamedSharding(Mesh(np.array(devices), ("split",)), PartitionSpec(*["split"] * first_axis))


def one_blas_thread() -> Any:
    """Return a context for small factorisations side by side, which BLAS's own threads can slow a hundredfold."""
    return _thread_pools().limit(limits=1, user_api="blas")


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    cache.load_lapack(default_device())
    return ThreadpoolController()


def _cast(precision: str, leaf: Any) -> Any:
    array = leaf if isinstance(leaf, jax.Array) else np.asarray(leaf)
    return array.astype(precision) if array.dtype.kind == "f" and array.dtype != precision else array


def _replicated(leaf: Any, devices: Devices) -> jax.Array:
    """Every host has the whole of a NumPy leaf, and gives it to its own devices."""
    if isinstance(leaf, jax.Array):
        return leaf
    return jax.make_array_from_callback(leaf.shape, sharding(devices, False), leaf.__getitem__)


class _Program:
    """A function bound to its statics and shapes. The first thread that needs it compiles it, or finds it on disk."""

    def __init__(
        self, function: Any, statics: Statics, precision: str, structure: Any, shapes: Any, devices: Devices
    ) -> None:
        self.function, self.statics, self.precision = function, statics, precision
        self.structure, self.shapes, self.devices = structure, shapes, devices
        self._lock = threading.Lock()
        self._compiled: jax.stages.Compiled | None = None

    def get(self) -> jax.stages.Compiled:
        with self._lock:
            if self._compiled is None:
                self._compiled = self._find() if len(self.devices) == 1 else self._compile(self._lower("sharded"))
            return self._compiled

    def flat(self, *leaves: Any) -> Any:
        """Call the function on the leaves of its arguments."""
        return self.function(*self.statics, *jax.tree.unflatten(self.structure, leaves))

    def _find(self) -> jax.stages.Compiled:
        device, by_source = self.devices[0], None
        if provenance.source_is_trusted():
            call = (_describe((self.function, *self.statics)), self.precision, self.structure, self.shapes)
            by_source = cache.key_by_source(repr(call), device)
            if found := cache.load(by_source, device):
                return found

        # A CPU executable that came from JAX's own cache serialises without its code. A new name misses that cache.
        name = f"program_{secrets.token_hex(8)}"
        lowered = self._lower(name)
        text = lowered.as_text().replace(name, "program")
        if "callback" in text:  # The text does not say what a call back to Python does.
            return self._compile(lowered)
        by_text = cache.key_by_text(f"{self._options} {self.shapes} {lowered.out_tree} {text}", device)
        if (program := cache.load(by_text, device)) is None:
            program = self._compile(lowered)
            cache.store(by_text, program, "@lapack_" in text)
        if by_source:
            cache.copy(by_text, by_source)
        return program

    def _lower(self, name: str) -> jax.stages.Lowered:
        def named(*leaves: Any) -> Any:
            return self.flat(*leaves)

        named.__name__ = name
        layout = sharding(self.devices, False) if len(self.devices) > 1 else None
        leaves = [jax.ShapeDtypeStruct(*shape, sharding=layout) for shape in self.shapes]
        place = contextlib.nullcontext() if layout else jax.default_device(self.devices[0])
        # An accelerator would otherwise round float32 to three digits or fewer in the products of a user's model.
        with TRACING, place, jax.default_matmul_precision("highest"):
            return jax.jit(named, out_shardings=layout, keep_unused=True).lower(*leaves)

    def _compile(self, lowered: jax.stages.Lowered) -> jax.stages.Compiled:
        return lowered.compile(self._options)

    @property
    def _options(self) -> dict[str, Any] | None:
        if self.devices[0].platform != "cpu":
            return None
        optimise = _LIGHTWEIGHT.isdisjoint((self.function, *self.statics))
        # Level 1 compiles about a seventh sooner than the default, and samples as fast.
        return _CPU_OPTIONS | {"xla_backend_optimization_level": int(optimise)}


_program = functools.lru_cache(cache.MAX_PROGRAMS)(_Program)


def _describe(static: Any) -> Any:
    """Describe a static argument in a way that another process would repeat, which rules out addresses.

    A closure gets a random description, since its name does not say what it holds. It is never found by source.
    """
    if isinstance(static, functools.partial):
        return _describe((static.func, static.args, tuple(static.keywords.items())))
    if dataclasses.is_dataclass(static):
        return type(static).__name__, _describe(
            tuple(getattr(static, each.name) for each in dataclasses.fields(static))
        )
    if isinstance(static, tuple):
        return type(static).__name__, *map(_describe, static)
    if "<" not in getattr(static, "__qualname__", "<") and not hasattr(static, "__self__"):
        return f"{static.__module__}.{static.__qualname__}"
    return secrets.token_hex() if callable(static) else repr(static)
