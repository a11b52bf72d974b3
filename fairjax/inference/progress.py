"""A progress bar on standard error, which appears only once a run has proved long."""

from __future__ import annotations

import threading
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    from rich.progress import Progress

_PATIENCE_S = 1.0


class ProgressBar:
    """Call `update` from any thread. Nothing is drawn unless standard error is a terminal or a notebook."""

    def __init__(self, enabled: bool) -> None:
        self._due = time.monotonic() + _PATIENCE_S if enabled else float("inf")
        self._bar: Progress | None = None
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._bar is not None:
            self._bar.stop()

    def update(self, stage: str, done: int, total: int) -> None:
        with self._lock:
            self._update(stage, done, total)

    def _update(self, stage: str, done: int, total: int) -> None:
        if self._bar is None:
            if time.monotonic() < self._due:
                return
            from rich.console import Console
            from rich.progress import Progress

            console = Console(stderr=True)
            hidden = not (console.is_terminal or console.is_jupyter)
            self._bar = Progress(console=console, transient=True, redirect_stdout=False, disable=hidden)
            self._bar.add_task(stage)
            self._bar.start()
        self._bar.update(self._bar.task_ids[0], description=stage, completed=done, total=total)
