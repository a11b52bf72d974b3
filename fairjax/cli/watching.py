"""Following a file that grows, and passing over it while it is half written."""

import contextlib
import logging
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from fairjax.errors import InputError

# A file is read once it has been the same for this many seconds, or for the second if it has lost lines.
_SETTLED_S, _SHRUNK_S = 0.3, 5.0
_TEXT = (".csv", ".tsv", ".txt")
_log = logging.getLogger("fairjax")


def watch(file: Path, update: Callable[[Path], None], pause: Callable[[float], None] = time.sleep) -> None:
    """Call `update` with a copy of the `file` whenever that has changed, until the user interrupts.

    An `InputError` leaves the outputs as they were, and is reported once. The next change is then tried afresh.
    """
    done: object = object()
    lines, ended_lines = 0, False
    _log.info("Watching %s. Stop with Ctrl-C.", file)
    with tempfile.TemporaryDirectory() as folder, _naming(copy := Path(folder) / file.name, file):
        try:
            while True:
                content = _read(file)
                pause(_SHRUNK_S if content != done and (content or b"").count(b"\n") < lines else _SETTLED_S)
                if content == done or content != _read(file):
                    continue
                done = content
                try:
                    if content is None:
                        raise InputError("It is missing or locked.")
                    whole = content.endswith((b"\n", b"\r", b"\n\0"))
                    # A time that is cut short, as 1:23 from 1:23:45, can still be read.
                    if ended_lines and not whole:
                        raise InputError("Its last line is cut short.")
                    copy.write_bytes(content)
                    update(copy)
                    _log.info("Updated at %s.", time.strftime("%H:%M:%S"))
                    if file.suffix.lower() in _TEXT:
                        lines, ended_lines = content.count(b"\n"), whole
                except InputError as error:
                    _log.warning("The outputs stay as they were until %s changes again. %s", file, error)
        except KeyboardInterrupt:
            _log.info("Stopped watching.")


@contextlib.contextmanager
def _naming(copy: Path, file: Path) -> Iterator[None]:
    """Make the log name the `file` wherever it would name its `copy`."""

    def rename(record: logging.LogRecord) -> bool:
        record.msg, record.args = record.getMessage().replace(str(copy), str(file)), None
        return True

    _log.addFilter(rename)
    try:
        yield
    finally:
        _log.removeFilter(rename)


def _read(file: Path) -> bytes | None:
    """Return a file's bytes, or None while it is being replaced or is locked."""
    try:
        return file.read_bytes()
    except OSError:
        return None
