"""What a run was asked and what it logged, and the page that `--report` makes of them."""

from __future__ import annotations

import dataclasses
import functools
import hashlib
import logging
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING

import fairjax
from fairjax.cli import wording

if TYPE_CHECKING:
    from fairjax.report.page import Page


class Run(logging.Handler):
    """Keeps a run's arguments and messages."""

    def __init__(self, arguments: list[str]) -> None:
        super().__init__()
        self.arguments, self.messages = arguments, list[str]()
        self.before_updates: int | None = None

    def emit(self, record: logging.LogRecord) -> None:
        self.messages.append(record.getMessage())


def forget_last_update() -> None:
    """Keep only the messages from before the first call, so that a watched race's report tells of one update."""
    run = _run()
    run.messages = run.messages[: run.before_updates]
    run.before_updates = len(run.messages)


def _run() -> Run:
    return next(handler for handler in logging.getLogger("fairjax").handlers if isinstance(handler, Run))


def without_folders(text: str, arguments: Iterable[str]) -> str:
    """The text with each path among the arguments cut to its file's name, whichever slashes either is written with."""
    values = [argument.partition("=")[2] if argument.startswith("--") else argument for argument in arguments]
    for value in sorted(values, key=len, reverse=True):
        *folders, name = re.split(r"[/\\]+", value.rstrip("/\\"))
        if folders and _is_path(value):
            # Python writes a path without its `.` parts, with `~` expanded and, on Windows, with backslashes.
            for form in dict.fromkeys([value, str(Path(value).expanduser()), str(Path(value))]):
                pattern = r"[/\\]+".join(map(re.escape, re.split(r"[/\\]+", form.rstrip("/\\"))))
                text = re.sub(pattern, name, text)
    return text


def _is_path(value: str) -> bool:
    """Whether an argument with a slash is a path, and not a header such as `M/F`."""
    return bool(re.match(r"[A-Za-z]:[/\\]", value)) or Path(value).parent.is_dir() or value.startswith("~/")


def write(page: Page, path: Path, inputs: Iterable[Path | None]) -> None:
    """Write the page. It is made to be sent on, so it names files without the folders that they are in."""
    from fairjax.inference.cache import versions
    from fairjax.report.provenance import Provenance

    run = _run()
    public = functools.partial(without_folders, arguments=run.arguments)
    files = [file for file in inputs if file and file.is_file()]
    facts = [f"{file.name} has the SHA-256 {hashlib.sha256(file.read_bytes()).hexdigest()}." for file in files]
    facts.append(
        f"Made by fairjax {fairjax.__version__} with JAX {versions()['jax']}. "
        "The same files and versions give the same figures."
    )
    account = [public(message) for message in run.messages if not message.startswith("Wrote ")]
    command = shlex.join(["fairjax", *map(public, run.arguments)])
    details, checks, lists = map(wording.for_command, (page.details, page.checks, page.lists))
    dataclasses.replace(page, details=details, checks=checks, lists=lists).write(
        path, Provenance(account, facts, command)
    )
    logging.getLogger("fairjax").info("Wrote the report to %s.", path)
