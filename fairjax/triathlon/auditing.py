"""From results or a planned course to an audit, and from several races' results to a comparison of their audits."""

import logging
import os
from collections.abc import Mapping, Sequence
from datetime import timedelta
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax import reading as reader
from fairjax.errors import ConvergenceError, InputError, require_choice
from fairjax.inference import Options
from fairjax.inference.intervals import DEFAULT_LEVEL, check_level
from fairjax.inference.plans import run_plan
from fairjax.reading import Sources
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.subsets import Subset
from fairjax.report.text import listed
from fairjax.triathlon import audit_measures, changes, cutoffs, editions, fair
from fairjax.triathlon.audit_measures import Measures
from fairjax.triathlon.audit_result import Audit
from fairjax.triathlon.comparison import AuditComparison
from fairjax.triathlon.editions import Edition
from fairjax.triathlon.hierarchical import fitting
from fairjax.triathlon.hierarchical.cleaning import Cleaned, Field, clean
from fairjax.triathlon.hierarchical.reference import nearest, reference
from fairjax.triathlon.hierarchical.result import HierarchicalFit
from fairjax.triathlon.report import in_miles
from fairjax.triathlon.result import written

_log = logging.getLogger("fairjax")


class _Question(NamedTuple):
    """The arguments of `audit` that hold for every race."""

    population: HierarchicalFit
    anchor: Mapping[str, str] | None
    criterion: str
    cutoff: cutoffs.Cutoff | None
    subset: Subset
    screen: bool
    level: float
    miles: bool
    options: Options
    notes: list[str]


def audit(
    results: Sources | None = None,
    distances: Mapping[str, str] | Sequence[Mapping[str, str]] | None = None,
    *,
    population: HierarchicalFit | None = None,
    anchor: Mapping[str, str] | None = None,
    criterion: str = "sd",
    cutoff: cutoffs.Cutoff | None = None,
    subset: Subset | None = None,
    title: str | None = None,
    screen: bool = True,
    level: float = DEFAULT_LEVEL,
    hints: Hints = NO_HINTS,
    seed: int = Options.seed,
    chains: int | None = None,
    draws: int | None = Options.draws,
    backend: str = Options.backend,
    precision: str | None = None,
    progress: bool = Options.progress,
) -> Audit | AuditComparison:
    """Find how much each leg decides a race, and which distances would make the race fair.

    Given one race's results, it audits that race. Given several, it also compares them. With no results, it audits a
    planned race on the course in `distances`.

    Args:
        results: Whatever `read_results` takes, such as a file, a list of files or a DataFrame.
        distances: The legs' distances, as in `{"swim": "1.5km"}`, unless the results have them. For several files it
            may be a list, with an item for each that lacks them.
        population: The fit to compare with and to resize by. By default it is the reference, for the sex and age
            groups in the `subset`.
        anchor: A leg's distance to hold fixed in the fair version, as in `{"run": "10km"}`. By default the fair version
            keeps the mean total time.
        criterion: What is equal between the legs of a fair course: the `sd` of their times, their `share` of the
            variance of the total, or their `mean` time.
        cutoff: Time limits on a leg alone, on the time from the start to a leg's end, or on the total with its
            transitions: `{"swim": "1:10:00", "bike_end": "5h30m", "total": "8h30m"}`.
        subset: The rows to use, by the value or values of columns, as in `{"sex": "F"}`. With no results, it is the sex
            and age groups for which the reference answers.
        title: What to call the race. By default, its name and year in the results, or the name of their file.
        screen: Whether to set aside impossible times.
        level: The probability inside each interval.
        hints: Overrides for the reading.
        seed, chains, draws, backend, precision, progress: How to sample, as for `fit`.

    Returns:
        An `Audit` of one race or of a planned course, and an `AuditComparison` of several races.

    Raises:
        ConvergenceError: If a race's fit did not converge.
    """
    check_level(level)
    require_choice("criterion", criterion, fair.CRITERIA)
    options = Options.given(
        seed=seed, chains=chains, draws=draws, backend=backend, precision=precision, progress=progress
    )
    subset = subset or {}
    if isinstance(population, str | os.PathLike):
        raise InputError(
            f"The population is a fit, not a file's name. Open {os.fspath(population)!r} with fj.load first, and of a "
            "saved audit give its .fit."
        )
    if results is None and subset:
        if population is not None:
            raise InputError(
                "With no results, `subset=...` chooses among the reference's athletes, so it cannot go with "
                "`population=...`."
            )
        population = reference(subset=subset)
    population, compared = (population, []) if population else nearest(subset)
    if not isinstance(population, HierarchicalFit):
        raise InputError("An audit needs a fit of the hierarchical model.")
    if not isinstance(title, str | None):
        raise InputError(f'The title is text, as in `title="Bay Triathlon 2026"`; got {title!r}.')
    courses = list(distances) if isinstance(distances, list | tuple) else [distances]
    miles = any(in_miles(typed) for typed in ([anchor] if anchor else courses) if isinstance(typed, Mapping))
    question = _Question(population, anchor, criterion, cutoff, subset, screen, level, miles, options, compared)
    if results is None:
        if len(courses) != 1 or not isinstance(course := courses[0], Mapping) or len(course) < 2:
            raise InputError("Give a race's results, or the distances of two or more legs.")
        return _of_course(course, question, editions.title([], subset, "A planned course" if title is None else title))

    frame = reader.read_results(results, distances, subset=subset, hints=hints, all_legs=True)
    if isinstance(results, pd.DataFrame):  # which may know the file that it came from
        frame.attrs = dict(results.attrs)
    races, cleaned, notes = _usable(editions.split(frame, subset), question)
    if len(races) == 1:
        found = _of_race(races[0].frame, cleaned[0], question, editions.title(races, subset, title))[0]
        found.notes += notes
        return found

    audits, measures = {}, {}
    for race, own in zip(races, cleaned, strict=True):
        try:
            audits[race.name], measures[race.name] = _of_race(race.frame, own, question, editions.title([race], subset))
        except (InputError, ConvergenceError) as error:
            raise type(error)(f"{race.name!r}: {error}") from None
    table = changes.between(measures, {name: list(found.legs.index) for name, found in audits.items()}, level)
    labels = [str(race.year) for race in races] if editions.event(races) is not None else list(audits)
    return AuditComparison(audits, table, labels, notes, editions.title(races, subset, title))


