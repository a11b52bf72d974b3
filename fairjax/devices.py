"""The devices and hosts that JAX finds, and what fairjax does with them."""

import threading
from typing import Any

import jax

from fairjax import cluster
from fairjax.errors import InputError

CPU_CHAINS, ACCELERATOR_CHAINS = 16, 256
_joined = threading.local()


def join(coordinator: str | None = None, processes: int | None = None, rank: int | None = None) -> None:
    """Work together with other processes, which must all make the same calls on the same data. Call this first.

    Under Slurm or on a TPU pod, JAX finds the arguments itself. Elsewhere give all three. This starts JAX's back
    end, and makes the process wait for the others when it exits.

    Args:
        coordinator: The `host:port` of process 0. It listens only there, unless the host is a name that process 0
            resolves to loopback, such as its own name on Debian. It then listens on every interface.
        processes: How many there are.
        rank: This one's number, from 0.
    """
    given = [value is not None for value in (coordinator, processes, rank)]
    if any(given) and not (all(given) and ":" in str(coordinator) and 0 <= (rank or 0) < (processes or 0)):
        raise InputError("Give the coordinator as host:port, the number of processes, and a rank below it; or none.")
    try:
        cluster.connect(coordinator, processes, rank)
    except (ValueError, RuntimeError) as error:
        raise InputError(
            f"Cannot join other processes ({error}). Join before any other use of JAX and, outside Slurm or a TPU pod, "
            "give the coordinator, the number of processes and the rank."
        ) from error
    _joined.yes = True


def hosts() -> tuple[int, int]:
    """This process's rank, and how many have joined. Any other thread than the one that joined works alone."""
    return (jax.process_index(), jax.process_count()) if hasattr(_joined, "yes") else (0, 1)


def default_device() -> Any:
    """The device that JAX would use in this thread."""
    chosen = jax.default_device.value
    return jax.local_devices(backend=chosen)[0] if chosen is None or isinstance(chosen, str) else chosen


def in_use() -> tuple[Any, ...]:
    """Return the JAX devices that chains and fits are spread over: all, unless `jax.default_device` chose one."""
    if jax.default_device.value is not None:
        return (default_device(),)
    return tuple(jax.devices() if hosts()[1] > 1 else jax.local_devices())


def on_cpu() -> bool:
    """Whether there is no accelerator in use."""
    return default_device().platform == "cpu"


def host_cpu() -> Any:
    """A context in which programs run on the host's CPU, which has float64 whatever the accelerator."""
    return jax.default_device(jax.local_devices(backend="cpu")[0])


def default_chains() -> int:
    """An accelerator takes no longer over hundreds than over a few."""
    return CPU_CHAINS if on_cpu() else ACCELERATOR_CHAINS


def default_precision() -> str:
    """A TPU has no float64."""
    return "float32" if default_device().platform == "tpu" else "float64"
