"""A club's results as numbered tables, with what is needed to add to them."""

import datetime
from dataclasses import dataclass, field
from typing import Any

import pandas as pd

from fairjax.handicap.records.aliases import Aliases
from fairjax.handicap.records.unsettled import Unsettled
from fairjax.reading.cells import dates


@dataclass(frozen=True)
class Memory:
    """What later results and entries need to be read as the earlier ones were.

    Attributes:
        aliases: The names that the handicapper has settled.
        other_names: The key of each further name that a runner goes by, with the runner's number.
        set_aside: The results of namesakes who could not be told apart.
        empty_races: The name and date of each race that had no usable result, so that its rows are counted once.
        day_first: Whether dates put the day before the month, if they have shown it.
        epoch: When the results were first read. If the races have no dates, ages from births are as of then.
        cautions: What the reading could not settle.
    """

    aliases: Aliases = field(default_factory=Aliases)
    other_names: tuple[tuple[str, int], ...] = ()
    set_aside: tuple[Unsettled, ...] = ()
    empty_races: tuple[str, ...] = ()
    day_first: bool | None = None
    epoch: float = field(default_factory=lambda: dates.when(str(datetime.date.today()), None).year)
    cautions: tuple[str, ...] = ()


@dataclass(frozen=True, eq=False)
class Numbered:
    """A club's usable results, with runners and races numbered in order of first appearance.

    Attributes:
        results: A row for each, with its `runner`, `race` and `time_s`.
        runners: A row for each, with a `name` that no other has, the `sex` as F, M or empty, and the decimal year in
            which they were `born`, or NaN. The other columns serve to match later results.
        races: A row for each, with a `name` that no other has, its `event`, decimal `year`, ISO `date`, `km` and
            `climb_m`, and whether it is `dated`. If none is, every year is zero, and `born` is minus the age.
        source: The name of the file, which is empty for a frame.
        rows: The numbers of rows `read` and `used`, and those `set_aside` for each reason.
        memory: What is needed to read later results and entries.
    """

    results: pd.DataFrame
    runners: pd.DataFrame
    races: pd.DataFrame
    source: str
    rows: dict[str, Any]
    memory: Memory = field(default_factory=Memory)
