"""Real results as races fit to model, with an account of every row and race that is set aside."""

import logging
from dataclasses import dataclass
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.reading import format_duration, groups, leg_names, outliers, screening, subsets
from fairjax.reading.cells import people, vocabulary
from fairjax.reading.tables.checks import impossible_speed, require_distances
from fairjax.reading.tables.tidy import sport
from fairjax.triathlon.hierarchical import identity

MIN_FINISHERS = 10
# Fewer races than this are combined with the reference, and the answers are for them and not for the typical race.
MANY_RACES = 30
# A typical age-group field's median speed: km/h at a distance in km, its power of the distance, and the most it gets.
_TYPICAL_KMH = {"swim": (2.8, 1.9, 0.0, 2.8), "bike": (30.0, 90.0, -0.06, 32.0), "run": (9.9, 21.1, -0.19, 11.3)}
# In log speed: a leg this much faster than typical and than the race's other legs, and a field this fast in most legs.
# An elite field gains more in some legs than in others, so it is allowed twice as much.
_ASSISTED, _ELITE = 0.2, 0.28
# In robust SDs within a race: the limits on a log time, and on its departure from the athlete's other legs.
# Far more real athletes fall apart in one leg than excel in just one, so the slow side has the wider limit.
_FAST, _SLOW, _OUT_OF_LINE = -1.5, 4.5, 3.0
_LEAST_SPREAD = 0.05
# In log speed over most legs: slower than any real field, and faster than any elite one. Twice the length is 0.69.
# A field that is as fast as elites, but spread more widely than this in log time, is on a shorter course too.
_TOO_SLOW, _TOO_FAST, _ELITE_SPREAD = -0.48, 0.75, 0.085
_TOO_SLOW_LEG = -0.55
_OTHER_LENGTH = "times that do not fit the distances"
_MOST_NAMED = 12

_log = logging.getLogger("fairjax")


class Field(NamedTuple):
    """One race's usable finishers: its `km` [leg], their `rows` in the frame, and their `minutes` [athlete, leg].

    A leg with no distance has NaN km. The years of a race share its `event`, and an organiser's events share a
    `series`, which is "" if none is known.
    """

    name: str
    event: str
    km: Floats
    rows: Integers
    minutes: Floats
    series: str = ""
    year: int | None = None


class Cleaned(NamedTuple):
    """The races to fit, the count of rows set aside for each reason, and the reason for each race set aside whole."""

    legs: list[str]
    fields: list[Field]
    set_aside: dict[str, int]
    races_set_aside: dict[str, str]
    cautions: list[str]
    outliers: list[str]


@dataclass
class _Screen:
    """What has been set aside so far, in order of precedence.

    Attributes:
        race: The number of each row's race [row].
        wanted: A mask [race] of the races with a finisher in the subset. Only these are reported on.
        rows: For each reason, a mask [row] of the rows that it applies to.
        races: For each reason that sets races aside whole, a mask [race] of those.
        cautions: What limits the answer, in words.
    """

    race: Integers
    wanted: Any
    rows: dict[str, Any]
    races: dict[str, Any]
    cautions: list[str]

    def kept(self) -> Any:
        """Return a mask [row] of the rows that no reason applies to yet."""
        return screening.passing(self.rows)

    def members(self) -> dict[int, Integers]:
        """Return the rows that are kept so far, for each race that has any."""
        return groups.members(self.race, self.kept())

    def set_races_aside(self, reason: str, races: Any) -> None:
        """Set aside every row of the races in a mask [race]."""
        self.races[reason], self.rows[reason] = races, races[self.race]


