"""Triathlon results, from a table of cells to the tidy frame."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading import subsets
from fairjax.reading.cells import durations, parsing, people, spreadsheet, statuses, vocabulary
from fairjax.reading.cells.units import parse_distance
from fairjax.reading.faults import FRAME, Faults
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import Hints
from fairjax.reading.table import without_other_rows
from fairjax.reading.tables import duplicates, formats, layouts, leg_layout, lengths, repairs
from fairjax.reading.tables.checks import check_speeds
from fairjax.reading.tables.columns import Column, candidates, meaning
from fairjax.reading.tables.layouts import Reading
from fairjax.reading.tables.tidy import arranged, leg_names, passed_through
from fairjax.strings import TEXT

NO_LEGS = (
    "found no header naming two or more legs. Head the time columns Swim, Bike and Run, or name them, as in "
    '`Hints(columns={"swim": "HEADER"})`. Name any other leg in `distances=...`, or give LEG_s beside LEG_km.'
)


def _others(named: Collection[str]) -> list[str]:
    return [leg for leg in named if vocabulary.plain(leg) not in vocabulary.LEGS]


def _legs(found: Collection[str], named: Collection[str]) -> list[str]:
    return leg_names([*found, *(f"{leg}_km" for leg in _others(named))])


def _distance(text: str) -> float:
    """Return a leg's km, or NaN for the word `none`."""
    return np.nan if str(text).strip().lower() == "none" else parse_distance(text)


def header(named: Collection[str], hints: Hints) -> Header:
    """Return the row that names two or more legs. `named` are legs that the user has given distances for."""

    def score(row: list[str]) -> float:
        found = candidates(row, _others(named), hints)
        return len(found) * (len(_legs(found, named)) > 1)

    def numeric(row: list[str]) -> set[int]:
        return {
            each.position for found in candidates(row, _others(named), hints).values() for each in found if each.unit
        }

    return Header(score, NO_LEGS, numeric)


