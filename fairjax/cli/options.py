"""Option values that commands share."""

import re
from collections.abc import Sequence
from pathlib import Path

from fairjax.errors import InputError

DISTANCES_HELP = "The legs' distances, for a file that has none: swim=1.5km,bike=40km,run=10km."


def pairs(text: str, option: str, example: str) -> dict[str, str]:
    """`a=1,b=2` as a dictionary. A comma starts a new pair only before a name, so values may hold commas."""
    found: dict[str, str] = {}
    for part in re.split(r"[,;\s](?=\s*[^\W\d][\w.]*\s*=)", text.strip(" ,")):
        name, _, value = (piece.strip(" ,") for piece in part.partition("="))
        if not name or not value or name.lower() in found:
            raise InputError(f"{option} takes NAME=VALUE with each name once, as in {example}; got {text!r}.")
        found[name.lower()] = value
    return found


def distances(text: str) -> dict[str, str]:
    """The value of --distances."""
    return pairs(text, "--distances", "swim=1.5km,bike=40km,run=10km")


def check_output(path: Path, inputs: Sequence[Path]) -> None:
    """Refuse, before any work is done, to write over an input or into a missing folder."""
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise InputError(f"{path} is an input, so it will not be overwritten. Choose another name.")