def clean(
    frame: pd.DataFrame, subset: subsets.Subset, screen: bool, keep_assisted: bool = False, need_distances: bool = True
) -> Cleaned:
    """Sort a tidy frame into races. A race is the rows that share a `race` and their distances.

    Args:
        frame: The tidy frame, with a row for each athlete.
        subset: The rows to fit, by the values of columns.
        screen: Whether to set aside implausible times and races. Non-finishers and incomplete rows always are.
        keep_assisted: Whether a race with a shortened or assisted leg is kept, with a caution.
        need_distances: Whether every leg must have a distance. If not, one whose column of km is blank has NaN.
    """
    require_distances(frame, optional=not need_distances)
    race, identities = identity.identify(frame)
    names = [each.name for each in identities]
    chosen = subsets.matches(frame, subset)
    wanted = np.bincount(race, chosen & frame["status"].isin(["finished"]).to_numpy()) > 0
    found = _Screen(race, wanted, {"outside the subset": np.zeros(len(frame), bool)}, {}, [])
    frame, cancelled = _without_cancelled_legs(frame, found)
    legs = leg_names(frame)
    minutes = frame[[f"{leg}_s" for leg in legs]].to_numpy() / 60
    km = frame[[f"{leg}_km" for leg in legs]].to_numpy()

    copies = _copies(frame, found, minutes, names) if screen else np.zeros(len(names), bool)
    reasons = screening.reasons(frame, screen, subset, ~copies[race])
    found.rows["did not finish"] = reasons.pop("did not finish")
    found.set_races_aside("a repeat of another race", copies)
    for leg in legs:
        found.set_races_aside(f"{leg} cancelled, untimed or far too short", cancelled[leg])
    found.rows |= reasons

    # A course is judged by its whole field, so the subset is applied only after that.
    excess = _excess(legs, km, minutes, found)
    wrong_length = _screen_lengths(found, excess, legs, km, minutes, screen)
    marked_elite = subsets.marked_elite(frame)
    elite_race = ((_in_most_legs(excess) > _ELITE) & ~wrong_length) | (np.bincount(race, ~marked_elite) == 0)
    if screen:
        _screen_assisted_legs(found, excess, legs, elite_race, keep_assisted)
    found.rows["outside the subset"] = ~chosen

    if "field" not in map(vocabulary.plain, subset):
        _screen_elites(found, marked_elite | elite_race[race])
    outlying: list[str] = []
    if screen:
        errors = np.zeros(len(frame), bool)
        for rows in found.members().values():
            errors[rows] = _timing_errors(minutes[rows])
        found.rows["a likely timing error"] = errors
        # Each race's SD counts, however small the race. Among many races the outliers are too many to name.
        if len(found.members()) >= MANY_RACES:
            found.rows[outliers.REASON] = outliers.find(minutes, race, found.kept(), pooled=False, many=True)
        else:
            found.rows[outliers.REASON], outlying = screening.outlying(frame, race, found.kept(), pooled=False)
    _screen_small_races(found, minutes)

    keep, counts = screening.count(found.rows)
    fields = [
        Field(km=km[rows[0]], rows=rows, minutes=minutes[rows], **identities[number]._asdict())
        for number, rows in groups.members(race, keep).items()
    ]
    return Cleaned(legs, fields, counts, _report_races(found, names), found.cautions, outlying)


def _without_cancelled_legs(frame: pd.DataFrame, found: _Screen) -> tuple[pd.DataFrame, dict[str, Any]]:
    """Drop the legs that every wanted race lacks. Also return a mask [race] for each leg, of the races that lack it."""
    cancelled = _cancelled(frame, found.race)
    gone = [leg for leg in cancelled if found.wanted.any() and cancelled[leg][found.wanted].all()]
    if len(cancelled) - len(gone) < 2:
        raise InputError(f"Fewer than two legs were timed: most finishers have no time for the {' or '.join(gone)}.")
    found.cautions += [f"The {leg} was cancelled or not timed, and is left out." for leg in gone]
    return frame.drop(columns=[f"{leg}_{unit}" for leg in gone for unit in ("s", "km")]), cancelled


def _copies(frame: pd.DataFrame, found: _Screen, minutes: Floats, names: list[str]) -> Any:
    """Return a mask [race] of the wanted races that repeat another's `minutes` [row, leg], and log which."""
    timed = frame["status"].isin(["finished"]).to_numpy() & ~np.isnan(minutes).any(axis=1) & found.wanted[found.race]
    has_name = frame.iloc[:, people.naming(frame.columns)].notna().any(axis=1).to_numpy()
    original = identity.originals(60 * minutes, found.race, timed, has_name)
    if pairs := [f"{names[copy]} repeats {names[original[copy]]}" for copy in np.flatnonzero(original >= 0)]:
        _log.warning("Races with the same times count once: %s.", _some(pairs, 3, "; "))
    return original >= 0


