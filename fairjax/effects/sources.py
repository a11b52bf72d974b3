"""One or more files or frames, as the tidy rows of each group."""

import logging
from typing import Any

import pandas as pd

from fairjax.effects import observations
from fairjax.effects.columns import Columns
from fairjax.errors import InputError
from fairjax.reading import Hints, Sources, sources
from fairjax.reading.tables import named

MAX_GROUPS = 50


def read_groups(
    results: Sources, columns: Columns, by: str | None, hints: Hints
) -> tuple[dict[str, pd.DataFrame], str]:
    """Read the results, and split them into the groups that are fitted apart.

    Args:
        results: A file or a table, or a list of them.
        columns: The column that has each role.
        by: The column that names the groups, or `file` for a group for each source. With None there is one group.
        hints: Overrides for the reading.

    Returns:
        Each group's tidy rows, in order of first appearance, and what to call their source.
    """
    given = sources.resolve_all(results)
    frames = [observations.tidy(source, columns, None if by == "file" else by, hints)[1] for source in given]
    if by == "file":
        return _limited(dict(zip(sources.distinct_names(given), frames, strict=True)), by), ""
    whole = sources.stack(frames, given)
    return {"": whole} if by is None else _split(whole, by), sources.joint_name(given)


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
