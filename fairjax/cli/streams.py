"""The process's text: UTF-8 whatever the locale, and a standard output whose failures are errors."""

import contextlib
import io
import os
import sys
from collections.abc import Iterator
from typing import Self

from fairjax.errors import InputError


def use_utf8() -> None:
    """Start again in Python's UTF-8 mode if an ASCII locale has spoilt the arguments, such as a name with an accent."""
    if sys.getfilesystemencoding() == "ascii" and not "".join(sys.argv).isascii():
        os.execv(sys.executable, [sys.executable, "-X", "utf8", "-m", "fairjax", *sys.argv[1:]])


class Output(io.TextIOWrapper):
    """Standard output. A write that fails, as on a full disk or a closed pipe, raises an `InputError` once."""

    @classmethod
    def opened(cls) -> Self:
        """The process's own, always buffered, since an unbuffered stream passes over a partial write in silence."""
        if sys.stdout is None:
            print("Error: Cannot write to standard output: it is closed.", file=sys.stderr)
            sys.exit(2)
        raw = io.FileIO(sys.stdout.fileno(), "w", closefd=False)
        return cls(io.BufferedWriter(raw), "utf-8", "replace", line_buffering=raw.isatty())

    def write(self, text: str) -> int:
        with self._reporting():
            super().write(text)
        return len(text)

    def flush(self) -> None:
        with self._reporting():
            super().flush()

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            # What is still buffered goes nowhere, or Python would try it again as it exits.
            os.dup2(os.open(os.devnull, os.O_WRONLY), self.fileno())
            raise InputError(f"Cannot write to standard output: {error.strerror}. The answer is incomplete.") from None
