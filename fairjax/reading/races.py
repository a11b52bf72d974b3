"""Several tables of results as one tidy frame, in which no two tables share a race."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import vocabulary
from fairjax.reading.sources import Resolved, distinct_names, joint_name
from fairjax.reading.subsets import Subset
from fairjax.reading.tables import named
from fairjax.reading.tables.checks import require_distances
from fairjax.reading.tables.legs import Legs
from fairjax.reading.tables.tidy import leg_names
from fairjax.strings import TEXT

# A slash between digits, as in a date or in 1/2, sets no series apart.
_SERIES = re.compile(r"([^/]+)/(?<!\d/(?=\d))")


def triathlons(
    tables: Sequence[Legs], sources: Sequence[Resolved], courses: Sequence[Mapping[str, str]], subset: Subset | None
) -> pd.DataFrame:
    """Tidy several tables of the same legs, and join them.

    Args:
        tables: The tables, whose columns are known and whose times are still to be read.
        sources: Where each table came from.
        courses: The legs' distances. Each course goes to the next table that lacks them, or a single one to all such.
        subset: The rows that the distances are for.
    """
    lacking = [index for index, table in enumerate(tables) if table.lacks_distances]
    receivers = lacking or list(range(len(tables)))
    if len(courses) not in (0, 1, len(receivers)):
        raise InputError(
            f"`distances=...` is given {len(courses)} times, but {len(lacking)} of the files lack distances."
        )
    given = dict(zip(receivers, list(courses) * len(receivers), strict=False))
    frames = [table.tidy(given.get(index, {}), subset) for index, table in enumerate(tables)]

    legs = leg_names(frames[0])
    for table, frame in zip(tables, frames, strict=True):
        require_distances(frame, optional=True)
        if set(leg_names(frame)) != set(legs):
            raise InputError(
                f"{table.source} has the legs {', '.join(leg_names(frame))}, but {tables[0].source} has "
                f"{', '.join(legs)}."
            )
    return join(frames, sources)


def join(frames: Sequence[pd.DataFrame], sources: Sequence[Resolved]) -> pd.DataFrame:
    """Concatenate a tidy frame for each source. With several, the source's name goes before each row's `race`."""
    if len(frames) > 1:
        names = distinct_names(sources)
        # A longer name would spoil the series that a slash in it shows.
        if any("/" in name or _has_slash(frame) for frame, name in zip(frames, names, strict=True)):
            frames = [frame.assign(series=series_of(frame).array) for frame in frames]
        frames = [
            frame.assign(race=name + (" " + frame["race"].astype(TEXT).fillna("") if "race" in frame else ""))
            for frame, name in zip(frames, names, strict=True)
        ]
    results = pd.concat(frames, ignore_index=True)
    results.attrs = {"source": name} if (name := joint_name(sources)) else {}
    return results


def series_of(frame: pd.DataFrame) -> pd.Series:
    """Return each row's series: from a column `series`, else what comes before a slash in its `race`, else ""."""
    codes, races = pd.factorize(frame["race"]) if "race" in frame else (np.full(len(frame), -1), [])
    found = [match[1].strip() if (match := _SERIES.match(str(race))) else "" for race in races]
    series = pd.Series(pd.array([*found, ""], dtype=TEXT).take(codes), frame.index)
    for header, cells in frame.items():
        if vocabulary.heading(str(header)) == "series":
            series = series.where(pd.isna(stated := named.labels(cells)), stated)
    return series


def _has_slash(frame: pd.DataFrame) -> bool:
    return "race" in frame and any("/" in str(race) for race in frame["race"].unique())
