"""Compile a function once, and keep the executable in memory and on disk.

JAX's own persistent cache is keyed by the lowered program, so a hit still pays for importing the samplers and for
tracing, which together take longer than the rest of a fit. This one is keyed by what the program is made from.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import platform
import secrets
import threading
from collections.abc import Callable, Hashable
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np
from jax.experimental import serialize_executable
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.typing import NDArray

import fairjax
from fairjax.devices import default_device
from fairjax.files import cache_folder, replacing

_MAX_PROGRAMS = 200
# Programs run side by side, so XLA need not split their loops as well. If it does while every core is busy, its unrun
# tasks pile up, and in jaxlib 0.10 a matrix product that meets a full queue gives wrong numbers.
_CPU_OPTIONS: dict[str, Any] = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


# One thread compiles a program that several want. Programs on several devices run in turn, as their collectives must.
_COMPILING, _SPLITTING = threading.Lock(), threading.Lock()


class Split(NamedTuple):
    """Devices, and the axis along which they share each leaf of a program's arguments; None for a copy each."""

    devices: tuple[Any, ...]
    axes: tuple[int | None, ...]

    def sharding(self, axis: int | None) -> NamedSharding:
        spec = () if axis is None else (*[None] * axis, "split")
        return NamedSharding(Mesh(np.array(self.devices), ("split",)), PartitionSpec(*spec))

    def place(self, leaf: Any, axis: int | None) -> jax.Array:
        """Every host has the whole leaf, and gives its own devices their parts."""
        return jax.make_array_from_callback(leaf.shape, self.sharding(axis), leaf.__getitem__)


def compiled(
    function: Callable[..., Any], statics: tuple[Hashable, ...], precision: str, *like: Any, split: Split | None = None
) -> Any:
    """`function(*statics, ...)`, compiled for arguments shaped `like` these, with floats in `precision`.

    What comes back takes and returns NumPy pytrees, and may be called from any thread.
    """

    cast = functools.partial(_cast, precision)
    leaves, structure = jax.tree.flatten(jax.tree.map(cast, like))
    shapes = tuple((leaf.shape, leaf.dtype.name) for leaf in leaves)
    with _COMPILING, jax.enable_x64(precision == "float64"):
        program = _program(function, statics, precision, structure, shapes, default_device(), split)

    def call(*arguments: Any) -> Any:
        with jax.enable_x64(precision == "float64"):
            arguments = jax.tree.map(cast, arguments)
            if split is None:
                return jax.tree.map(np.asarray, program(*arguments))
            with _SPLITTING:
                parts = map(split.place, jax.tree.leaves(arguments), split.axes)
                return jax.tree.map(np.asarray, program(*jax.tree.unflatten(structure, parts)))

    return call


def run(function: Callable[..., Any], statics: tuple[Hashable, ...], precision: str, *arguments: Any) -> Any:
    """Compile, or find the compiled program, and call it."""
    return compiled(function, statics, precision, *arguments)(*arguments)


def placed(tree: Any, precision: str) -> Any:
    """Arguments moved to the device once, for a program that takes them again and again."""
    with jax.enable_x64(precision == "float64"):
        return jax.device_put(jax.tree.map(functools.partial(_cast, precision), tree), default_device())


def one_blas_thread() -> Any:
    """A context for running small factorisations side by side, which BLAS's own threads can slow a hundredfold."""
    return _thread_pools().limit(limits=1, user_api="blas")


@functools.cache
def _thread_pools() -> Any:
    from threadpoolctl import ThreadpoolController

    _load_solvers(default_device())
    return ThreadpoolController()


