"""Whether this process runs only the package's own code, so that its source identifies every compiled program."""

import threading

_trusted = threading.Event()


def trust_source() -> None:
    """Declare that no other code has run or will run. Only the command line can know that."""
    _trusted.set()


def distrust_source() -> None:
    """Withdraw `trust_source`. Call this before running a user's code."""
    _trusted.clear()


def source_is_trusted() -> bool:
    """Return whether `trust_source` holds."""
    return _trusted.is_set()
