"""Time limits: how many of a field would miss them on a course, and how the times of the others would spread.

A `cutoff` mapping gives each limit a duration, under one of these keys:

    LEG           the leg's own time, as in {"swim": "1:10:00"}
    LEG_end       the time from the start to the end of that leg, with the transitions before it
    total         the time from the start to the finish, with every transition
    transitions   no limit, but the mean time of an athlete's transitions together, or "none"

The field is today's finishers. Those who already miss today's limits are not in any results, so a looser limit adds
nobody. Everything here is NumPy.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference.intervals import DEFAULT_LEVEL, check_level, interval
from fairjax.reading import parse_duration
from fairjax.reading.tables.tidy import sport
from fairjax.triathlon.core import race
from fairjax.triathlon.hierarchical.cleaning import MIN_FINISHERS

Cutoff = Mapping[str, str | timedelta]
TOTAL, END, TRANSITIONS = "total", "_end", "transitions"

_DRAWS, _ATHLETES = 512, 4096
# `experiments/validation/cutoffs.py` chooses the next two constants on some races, and scores them on others.
# A lognormal's slow tail goes on past the last real finisher. Real fields end about where this share of it is cut off.
_UNSEEN = 0.035
# A transition takes about this many seconds, times the root of the hours that the legs take.
_TRANSITION_S = 124
# Results are timed to the second, so a time within rounding error of its limit meets it.
_ROUNDING_S = 1e-6


class Limits(NamedTuple):
    """The `legs` in race order, the `seconds` allowed under each key, and any mean time given for the transitions."""

    legs: list[str]
    seconds: dict[str, float]
    transitions_s: float | None


class Athletes(NamedTuple):
    """Real finishers' `seconds` [athlete, leg] and, if the results show them, `transitions` [athlete, leg - 1]."""

    seconds: Floats
    transitions: Floats | None = None


def parse(cutoff: Cutoff, legs: Sequence[str]) -> Limits:
    """Read the user's `cutoff` mapping for a race of these `legs`. The module's docstring lists its keys."""
    if not isinstance(cutoff, Mapping) or not cutoff.keys() - {TRANSITIONS}:
        raise InputError(f'Give at least one time limit, as in `cutoff={{"total": "8h30m"}}`; got {cutoff!r}.')
    keys = [*legs, *(leg + END for leg in legs), TOTAL]
    if unknown := [key for key in cutoff if key not in (*keys, TRANSITIONS)]:
        raise InputError(
            f"There is no cut-off {unknown[0]!r}. Name a leg for its own time ({', '.join(legs)}), LEG{END} for the "
            f"time from the start to its end, or {TOTAL}."
        )
    given = cutoff.get(TRANSITIONS)
    transitions_s = None if given is None else 0.0 if given == "none" else parse_duration(given)
    return Limits(list(legs), {key: parse_duration(cutoff[key]) for key in keys if key in cutoff}, transitions_s)


def simulated(races: race.Race, legs: Sequence[str], cutoff: Cutoff, level: float = DEFAULT_LEVEL) -> pd.DataFrame:
    """Apply time limits to a simulated field of finishers for each draw of a race.

    Args:
        races: Draws [draw, leg] of the race, such as those of `HierarchicalFit.course` or `new_races`.
        legs: The legs' names, in race order.
        cutoff: The limits, as the module's docstring describes them.
        level: The probability inside each interval.

    Returns:
        A row for each leg, for each `LEG_end` that has a limit, and for the `total` with its transitions. `limit_s` is
        NaN where there is none. There are the `_median`, `_lower` and `_upper` of `missed`, the share of the field
        that is over this limit, and of the `mean_s` and `sd_s` of those who meet every limit. `field_mean_s` and
        `field_sd_s` are the whole field's. `attrs["missed"]` is the interval of the share that misses any limit.
        `attrs["transitions_s"]` is the mean time of the transitions together, and `attrs["transitions"]` says whether
        it was `given`, `recorded` in the results, or `assumed`. `attrs["simulated"]` is absent for real athletes.
    """
    limits = parse(cutoff, legs)
    table = _table((Athletes(60 * minutes) for minutes in _finishers(races)), limits, level)
    table.attrs["simulated"] = True
    return table


