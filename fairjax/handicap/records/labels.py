"""What to call each runner, so that no two have one label."""

import logging
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Integers
from fairjax.handicap.records import identities, races, runners
from fairjax.handicap.records.aliases import Aliases
from fairjax.reading import groups
from fairjax.reading.cells import names
from fairjax.strings import TEXT


def named(
    table: pd.DataFrame, held: int, rows: pd.DataFrame, runner: Integers, aliases: Aliases, dated: bool
) -> tuple[pd.DataFrame, list[tuple[str, int]]]:
    """Label the runners after the first `held`, each as first plainly spelt in the `rows` of `runner` [row].

    Returns:
        The table of runners with its names, and pairs of a key and a runner for the other names that runners go by:
        the label of a namesake, and another name under the same id.
    """
    spelt, keys = rows["name"].array, rows["key"].array
    first, filled = np.full(len(table), -1), np.flatnonzero(spelt != "")[::-1]
    first[runner[filled]] = filled
    # A name as it is spoken is better than one in capitals, or with the surname first.
    plain = filled[~np.asarray(pd.Series(spelt).str.contains(r"^[^a-z]*$|,", na=False), bool)[filled]]
    first[runner[plain]] = plain
    new = table.iloc[held:]
    labels = pd.Series(runners.joined(spelt, runners.blank(1)).take(first[held:]), new.index)
    labels = labels.mask(labels == "", new["id"])
    _log_forms(spelt, keys, first[runner])
    if aliases.spellings:
        labels = new["key"].map(aliases.spellings).astype(TEXT).fillna(labels)

    renamed = (keys != "") & (keys != table["key"].array.take(runner))
    others = list(dict.fromkeys(zip(keys[renamed], runner[renamed].tolist(), strict=True)))
    table["name"] = runners.joined(table["name"].array[:held], labels.array)
    # Runners who share a key or a label are found by the first new runner who has it.
    by_key, by_label = (identities.positions(table[c].array, table[c].array[held:]) for c in ("key", "name"))
    group = np.where((table["key"] != "").to_numpy() & (by_key >= 0), by_key, by_label)
    shared = (group >= 0) & (np.bincount(group + 1)[group + 1] > 1)
    shared |= (by_label >= 0) & (np.bincount(by_label + 1)[by_label + 1] > 1)
    if shared.any():
        numbers, longer = map(list, zip(*_told_apart(table, group, shared, held, dated), strict=True))
        taken = table["name"].drop(numbers)
        longer = races.unique(longer, taken[taken.str.contains("(", regex=False, na=False) | taken.isin(longer)])
        table.loc[numbers, "name"] = longer
        pairs = zip(names.keys(longer), table["key"].array[numbers], numbers, strict=True)
        others += [(key, number) for key, own, number in pairs if key != own]
    return table, others


def _told_apart(table: pd.DataFrame, group: Integers, shared: Any, held: int, dated: bool) -> Iterator[tuple[int, str]]:
    """Yield each new runner in the mask `shared`, with a label that adds what tells them from their `group`."""
    records = table[shared].to_dict("index")
    for members in groups.members(group, shared).values():
        details = [_details(records[number], dated) for number in members]
        kinds = [kind for kind in zip(*details, strict=True) if len(set(kind)) > 1]
        kinds = next(([kind] for kind in kinds if len(set(kind) - {""}) == len(members)), kinds)
        for place, number in enumerate(members.tolist()):
            if number >= held:
                detail = ", ".join(kind[place] for kind in kinds if kind[place]) or str(place + 1)
                yield number, f"{records[number]['name']} ({detail})"


def _details(runner: dict[str, Any], dated: bool) -> tuple[str, ...]:
    born = runner["born"]
    age = "" if np.isnan(born) else f"born about {int(born)}" if dated else f"aged about {int(-born)}"
    return runner["id"] and f"id {runner['id']}", runner["sex"], runner["club"], age


def _log_forms(spelt: Any, keys: Any, first: Integers) -> None:
    """Say which spellings were taken as one, given the `first` row [row] of each row's runner that has a name."""
    rows = np.flatnonzero((first >= 0) & (spelt != spelt.take(first)))
    if len(rows := rows[keys[rows] == keys[first[rows]]]):
        logging.getLogger("fairjax").info(
            "Names that differ only in case or form, or by an alias, were taken as one runner, such as %r and %r (%s "
            "in all).",
            *(spelt[first[rows[0]]], spelt[rows[0]], len(spelt[rows].unique())),
        )