def _usable(races: list[Edition], question: _Question) -> tuple[list[Edition], list[Cleaned], list[str]]:
    """Clean each race alone. Return those that can be fitted, their fields, and a note on each of the others.

    It is an error if none can be, or if the cut-offs do not suit one, and that is found before any is fitted.
    """
    usable, cleaned, errors = [], [], {}
    for race in races:
        if len(races) > 1:
            _log.info("Screening %r.", race.name)
        try:
            cleaned.append(
                clean(race.frame, question.subset, question.screen, keep_assisted=True, need_distances=False)
            )
            usable.append(race)
        except InputError as error:
            errors[race.name] = error
    if not usable:
        raise errors[races[0].name]
    if question.cutoff is not None:
        for own in cleaned:
            cutoffs.parse(question.cutoff, own.legs)
    for name, reason in errors.items():
        _log.warning("%r is left out. %s", name, reason)
    return usable, cleaned, [f"The results of {name} could not be used, and are left out." for name in errors]


def _of_course(course: Mapping[str, str], question: _Question, title: str) -> Audit:
    """Audit a new race on a planned course."""
    population, level = question.population, question.level
    fit = population.for_legs(list(course))
    km = pd.Series({leg: reader.parse_distance(course[leg]) for leg in fit.legs}, name="km").rename_axis("leg")
    races = fit.new_races(course)
    table = audit_measures.summarise(audit_measures.of_races(races), fit.legs, level)
    table = pd.concat([km, table, audit_measures.among_others(population, km, None)], axis=1)
    resized, notes = _fair_version(fit, table, question)
    notes = ["The figures are for a new race of these distances.", *notes]

    limited = {}
    if question.cutoff is not None:
        limited["present"] = cutoffs.simulated(races, fit.legs, question.cutoff, level)
        if resized is not None and resized["median"].notna().all():
            limited["fair"] = fit.cutoffs(question.cutoff, written(resized["median"]), present=course, level=level)
    return Audit(table, resized, None, None, None, notes, fit, level, question.miles, title, limited)


