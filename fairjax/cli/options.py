"""Options that commands share, and their values."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

import fairjax
from fairjax.errors import InputError

if TYPE_CHECKING:
    from fairjax.reading import Hints

DISTANCES_HELP = "The legs' distances, for a file that has none: swim=1.5km,bike=40km,run=10km."

Level = Annotated[float, Option(metavar="P", help="The probability inside each interval.")]
Seed = Annotated[int | None, Option(metavar="N", help="The random seed.  [default: 0]")]
Chains = Annotated[int | None, Option(metavar="N", help="Chains to run at once.  [default: 16 on a CPU]")]
Draws = Annotated[int | None, Option(metavar="N", help="Draws a chain.  [default: until converged]")]
Precision = Annotated[str | None, Option(metavar="NAME", help="float64, or float32 (the default on a TPU).")]
Save = Annotated[Path | None, Option(metavar="FILE.nc", help="Save the fit.")]
Saved = Annotated[Path | None, Option("--fit", metavar="FILE.nc", help="Answer from a saved fit.")]
Plots = Annotated[Path | None, Option(metavar="DIR", help="Write the plots to this folder, as PNG.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Anchor = Annotated[str | None, Option(metavar="LEG=DISTANCE", help="Fix one leg, as in run=10km.")]
Cutoff = Annotated[
    str | None,
    Option(
        metavar="WHAT=TIME,...",
        help="Time limits on a leg alone, from the start to a leg's end, or on the total: "
        "swim=1:10:00,bike_end=5h30m,total=8h30m. Add transitions=TIME for their mean time together.",
    ),
]
Criterion = Annotated[str, Option(metavar="sd|share|mean", help="What a fair course makes equal.")]
Only = Annotated[list[str] | None, Option(metavar="COLUMN=VALUE,...", help="Fit these rows alone, as in sex=F.")]
NoScreen = Annotated[bool, Option("--no-screen", help="Keep times that look impossible.")]
Backend = Annotated[str | None, Option(metavar="NAME", help="blackjax (the default) or numpyro.")]
Distance = Annotated[
    str | None, Option(metavar="LENGTH", help="The race's, as in 42.195km, if the file does not show it.")
]
Legs = Annotated[str | None, Option("--distances", metavar="LEG=DISTANCE,...", help=DISTANCES_HELP)]
Careers = Annotated[
    Path | None, Option(metavar="FILE", help="The athletes' earlier results, or a fit saved by fairjax handicap.")
]
Columns = Annotated[
    list[str] | None, Option("--column", metavar="WHAT=HEADER", help="Say what a column holds. May be repeated.")
]
TimeUnit = Annotated[str | None, Option(metavar="s|min|h", help="The unit of times that are bare numbers.")]
Layout = Annotated[
    str | None, Option(metavar="segment|elapsed|clock", help="Own times, running totals or times of day.")
]
Sheet = Annotated[str | None, Option(metavar="NAME", help="The sheet or table to read, if several hold results.")]
Encoding = Annotated[str | None, Option(metavar="NAME", help="A text file's, if it is misread, as in cp1250.")]
Report = Annotated[Path | None, Option(metavar="FILE.html", help="Write one page with the answer, plots and checks.")]
Metropolis = Annotated[str | None, Option(metavar="NAME", help="blackjax or numpyro.  [default: Metropolis]")]


def pairs(text: str, option: str, example: str) -> dict[str, str]:
    """`a=1,b=2` as a dictionary. A comma starts a new pair only before a name, so values may hold commas."""
    found: dict[str, str] = {}
    for part in re.split(r"[,;\s](?=\s*[^\W\d][\w.]*\s*=)", text.strip(" ,")):
        name, _, value = (piece.strip(" ,") for piece in part.partition("="))
        if not name or not value or name.lower() in found:
            raise InputError(f"{option} takes NAME=VALUE with each name once, as in {example}; got {text!r}.")
        found[name.lower()] = value
    return found


def labelled(texts: Sequence[str] | None, option: str, example: str) -> dict[str, str]:
    """Return the pairs of an option such as `--start`, whose names may begin with a digit or hold spaces."""
    found: dict[str, str] = {}
    for part in (part for text in texts or () for part in re.split(r"[,;](?=[^,;=]+=)", text.strip(" ,"))):
        name, _, value = (piece.strip() for piece in part.partition("="))
        if not name or not value or name in found:
            raise InputError(f"{option} takes NAME=TIME with each name once, as in {example}; got {part!r}.")
        found[name] = value
    return found


def careers(path: Path | None) -> Any:
    """Return the value of --careers: a saved handicap fit, or a table of results that has been read."""
    if path is None:
        return None
    return load(path, "handicap") if path.suffix.lower() == ".nc" else fairjax.pacing.read_careers(path)


def distances(text: str) -> dict[str, str]:
    """The value of --distances."""
    return pairs(text, "--distances", "swim=1.5km,bike=40km,run=10km")


def by_leg(text: str | None, option: str) -> dict[str, str] | None:
    """The value of an option such as --anchor."""
    return None if text is None else pairs(text, option, "run=10km")


def cutoff(text: str | None) -> dict[str, str] | None:
    """The value of --cutoff."""
    return None if text is None else pairs(text, "--cutoff", "swim=1:10:00,total=8h30m")


def subset(texts: Sequence[str] | None) -> dict[str, list[str]] | None:
    """The values of --only. A value with commas stands both for itself and for each of its parts."""
    chosen: dict[str, list[str]] = {}
    for name, values in (pair for text in texts or () for pair in pairs(text, "--only", "sex=F").items()):
        chosen.setdefault(name, []).extend(dict.fromkeys([values, *values.split(",")]))
    return chosen or None


def given(values: Mapping[str, Any]) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in values.items() if value is not None}


def load(path: Path, study: str) -> Any:
    """The value of --fit. A saved audit stands for its fit."""
    fit = fairjax.load(path)
    if not type(fit).__module__.startswith(f"fairjax.{study}."):
        raise InputError(f"{path} was saved by another command: it is not a fit of fairjax.{study}.")
    if study == "triathlon" and isinstance(fit, fairjax.triathlon.AuditComparison):
        raise InputError(f"{path} compares several races, each with its own fit. Save the audit of one, or a fair fit.")
    return fit.fit if study == "triathlon" and isinstance(fit, fairjax.triathlon.Audit) else fit


def refuse_fitting(files: Sequence[Path], settings: Mapping[str, Any]) -> None:
    """Refuse any files beside --fit, and any `settings`, which are the library's keywords for fitting."""
    named = [f"`{name}={'False' if value is False else '...'}`" for name, value in settings.items()]
    if extra := [*(repr(str(file)) for file in files), *named]:
        raise InputError(
            "--fit answers from a saved fit, so it takes no files and no options for fitting. Leave out "
            f"{', '.join(extra)}, or fit again without --fit."
        )


