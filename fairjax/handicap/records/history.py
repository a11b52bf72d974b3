"""A club's history of results, from the files that its handicapper keeps."""

from __future__ import annotations

import dataclasses
import functools
import logging
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.handicap.records import entries, intake, races, review, runners
from fairjax.handicap.records.aliases import Aliases
from fairjax.handicap.records.numbered import Memory, Numbered
from fairjax.handicap.records.unsettled import Unsettled
from fairjax.inference.groups import Groups, Variable
from fairjax.reading.cells import names
from fairjax.reading.club.results import read_club
from fairjax.reading.faults import FRAME
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.sources import Sources

_OBSERVED = {"runner": "runner_of", "race": "race_of", "time_s": "time_s"}


class History(Numbered):
    """A club's `Numbered` results, which take later results and entries, and are saved with a fit."""

    @property
    def cautions(self) -> list[str]:
        """What limits the use of these results, in plain words."""
        return review.cautions(self, len(self._near_matches))

    def names_to_review(self) -> pd.DataFrame:
        """Return the near matches and the namesakes, with the columns `name`, `same_as`, `same`, `kind` and `note`.

        Once `same` says yes or no for the near matches, the table is a file of aliases.
        """
        return pd.concat([self._near_matches, review.namesakes(self)], ignore_index=True)

    def extended(self, times: Sources, *, aliases: Any = None, screen: bool = True, hints: Hints = NO_HINTS) -> History:
        """Return the history with later results after its own. Its runners and races keep their numbers and labels.

        Results that it holds are not added again. The arguments are those of `read_history`, and earlier aliases
        still apply.

        Raises:
            InputError: If a held result has changed, or the aliases make one runner of two.
        """
        history = intake.with_aliases(self, self.memory.aliases.plus(aliases))
        return History(
            **vars(intake.add(history, read_club(times, hints, later=True, day_first=self.memory.day_first), screen))
        )

    def entries(self, source: Any, hints: Hints = NO_HINTS) -> pd.DataFrame:
        """Return a row for each entry in a list or series of names, a table or a file, in the same order.

        The columns are the `name`; the `runner`, or -1 for a newcomer; the `race_name`; the held `race` of that name
        and date, or -1; the `event`, `year`, `km`, `climb_m`, `sex` and `age`; a newcomer's `declared_s` and
        `declared_km`; and a `note`. What is not given is empty or NaN. An age is the middle of what its cell allows.
        """
        return entries.match(self, source, hints)

    def to_groups(self) -> tuple[dict[str, dict[str, Variable]], dict[str, list[str]], dict[str, Any]]:
        """Return the groups of arrays, the labels of their axes, and the part of a fit's specification, to be saved."""
        tables = {"runner": self.runners, "race": self.races}
        kept = {f"runner_{c}": Variable(("runner",), self.runners[c].to_numpy()) for c in runners.NUMBERS}
        # As lines of UTF-8, which are far quicker to save than a million separate texts.
        for column in runners.TEXTS:
            if (self.runners[column] != "").any():
                lines = np.frombuffer("\n".join(self.runners[column].tolist()).encode(), np.uint8)
                kept[f"runner_{column}"] = Variable((f"{column}_byte",), lines)
        kept |= {f"race_{c}": Variable(("race",), self.races[c].to_numpy()) for c in races.NUMBERS}
        kept |= {f"race_{c}": Variable(("race",), np.array(self.races[c].tolist(), str)) for c in races.TEXTS[1:]}
        groups = {
            "observed_data": {name: Variable(("result",), self.results[c].to_numpy()) for c, name in _OBSERVED.items()},
            "constant_data": {f"{axis}_results": Variable((axis,), np.bincount(self.results[axis])) for axis in tables},
            "history": kept,
        }
        memory = vars(self.memory) | {"aliases": self.memory.aliases.pairs}
        coords = {axis: table["name"].tolist() for axis, table in tables.items()}
        return groups, coords, {"source": self.source, "rows": self.rows, "history": memory}

    @classmethod
    def from_groups(cls, groups: Groups, coords: Mapping[str, list[str]], spec: Mapping[str, Any]) -> History:
        """Give back what `to_groups` took. A fit that was saved with only its results has no dates, sexes or ages."""
        results = pd.DataFrame({column: groups["observed_data"][name][1] for column, name in _OBSERVED.items()})
        kept: dict[str, dict[str, Any]] = {"runner": {}, "race": {}}
        for name, (dims, values) in groups.get("history", {}).items():
            axis, _, column = name.partition("_")
            kept[axis][column] = values if dims == (axis,) else values.tobytes().decode().split("\n")
        if "history" not in groups:
            kept["runner"]["key"] = names.keys(coords["runner"])
        saved = dict(spec.get("history", {}))
        saved |= {name: tuple(map(tuple, saved.get(name, ()))) for name in ("aliases", "other_names")}
        saved |= {name: tuple(saved.get(name, ())) for name in ("empty_races", "cautions")}
        saved["set_aside"] = tuple(Unsettled(*each) for each in saved.get("set_aside", ()))
        saved["aliases"] = Aliases(saved["aliases"])
        tables = runners.table(coords["runner"], **kept["runner"]), races.table(coords["race"], **kept["race"])
        return cls(results, *tables, spec["source"], spec["rows"], Memory(**saved))

    @functools.cached_property
    def _near_matches(self) -> pd.DataFrame:
        return review.near_matches(self)


def read_history(times: Sources, *, aliases: Any = None, screen: bool = True, hints: Hints = NO_HINTS) -> History:
    """Read a club's results, and find which runner and race each belongs to.

    Args:
        times: A file, a folder, a workbook or a table, or a list of these whose rows are taken together.
        aliases: A file, a table or a dict that says which names are one person, and which are not.
        screen: Whether to set aside times over 4 times their race's median, or under a quarter of it.
        hints: Overrides for the reading.
    """
    memory, club = Memory(Aliases().plus(aliases)), read_club(times, hints)
    results = pd.DataFrame({"runner": np.zeros(0, int), "race": np.zeros(0, int), "time_s": np.zeros(0)})
    empty = Numbered(results, runners.table([]), races.table([]), "", {"read": 0, "used": 0, "set_aside": {}}, memory)
    history = intake.add(empty, club, screen)
    if len(history.races) < 2:
        raise InputError(
            f"{club.source} has only one race, {history.races['name'].iloc[0]!r}. It takes at least 2 races: give "
            "several files or a folder, or a table with a column of races."
        )
    spelt = (
        set(names.keys(club.results["runner"].dropna().unique()))
        if memory.aliases.pairs and "runner" in club.results
        else set()
    )
    if unused := [alias for alias, *_ in memory.aliases.pairs if names.keys([alias])[0] not in spelt]:
        logging.getLogger("fairjax").warning(
            "No result has these names from the aliases: %s.", ", ".join(map(repr, unused[:10]))
        )
    source = "" if club.source == FRAME else Path(club.source).absolute().name
    return History(**vars(dataclasses.replace(history, source=source)))