class Legs:
    """A table whose columns are known. Its times are read by `tidy`, since the distances help to read them.

    `named` are legs that the vocabulary may lack. `stations` are all the legs of a race in which none needs a distance.
    """

    def __init__(
        self, table: pd.DataFrame, faults: Faults, named: Collection[str], hints: Hints, stations: Sequence[str] = ()
    ) -> None:
        named, self.stations = [*named, *stations], stations

        def known(role: str) -> bool:
            return bool(candidates([role], _others(named)) or ((found := meaning(role)) and found.name == "run_s"))

        source = faults.source
        hints.check(list(table.columns), source, known, "a leg, t1, t2, total, start, sex, status, race, bib, name")
        self.source, self.faults, self.hints = source, faults, hints
        self.found = candidates(list(table.columns), _others(named), hints)
        self.legs = list(stations) or _legs(self.found, named)
        if len(self.legs) < 2:
            raise InputError(f"{source}: {NO_LEGS}")
        self.table = without_other_rows(table, self.found[f"{self.legs[0]}_s"][0].position, faults)
        if stations:
            # A sum such as Run, beside Run 1 and Run 2, must not pass for a leg when the tidy frame is read again.
            sums = {
                column.position
                for leg in _legs(self.found, named)
                if leg not in stations
                for column in self.found[f"{leg}_s"]
            }
            self.table = self.table.set_axis(
                [f"{name} (subtotal)" if i in sums else name for i, name in enumerate(table)], axis="columns"
            )
        if self.table.empty:
            raise InputError(f"{source} has a header but no results.")
        names = [name for leg in self.legs if (name := f"{leg}_km") in self.found]
        self.taken = {name: duplicates.cells(self.table, name, self.found[name], faults) for name in names}
        self.km = {name[:-3]: parsing.kilometres(*self._cells(column)) for name, column in self.taken.items()}

    @property
    def lacks_distances(self) -> bool:
        """Whether some leg has none of its own."""
        return any(leg not in self.km or np.isnan(self.km[leg]).all() for leg in self.legs)

    def tidy(self, distances: Mapping[str, str], subset: subsets.Subset | None = None) -> pd.DataFrame:
        """Return the tidy frame. `distances` may repeat the table's own, but not contradict them.

        With a `subset`, they are given to its rows alone, so the other rows may be of another length.
        """
        table, source, taken = self.table, self.source, self.taken
        given = {vocabulary.LEGS.get(vocabulary.plain(leg), leg): _distance(text) for leg, text in distances.items()}
        km = self.km | {leg: np.full(len(table), size) for leg, size in given.items()}
        km = km or formats.standard_distances(table, self.legs, source)
        km |= {leg: np.full(len(table), np.nan) for leg in self.stations if leg not in km}
        parts, total, stated, reading = self._times(km)
        legs = [name for name in parts if name not in leg_layout.TRANSITIONS]
        for leg, size in given.items():
            if leg not in legs:
                raise InputError(
                    f"{source} has no times for {leg!r}; its legs are {', '.join(legs)}. See `Hints(columns=...)`."
                )
            if (
                leg in self.km
                and not np.isnan(size)
                and not np.allclose(self.km[leg][~np.isnan(self.km[leg])], size, rtol=0.01)
            ):
                raise InputError(
                    f"{source} gives its own {leg} distances, which are not all {size:g} km. Leave it out."
                )

        tidy: dict[str, Any] = {"status": self._status([parts[leg] for leg in legs], total, stated)}
        tidy |= {f"{name}_s": times for name, times in parts.items()} | {f"{leg}_km": km[leg] for leg in km}
        if total is not None:  # a time at the last mat is a total only for a finisher
            tidy["total_s"] = (
                total if reading.layout == "segment" else np.where(tidy["status"] == "finished", total, np.nan)
            )
        taken |= {name: self.found[name][0] for name in ("race", "bib", "name") if name in self.found}
        tidy |= {name: table.iloc[:, taken[name].position].array for name in ("race", "bib", "name") if name in taken}
        if "race" not in tidy and (races := repairs.sections(table, parts[legs[-1]])) is not None:
            tidy["race"] = races
        sexes, column = people.sexes(table, self.found.get("sex", []))
        if column:
            tidy["sex"], taken["sex"] = sexes, column
        # A division stays, as does a start.
        kept = {"start"} | ({"sex"} if column not in self.found.get("sex", []) else set())
        used = [column.position for name, column in taken.items() if name not in kept]
        frame = pd.DataFrame(passed_through(table, used, tidy) | tidy, copy=False)
        frame.attrs["source"] = source

        alike = [column for name in parts for column in self.found.get(f"{name}_s", [])]
        layouts.log_columns(table, source, taken, alike, reading, self.hints)
        self.faults.report()
        if supplied := [leg for leg in given if leg not in self.km and not np.isnan(given[leg])]:
            chosen = subsets.matches(frame, subset or {}, missing_ok=True)
            frame.loc[~chosen, [f"{leg}_km" for leg in supplied]] = np.nan
            lengths.require_one_course(frame[chosen], supplied, source)
        if source != FRAME or given:
            check_speeds(frame, source)
        return arranged(frame)

    def _cells(self, column: Column) -> tuple[pd.Series, Column, Faults]:
        return self.table.iloc[:, column.position], column, self.faults

    def _times(self, km: Mapping[str, Any]) -> tuple[dict[str, Any], Any, Any, Reading]:
        """Return each part's own seconds [row], the total, the stated statuses, and how the times were read."""
        table, source, faults, hints = self.table, self.source, self.faults, self.hints
        (first, second, *rest), columns, parts = self.legs, {}, {}
        for name in (name for name in (first, "t1", second, "t2", *rest) if f"{name}_s" in self.found):
            columns[name], parts[name] = duplicates.times(table, f"{name}_s", self.found[f"{name}_s"], hints, faults)
        totals = layouts.parse_totals(table, self.found.get("total_s", []), faults, hints)
        words = [times.words for times in (*parts.values(), *totals.values())]
        stated = statuses.stated(table, self.found.get("status", []), words, hints, faults)
        start, start_column = layouts.start_times(
            table, self.found.get("start_s", []), totals.values(), parts[first], faults, hints
        )
        faults.check()
        if not any(times.bare or columns[name].unit for name, times in parts.items()):
            for written in (times.values for times in totals.values() if not times.bare):
                spreadsheet.repair_legs([times.values for times in parts.values()], written, table.index, source)

        sheet = leg_layout.Sheet(parts, [*totals.values()], start, km)
        reading = leg_layout.choose(sheet, source, hints, all(column.unit for column in columns.values()))
        if reading is None:
            for name in (name for name, times in parts.items() if times.bare):
                cause = (
                    "no unit makes the speeds possible"
                    if km
                    else "a bare number needs a unit, or `distances=...` to tell it"
                )
                values, column, _ = self._cells(columns[name])
                faults.note_cells(
                    ~np.isnan(parts[name].values), values, column, f"{cause}. {durations.GIVE_UNIT}", True
                )
            faults.check()
            reading = Reading(hints.layout or "segment", None)
        elif reading.unit in (60, 3600):
            layouts.refuse_dotted(table, [*columns.values()], [*parts.values()], faults)
        if parts[first].bare and layouts.contradicted(table, columns[first], parts[first].seconds(reading.unit)):
            raise InputError(f"{source}: the legs' columns seem to hold speeds or paces, not times. Export the times.")
        if reading.layout == "clock":
            layouts.note_missing_starts(start, [*parts.values()], table.index, faults)

        own, total, total_from, holds = leg_layout.apply(sheet, reading)
        if reading.layout == "elapsed" and layouts.median(own[first]) > 4 * 3600 > layouts.median(own[second]):
            raise InputError(f"{source}: the times look like times of day. {layouts.GIVE_START}")
        repairs.repair(own, total, table.index, source, written=not any(column.unit for column in columns.values()))
        if not holds and reading.layout != "segment":
            raise InputError(
                f"{source}: the times do not rise from mat to mat to the total, so they are not {reading}."
            )
        if not leg_layout.transitions_are_short(own):
            raise InputError(
                f"{source}: the transitions take as long as the legs, so the columns may stand under the wrong "
                "headers. Check that the header has one cell for each column, or name them with `Hints(columns=...)`."
            )
        self.taken |= {f"{name}_s": column for name, column in columns.items()}
        self.taken |= {} if total_from is None else {"total_s": list(totals)[total_from]}
        self.taken |= {"start": start_column} if start_column and reading.layout == "clock" else {}
        self.taken |= {"status": self.found["status"][-1]} if "status" in self.found else {}
        layouts.forget_unused(totals, self.taken.values() if total_from is not None else totals, faults)
        return own, total, stated, reading

    def _status(self, legs: list[Floats], totals: Floats | None, stated: Any) -> Any:
        """Return what the table states, or else what the times show. A row that could not be read shows nothing."""
        status, unstated = stated.copy(), stated == statuses.UNSTATED
        if unstated.any():
            races = [pd.factorize(self._cells(column)[0])[0] for column in self.found.get("race", [])[:1]]
            # The finish is the last of these times that anyone in the race has.
            finished = np.zeros(len(status), bool)
            for timed in (~np.isnan(times) for times in (*legs, totals) if times is not None):
                used = pd.Series(timed).groupby(races[0]).transform("any") if races else timed.any()
                finished = np.where(used, timed, finished)
            shown = [finished, self.faults.rows(self.table.index), ~np.isnan(np.array(legs)).all(axis=0)]
            status[unstated] = np.select(shown, [statuses.FINISHED, statuses.UNKNOWN, statuses.DNF], statuses.DNS)[
                unstated
            ]
        status[status == statuses.RACING] = statuses.DNF
        return pd.array(statuses.NAMES, dtype=TEXT).take(status)