def _screen_lengths(
    found: _Screen, excess: pd.DataFrame, legs: list[str], km: Floats, minutes: Floats, screen: bool
) -> Any:
    """Set aside the races whose times do not fit their distances, and return a mask [race] of them.

    `excess` [race, leg] is the median log speed over a typical field's, and `km` and `minutes` are [row, leg]. It is an
    error if no race fits. Without `screen`, there is only a caution.
    """
    kept = found.kept()
    misfit = _other_length(excess, minutes, found.race, kept) & found.wanted
    if misfit.any():
        first = int(misfit.argmax())
        rows = found.race == first
        problem = _misfit_message(excess.iloc[first].to_numpy(), legs, km[rows][0], minutes[rows & kept])
        if not screen:
            found.cautions.append(problem)
        elif misfit[found.wanted].all():
            raise InputError(f"{problem} Check the distances; `screen=False` believes them.")
        else:
            found.set_races_aside(_OTHER_LENGTH, misfit)
    return misfit


def _screen_assisted_legs(found: _Screen, excess: pd.DataFrame, legs: list[str], elite: Any, keep: bool) -> None:
    """Set aside the races with one leg far faster than the others or, with `keep`, caution about them."""
    for index, leg in enumerate(legs):
        others = excess.drop(columns=index).mean(axis=1).fillna(0).clip(lower=0)
        assisted = (excess[index] - others).to_numpy() > np.where(elite, 2 * _ASSISTED, _ASSISTED)
        if not keep:
            found.set_races_aside(f"{leg} shortened or assisted", assisted)
        elif (assisted & found.wanted).any():
            found.cautions.append(
                f"The {leg} is too fast for its distance. Its figures hold for that course or current alone."
            )


def _screen_elites(found: _Screen, elite: Any) -> None:
    """Set aside the rows in the mask `elite` [row], unless they are all that is left."""
    if (found.kept() & ~elite).any():
        reason = "elite, among age-group results"
        found.rows[reason], found.races[reason] = elite, np.bincount(found.race, ~elite) == 0
    else:
        found.cautions.append("This is an elite field, whose times lie far closer together than an age-group field's.")


def _screen_small_races(found: _Screen, minutes: Floats) -> None:
    """Set aside the races that are left with few finishers, or with few different `minutes` [row, leg] in some leg."""
    small = np.zeros(len(found.wanted), bool)
    for race, rows in found.members().items():
        distinct = 1 + np.count_nonzero(np.diff(np.sort(minutes[rows].T)), axis=1).min()
        small[race] = len(rows) < MIN_FINISHERS or distinct < 4
    reason = f"under {MIN_FINISHERS} usable finishers, or hardly any different times"
    found.set_races_aside(reason, small)


def _report_races(found: _Screen, names: list[str]) -> dict[str, str]:
    """Log the wanted races that were set aside whole, and return the first reason for each by its name."""
    reasons = {
        names[index]: reason
        for reason, races in reversed(found.races.items())
        for index in np.flatnonzero(races & found.wanted)
    }
    lists = {reason: [name for name in reasons if reasons[name] == reason] for reason in found.races}
    for reason, listed in lists.items():
        if listed:
            _log.warning("Races set aside (%s): %s.", reason, _some(listed, _MOST_NAMED))
    if any(len(listed) > _MOST_NAMED for listed in lists.values()):
        _log.warning("All %s races set aside are under races_set_aside in the fit's JSON.", f"{len(reasons):,}")
    return reasons


def _some(names: list[str], most: int, separator: str = ", ") -> str:
    """Join the names or, if there are more than `most`, the first three and a count of the others."""
    return separator.join(names) if len(names) <= most else f"{separator.join(names[:3])} and {len(names) - 3:,} more"


