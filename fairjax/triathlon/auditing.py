"""Which leg decides a race, how it compares with others of its length, and what a fair version would change."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Self

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array
from jax.scipy.special import ndtr

from fairjax import reading as reader
from fairjax.display import Shown, View
from fairjax.errors import InputError, require_choice
from fairjax.files import PathLike
from fairjax.inference import Options, compilation
from fairjax.inference.groups import Groups
from fairjax.inference.intervals import DEFAULT_LEVEL, check_level, interval
from fairjax.inference.plans import run_plan
from fairjax.reading import Sources
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.subsets import Subset
from fairjax.report import provenance
from fairjax.report.page import Page
from fairjax.triathlon import audit_file, audit_report, fair
from fairjax.triathlon.audit_report import MEASURES
from fairjax.triathlon.core import race
from fairjax.triathlon.hierarchical import fitting
from fairjax.triathlon.hierarchical.cleaning import Field, clean
from fairjax.triathlon.hierarchical.reference import reference
from fairjax.triathlon.hierarchical.result import HierarchicalFit
from fairjax.triathlon.report import in_miles

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(repr=False, eq=False)
class Audit(Shown):
    """Which leg decides a race, how it compares with others of its length, and what a fair version would change.

    Attributes:
        legs: A row for each leg, with `km` and the `_median`, `_lower` and `_upper` of `mean_s`, `sd_s`, `share` and
            `places_percent`. For the SD and the share it has the `typical_` ones on this course, and the race's
            `_percentile` among others there. With results, `observed_sd_s` is the plain SD of the times used.
        fair: The table of `fair_distances`, or None if a leg cannot be resized.
        transitions: The mean and SD of each transition, or None for a planned course.
        standings: Every row of the results with its place now and on the fair course, or None without either.
        finishers: The number of rows used, or None for a planned course.
        notes: What limits the answer, in plain words.
        fit: The fit behind it all.
        level: The probability inside each interval.
        miles: Whether the distances were given in miles, which a report then puts first.
    """

    legs: pd.DataFrame
    fair: pd.DataFrame | None
    transitions: pd.DataFrame | None
    standings: pd.DataFrame | None
    finishers: int | None
    notes: list[str]
    fit: HierarchicalFit
    level: float = DEFAULT_LEVEL
    miles: bool = False

    @property
    def movement(self) -> dict[str, Any] | None:
        """The median and the largest move on the fair course, and whether the top ten and the winner stay."""
        if self.standings is None:
            return None
        before, after = self.standings[["place", "fair_place"]].dropna().to_numpy(int).T
        moves = np.abs(after - before)
        return {
            "median_places": float(np.median(moves)),
            "most_places": int(moves.max()),
            "top_ten_kept": int(((before <= 10) & (after <= 10)).sum()),
            "same_winner": bool(after[before.argmin()] == 1),
        }

    def summary(self) -> pd.DataFrame:
        """Give a row for each leg, as in `legs`. The model's parameters are in `fit.summary()`."""
        return self.legs.copy()

    def to_dict(self) -> dict[str, Any]:
        """Give the audit as plain data, as `fairjax audit --json` prints it."""
        return audit_report.to_dict(self)

    def report(self, path: PathLike) -> None:
        """Write the audit, its plot and its checks to `path`, as one HTML page."""
        self.page().write(path, provenance.recorded(self.fit.spec))

    def page(self) -> Page:
        """Lay out the page that `report` writes."""
        return audit_report.page(self, self.plot(), self.miles)

    def plot(self) -> "Figure":
        """Plot each leg's SD and share of the variance, beside what is typical on this course."""
        from fairjax.triathlon import plots

        return plots.audit(self.legs, self.fit, compared=bool(self.finishers))

    def save(self, path: PathLike) -> None:
        """Write the audit and its fit to one netCDF file, which `fairjax.load` opens. It holds the standings' names."""
        tables = audit_file.to_variables({name: getattr(self, name) for name in audit_file.TABLES})
        rest = {"finishers": self.finishers, "notes": self.notes, "level": self.level, "miles": self.miles}
        fit = self.fit
        HierarchicalFit({**fit.groups, "audit": tables}, fit.coords, fit.spec | {"audit": rest}).save(path)

    @classmethod
    def restore(cls, groups: Groups, coords: Mapping[str, list[str]], spec: Mapping[str, Any]) -> Self:
        """Rebuild an audit from the groups, labels and specification of the file that `save` wrote."""
        groups, spec = dict(groups), dict(spec)
        tables: dict[str, Any] = dict.fromkeys(audit_file.TABLES) | audit_file.from_variables(groups.pop("audit"))
        rest = spec.pop("audit")
        return cls(**tables, **rest, fit=HierarchicalFit(groups, coords, spec))

    def view(self) -> View:
        """Give what a terminal or a notebook shows."""
        table = self.legs.filter(regex="^km|median|percentile").T
        return View([self.fit.describe(), *self.notes], table, ".fair, .standings, .movement, .plot(), .report()")


