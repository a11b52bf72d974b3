"""Handing freed memory back to the system."""

import ctypes
import sys


def release() -> None:
    """Return what the C library holds free. glibc keeps each thread's largest use, which adds to a large fit's peak."""
    if sys.platform == "linux" and (trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        trim(0)
