"""A running race's splits, from a table of cells to elapsed seconds at known distances."""

import logging
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.results import cells, checkpoints, durations, layouts, mending, people, split_layout, vocabulary
from fairjax.results.checkpoints import HALFWAY
from fairjax.results.columns import Column, meaning, only
from fairjax.results.header import Header
from fairjax.results.hints import Hints
from fairjax.results.table import FRAME, without_other_rows
from fairjax.results.tidy import passed_through
from fairjax.results.units import MARATHON_KM

MAX_MATS = 200
NO_MATS = (
    "found no header with a checkpoint's distance, such as 5km or 10 mi. If checkpoints are named by place, give "
    "each one's distance, as in --column 21.1km=Bridge."
)
GIVE_LENGTH = "Give the race's length with --distance (distance=)."
# A mat this near the race's length, as a share of it, is the finish: a marathon's may be headed 42km.
_AT_FINISH = 0.008


@dataclass(frozen=True)
class Splits:
    """The `table` as it came, and elapsed `seconds` [mat, runner] at rising `km`.

    `length` is the race's, if that is known; the last mat is then the finish. `halfway` says that a header named it.
    `ages` [2, runner] are the least and the most that each may be.
    """

    table: pd.DataFrame
    source: str
    km: Floats
    seconds: Floats
    length: float | None
    halfway: bool
    sex: Any
    ages: Floats | None
    taken: dict[str, Column]

    def tidy(self) -> pd.DataFrame:
        """Labels and other columns, then `sex` and `age` where known, then a column such as `5km` for each mat."""
        labels = {
            name: self.table.iloc[:, self.taken[name].position].array for name in ("bib", "name") if name in self.taken
        }
        tidy = {} if self.sex is None else {"sex": self.sex}
        tidy |= {} if self.ages is None else {"age": self.ages.mean(axis=0)}
        tidy |= {label(km): times for km, times in zip(self.km, self.seconds, strict=True)}
        kept = [
            name
            for name in ("sex", "age")
            if name in self.taken and (meaning(self.taken[name].header) or [""])[0] != name
        ]
        used = [column.position for name, column in self.taken.items() if name not in (*kept, "start")]
        frame = pd.DataFrame(labels | passed_through(self.table, used, labels | tidy) | tidy, copy=False)
        frame.attrs["source"] = self.source
        return frame

    def name(self, position: int) -> str:
        """A runner's bib and name or, with neither, their number in the table."""
        cells = [self.table.iloc[position, self.taken[name].position] for name in ("bib", "name") if name in self.taken]
        return " ".join(str(cell).strip()[:60] for cell in cells if pd.notna(cell)) or f"Runner {position + 1}"

    def disqualified(self) -> Any:
        """The rows with a word that says so, as their status or their place."""
        words = cells.place_words(self.table, {word for word, role in vocabulary.LABELS.items() if role == "status"})
        return np.any(
            [np.zeros(len(self.table), bool), *(codes == cells.STATUS_NAMES.index("dq") for codes in words)], axis=0
        )


def label(km: float) -> str:
    """A mat's tidy name."""
    return f"{km:.8g}km"


def header(hints: Hints) -> Header:
    """The row that names the most checkpoints."""

    def score(row: list[str]) -> float:
        mats, others = checkpoints.find(row, hints)
        # A title such as "Spring 10km" names no column.
        plainly = (
            any(not found.named for cell in row if (found := checkpoints.mat(cell))) or len(mats) + len(others) > 1
        )
        return (len(mats) + len(others) / 2) * bool(mats and (plainly or hints.columns))

    def numeric(row: list[str]) -> set[int]:
        return {column.position for columns in checkpoints.find(row, hints)[0].values() for column in columns}

    return Header(score, NO_MATS, numeric)


