"""A staggered start, at which all are expected to finish together."""

import logging

import numpy as np
import pandas as pd
from rapidfuzz import process

from fairjax.errors import InputError
from fairjax.handicap import coming, forecasts, slow_runs
from fairjax.handicap.tables import LIMITS, Tables
from fairjax.reading import format_duration
from fairjax.reading.tables import named

_BY_HAND = "so set this start by hand"
_MOST_LISTED = 5


def start_list(
    tables: Tables,
    entries: pd.DataFrame | None,
    race: str | None,
    typical: float | None,
    every: float,
    level: float,
    equal_chances: bool,
) -> pd.DataFrame:
    """Do what `HandicapFit.start_list` does, for the rows of `History.entries` or everyone, in seconds."""
    if race is not None and typical is not None:
        raise InputError("Give either a race that the coming one is like, or the average runner's time in it.")
    field = _everyone(tables) if entries is None else _each_once(entries)
    if race is not None:
        field = field.assign(**_race(tables, race))
    elif typical is None:
        _require_one_race(tables, field)
    shift = None if typical is None else _shift(tables, field := field.assign(race=-1), typical)

    found, _, placed, slow, note = coming.forecast(tables, field, shift, count_slow=False)
    if not placed.any():
        raise InputError("None of the entrants has a result that can be compared with this race.")
    found, residual = found.take(placed), tables.estimates.residual
    limits = np.exp(tables.estimates.limits(found, level))
    start = limits[0].max() - limits[0]
    start = every * np.round((forecasts.equalised(residual, found, start) if equal_chances else start) / every)
    columns = {"start_s": start} | dict(zip(LIMITS, limits.round(1), strict=True))
    columns["p_win"] = forecasts.winning_chances(residual, found, start).round(5)

    table = pd.DataFrame(columns, np.flatnonzero(placed)).reindex(range(len(field)))
    table.insert(0, "runner", field["name"].array)
    table["races"], table["note"] = coming.results_held(tables, field), note.where(placed, note + f", {_BY_HAND}")
    table.insert(table.shape[1] - 1, "slow_runs", slow if slow_runs.can_tell(tables) else np.nan)
    table.attrs["race"] = _described(field, race, typical)
    return table.sort_values(["start_s", "predicted_s"], ascending=[True, False], kind="stable", ignore_index=True)


def _everyone(tables: Tables) -> pd.DataFrame:
    """Return an entry for each runner, with no race."""
    blank = tables.history.entries(list(tables.names("runners")[:1])).iloc[[0] * len(tables.linked[0])]
    return blank.assign(name=tables.names("runners"), runner=np.arange(len(blank)), note="").reset_index(drop=True)


def _each_once(entries: pd.DataFrame) -> pd.DataFrame:
    """Return the entries without those that repeat an earlier one."""
    who = entries[["runner", "sex", "age", "declared_s"]].assign(key=named.keys(entries["name"]).array)
    again = np.where(entries["runner"] >= 0, entries["runner"].duplicated(), who.duplicated())
    if again.any():
        names = ", ".join(map(repr, entries["name"][again][:_MOST_LISTED]))
        logging.getLogger("fairjax").warning("Entered more than once, and given one start: %s.", names)
    return entries[~again]


def _described(entries: pd.DataFrame, race: str | None, typical: float | None) -> str:
    """Say which race a start list is for."""
    if typical is not None:
        return f"a race that takes the average runner {format_duration(typical)}"
    if race is not None:
        return f"a race like {race}"
    return next((name for name in (*entries["race_name"], *entries["event"]) if name), "the next race")


def _nearest(name: str, known: list[str]) -> str:
    """List the known races or events whose names are most like this one."""
    return ", ".join(repr(each[0]) for each in process.extract(name, known, processor=str.casefold, limit=_MOST_LISTED))


def _race(tables: Tables, name: str) -> dict[str, object]:
    """Return the columns of an entry in a race like the one with this name, or in the next running of that event."""
    races, events, wanted = tables.history.races, tables.design.events[1], pd.Series([name])
    if (index := named.positions(wanted, list(races["name"]))[0]) >= 0:
        return {"race": index, "event": races["event"][index], "km": np.nan, "climb_m": np.nan}
    if (index := named.positions(wanted, list(events))[0]) >= 0:
        return {"race": -1, "event": events[index]}
    raise InputError(f"There is no race {name!r}. The nearest are {_nearest(name, [*events, *races['name']])}.")


def _require_one_race(tables: Tables, entries: pd.DataFrame) -> None:
    """Refuse entries that do not show which one race they are for."""
    described = entries[["race_name", "year", "km"]].replace("", None)
    if (described.nunique() > 1).any():
        raise InputError("These entries are for several races, and a start list is for one. Give each its own file.")
    events = tables.design.events[1]
    sized = entries["km"].notna().any() and np.isfinite(tables.design.typical.distance)
    if not (sized or len(events) == 1 or entries["event"].isin(events).any()):
        given = entries["event"].max()
        unknown = f"There is no event {given!r}; the nearest are {_nearest(given, list(events))}. " * bool(given)
        raise InputError(
            f"{unknown}Give either a race that the coming one is like, or the average runner's time in it."
        )


def _shift(tables: Tables, entries: pd.DataFrame, typical: float) -> float:
    """Return the shift in log time at which the average runner of the entrants' group takes `typical` seconds."""
    group = tables.main_group(entries["runner"].to_numpy())
    course = entries[["event", "year", "km", "climb_m"]].bfill().iloc[0]
    found = coming.forecast(tables, _everyone(tables)[tables.linked[0] == group].assign(**course)).forecast
    return float(np.log(typical) - tables.estimates.limits(found, 0.5)[0].mean())