def _of_race(frame: pd.DataFrame, cleaned: Cleaned, question: _Question, title: str) -> tuple[Audit, Measures]:
    """Fit and audit the one race that cleaning left in the `frame`. Also return the draws of its measures."""
    (field,), population, level = cleaned.fields, question.population, question.level
    fit = run_plan(fitting.plan(frame, cleaned, None, population, question.subset, question.screen), question.options)
    km, seed = pd.Series(field.km, pd.Index(fit.legs, name="leg"), name="km"), fit.seed or 0
    seconds, rows = 60 * field.minutes, frame.iloc[field.rows]

    found = audit_measures.of_races(fit.course())
    if len(km) > audit_measures.MOST_LEGS_OF_ONE_FACTOR:
        found |= audit_measures.of_times(seconds, seed)
    table = audit_measures.summarise(found, fit.legs, level)
    table = pd.concat([km, table, audit_measures.among_others(population, km, table)], axis=1)
    table["observed_sd_s"] = seconds.std(axis=0, ddof=1)
    between = rows.filter(["t1_s", "t2_s"])
    transitions = pd.DataFrame({"mean_s": between.mean(), "sd_s": between.std()}).dropna().rename(lambda name: name[:2])

    resized, notes = _fair_version(fit, table, question)
    fair_km = resized["median"] if resized is not None and resized["median"].notna().all() else None
    standings = None if fair_km is None else _standings(frame, field, table, resized)
    limited = {}
    if question.cutoff is not None:
        limits = cutoffs.parse(question.cutoff, fit.legs)
        athletes = cutoffs.Athletes(seconds, cutoffs.recorded_transitions(rows, seconds))
        limited["present"] = cutoffs.observed(athletes, limits, level, seed)
        if fair_km is not None:
            limited["fair"] = cutoffs.moved(athletes, fit.course(written(fair_km)), limits, level)
    notes = [*fit.cautions, *(question.notes if table["typical_sd_s"].notna().any() else []), *notes]
    result = Audit(table, resized, transitions, standings, len(rows), notes, fit, level, question.miles, title, limited)
    return result, found


def _fair_version(fit: HierarchicalFit, table: pd.DataFrame, question: _Question) -> tuple[Any, list[str]]:
    """Return the table of fair distances for an audit's `table` of legs, or None if there are none, and any notes."""
    if unmeasured := list(table.index[table["km"].isna()]):
        which = f"{len(unmeasured)} legs have" if len(unmeasured) > 1 else f"The {unmeasured[0]} has"
        return None, [f"{which} no distance, so the race has no fair version and is not compared with others."]
    try:
        total = None if question.anchor else timedelta(seconds=float(table["mean_s_median"].sum()))
        criterion, level, present = question.criterion, question.level, written(table["km"])
        resized = fit.fair_distances(question.anchor, total=total, criterion=criterion, level=level, present=present)
    except InputError as error:
        if all(described["resizable"] for described in fit.spec["legs"].values()):
            raise
        return None, [str(error)]
    if unlike := list(table.index[table["typical_sd_s"].isna()]):
        return resized, [
            f"The reference has no races of this kind, so triathlons stand in to resize the {listed(unlike)}."
        ]
    return resized, []


def _standings(frame: pd.DataFrame, field: Field, table: pd.DataFrame, resized: Any) -> pd.DataFrame:
    """Every row, with its place among those fitted, now and on the fair course. Each keeps its quantile in each leg."""
    seconds, rows = 60 * field.minutes, frame.iloc[field.rows]
    scores = (seconds - table["mean_s_median"].to_numpy()) / table["sd_s_median"].to_numpy()
    moved = resized["mean_s"].to_numpy() + scores * resized["sd_s"].to_numpy()
    total = rows["total_s"] if "total_s" in rows else pd.Series(np.nan, rows.index)
    total = total.fillna(rows.filter(["t1_s", "t2_s"]).sum(axis=1) + seconds.sum(axis=1))
    after = total + (moved - seconds).sum(axis=1)
    place, fair_place = (times.rank(method="min").astype("Int64") for times in (total, after.round(6)))
    added = {
        "place": place,
        "fair_place": fair_place,
        "places_gained": place - fair_place,
        "fair_total_s": after.round(),
    }
    return frame.rename(columns={name: f"{name} (given)" for name in added}).assign(**added)
