"""Work side by side on the cores. It pays for work that leaves the interpreter, as XLA and NumPy do."""

import functools
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import jax

_NAME = "fairjax"


def cores() -> int:
    """Those that this process may use, which under a scheduler are fewer than the machine's."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@functools.cache
def _pool(process: int) -> ThreadPoolExecutor:
    """One for each process, since threads do not survive a fork."""
    return ThreadPoolExecutor(cores(), thread_name_prefix=_NAME)


def inside() -> bool:
    """Whether this is one of the pool's threads."""
    return threading.current_thread().name.startswith(_NAME)


def submit(function: Callable[..., Any], *arguments: Any) -> Future[Any]:
    """Start a call, on the caller's device. From one of the pool's threads it runs at once, or all could be waiting."""
    if inside():
        (done := Future[Any]()).set_result(function(*arguments))
        return done
    return _pool(os.getpid()).submit(jax.default_device(jax.default_device.value)(function), *arguments)


def in_threads(function: Callable[[Any], Any], items: Sequence[Any]) -> list[Any]:
    """Return `function` of each item, in order."""
    if len(items) == 1:
        return [function(items[0])]
    started = [submit(function, item) for item in items]
    try:
        return [each.result() for each in started]
    finally:
        for each in started:
            each.cancel()
