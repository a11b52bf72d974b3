"""Triathlon results, from a table of cells to the tidy frame."""

from collections.abc import Collection, Mapping
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.results import cells, durations, layouts, leg_layout, mending, people, vocabulary
from fairjax.results.checks import check_one_course, check_speeds
from fairjax.results.columns import Column, candidates, meaning, only
from fairjax.results.header import Header
from fairjax.results.hints import Hints
from fairjax.results.layouts import Reading
from fairjax.results.table import FRAME, without_other_rows
from fairjax.results.tidy import arranged, leg_names, passed_through
from fairjax.results.units import parse_distance

NO_LEGS = (
    "found no header naming two or more legs. Head the time columns Swim, Bike and Run, or name them, as in "
    "--column swim=HEADER. Name any other leg in --distances, or give LEG_s beside LEG_km."
)


def _others(named: Collection[str]) -> list[str]:
    return [leg for leg in named if vocabulary.plain(leg) not in vocabulary.LEGS]


def _legs(found: Collection[str], named: Collection[str]) -> list[str]:
    return leg_names([*found, *(f"{leg}_km" for leg in _others(named))])


def header(named: Collection[str], hints: Hints) -> Header:
    """The row that names two or more legs. `named` are legs that the user has given distances for."""

    def score(row: list[str]) -> float:
        found = candidates(row, _others(named), hints)
        return len(found) * (len(_legs(found, named)) > 1)

    def numeric(row: list[str]) -> set[int]:
        return {
            each.position for found in candidates(row, _others(named), hints).values() for each in found if each.unit
        }

    return Header(score, NO_LEGS, numeric)


