"""Compiled programs on disk.

A program is stored under a hash of its lowered text, which holds every operation and constant, so a hit is always the
program that was asked for. The command line runs no user code, and may also look a program up by the package's source,
which saves it from importing the samplers and tracing. Every file is signed, and is not opened unless that checks.
"""

import contextlib
import functools
import hashlib
import hmac
import os
import pickle
import platform
import re
import secrets
from importlib import metadata
from pathlib import Path
from typing import Any

import jax
import numpy as np
import platformdirs
from jax.experimental import serialize_executable

import fairjax
from fairjax.errors import InputError
from fairjax.files import cache_folder, replacing

MAX_PROGRAMS = 500
_LIBRARIES = ("jax", "jaxlib", "blackjax", "numpyro", "numpy")
# These shape a program while it is traced, besides those above.
_TRACED_LIBRARIES = ("optax", "scipy", "ml-dtypes")
_SIGNATURE_BYTES = 32


@functools.cache
def versions() -> dict[str, str]:
    """Return the versions of fairjax, Python and the libraries that decide a fit's draws."""
    libraries = {name: metadata.version(name) for name in _LIBRARIES}
    return {"fairjax": fairjax.__version__, "python": platform.python_version(), **libraries}


def key_by_text(lowered_text: str, device: Any) -> str:
    """Return the key of a lowered program on this device."""
    return _key(("text", lowered_text), device)


def key_by_source(description: str, device: Any) -> str:
    """Return the key of the program that the package's source makes of a described call on this device."""
    return _key(("source", description, _source()), device)


def load(key: str, device: Any) -> jax.stages.Compiled | None:
    """Return the program stored under a key, or None if it is missing, damaged or not signed by this user."""
    if os.environ.get("FAIRJAX_CACHE") == "":
        return None
    # Whatever is wrong with a stored program, compiling it again is the remedy.
    with contextlib.suppress(Exception):
        stored = _path(key).read_bytes()
        signature, content = stored[:_SIGNATURE_BYTES], stored[_SIGNATURE_BYTES:]
        if hmac.compare_digest(signature, _signature(key, content)):
            (executable, inputs, outputs), calls_lapack = pickle.loads(content)
            if calls_lapack:
                load_lapack(device)
            return serialize_executable.deserialize_and_load(executable, inputs, outputs, device.client, [device])
    return None


def store(key: str, program: jax.stages.Compiled, calls_lapack: bool) -> None:
    """Keep a program under a key, if it can be serialised and the folder can be written."""
    if os.environ.get("FAIRJAX_CACHE") == "":
        return
    with contextlib.suppress(OSError, ValueError, NotImplementedError, AttributeError, pickle.PicklingError):
        content, path = pickle.dumps((serialize_executable.serialize(program), calls_lapack)), _path(key)
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with replacing(path) as scratch:
            scratch.write_bytes(_signature(key, content) + content)
        for old in sorted(path.parent.glob("*.program"), key=lambda file: file.stat().st_mtime)[:-MAX_PROGRAMS]:
            old.unlink()


def copy(key: str, other: str) -> None:
    """Keep the program that is stored under `key` under the `other` key too."""
    with contextlib.suppress(OSError, InputError):
        stored = _path(key).read_bytes()
        content = stored[_SIGNATURE_BYTES:]
        if hmac.compare_digest(stored[:_SIGNATURE_BYTES], _signature(key, content)):
            with replacing(_path(other)) as scratch:
                scratch.write_bytes(_signature(other, content) + content)


@functools.cache
def load_lapack(device: Any) -> None:
    """Make JAX load LAPACK, which it does only on lowering a call to it. A stored program would crash without it."""
    with jax.default_device(device):
        jax.jit(jax.lax.linalg.cholesky).lower(jax.ShapeDtypeStruct((2, 2), np.float32))


def _path(key: str) -> Path:
    return cache_folder() / "programs" / f"{key}.program"


def _key(identity: tuple[str, ...], device: Any) -> str:
    target = (device.id, device.device_kind, device.client.platform_version, _processor())
    settings = sorted(
        item for item in os.environ.items() if re.match("(XLA|JAX|LIBTPU)_", item[0]) and "CACHE" not in item[0]
    )
    return hashlib.sha256(repr((identity, target, settings, versions())).encode()).hexdigest()[:40]


@functools.cache
def _processor() -> str:
    """Describe the processor, with every feature that Linux lists. Elsewhere programs stay with their machine."""
    with contextlib.suppress(OSError), Path("/proc/cpuinfo").open() as lines:
        return next((line for line in lines if line.startswith(("flags", "Features"))), repr(platform.uname()))
    return repr(platform.uname())


@functools.cache
def _source() -> str:
    """Hash the package's source, and list the versions of the libraries that it traces through."""
    digest = hashlib.sha256()
    for file in sorted(Path(fairjax.__file__).parent.rglob("*.py")):
        digest.update(file.read_bytes())
    return repr((digest.hexdigest(), [metadata.version(name) for name in _TRACED_LIBRARIES]))


def _signature(key: str, content: bytes) -> bytes:
    """Sign a program and the key that it is stored under."""
    return hmac.digest(
        _secret(platformdirs.user_state_path("fairjax", appauthor=False)), key.encode() + content, "sha256"
    )


@functools.cache
def _secret(folder: Path) -> bytes:
    """Return this user's signing secret, which is made on first use and kept outside the cache."""
    file = folder / "cache-secret"
    if not file.exists() or not file.stat().st_size:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        file.touch(0o600)
        with replacing(file) as scratch:
            scratch.write_bytes(secrets.token_bytes(_SIGNATURE_BYTES))
    return file.read_bytes()
