"""Each runner's qualifying standard and chance of meeting it, and how many meet theirs.

A standard may go by age on a later day. A runner whose birthday is unknown may then fall in one of several age groups,
so their chance is a weighted mean over those, and comes with its least and greatest values.
"""

import datetime
import logging
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.pacing import boston
from fairjax.pacing.standards import read_standards
from fairjax.reading import format_duration
from fairjax.reading.cells import births
from fairjax.reading.cells.units import Date, parse_date, written_seconds
from fairjax.reading.sources import Source
from fairjax.reading.tables.splits import Splits
from fairjax.strings import TEXT

_SPARE_MIN = (1, 2, 5, 10, 20)
_YEAR_DAYS = 365.25
_log = logging.getLogger("fairjax")


class Rules(NamedTuple):
    """The `standards`; the day `age_on` which they take a runner's age, if not race day; and any acceptance `margin_s`.

    `raced` are the first and the last day on which today's race may have been run, if `age_on` is set.
    """

    standards: pd.DataFrame
    age_on: datetime.date | None
    raced: tuple[datetime.date, ...]
    margin_s: float | None


class Assigned(NamedTuple):
    """Each runner's likeliest `group` and its standard in `seconds`, and all the standards that they may fall under.

    Those are `options` [option, runner] in seconds, with the chances `weights`. What the weights leave of 1 is the
    chance of having no standard, as for one who may be too young.
    """

    group: pd.Categorical
    seconds: Floats
    options: Floats
    weights: Floats


def rules(
    standards: Source | None, race_date: Date | None, age_on: Date | None, margin: str | datetime.timedelta | None
) -> Rules | None:
    """Return the rules that these options of `PacingFit.project` give, or None if there are no standards."""
    if standards is None:
        if (race_date, age_on, margin) != (None, None, None):
            raise InputError(
                "`race_date=...`, `age_on=...` and `margin=...` are for qualifying, so they need `standards=...`."
            )
        return None
    year = boston.year_of(standards)
    day = parse_date(age_on) if age_on is not None else boston.race_day(year) if year else None
    raced: tuple[datetime.date, ...] = (parse_date(race_date),) * 2 if race_date is not None else ()
    if day and not raced:
        if year is None or age_on is not None:
            raise InputError("`age_on=...` needs `race_date=...`, to tell how much older the runners will be.")
        raced = boston.qualifying_window(year)
        _log.info(
            "Ages count on %s. The race is taken to lie between %s and %s; `race_date=...` says when.", day, *raced
        )
    if day and not -366 < (day - raced[0]).days < 3 * 366:
        raise InputError(f"A race on {raced[0]} cannot qualify for one on {day}. Check the year of the standards.")
    margin_s = boston.MARGINS_S.get(year or 0) if margin is None else _margin(margin)
    if margin_s and margin is None:
        _log.info("To be accepted for %s, a runner needed %s to spare.", year, format_duration(margin_s))
    return Rules(boston.standards(year) if year else read_standards(standards), day, raced, margin_s)


def _margin(given: str | datetime.timedelta) -> float:
    seconds = given.total_seconds() if isinstance(given, datetime.timedelta) else written_seconds(str(given))
    if seconds is None or not 0 <= seconds < 3600:
        raise InputError(f"The margin must be a time under an hour, as in 4:34 or 5min; got {given!r}.")
    return seconds


def assign(rules: Rules, splits: Splits) -> Assigned:
    """Find each runner's standards. Where ages count on race day, one whose age band spans two groups has none."""
    youngest, oldest, on_race_day = _ages(rules, splits)
    # Runners of one sex and age share their probabilities, which are worked out once for each such stratum.
    runners = pd.DataFrame({"sex": splits.sex, "youngest": youngest, "oldest": oldest, "on_race_day": on_race_day})
    stratum = runners.groupby(list(runners), dropna=False, sort=False).ngroup().to_numpy()
    weights = _group_probabilities(rules, runners.iloc[np.unique(stratum, return_index=True)[1]])

    # Each stratum keeps its possible groups, the likeliest first.
    most_groups = max(np.count_nonzero(weights, axis=1).max(), 1)
    order = np.argsort(-weights, axis=1, kind="stable")[:, :most_groups]
    weights = np.take_along_axis(weights, order, axis=1)
    groups = np.where(weights > 0, order, -1)[stratum].T
    if lacking := np.count_nonzero(groups[0] < 0):
        _log.warning("Runners with no standard for their sex and age, or with either unknown: %s.", f"{lacking:,}")

    table = rules.standards
    labels = [f"{sex} {low:g}" + ("+" if np.isinf(high) else f"-{high:g}") for sex, low, high, _ in table.to_numpy()]
    options = np.append(table["time_s"], np.nan)[groups]
    return Assigned(pd.Categorical.from_codes(groups[0], labels), options[0], options, weights[stratum].T)


