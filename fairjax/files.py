"""Writing a file whole or not at all, checking inputs, and where the cache lies."""

import os
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from fairjax.errors import InputError

PathLike = str | os.PathLike[str]


def cache_folder() -> Path:
    """The folder in `FAIRJAX_CACHE`, or else the user's own."""
    return Path(os.environ.get("FAIRJAX_CACHE") or platformdirs.user_cache_dir("fairjax", appauthor=False)).expanduser()


def require_distinct(paths: Sequence[PathLike]) -> None:
    """Refuse a list of inputs that names one file twice."""
    if len({Path(path).expanduser().resolve() for path in paths}) < len(paths):
        raise InputError("A file is named twice, which would count its results twice.")


def short_names(paths: Sequence[PathLike]) -> list[str]:
    """Each file's name, with only as many of its folders as it takes to tell the files apart."""
    parts = [Path(path).parts for path in paths]
    depths = range(1, max(map(len, parts)) + 1)
    depth = next((n for n in depths if len({each[-n:] for each in parts}) == len(parts)), depths[-1])
    return ["/".join(each[-depth:]) for each in parts]


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a scratch path beside `path`, which takes its place only if the block succeeds."""
    target = Path(path).expanduser().resolve()
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is not an ordinary file.")
    scratch = target.with_name(f".{secrets.token_hex(8)}{target.suffix}")
    try:
        scratch.touch(target.stat().st_mode if target.exists() else 0o666, exist_ok=False)
        try:
            yield scratch
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