def moved(athletes: Athletes, races: race.Race, limits: Limits, level: float) -> pd.DataFrame:
    """Give the table of `simulated` for real `athletes`, who keep their standard scores in each of the `races`."""
    scores = _standardised(athletes.seconds)
    fields = (60 * (np.exp(each.log_mean) + scores * np.exp(each.log_sd)) for each in _some_draws(races))
    return _table((athletes._replace(seconds=seconds) for seconds in fields), limits, level)


def observed(athletes: Athletes, limits: Limits, level: float, seed: int) -> pd.DataFrame:
    """Give the table of `simulated` for real `athletes` on their own course: exact, with bootstrap intervals."""
    (seconds, transitions), random = athletes, np.random.default_rng(seed)
    resamples = (random.integers(len(seconds), size=len(seconds)) for _ in range(_DRAWS))
    fields = (Athletes(seconds[rows], None if transitions is None else transitions[rows]) for rows in resamples)
    resampled, exact = _table(fields, limits, level), _table([athletes], limits, level)
    table = exact.assign(**resampled.filter(regex="_(lower|upper)$"))
    table.attrs["missed"] = resampled.attrs["missed"] | {"median": exact.attrs["missed"]["median"]}
    return table


def recorded_transitions(rows: pd.DataFrame, seconds: Floats) -> Floats | None:
    """Return the seconds [athlete, leg - 1] between the legs, or None if the tidy `rows` have no transition or total.

    What the total holds beyond the legs' `seconds` [athlete, leg] and the timed transitions is shared among the untimed
    ones. If all were timed it goes to the last, as a penalty would. With no total, an untimed one takes the median.
    """
    names = [f"t{number}_s" for number in range(1, seconds.shape[1])]
    timed, total = rows.reindex(columns=names).to_numpy(float), rows.reindex(columns=["total_s"]).to_numpy(float)
    untimed = np.isnan(timed)
    rest = np.maximum(total - (seconds.sum(axis=1) + np.nansum(timed, axis=1))[:, None], 0)
    filled = np.where(untimed, rest / np.maximum(untimed.sum(axis=1, keepdims=True), 1), timed)
    filled[:, -1] += np.where(untimed.any(axis=1), 0, np.nan_to_num(rest[:, 0]))
    if np.isnan(filled).all():
        return None
    return pd.DataFrame(filled).fillna(pd.DataFrame(filled).median()).fillna(0).to_numpy()


def _some_draws(races: race.Race) -> Iterator[race.Race]:
    """Yield races [leg] that are spread evenly through the draws [draw, leg]."""
    arrays = [np.asarray(array, float) for array in races]
    for draw in np.linspace(0, len(arrays[0]) - 1, min(_DRAWS, len(arrays[0]))).astype(int):
        yield race.Race(*(array[draw] for array in arrays))


def _finishers(races: race.Race) -> Iterator[Floats]:
    """Yield for some of the draws the minutes [athlete, leg] of a field that ends where real ones do.

    A race's moments are those of its finishers, so the field is given them exactly after its slowest are cut off. Every
    draw has the same quasi-random athletes, so that the draws differ by the race alone.
    """
    from scipy import stats

    noise = stats.norm.ppf(stats.qmc.Sobol(1 + np.shape(races.link)[1], rng=0).random(_ATHLETES))
    kept = round(_ATHLETES * (1 - _UNSEEN))
    for each in _some_draws(races):
        minutes = race.time_at(each, np.tanh(each.link) * noise[:, :1] + noise[:, 1:] / np.cosh(each.link))
        scores = _standardised(minutes[np.argpartition(minutes.sum(axis=1), kept)[:kept]])
        uncorrelated = scores @ _matrix_power(scores.T @ scores / (kept - 1), -0.5)
        scores = uncorrelated @ _matrix_power(race.correlation(each.shape, each.link), 0.5)
        yield np.exp(each.log_mean) + scores * np.exp(each.log_sd)