def audit(
    results: Sources | None = None,
    distances: Mapping[str, str] | None = None,
    *,
    population: HierarchicalFit | None = None,
    anchor: Mapping[str, str] | None = None,
    criterion: str = "sd",
    subset: Subset | None = None,
    screen: bool = True,
    level: float = DEFAULT_LEVEL,
    hints: Hints = NO_HINTS,
    **sampling: Any,
) -> Audit:
    """Audit one race's results or, with none, a new race on the course in `distances`.

    Args:
        results: Whatever `read_results` takes, such as a file or a DataFrame.
        distances: The legs' distances, as in `{"swim": "1.5km"}`, unless the results have them.
        population: The fit to compare with and to resize by. By default, the reference.
        anchor: The leg to hold in the fair version. By default it keeps the mean total time.
        criterion, subset, screen, level, sampling: As for `fit` and `fair_distances`.
        hints: Overrides for the reading.

    Raises:
        ConvergenceError: If the race's fit did not converge.
    """
    check_level(level)
    require_choice("criterion", criterion, fair.CRITERIA)
    population, options = population or reference(), Options.given(**sampling)
    if not isinstance(population, HierarchicalFit):
        raise InputError("An audit needs a fit of the hierarchical model.")
    if results is None:
        if not distances or len(distances) < 2 or subset:
            raise InputError("Give a race's results, or the distances of two or more legs and no subset.")
        course, fit, frame, field = dict(distances), population.for_legs(list(distances)), None, None
        races, notes = fit.new_races(course), ["The figures are for a new race on this course."]
    else:
        frame = reader.read_results(results, distances, subset=subset, hints=hints)
        if isinstance(results, pd.DataFrame):  # which may know the file that it came from
            frame.attrs = dict(results.attrs)
        cleaned = clean(frame, subset or {}, screen, keep_assisted=True)
        if len(cleaned.fields) > 1:
            raise InputError(
                f"An audit takes one race, and these results hold {len(cleaned.fields):,}, such as "
                f'{cleaned.fields[0].name!r}. Choose one with `subset={{"race": "NAME"}}`.'
            )
        (field,), fit = (
            cleaned.fields,
            run_plan(fitting.plan(frame, cleaned, None, population, subset or {}, screen), options),
        )
        course = _written(fit.legs, field.km)
        races, notes = fit.course(course), list(fit.cautions)

    found = compilation.run(_measures, (), fit.precision, races)
    table = pd.DataFrame(
        {"km": [reader.parse_distance(course[leg]) for leg in fit.legs]}, pd.Index(fit.legs, name="leg")
    )
    table = table.assign(
        **{f"{name}_{key}": value for name in MEASURES for key, value in interval(found[name].T, level).items()}
    )
    table = table.join(_comparison(population, course, None if field is None else found, fit.legs))

    try:
        total = None if anchor else timedelta(seconds=float(table["mean_s_median"].sum()))
        resized = fit.fair_distances(anchor, total=total, criterion=criterion, level=level)
    except InputError as error:
        if all(described["resizable"] for described in fit.spec["legs"].values()):
            raise
        resized, notes = None, [*notes, str(error)]
    miles = in_miles(anchor or distances)
    if frame is None or field is None:
        return Audit(table, resized, None, None, None, notes, fit, level, miles)
    table["observed_sd_s"] = 60 * field.minutes.std(axis=0, ddof=1)
    changes = frame.iloc[field.rows].filter(["t1_s", "t2_s"])
    transitions = pd.DataFrame({"mean_s": changes.mean(), "sd_s": changes.std()}).dropna().rename(lambda name: name[:2])
    exists = resized is not None and resized["median"].notna().all()
    standings = _standings(frame, field, table, resized) if exists else None
    return Audit(table, resized, transitions, standings, len(field.rows), notes, fit, level, miles)


def _written(legs: list[str], km: Any) -> dict[str, str]:
    return {leg: f"{value:.9f}km" for leg, value in zip(legs, km, strict=True)}


def _measures(races: race.Race) -> dict[str, Array]:
    """MEASURES [draw, leg]. The places are those that a median athlete gains by one SD, were the total normal."""

    def one(legs: race.Race) -> dict[str, Array]:
        sd, correlations = 60 * jnp.exp(legs.log_sd), race.correlation(legs.shape, legs.link)
        places = 100 * (ndtr(sd / jnp.sqrt(jnp.sum(correlations * jnp.outer(sd, sd)))) - 0.5)
        return dict(
            zip(MEASURES, (60 * jnp.exp(legs.log_mean), sd, race.shares(sd, correlations), places), strict=True)
        )

    return jax.vmap(one)(races)


def _comparison(population: HierarchicalFit, course: dict[str, str], found: Any, legs: list[str]) -> pd.DataFrame:
    """Other races on this course. A share can be compared only if the population has every leg."""
    names = [f"typical_{name}" for name in ("sd_s", "share")] + ["sd_s_percentile", "share_percentile"]
    table, known = pd.DataFrame(math.nan, legs, names), [leg for leg in legs if population.source_of(leg)]
    if known:
        races = population.for_legs(known).new_races({leg: course[leg] for leg in known})
        others = compilation.run(_measures, (), population.precision, races)
        for name in ("sd_s", "share") if known == legs else ("sd_s",):
            table.loc[known, f"typical_{name}"] = np.median(others[name], axis=0)
            if found is not None:
                own = np.median(found[name], axis=0)[[legs.index(leg) for leg in known]]
                table.loc[known, f"{name}_percentile"] = 100 * np.mean(others[name] < own, axis=0)
    return table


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