def from_table(
    table: pd.DataFrame, source: str, length: float | None, hints: Hints, expected: float | None = None
) -> Splits:
    """Read the splits of a race of this `length`. With none, the file may show it, or agree with one `expected`."""

    def known(role: str) -> bool:
        return any(checkpoints.find([role], Hints()))

    hints.check(list(table.columns), source, known, "a distance such as 10km, finish, start, sex, age")
    found, others = checkpoints.find(list(table.columns), hints)
    if not found:
        raise InputError(f"{source}: {NO_MATS}")
    if len(found) > MAX_MATS:
        raise InputError(f"{source} is over the limit of {MAX_MATS} checkpoints.")
    if halfway := HALFWAY in found:
        half = (length or expected or MARATHON_KM) / 2
        found.setdefault(next((km for km in found if abs(km - half) < 0.005 * half), half), found.pop(HALFWAY))
    mats = {km: only(label(km), found[km], source) for km in sorted(found)}
    names_first = "name" in others and others["name"][0].position == 0
    table = without_other_rows(table, next(iter(mats.values())).position, source, names_first)
    if table.empty:
        raise InputError(f"{source} has a header but no results.")

    km, times = (
        np.array([*mats]),
        [durations.parse(table.iloc[:, c.position], c, source, hints.unit) for c in mats.values()],
    )
    start, start_column = layouts.start_times(table, others.get("start_s", []), source, hints)
    reading = split_layout.choose(times, km, start, source, hints)
    if reading.unit in (60, 3600):
        layouts.refuse_dotted(table, [*mats.values()], times, source)
    seconds = split_layout.apply(times, start, reading)
    del times
    taken = {label(km): column for km, column in mats.items()}
    taken |= {"start": start_column} if start_column and reading.layout == "clock" else {}
    if length and km[-1] > length * (1 + _AT_FINISH):
        raise InputError(
            f"{source} has a checkpoint at {km[-1]:g} km, past the race's {length:g} km. Check --distance."
        )

    totals = layouts.parse_totals(table, others.get("total_s", []), source, hints)
    totals = {column: total for column, total in totals.items() if not np.isnan(total.values).all()}
    if length is None and expected and abs(km[-1] / expected - 1) < _AT_FINISH:
        length = km[-1]
    if totals and not (length and km[-1] > length * (1 - _AT_FINISH)):
        column, finish, length = _finish(totals, seconds, km, start, reading, source, length, expected)
        if km[-1] < length * (1 - _AT_FINISH):
            km, seconds, taken[label(length)] = np.append(km, length), np.vstack([seconds, finish]), column
    elif length and km[-1] < length * (1 - _AT_FINISH):
        km, seconds = np.append(km, length), np.vstack([seconds, np.full(len(table), np.nan)])
        taken |= {
            label(length): column
            for column in others.get("total_s", [])[:1]
            if table.iloc[:, column.position].isna().all()
        }
    if mending.sections(table, np.fmax.reduce(seconds)) is not None:
        raise InputError(f"{source} holds races of different lengths, one below the other. Save each as its own file.")

    (sex, sex_column), (age, age_column) = (
        people.sexes(table, others.get("sex", [])),
        people.ages(table, others.get("age", [])),
    )
    taken |= {name: column for name, column in (("sex", sex_column), ("age", age_column)) if column}
    taken |= {name: others[name][0] for name in ("bib", "name") if name in others}
    layouts.account(table, source, taken, reading, hints)
    return Splits(table, source, km, seconds, length and float(km[-1]), halfway, sex, age, taken)


def _finish(
    totals: dict[Column, durations.Times],
    seconds: Floats,
    km: Floats,
    start: Any,
    reading: layouts.Reading,
    source: str,
    length: float | None,
    expected: float | None,
) -> tuple[Column, Floats, float]:
    """The first column that can hold the finish, its elapsed seconds, and the race's length."""
    for column, total in totals.items():
        if found := split_layout.finish_times(total, seconds, km, start, reading, length):
            finish, suggested = found
            if length is None:
                length = split_layout.standard_length(km[-1], suggested, expected)
                if length is None:
                    raise InputError(f"{source}: the finish seems to lie at about {suggested:.0f} km. {GIVE_LENGTH}")
                if source != FRAME:
                    logging.getLogger("fairjax").info("%s: the finish times fit a race of %g km.", source, length)
            return column, finish, length
    raise InputError(
        f"{source}: the times under {next(iter(totals)).header!r} do not follow from the splits"
        f"{f' in a race of {length:g} km' if length else ''}. Check --distance, name the finish with "
        "--column finish=HEADER, or leave it unread with --column ignore=HEADER."
    )
