"""The errors that a user can act on.

An error, a warning or a logged note names an option as Python between backticks: `model="published"`, `screen=False`,
`history=...` or `Hints(time_unit="h")`. The command line shows each as its own flag. The user's text, such as a header
or a cell, is quoted with `repr`, and is never rewritten.
"""

import difflib
from collections.abc import Collection


class InputError(ValueError):
    """The error that is raised for a file, table or option that cannot be used. Its message says what to do."""


class ConvergenceError(RuntimeError):
    """The error that is raised when you ask for an answer from a fit that did not converge."""


class ConvergenceWarning(UserWarning):
    """The warning that is given when sampling ends without passing its convergence checks."""


def require_choice(name: str, value: str, choices: Collection[str]) -> None:
    """Refuse a value that is not among the choices, and suggest the nearest if it looks misspelt."""
    if value not in choices:
        nearest = difflib.get_close_matches(str(value).lower(), list(choices), n=1, cutoff=0.75)
        hint = f" Did you mean {nearest[0]!r}?" if nearest else ""
        raise InputError(f"{name} must be one of {', '.join(choices)}; got {value!r}.{hint}")