def _cancelled(frame: pd.DataFrame, race: Integers) -> dict[str, Any]:
    """Return for each leg a mask [race] of the races in which most finishers have no possible time for it."""
    finished = frame["status"].isin(["finished"]).to_numpy()
    lacking = {leg: frame[f"{leg}_s"].isna().to_numpy() | impossible_speed(frame, leg) for leg in leg_names(frame)}
    return {leg: 2 * np.bincount(race, finished & rows) > np.bincount(race, finished) for leg, rows in lacking.items()}


def _typical_speeds(legs: list[str], km: Floats) -> Floats:
    """Return a typical age-group field's median km/h over these distances [leg], or NaN for another sport."""
    speed, at, power, most = np.array([_TYPICAL_KMH.get(sport(leg), [np.nan] * 4) for leg in legs]).T
    return np.minimum(speed * (km / at) ** power, most)


def _in_most_legs(excess: pd.DataFrame) -> Floats:
    """Return the median [race] of `excess` [race, leg], or NaN where under two legs have a typical speed."""
    return excess.median(axis=1).where(excess.count(axis=1) > 1).to_numpy()


def _other_length(excess: pd.DataFrame, minutes: Floats, race: Integers, keep: Any) -> Any:
    """Mark the races whose `excess` [race, leg] of log speed, over a typical field's, shows another length."""
    overall = _in_most_legs(excess)
    # A current can speed up one leg, but nothing slows a whole field in one leg as much as a wrong distance does.
    wrong = (overall < _TOO_SLOW) | (overall > _TOO_FAST) | (excess.min(axis=1).to_numpy() < _TOO_SLOW_LEG)
    for index in np.flatnonzero(overall > _ELITE + 0.04):
        logs = np.log(minutes[keep & (race == index)]).mean(axis=1)
        wrong[index] |= 1.4826 * np.median(np.abs(logs - np.median(logs))) > _ELITE_SPREAD
    return wrong


def _misfit_message(excess: Floats, legs: list[str], km: Floats, minutes: Floats) -> str:
    fast = np.nanmedian(excess) > _ELITE
    odd = excess > _ELITE if fast else excess < _TOO_SLOW
    times = ", ".join(
        f"{format_duration(60 * np.median(minutes[:, leg]))} for a {legs[leg]} of {km[leg]:g} km"
        for leg in np.flatnonzero(odd)
    )
    return (
        f"The times are too {'fast' if fast else 'slow'} for these distances: the median is {times}. That fits "
        f"about {np.exp(-np.mean(excess[odd])):.1f} times the length."
    )


def _excess(legs: list[str], km: Floats, minutes: Floats, found: _Screen) -> pd.DataFrame:
    """Return each race's median log speed [race, leg] over a typical field's, from `km` and `minutes` [row, leg]."""
    excess = np.full((len(found.wanted), len(legs)), np.nan)
    for race, rows in found.members().items():
        excess[race] = np.log(60 * km[rows[0]] / _typical_speeds(legs, km[rows[0]])) - groups.medians(
            np.log(minutes[rows])
        )
    return pd.DataFrame(excess)


def _timing_errors(minutes: Floats) -> Any:
    """Mark the athletes of one race with a time [athlete, leg] far from both the field's and their own other legs.

    To be slow in every leg is no error. Each leg is a chance to be out of line by luck, so with more than three that
    limit widens until the athlete's chance is what it is in a triathlon.
    """

    def scores(values: Floats) -> tuple[Floats, Floats]:
        offset = values - groups.medians(values)
        return offset, np.maximum(1.4826 * groups.medians(np.abs(offset)), _LEAST_SPREAD)

    offset, spread = scores(np.log(np.asfortranarray(minutes)))
    departure, usual = scores(offset - (offset.sum(axis=1, keepdims=True) - offset) / (minutes.shape[1] - 1))
    limit, legs = _OUT_OF_LINE, minutes.shape[1]
    if legs > 3:
        limit = -NormalDist().inv_cdf(NormalDist().cdf(-limit) * 3 / legs)
    slow = (offset > _SLOW * spread) & (departure > limit * usual)
    return (slow | ((offset < _FAST * spread) & (departure < -limit * usual))).any(axis=1)
