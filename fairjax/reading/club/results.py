"""A club's results, from its files as they are kept, as one table."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import dates
from fairjax.reading.club import copies, files, races, runners
from fairjax.reading.club.races import Race
from fairjax.reading.club.shapes import Part
from fairjax.reading.faults import FRAME
from fairjax.reading.hints import Hints
from fairjax.reading.sources import Sources, joint_name, resolve_all
from fairjax.strings import TEXT


class Club(NamedTuple):
    """A club's results as they were typed.

    Attributes:
        results: A row for each, labelled by where it is from. It has the columns of `runners.details`, with births as
            `runners.with_births` leaves them; `time_s`; `status`; and `race`, a position in `races` or else -1.
        races: The distinct races.
        source: What to call the files in a message.
        day_first: Whether the dates put the day before the month, if they show it.
        cautions: What could not be settled.
    """

    results: pd.DataFrame
    races: list[Race]
    source: str
    day_first: bool | None
    cautions: list[str]


def read_club(times: Sources, hints: Hints, *, later: bool = False, day_first: bool | None = None) -> Club:
    """Read a file, a folder or a table, or a list of them whose rows are taken together.

    Args:
        times: The sources. Sheets, and files in a folder, that hold no results are skipped and logged.
        hints: Overrides for the reading.
        later: Whether these add to earlier results, so that one race is enough.
        day_first: What the dates of those earlier results showed.
    """
    sources = resolve_all(times)
    is_path = len(sources) == 1 and not isinstance(sources[0], pd.DataFrame)
    source = str(sources[0]) if is_path else joint_name(sources) or FRAME
    parts = files.read_parts(sources, source, hints, later)
    results, listed = _stack(parts), [race for part in parts for race in part.races]
    if results.empty:
        raise InputError(f"{source} has a header but no results.")

    typed = [race.when for race in listed]
    order = dates.day_first([*typed, *(results["born"].dropna().unique() if "born" in results else ())])
    if order is None and all(dates.day_first([text]) is None for text in typed):
        order = day_first
    cautions = races.settle_dates([part.races for part in parts], order, source)
    numbers, distinct = races.merged(listed)
    if len(parts) > 1:
        table = [number for number, part in enumerate(parts) for _ in part.races]
        wide = [parts[number].wide for number in table]
        original = copies.originals(results, listed, wide, table)
        # A sheet that gathers the races may fill its gaps with predictions, so none of such a column is used.
        gathered = np.append((original != np.arange(len(listed))) & wide, False)
        results, numbers = results[~gathered[results["race"]]], numbers[original]
    results["race"] = np.append(numbers, -1)[results["race"].to_numpy()]
    return Club(runners.with_births(results, order, source), distinct, source, order, cautions)


def _stack(parts: Sequence[Part]) -> pd.DataFrame:
    """Concatenate the tables' results, with their races numbered on from each other's."""
    if len(parts) == 1:
        return parts[0].results
    results = pd.concat([part.results for part in parts])
    table = np.repeat(np.arange(len(parts)), [len(part.results) for part in parts])
    race, before = results["race"].to_numpy(), np.cumsum([0, *(len(part.races) for part in parts)])
    results["race"] = np.where(race < 0, -1, race + before[table])
    names = pd.Index([f" of {part.name or number}" for number, part in enumerate(parts, 1)])
    return results.set_axis(results.index.astype(TEXT) + names[table])
