"""The library's messages, with the keywords that they name turned into the command line's flags."""

import ast
import contextlib
import logging
import re
import shlex
import warnings
from collections.abc import Iterator
from typing import Any

# Keywords whose flag has another name.
_FLAGS = {
    "columns": "column",
    "covariates": "covariate",
    "cutoffs": "cutoff",
    "laps": "lap",
    "longest": "max",
    "population": "fit",
    "priors": "prior",
    "quantiles": "quantile",
    "shortest": "min",
    "subset": "only",
}
# Functions that a flag stands for.
_CALLS = {"pacing.review": "--review"}

# A message quotes the user's own text as `repr` does. A quote that follows a letter is an apostrophe.
_QUOTED = r"""(?<!\w)(?:'(?:[^'\\\n]|\\.)*'|"(?:[^"\\\n]|\\.)*")"""
_QUOTED_OR_CODE = re.compile(rf"""{_QUOTED}|`((?:{_QUOTED}|[^`'"\n])+)`""")


def with_flags(message: str) -> str:
    """Rewrite the keywords in a message, which `fairjax.errors` describes, and leave the user's quoted text alone."""
    return _QUOTED_OR_CODE.sub(lambda match: (match[1] and _as_flags(match[1])) or match[0], message)


@contextlib.contextmanager
def rewriting(log: logging.Logger) -> Iterator[None]:
    """Apply `with_flags` to every note in this log, and to every warning that is shown, within the block."""

    def rewrite(record: logging.LogRecord) -> bool:
        record.msg, record.args = with_flags(record.getMessage()), None
        return True

    def show(message: Warning | str, *details: Any, **named: Any) -> None:
        show_as_before(with_flags(str(message)), *details, **named)

    show_as_before = warnings.showwarning
    log.addFilter(rewrite)
    warnings.showwarning = show
    try:
        yield
    finally:
        warnings.showwarning = show_as_before
        log.removeFilter(rewrite)


def _as_flags(code: str) -> str:
    """Return the flags for keyword arguments, or for a call that has some. Any other text gives an empty string."""
    try:
        call: Any = ast.parse(f"call({code})", mode="eval").body
        if call.args:
            (call,) = call.args
        flags = [_as_flag(keyword.arg, ast.literal_eval(keyword.value)) for keyword in call.keywords]
    except (SyntaxError, ValueError, TypeError, AttributeError):
        return ""
    return " ".join(flags) or _CALLS.get(ast.unparse(call.func), "")


def _as_flag(keyword: str, value: object) -> str:
    """Return one keyword argument as it is typed in a shell."""
    name = _FLAGS.get(keyword, keyword.replace("_", "-"))
    if value is False:
        return f"--no-{name}"
    if value is True or value is ...:
        return f"--{name}"
    if isinstance(value, dict):
        value = ",".join(f"{key}={item}" for key, item in value.items())
    return f"--{name} {shlex.quote(str(value))}"
