"""The races in a tidy frame that an audit takes, one by one, and what to call them."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePath
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading import require_distances, subsets
from fairjax.reading.cells import vocabulary
from fairjax.reading.sources import file_name
from fairjax.report.text import listed
from fairjax.triathlon.hierarchical import identity
from fairjax.triathlon.hierarchical.cleaning import MIN_FINISHERS

# Each race is fitted alone, and more than this would not be read side by side.
MOST_RACES = 25
_SEXES = {"F": "women", "M": "men", "X": "non-binary athletes"}
_FILE = re.compile(r"(.+?)(\.[A-Za-z]{2,7})(\.gz)?")


class Edition(NamedTuple):
    """One race: its `name`, which has its `year` if that is known and may be empty, and its rows of the results."""

    name: str
    year: int | None
    frame: pd.DataFrame


def split(frame: pd.DataFrame, subset: subsets.Subset) -> list[Edition]:
    """Find the races with enough finishers in the `subset`, in order of year if every one has a year.

    A lone race keeps the whole frame, so that its audit accounts for every row.
    """
    require_distances(frame, optional=True)
    race, identities = identity.identify(frame)
    finishers = np.bincount(race, subsets.matches(frame, subset) & frame["status"].isin(["finished"]).to_numpy())
    wanted = np.flatnonzero(finishers >= MIN_FINISHERS)
    if len(wanted) > MOST_RACES:
        raise InputError(
            f"An audit takes one race, or compares up to {MOST_RACES}, and these results hold {len(wanted):,}, such as "
            f'{identities[wanted[0]].name!r}. Choose one with `subset={{"race": "NAME"}}`.'
        )
    if len(wanted) < 2:
        index = int(finishers.argmax())
        return [Edition(_name(frame[race == index], identities[index].year), identities[index].year, frame)]

    parts = [frame[race == index] for index in wanted]
    years = [identities[index].year for index in wanted]
    names = [_name(part, year) for part, year in zip(parts, years, strict=True)]
    if "" in names or len(set(names)) < len(names):  # which only their distances tell apart
        names = [identities[index].name for index in wanted]
    seen: Counter[str] = Counter()
    editions = []
    for name, year, part in zip(names, years, parts, strict=True):
        seen[name] += 1
        editions.append(Edition(name + f" ({seen[name]})" * (seen[name] > 1), year, part))
    return editions if None in years else sorted(editions, key=lambda edition: edition.year or 0)


def _name(rows: pd.DataFrame, year: int | None) -> str:
    """Name a race by its column `race` or `event`, or else by its file, and add its year."""
    stated = [rows[column].dropna().unique() for column in ("race", "event") if column in rows]
    names = [str(values[0]).strip() for values in stated if len(values)]
    file = _FILE.fullmatch(PurePath(file_name(rows)).name)
    name = names[0] if names else file[1] if file else ""
    name = f"race {name}" if name.isdigit() and name != str(year) else name
    return name if year is None or str(year) in name else f"{name} {year}".strip()


def event(editions: Sequence[Edition]) -> str | None:
    """Return the name that the races share, less their years, or None unless they are different years of one event."""
    names = {edition.name.replace(str(edition.year), "").strip(" _-/.,") for edition in editions}
    years = {edition.year for edition in editions} - {None}
    return names.pop() if len(names) == 1 and len(years) == len(editions) else None


def title(editions: Sequence[Edition], subset: subsets.Subset, name: str | None = None) -> str:
    """Name the races, their years and the `subset`, as in `Bay Triathlon 2025, women`. It is empty if none is known.

    A `name` stands in place of the races' own, and of their years.
    """
    if name is None and len(editions) > 1 and (shared := event(editions)) is not None:
        years = [str(edition.year) for edition in editions]
        name = f"{shared} {listed(years) if len(years) < 4 else f'{years[0]} to {years[-1]}'}".strip()
    if name is None:
        name = listed([edition.name for edition in editions]) if len(editions) < 4 else f"{len(editions)} races"
    groups = [_group(column, values) for column, values in subset.items()]
    return ", ".join(filter(None, [name, *groups]))


def _group(column: str, values: str | Sequence[str]) -> str:
    """Put one column of a subset in words. One that chooses the race has none, since the race is named already."""
    words = vocabulary.plain(column)
    role = vocabulary.LABELS.get(words, words)
    texts = subsets.texts(values)
    if role == "sex":
        return listed([*dict.fromkeys(_SEXES.get(vocabulary.SEXES.get(vocabulary.plain(t), ""), t) for t in texts)])
    return "" if role in ("race", "year") else f"{words} {listed(texts)}"