def _group_probabilities(rules: Rules, strata: pd.DataFrame) -> Floats:
    """Return the probability [stratum, standard] of falling under a standard, if birthdays and dates are uniform."""
    table = rules.standards
    low, high, ageing = (strata[name].to_numpy(float)[:, None] for name in ("youngest", "oldest", "on_race_day"))
    years = [((rules.age_on or day) - day).days / _YEAR_DAYS for day in rules.raced] or [0]
    gaps = np.linspace(min(years), max(years), 1 if len(set(years)) == 1 else 25)

    def younger(than: Floats) -> Floats:
        return np.mean([np.clip((than - low - ageing * gap) / (high - low), 0, 1) for gap in gaps], axis=0)

    in_band = younger(table["oldest"].to_numpy() + 1) - younger(table["youngest"].to_numpy())
    same_sex = strata["sex"].to_numpy(object)[:, None] == table["sex"].to_numpy(object)
    weights = np.nan_to_num(in_band).round(6) * same_sex
    return weights if rules.age_on else weights * (weights == 1)


def _ages(rules: Rules, splits: Splits) -> tuple[Floats, Floats, Any]:
    """Return the bounds of each runner's exact age in years, and whether those are for race day, each [runner].

    They are for the day that counts instead, where a date of birth tells them.
    """
    born = births.ages_on(splits.table, rules.age_on, splits.source) if rules.age_on else None
    if splits.sex is None or (splits.ages is None and born is None):
        raise InputError(
            f"{splits.source} needs columns for sex and age, to look up the standards. See `Hints(columns=...)`."
        )
    unknown = np.full((2, len(splits.table)), np.nan)
    stated = unknown if splits.ages is None else np.floor(splits.ages) + np.array([[0], [1]])
    born = unknown if born is None else born
    on_race_day = np.isnan(born[0])
    youngest, oldest = np.where(on_race_day, stated, born)
    return youngest, oldest, on_race_day


def targets(rules: Rules, assigned: Assigned) -> Floats:
    """Return the times [target, runner] whose probabilities `columns` needs: the standards, then less the margin."""
    return np.vstack([assigned.options - spare for spare in (0, rules.margin_s) if spare is not None])


def columns(rules: Rules, assigned: Assigned, finish: Floats, chances: Floats) -> dict[str, Any]:
    """Return the columns to add, from `finish` times [runner] and the `chances` of the `targets` [target, runner]."""
    possible, none = assigned.weights > 0, np.isnan(assigned.seconds)
    meeting, accepted = chances[: len(possible)], chances[len(possible) :]

    def mean(each: Floats) -> Floats:
        return np.where(none, np.nan, np.sum(assigned.weights * each, axis=0, where=possible).round(4))

    found = {"p_qualify": mean(meeting)}
    if rules.age_on:
        least = np.min(meeting, axis=0, where=possible, initial=1) * (assigned.weights.sum(axis=0) > 0.9999)
        most = np.max(meeting, axis=0, where=possible, initial=0)
        found |= {"p_qualify_lower": np.where(none, np.nan, least), "p_qualify_upper": np.where(none, np.nan, most)}
    if rules.margin_s is not None:
        found["p_accepted"] = mean(accepted)
    margin = (assigned.seconds - finish).round(2)
    return found | {"standard": assigned.group, "standard_s": assigned.seconds, "margin_s": margin}


def count_qualifiers(projected: pd.DataFrame) -> pd.DataFrame:
    """Count the runners who have met a qualifying time, and those who are projected to, by sex and age group.

    `expected` adds up the projected runners' chances. `by_N_min` counts those projected to have N minutes to spare.
    `may_qualify` are the finishers for whom it depends on their birthday. `accepted` adds up everyone's chances of
    beating the acceptance margin, if there is one. Only runners who have finished or are racing count.

    Args:
        projected: The table that `PacingFit.project` returns when it is given `standards`.
    """
    if "margin_s" not in projected:
        raise InputError("Project with `standards=...` first.")
    margin, chance = projected["margin_s"], projected["p_qualify"]
    done, ahead = ((projected["state"] == state) & margin.notna() for state in ("finished", "racing"))
    counts = {"finishers": done, "qualified": done & (chance == 1), "projected": ahead}
    counts |= {"would_qualify": ahead & (margin >= 0), "expected": chance.where(ahead)}
    counts |= {f"by_{minutes}_min": ahead & (margin >= 60 * minutes) for minutes in _SPARE_MIN}
    if "p_qualify_upper" in projected:
        counts["may_qualify"] = done & (chance < 1) & (projected["p_qualify_upper"] == 1)
    if "p_accepted" in projected:
        counts["accepted"] = projected["p_accepted"].where(done | ahead)
    table = pd.DataFrame(counts).groupby(projected["standard"], observed=False).sum()
    table = pd.concat([table.set_axis(table.index.astype(TEXT)), table.agg(["sum"]).rename({"sum": "all"})])
    if ahead.any() and chance[ahead].isna().all():  # a method that gives no chances
        table = table.drop(columns=["expected", "accepted"], errors="ignore")
    return table.rename_axis("standard")