class Legs:
    """A table whose columns are known. Its times are read by `tidy`, since the distances help to read them."""

    def __init__(self, table: pd.DataFrame, source: str, named: Collection[str], hints: Hints) -> None:
        def known(role: str) -> bool:
            return bool(candidates([role], _others(named)) or ((found := meaning(role)) and found.name == "run_s"))

        hints.check(list(table.columns), source, known, "a leg, t1, t2, total, start, sex, status, race, bib, name")
        self.source, self.hints = source, hints
        self.found = candidates(list(table.columns), _others(named), hints)
        self.legs = _legs(self.found, named)
        if len(self.legs) < 2:
            raise InputError(f"{source}: {NO_LEGS}")
        self.table = without_other_rows(table, self.found[f"{self.legs[0]}_s"][0].position, source)
        if self.table.empty:
            raise InputError(f"{source} has a header but no results.")
        self.taken = {name: self._only(name) for leg in self.legs if (name := f"{leg}_km") in self.found}
        self.km = {name[:-3]: cells.kilometres(*self._cells(column)) for name, column in self.taken.items()}

    @property
    def lacks_distances(self) -> bool:
        """Whether some leg has none of its own."""
        return any(leg not in self.km or np.isnan(self.km[leg]).all() for leg in self.legs)

    def tidy(self, distances: Mapping[str, str]) -> pd.DataFrame:
        """The tidy frame. `distances` may repeat the table's own, but not contradict them."""
        table, source, taken = self.table, self.source, self.taken
        given = {
            vocabulary.LEGS.get(vocabulary.plain(leg), leg): parse_distance(text) for leg, text in distances.items()
        }
        km = self.km | {leg: np.full(len(table), size) for leg, size in given.items()}
        parts, total, words, reading = self._times(km)
        legs = [name for name in parts if name not in leg_layout.TRANSITIONS]
        for leg, size in given.items():
            if leg not in legs:
                raise InputError(f"{source} has no times for {leg!r}; its legs are {', '.join(legs)}. See --column.")
            if leg in self.km and not np.allclose(self.km[leg][~np.isnan(self.km[leg])], size, rtol=0.01):
                raise InputError(
                    f"{source} gives its own {leg} distances, which are not all {size:g} km. Leave it out."
                )

        tidy: dict[str, Any] = {"status": self._status([parts[leg] for leg in legs], total, words)}
        tidy |= {f"{name}_s": times for name, times in parts.items()} | {f"{leg}_km": km[leg] for leg in km}
        if total is not None:  # a time at the last mat is a total only for a finisher
            tidy["total_s"] = (
                total if reading.layout == "segment" else np.where(tidy["status"] == "finished", total, np.nan)
            )
        taken |= {name: self.found[name][0] for name in ("race", "bib", "name") if name in self.found}
        tidy |= {name: table.iloc[:, taken[name].position].array for name in ("race", "bib", "name") if name in taken}
        if "race" not in tidy and (races := mending.sections(table, parts[legs[-1]])) is not None:
            tidy["race"] = races
        sexes, column = people.sexes(table, self.found.get("sex", []))
        if column:
            tidy["sex"], taken["sex"] = sexes, column
        # A division stays, as does a start.
        kept = {"start"} | ({"sex"} if column not in self.found.get("sex", []) else set())
        used = [column.position for name, column in taken.items() if name not in kept]
        frame = pd.DataFrame(passed_through(table, used, tidy) | tidy, copy=False)
        frame.attrs["source"] = source

        layouts.account(table, source, taken, reading, self.hints)
        for leg in given.keys() - self.km.keys():
            check_one_course(frame, leg, source)
        if source != FRAME or given:
            check_speeds(frame, source)
        return arranged(frame)

    def _only(self, name: str) -> Column:
        return only(name, self.found[name], self.source)

    def _cells(self, column: Column) -> tuple[pd.Series, Column, str]:
        return self.table.iloc[:, column.position], column, self.source

    def _times(self, km: Mapping[str, Any]) -> tuple[dict[str, Any], Any, list[Any], Reading]:
        """Each part's own seconds, the total, the status words among them, and how they were read."""
        table, source, hints, (first, second, *rest) = self.table, self.source, self.hints, self.legs
        columns = {
            name: self._only(f"{name}_s") for name in (first, "t1", second, "t2", *rest) if f"{name}_s" in self.found
        }
        parts = {name: durations.parse(*self._cells(column), hints.unit) for name, column in columns.items()}
        totals = layouts.parse_totals(table, self.found.get("total_s", []), source, hints)
        start, start_column = layouts.start_times(table, self.found.get("start_s", []), source, hints)
        sheet = leg_layout.Sheet(parts, [*totals.values()], start, km)
        reading = leg_layout.choose(sheet, source, hints, all(column.unit for column in columns.values()))
        if reading is None:
            for name in (name for name, times in parts.items() if times.bare):
                cause = (
                    "no unit makes the speeds possible"
                    if km
                    else "a bare number needs a unit, or --distances to tell it"
                )
                cells.refuse(
                    ~np.isnan(parts[name].values), *self._cells(columns[name]), f"{cause}. {durations.GIVE_UNIT}"
                )
            reading = Reading(hints.layout or "segment", None)
        elif reading.unit in (60, 3600):
            layouts.refuse_dotted(table, [*columns.values()], [*parts.values()], source)

        own, total, total_from, holds = leg_layout.apply(sheet, reading)
        if reading.layout == "elapsed" and layouts.median(own[first]) > 4 * 3600 > layouts.median(own[second]):
            raise InputError(f"{source}: the times look like times of day. {layouts.GIVE_START}")
        mending.mend(own, total, table.index, source, written=not any(column.unit for column in columns.values()))
        if not holds and reading.layout != "segment":
            raise InputError(
                f"{source}: the times do not rise from mat to mat to the total, so they are not {reading}."
            )
        if not leg_layout.transitions_are_short(own):
            raise InputError(
                f"{source}: the transitions take as long as the legs, so the columns may stand under the wrong "
                "headers. Check that the header has one cell for each column, or name them with --column."
            )
        self.taken |= {f"{name}_s": column for name, column in columns.items()}
        self.taken |= {} if total_from is None else {"total_s": list(totals)[total_from]}
        self.taken |= {"start": start_column} if start_column and reading.layout == "clock" else {}
        return own, total, [times.words for times in (*parts.values(), *totals.values())], reading

    def _status(self, legs: list[Any], totals: Any, words: list[Any]) -> Any:
        """The status column's word; else one standing in for a time or a place; else what the times show."""
        timed = ~np.isnan(legs)
        last = next(
            (times for times in (totals, *legs[::-1]) if times is not None and not np.isnan(times).all()), legs[0]
        )
        dns, dnf, finished = map(cells.STATUS_NAMES.index, ("dns", "dnf", "finished"))
        status = np.select([~np.isnan(last), timed.any(axis=0)], [finished, dnf], dns)
        stated = [*words, *cells.place_words(self.table)]
        if "status" in self.found:
            self.taken["status"] = self._only("status")
            stated.append(cells.statuses(*self._cells(self.taken["status"])))
        for codes in stated:
            np.copyto(status, codes, where=codes >= 0)
        return pd.array(cells.STATUS_NAMES, dtype="str").take(status)
