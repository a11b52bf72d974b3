"""Processes on several hosts: how they connect, exchange bytes however far apart they arrive, and leave.

A collective is no barrier for hosts that arrive far apart, since on CPU the first one times out after 30 s. So every
exchange first waits at the coordinator, which sets no time limit on a host that still sends heartbeats.
"""

import atexit
import contextlib
import ipaddress
import logging
import socket
import sys
import threading
from collections.abc import Iterator
from concurrent.futures import Future

import jax
import numpy as np

from fairjax.errors import InputError

# JAX ends every process once one has been silent for the first time, or has been exiting alone for the second.
HEARTBEAT_TIMEOUT_S, SHUTDOWN_TIMEOUT_S = 100, 30

_EXITING = -1  # An exiting process sends this in place of the size of a message.
_log = logging.getLogger("fairjax")
_out_of_step = threading.Event()


def connect(coordinator: str | None, processes: int | None, rank: int | None) -> None:
    """Start `jax.distributed` and the back end. JAX looks for a cluster only if no coordinator is given."""
    jax.distributed.initialize(
        coordinator,
        processes,
        rank,
        cluster_detection_method=None if coordinator is None else "deactivate",
        coordinator_bind_address=bind_address(coordinator) if coordinator and rank == 0 else None,
        heartbeat_timeout_seconds=HEARTBEAT_TIMEOUT_S,
        shutdown_timeout_seconds=SHUTDOWN_TIMEOUT_S,
    )
    # Starting the back end and the first collective both have time limits, so do them while the hosts are together.
    _exchange_sizes(0)
    atexit.register(_exit_together)


def bind_address(coordinator: str) -> str:
    """Return where process 0 must listen so that the others reach it at `coordinator`, which is `host:port`.

    That is the address itself, unless it is a name that only this host takes for loopback, as Debian does a host's own
    name. The interface at which the others arrive is then unknown, so it is all of them.
    """
    host, port = coordinator.rsplit(":", 1)
    if host.lower() == "localhost" or _is_address(host):
        return coordinator
    try:
        resolved = [entry[4][0] for entry in socket.getaddrinfo(host, None)]
    except OSError as error:
        raise ValueError(f"the coordinator's name {host!r} does not resolve") from error
    if not any(ipaddress.ip_address(address).is_loopback for address in resolved):
        return coordinator
    _log.warning("%s is loopback here, so process 0 listens on every interface. Give an IP address to pick one.", host)
    return f"[::]:{port}"


def _is_address(host: str) -> bool:
    try:
        ipaddress.ip_address(host.strip("[]"))
    except ValueError:
        return False
    return True


def all_gather(message: bytes) -> list[bytes]:
    """Return every process's message in order of rank, after waiting as long as the slowest one takes.

    Raises:
        InputError: Another process has exited or died.
    """
    from jax.experimental.multihost_utils import process_allgather

    _wait_interruptibly()
    sizes = _exchange_sizes(len(message))
    if exiting := np.flatnonzero(sizes == _EXITING).tolist():
        atexit.unregister(_exit_together)
        raise _lost(f"Process {', '.join(map(str, exiting))}")
    _out_of_step.clear()
    padded = np.frombuffer(message.ljust(max(sizes.max(), 1), b"\0"), np.uint8)
    return [row[:size].tobytes() for row, size in zip(process_allgather(padded), sizes, strict=True)]


@contextlib.contextmanager
def shared_work() -> Iterator[None]:
    """Mark work that the other processes wait for. If it fails, this one exits without them, which ends them too."""
    try:
        yield
    except BaseException:
        _out_of_step.set()
        raise


def _wait_for_all() -> None:
    from jax.experimental import multihost_utils

    try:
        with multihost_utils.live_devices(jax.devices()):
            pass
    except (multihost_utils.ProcessFailureError, jax.errors.JaxRuntimeError) as error:
        raise _lost("Another process") from error


def _wait_interruptibly() -> None:
    """Wait on another thread, since Python cannot act on Ctrl-C while its main thread is inside JAX."""
    arrived = Future[None]()

    def wait() -> None:
        try:
            _wait_for_all()
        except Exception as error:
            arrived.set_exception(error)
        else:
            arrived.set_result(None)

    threading.Thread(target=wait, daemon=True).start()
    arrived.result()


def _exchange_sizes(size: int) -> np.ndarray:
    from jax.experimental.multihost_utils import process_allgather

    return process_allgather(np.int32(size))


def _lost(who: str) -> InputError:
    return InputError(
        f"{who} ended before the work was finished; see its output. Run all the processes again, and a batch with an "
        "output folder goes on from its finished fits."
    )


def _exit_together() -> None:
    """Wait for the others to finish, as JAX's shutdown would abort them, and tell any that expect a message."""
    uncaught_error = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    if uncaught_error or _out_of_step.is_set() or not jax.distributed.is_initialized():
        return
    with contextlib.suppress(InputError):
        _wait_for_all()
        _exchange_sizes(_EXITING)
