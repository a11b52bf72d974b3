"""Several tables of results as one tidy frame, in which no two tables share a race."""

from collections.abc import Mapping, Sequence

import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.sources import Resolved, distinct_names, joint_name
from fairjax.reading.subsets import Subset
from fairjax.reading.tables.checks import require_distances
from fairjax.reading.tables.legs import Legs
from fairjax.reading.tables.tidy import leg_names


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
        require_distances(frame)
        if set(leg_names(frame)) != set(legs):
            raise InputError(
                f"{table.source} has the legs {', '.join(leg_names(frame))}, but {tables[0].source} has "
                f"{', '.join(legs)}."
            )
    return join(frames, sources)


def join(frames: Sequence[pd.DataFrame], sources: Sequence[Resolved]) -> pd.DataFrame:
    """Concatenate a tidy frame for each source. With several, the source's name goes before each row's `race`."""
    if len(frames) > 1:
        frames = [
            frame.assign(race=name + (" " + frame["race"].astype("str").fillna("") if "race" in frame else ""))
            for frame, name in zip(frames, distinct_names(sources), strict=True)
        ]
    results = pd.concat(frames, ignore_index=True)
    results.attrs = {"source": name} if (name := joint_name(sources)) else {}
    return results
