"""The files of triathlon results that a command names."""

from pathlib import Path

import pandas as pd

from fairjax.cli import options
from fairjax.errors import InputError
from fairjax.files import require_distinct, short_names
from fairjax.reading import Hints, leg_names, open_legs, require_distances
from fairjax.reading.subsets import Subset


def read_files(files: list[Path], distances: list[str], subset: Subset | None, hints: Hints) -> pd.DataFrame:
    """The files as one frame. Each --distances goes to the next file that lacks them, or a single one to all."""
    require_distinct(files)
    courses = list(map(options.distances, distances))
    opened = [open_legs(file, [leg for course in courses for leg in course], hints) for file in files]
    lacking = [index for index, legs in enumerate(opened) if legs.lacks_distances]
    takers = lacking or list(range(len(files)))
    if len(distances) not in (0, 1, len(takers)):
        raise InputError(
            f"--distances is given {len(distances)} times, but {len(lacking)} of the files lack distances."
        )
    given = dict(zip(takers, courses * len(takers), strict=False))
    frames = [legs.tidy(given.get(index, {}), subset) for index, legs in enumerate(opened)]

    legs = leg_names(frames[0])
    for file, frame in zip(files, frames, strict=True):
        require_distances(frame)
        if set(leg_names(frame)) != set(legs):
            raise InputError(
                f"{file} has the legs {', '.join(leg_names(frame))}, but {files[0]} has {', '.join(legs)}."
            )
    if len(files) > 1:  # no two files share a race
        names = [file.stem for file in files]
        for frame, name in zip(frames, names if len(set(names)) == len(names) else short_names(files), strict=True):
            frame["race"] = name + (" " + frame["race"].astype("str").fillna("") if "race" in frame else "")
    results = pd.concat(frames, ignore_index=True)
    results.attrs["source"] = ", ".join(file.name for file in files) if len(files) < 4 else f"{len(files)} files"
    return results
