"""The sexes and age bands that the reference knows, and which of them a subset or a row names."""

import math
from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Integers
from fairjax.errors import InputError
from fairjax.reading.cells import people, vocabulary
from fairjax.reading.subsets import Subset, age_range, texts
from fairjax.report.text import listed

SEXES = {"F": "women", "M": "men"}
# The least and the most years of each band.
BANDS = {f"{low}-{high}": (low, high) for low, high in [(18, 24), *((age, age + 4) for age in range(25, 85, 5))]}
_COLUMNS = {"sex": "sex", "age group": "age_group"}


class Selection(NamedTuple):
    """The groups that a subset pools, as `key` names them, with the `subset` in standard spelling and in `words`."""

    groups: list[str]
    subset: dict[str, list[str]]
    words: str


def key(sex: str, band: str) -> str:
    """Name a group, as in `F 40-44`. Either part may be empty, which stands for everyone."""
    return f"{sex} {band}".strip() or "all"


def column_of(name: object) -> str | None:
    """Return `sex` or `age_group` if a subset's column is that one, and otherwise None."""
    words = vocabulary.plain(name)
    return _COLUMNS.get(vocabulary.LABELS.get(words, words))


def spelt_out(subset: Subset) -> Subset:
    """Put `sex` and `age_group` in place of a column of divisions such as `F40-44`, where they choose the same rows."""
    for name, values in subset.items():
        if vocabulary.heading(str(name)) not in vocabulary.DIVISIONS:
            continue
        rest = {other: subset[other] for other in subset if other != name}
        given, pairs = {*map(column_of, rest)}, {*map(people.sex_and_band, texts(values))}
        sexes, bands = (sorted({pair[part] for pair in pairs}) for part in (0, 1))
        # Women of one band with men of another are no group of the reference.
        whole = len(pairs) == len(sexes) * len(bands) and (all(sexes) or not any(sexes))
        if pairs and whole and all(bands) and "age_group" not in given:
            return rest | ({"sex": sexes} if all(sexes) and "sex" not in given else {}) | {"age_group": bands}
    return subset


def of_rows(frame: pd.DataFrame) -> tuple[Integers, Integers]:
    """Return each row's place [row] in `SEXES` and in `BANDS`, or -1. A row's ages must lie within one band."""

    def band(cell: object) -> int:
        low, high = age_range(str(cell))
        return next((i for i, (least, most) in enumerate(BANDS.values()) if least <= low <= high <= most), -1)

    def places(column: str, place: Any) -> Integers:
        if column not in frame:
            return np.full(len(frame), -1)
        codes, distinct = pd.factorize(frame[column])
        return np.array([*map(place, distinct), -1])[codes]

    return places("sex", lambda cell: [*SEXES].index(cell) if cell in SEXES else -1), places("age_group", band)


def select(subset: Subset, known: Collection[str]) -> Selection:
    """Return the groups that a subset by `sex` and `age_group` names, all of which must be `known`."""
    chosen: dict[str, list[str]] = {}
    for name, values in subset.items():
        if (column := column_of(name)) is None:
            raise InputError(f"The reference fit has groups by sex and age_group. A subset by {name!r} needs results.")
        if column in chosen:
            raise InputError(f"The subset gives {column} twice. List its values under one name.")
        chosen[column] = texts(values)
        if not chosen[column]:
            raise InputError(f"The subset gives no value for {name}.")

    named = {*map(_sex, chosen.get("sex", ()))}
    sex = named.pop() if len(named) == 1 else ""
    there = [band for band in BANDS if key(sex, band) in known]
    wanted = {band for text in chosen.get("age_group", ()) for band in _bands(text, there, sex)}
    bands = [band for band in BANDS if band in wanted]
    standard = {"sex": [sex] if sex else [*SEXES], "age_group": bands}
    words = SEXES.get(sex, "men and women") + (f" aged {listed(_joined(bands))}" if bands else "")
    return Selection([key(sex, band) for band in bands or [""]], {name: standard[name] for name in chosen}, words)


def _sex(text: str) -> str:
    if (sex := vocabulary.SEXES.get(vocabulary.plain(text))) not in SEXES:
        raise InputError(f"The reference fit has no sex {text!r}. It has {listed([*SEXES])}.")
    return str(sex)


def _bands(text: str, there: Sequence[str], sex: str) -> list[str]:
    """Return the bands, among those that are `there`, that make up an age group exactly."""
    low, high = age_range(text)
    inside = [band for band in there if low <= BANDS[band][0] and BANDS[band][1] <= high]
    if inside and _joined(inside) == [f"{low}-{BANDS[inside[-1]][1] if math.isinf(high) else high}"]:
        return inside
    raise InputError(
        f"The reference fit has no age group {text!r}{f' of {SEXES[sex]}' if sex else ''}. It has "
        f"{', '.join(there)}, and neighbours together, such as 40-49 or 60+."
    )


def _joined(bands: Sequence[str]) -> list[str]:
    """Write each run of neighbouring bands as one range."""
    runs: list[tuple[int, int]] = []
    for low, high in map(BANDS.__getitem__, bands):
        runs.append((runs.pop()[0] if runs and runs[-1][1] + 1 == low else low, high))
    return [f"{low}-{high}" for low, high in runs]