def hints(
    columns: Sequence[str] | None, time_unit: str | None, layout: str | None, sheet: str | None, encoding: str | None
) -> Hints:
    """The values of the options for reading. A header may hold commas, so a new pair starts only before WHAT=."""
    from fairjax.reading import Hints

    named: dict[str, list[str]] = {}
    for text in columns or ():
        for part in re.split(r",(?=[^,=]+=)", text) if text.count("=") > 1 else [text]:
            role, _, header = (piece.strip() for piece in part.partition("="))
            if not role or not header:
                raise InputError(f"--column takes WHAT=HEADER, as in swim=Lake or 21.1km=Bridge; got {text!r}.")
            named.setdefault(role.lower(), []).append(header)
    return Hints(columns=named, time_unit=time_unit, layout=layout, sheet=sheet, encoding=encoding)


def check_outputs(
    inputs: Sequence[Path | None],
    *,
    save: Path | None = None,
    report: Path | None = None,
    others: Sequence[Path | None] = (),
) -> None:
    """Refuse, before any work is done, to write over an input, into a missing folder, or under a name for results."""
    outputs = [path for path in (save, report, *others) if path]
    for path in outputs:
        if not path.parent.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {path.parent}.")
        if path.exists() and any(file and file.exists() and path.samefile(file) for file in inputs):
            raise InputError(f"{path} is an input, so it will not be overwritten. Choose another name.")
    if len({path.resolve() for path in outputs}) < len(outputs):
        raise InputError("Two outputs have the same name.")
    if save and save.suffix.lower() in (
        ".csv",
        ".tsv",
        ".txt",
        ".gz",
        ".xlsx",
        ".xlsm",
        ".xls",
        ".ods",
        ".parquet",
        ".pq",
    ):
        raise InputError(f"--save writes a netCDF file, and {save} is named like results. Use a name such as fit.nc.")
    if report and report.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"--report writes a web page, so name it as in report.html; got {report}.")