def bucket(size: int, least: int = 1) -> int:
    """The next size that recurs: a multiple of `least`, and less than an eighth larger where that allows."""
    step = max(least, 2 ** max(size.bit_length() - 4, 0))
    return -(-size // step) * step


def padded(array: NDArray[Any], least: int = 1, fill: float = 0) -> NDArray[Any]:
    """An array with its first axis filled out to a `bucket`."""
    more = np.full((bucket(len(array), least) - len(array), *array.shape[1:]), fill, array.dtype)
    return np.concatenate([array, more])


def _cast(precision: str, leaf: Any) -> Any:
    array = leaf if isinstance(leaf, jax.Array) else np.asarray(leaf)
    return array.astype(precision) if array.dtype.kind == "f" and array.dtype != precision else array


@functools.cache
def versions() -> dict[str, str]:
    """The versions of everything that decides a fit's draws."""
    libraries = {name: metadata.version(name) for name in ("jax", "jaxlib", "blackjax", "numpyro", "numpy")}
    return {"fairjax": fairjax.__version__, "python": platform.python_version(), **libraries}


@functools.lru_cache(_MAX_PROGRAMS)
def _program(
    function: Callable[..., Any],
    statics: tuple[Hashable, ...],
    precision: str,
    structure: Any,
    shapes: Any,
    device: Any,
    split: Split | None,
) -> jax.stages.Compiled:
    path = None if split else _path((function, *statics), f"{precision} {structure} {shapes}", device)
    if path is not None:
        # Whatever is wrong with a stored program, compiling it again is the remedy.
        with contextlib.suppress(Exception):
            (executable, inputs, outputs), factorises = pickle.loads(path.read_bytes())
            if factorises:
                _load_solvers(device)
            return serialize_executable.deserialize_and_load(executable, inputs, outputs, device.client, [device])

    shardings = map(split.sharding, split.axes) if split else [None] * len(shapes)
    leaves = [jax.ShapeDtypeStruct(*shape, sharding=each) for shape, each in zip(shapes, shardings, strict=True)]

    def bound(*arguments: Any) -> Any:
        return function(*statics, *arguments)

    # A CPU executable that came from JAX's own cache serialises without its code. A new name misses that cache.
    bound.__name__ = function.__name__ + (f"_{secrets.token_hex(8)}" if path else "")
    lowered = jax.jit(bound, out_shardings=split and split.sharding(None)).lower(*jax.tree.unflatten(structure, leaves))
    program = lowered.compile(_CPU_OPTIONS if device.platform == "cpu" else None)
    if path is not None:
        with contextlib.suppress(OSError, ValueError, NotImplementedError):
            _store(path, pickle.dumps((serialize_executable.serialize(program), "@lapack_" in lowered.as_text())))
    return program


@functools.cache
def _load_solvers(device: Any) -> None:
    """JAX loads LAPACK when it lowers a call to it. A stored program that makes one would crash without this."""
    with jax.default_device(device):
        jax.jit(jax.lax.linalg.cholesky).lower(jax.ShapeDtypeStruct((2, 2), np.float32))


def _path(parts: tuple[Any, ...], signature: str, device: Any) -> Path | None:
    """Where a program is stored. None if the cache is off, or if the source hash does not cover the program."""
    names = [f"{getattr(part, '__module__', '')}.{getattr(part, '__qualname__', '<object>')}" for part in parts]
    if os.environ.get("FAIRJAX_CACHE") == "" or not all(
        name.startswith("fairjax.") and "<" not in name for name in names
    ):
        return None
    target = (device.id, device.device_kind, device.client.platform_version)
    key = hashlib.sha256(
        repr((names, signature, target, os.environ.get("XLA_FLAGS"), _installation())).encode()
    ).hexdigest()
    return cache_folder() / "programs" / f"{parts[0].__name__}-{key[:32]}.program"


@functools.cache
def _installation() -> str:
    """The package's source, its libraries and the processor's instruction sets."""
    source = hashlib.sha256()
    for file in sorted(Path(fairjax.__file__).parent.rglob("*.py")):
        source.update(file.read_bytes())
    instructions = np.show_config(mode="dicts")["SIMD Extensions"]
    return repr((source.hexdigest(), versions(), platform.system(), platform.machine(), instructions))


def _store(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with replacing(path) as scratch:
        scratch.write_bytes(content)
    for old in sorted(path.parent.glob("*-*.program"), key=lambda file: file.stat().st_mtime)[:-_MAX_PROGRAMS]:
        old.unlink()
