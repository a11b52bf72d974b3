"""One or more files or frames, as the tidy rows of each group."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from fairjax.effects import observations
from fairjax.effects.observations import Columns
from fairjax.errors import InputError
from fairjax.files import require_distinct, short_names
from fairjax.reading import Hints
from fairjax.reading.tables import named

MAX_GROUPS = 50


def read_groups(results: Any, columns: Columns, by: str | None, hints: Hints) -> tuple[dict[str, pd.DataFrame], str]:
    """Each group's tidy rows, in order of first appearance, and what to call their source. With no `by`, one group."""
    sources = list(results) if isinstance(results, list | tuple) else [results]
    if not sources or not all(isinstance(source, str | os.PathLike | pd.DataFrame) for source in sources):
        raise InputError("The results must be a DataFrame or a file, or a list of them.")
    require_distinct([source for source in sources if not isinstance(source, pd.DataFrame)])

    frames = [observations.tidy(source, columns, None if by == "file" else by, hints)[1] for source in sources]
    files = [Path(s.attrs.get("source", "") if isinstance(s, pd.DataFrame) else s).name for s in sources]
    names = _names(files, sources)
    if by == "file":
        return _limited(dict(zip(names, frames, strict=True)), by), ""
    if len(frames) > 1:
        frames = [
            frame.set_axis(frame.index.astype(str) + f" of {name}") for name, frame in zip(names, frames, strict=True)
        ]
    whole, called = pd.concat(frames), ", ".join(filter(None, files)) if len(files) < 4 else f"{len(files)} files"
    return {"": whole} if by is None else _split(whole, by), called


def _names(files: Sequence[str], sources: Sequence[Any]) -> list[str]:
    """The files' stems, or where those clash their paths; a frame with no source gets its number."""
    stems = [Path(file.removesuffix(".gz")).stem or str(number) for number, file in enumerate(files, 1)]
    paths = short_names(
        [str(number) if isinstance(each, pd.DataFrame) else each for number, each in enumerate(sources, 1)]
    )
    return stems if len(set(map(named.key, stems))) == len(stems) else paths


def _split(frame: pd.DataFrame, by: str) -> dict[str, pd.DataFrame]:
    if (missing := frame["group"].isna().to_numpy()).any():
        first = frame.index[missing][0]
        logging.getLogger("fairjax").warning("Set aside %s rows with no %s, first row %s.", missing.sum(), by, first)
        frame = frame[~missing]
    codes, names = named.levels(frame["group"], by)
    return {name: frame[codes == code] for name, code in _limited({names[c]: c for c in pd.unique(codes)}, by).items()}


def _limited(groups: dict[str, Any], by: str) -> dict[str, Any]:
    if not 2 <= len(groups) <= MAX_GROUPS:
        raise InputError(f"A comparison takes 2 to {MAX_GROUPS} groups, and grouping by {by} makes {len(groups):,}.")
    return groups