def _standardised(times: Floats) -> Floats:
    return (times - times.mean(axis=0)) / times.std(axis=0, ddof=1)


def _matrix_power(symmetric: Floats, power: float) -> Floats:
    values, vectors = np.linalg.eigh(symmetric)
    return vectors * np.maximum(values, 1e-12) ** power @ vectors.T


def _transitions(field: Athletes, limits: Limits) -> tuple[Floats, str]:
    """Return the field's transitions [athlete, leg - 1], and whether they are given, recorded or assumed.

    Any but recorded ones are equally long, and in proportion to each athlete's time in the legs.
    """
    if limits.transitions_s is None and field.transitions is not None:
        return field.transitions, "recorded"
    racing, count = field.seconds.sum(axis=1, keepdims=True), len(limits.legs) - 1
    pace = np.repeat(racing / racing.mean(), count, axis=1)
    if limits.transitions_s is not None:
        return pace * limits.transitions_s / count, "given"
    known = all(sport(leg) in ("swim", "bike", "run") for leg in limits.legs)
    return pace * known * _TRANSITION_S * np.sqrt(racing.mean() / 3600), "assumed"


def _spans(limits: Limits) -> tuple[list[str], Floats]:
    """Name the table's rows, and mark [row, part] which parts each adds up: first the legs, then the transitions."""
    count = len(limits.legs)
    order = np.append(np.arange(count), np.arange(count - 1) + 0.5)
    spans = {leg: order == index for index, leg in enumerate(limits.legs)}
    spans |= {leg + END: order <= index for index, leg in enumerate(limits.legs) if leg + END in limits.seconds}
    spans[TOTAL] = order < count
    return list(spans), np.array(list(spans.values()), float)


def _table(fields: Iterable[Athletes], limits: Limits, level: float) -> pd.DataFrame:
    """Apply the limits to each of the fields, and summarise over them as `simulated` describes."""
    check_level(level)
    names, parts = _spans(limits)
    allowed = np.array([limits.seconds.get(name, np.nan) for name in names])
    found = []
    for field in fields:
        transitions, source = _transitions(field, limits)
        times = parts @ np.hstack([field.seconds, transitions]).T
        over = times > allowed[:, None] + _ROUNDING_S
        finishers = times[:, ~over.any(axis=0)]
        figures = {"missed": over.mean(axis=1), **_moments(finishers), **_moments(times, "field_")}
        found.append(figures | {"any": over.any(axis=0).mean(), "transitions_s": transitions.sum(axis=1).mean()})
    draws = {name: np.array([figures[name] for figures in found]) for name in found[0]}

    # The finishers' moments are over the draws that have finishers, and are not given if most have none.
    finished = ~np.isnan(draws["sd_s"][:, 0])
    if finished.mean() > 0.5:
        draws |= {name: draws[name][finished] for name in ("mean_s", "sd_s")}
    table = pd.DataFrame({"limit_s": allowed}, pd.Index(names, name="time"))
    for name in ("missed", "mean_s", "sd_s"):
        for key, values in interval(draws[name].T, level).items():
            table[f"{name}_{key}"] = np.where(np.isnan(allowed) & (name == "missed"), np.nan, values)
    for name in ("field_mean_s", "field_sd_s"):
        table[name] = interval(draws[name].T, level)["median"]
    table.attrs |= {
        "level": level,
        "missed": {key: float(value) for key, value in interval(draws["any"], level).items()},
        "transitions_s": float(np.median(draws["transitions_s"])),
        "transitions": source,
    }
    return table


def _moments(times: Floats, prefix: str = "") -> dict[str, Any]:
    """Return the mean and the SD [row] of `times` [row, athlete], which are NaN for too few athletes."""
    none = np.full(len(times), np.nan)
    moments = (times.mean(axis=1), times.std(axis=1, ddof=1)) if times.shape[1] >= MIN_FINISHERS else (none, none)
    return dict(zip((f"{prefix}mean_s", f"{prefix}sd_s"), moments, strict=True))
