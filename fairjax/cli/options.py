"""Options that commands share, and their values."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from typer import Option

import fairjax
from fairjax.errors import InputError

DISTANCES_HELP = "The legs' distances, for a file that has none: swim=1.5km,bike=40km,run=10km."

Level = Annotated[float, Option(metavar="P", help="The probability inside each interval.")]
Seed = Annotated[int | None, Option(metavar="N", help="The random seed.  [default: 0]")]
Chains = Annotated[int | None, Option(metavar="N", help="Chains to run at once.  [default: 16]")]
Draws = Annotated[int | None, Option(metavar="N", help="Draws a chain.  [default: until converged]")]
Precision = Annotated[str | None, Option(metavar="NAME", help="float64 (the default) or float32.")]
Save = Annotated[Path | None, Option(metavar="FILE.nc", help="Save the fit.")]
Saved = Annotated[Path | None, Option("--fit", metavar="FILE.nc", help="Answer from a saved fit.")]
Plots = Annotated[Path | None, Option(metavar="DIR", help="Write the plots to this folder, as PNG.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Anchor = Annotated[str | None, Option(metavar="LEG=DISTANCE", help="Fix one leg, as in run=10km.")]
Criterion = Annotated[str, Option(metavar="sd|share|mean", help="What a fair course makes equal.")]
Only = Annotated[list[str] | None, Option(metavar="COLUMN=VALUE,...", help="Fit these rows alone, as in sex=F.")]
NoScreen = Annotated[bool, Option("--no-screen", help="Keep times that look impossible.")]
Backend = Annotated[str | None, Option(metavar="NAME", help="blackjax (the default) or numpyro.")]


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


def by_leg(text: str | None, option: str) -> dict[str, str] | None:
    """The value of an option such as --anchor."""
    return None if text is None else pairs(text, option, "run=10km")


def subset(texts: Sequence[str] | None) -> dict[str, list[str]] | None:
    """The values of --only. A value with commas stands both for itself and for each of its parts."""
    chosen: dict[str, list[str]] = {}
    for name, values in (pair for text in texts or () for pair in pairs(text, "--only", "sex=F").items()):
        chosen.setdefault(name, []).extend(dict.fromkeys([values, *values.split(",")]))
    return chosen or None


def load(path: Path, study: str) -> Any:
    """The value of --fit."""
    fit = fairjax.load(path)
    if not type(fit).__module__.startswith(f"fairjax.{study}."):
        raise InputError(f"{path} was saved by another command: it is not a fit of fairjax.{study}.")
    return fit


def check_output(path: Path | None, inputs: Sequence[Path]) -> None:
    """Refuse, before any work is done, to write over an input or into a missing folder."""
    if path is None:
        return
    if not path.parent.is_dir():
        raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
    if path.exists() and any(file.exists() and path.samefile(file) for file in inputs):
        raise InputError(f"{path} is an input, so it will not be overwritten. Choose another name.")


def check_save(path: Path | None, inputs: Sequence[Path]) -> None:
    """`check_output` for --save, which also refuses a name that results may have."""
    check_output(path, inputs)
    if path is not None and path.suffix.lower() in (".csv", ".tsv", ".txt", ".gz"):
        raise InputError(f"--save writes a netCDF file, and {path} is named like results. Use a name such as fit.nc.")
