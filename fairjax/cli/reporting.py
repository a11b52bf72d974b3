"""What a run was asked and what it logged, and the page that `--report` makes of them."""

import hashlib
import logging
import os
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import fairjax

if TYPE_CHECKING:
    from fairjax.report.page import Page


class Run(logging.Handler):
    """Keeps a run's arguments and messages."""

    def __init__(self, arguments: list[str]) -> None:
        super().__init__()
        self.arguments, self.messages = arguments, list[str]()

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def write(page: "Page", path: Path, inputs: Iterable[Path | None]) -> None:
    """Write the page. It is made to be sent on, so it names files without the folders that they are in."""
    from fairjax.inference.programs import versions
    from fairjax.report.page import write

    log = logging.getLogger("fairjax")
    run = next(handler for handler in log.handlers if isinstance(handler, Run))
    values = [argument.partition("=")[2] if argument.startswith("--") else argument for argument in run.arguments]
    private = {
        form: Path(value).name
        for value in values
        if os.sep in value and Path(value).parent.is_dir()
        for form in (value, str(Path(value)))
    }

    def public(text: str) -> str:
        for whole in sorted(private, key=len, reverse=True):
            text = text.replace(whole, private[whole])
        return text

    files = [file for file in inputs if file and file.is_file()]
    facts = [f"{file.name} has the SHA-256 {hashlib.sha256(file.read_bytes()).hexdigest()}." for file in files]
    facts.append(
        f"Made by fairjax {fairjax.__version__} with JAX {versions()['jax']}. "
        "The same files and versions give the same figures."
    )
    account = [public(message) for message in run.messages if not message.startswith("Wrote ")]
    write(page, path, account, shlex.join(["fairjax", *map(public, run.arguments)]), facts)
    log.info("Wrote the report to %s.", path)
