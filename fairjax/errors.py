"""The errors that a user can act on."""

from collections.abc import Collection


class InputError(ValueError):
    """A file, table or option cannot be used. The message names the cause and the way out."""


class ConvergenceError(RuntimeError):
    """An answer was asked of a fit that did not converge."""


class ConvergenceWarning(UserWarning):
    """Sampling ended without passing its checks."""


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Refuse a value that is not among the choices."""
    if value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}.")
