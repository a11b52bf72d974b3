"""A user's own model in a study: the file that it comes from, and the errors in it."""

import contextlib
import runpy
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from fairjax import provenance
from fairjax.errors import InputError


def load_model(reference: object, folder: Path) -> Any:
    """Run the Python file in `file.py:name`, counted from a folder, and return the model that it calls `name`."""
    file, _, name = str(reference).rpartition(":")
    if not file.endswith(".py"):
        raise InputError(
            f'model must name a Python file and a model in it, as in "model.py:regression"; got {reference!r}.'
        )
    if not (path := folder / Path(file).expanduser()).is_file():
        raise InputError(f"Cannot read {path}: there is no such file.")
    provenance.distrust_source()
    with explained(str(path)):
        model = runpy.run_path(str(path)).get(name)
    if model is None:
        raise InputError(f"{path} defines nothing called {name!r}.")
    return model


@contextlib.contextmanager
def explained(file: str) -> Iterator[None]:
    """Turn an exception in a user's code into an `InputError` that gives its last line in their file."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        where = f" at line {lines[-1]} of {file}" if lines else ""
        raise InputError(f"The model failed{where}: {type(error).__name__}: {error}") from error


def file_of(model: Any) -> str:
    """Return the file that defines a NumPyro function or a model's log-density, or "" if that is unknown."""
    return getattr(getattr(getattr(model, "log_density", model), "__code__", None), "co_filename", "")
