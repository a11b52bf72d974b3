"""A named model and a study's rows as the mixed model that the engine fits."""

import functools
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.effects.columns import Columns
from fairjax.effects.encoded import FACTORS, Observations
from fairjax.effects.models import SLOPES, Specification
from fairjax.errors import InputError
from fairjax.mixed import core, specification
from fairjax.mixed import design as engine
from fairjax.mixed.core.priors import FLAT, GAMMA_PRECISION, HALF_NORMAL
from fairjax.mixed.core.residuals import Sites
from fairjax.mixed.design import FLAT_SD, correlated_pairs, make_priors, shape_names
from fairjax.mixed.formula import Grouping
from fairjax.mixed.matrices import Factor, Matrices

# A slope's SD is exponential with this mean, in SDs within courses; in seconds it is half-normal with this scale, in
# SDs of all times. An athlete's own trend has this scale over one SD of the dates.
_SLOPE_MEAN, _SLOPE_SCALE, _TREND_SCALE = 0.1, 0.5, 0.125
# The change in a year: of one athlete, and from one athlete to another who raced a year later.
_TREND_NAMES = ("trend", "cohort")


class Adjustments(NamedTuple):
    """How the fixed columns after the treatments' are made: the covariates, a formula's terms, and the trends.

    Attributes:
        covariates: The names of the covariates and the formula's columns that are fitted.
        trends: Those of the trends that are.
        kept: Which are fitted [column]. The others follow from those before them.
        moved: How much each moves with each treatment, on average [treatment, column]. That is taken out, so that a
            treatment's coefficient is its average effect, whatever it interacts with.
        centre, unit: The mean and two SDs of each that is fitted. For an even 0/1 column that is the whole change.
    """

    covariates: list[str]
    trends: list[str]
    kept: Any
    moved: Floats
    centre: Floats
    unit: Floats


@dataclass(frozen=True, eq=False)
class Design:
    """The fixed columns stand in this order: the intercept, the treatments, and then the `Adjustments`.

    Attributes:
        model: The named model.
        observed: The rows.
        columns: The user's names for them, and any formula.
        terms: The model's terms that the rows can inform.
        residuals: `normal`, `student` or `skewed`.
        prior_scale: It multiplies the scale of every prior.
        spread: The SD within courses as a share of the response's, if the slopes' priors scale with that.
        by_ability: Whether an athlete's slopes are correlated with the intercept.
        sites: The rows [row] of the Gaussian model that stands in for other residuals, once that is fitted.
    """

    model: Specification
    observed: Observations
    columns: Columns
    terms: Sequence[str]
    residuals: str = "normal"
    prior_scale: float = 1.0
    spread: float | None = None
    by_ability: bool = False
    sites: Sites | None = None

    @functools.cached_property
    def typical(self) -> float:
        """The geometric mean of the times, in seconds."""
        return float(np.exp(np.log(self.observed.seconds).mean()))

    @functools.cached_property
    def response(self) -> Floats:
        """The times on the model's scale."""
        times = self.observed.seconds / self.model.seconds
        if self.model.scale == "scaled_log":
            return self.typical * (1 + np.log(times / self.typical))
        return np.log(times) if self.model.log else times

    def to_seconds(self, centred: Any) -> Any:
        """Return the times that have this response less its mean, which is what the engine fits."""
        if self.model.scale == "scaled_log":
            return self.typical * np.exp(centred / self.typical)
        response = self._mean + centred
        return self.model.seconds * (np.exp(response) if self.model.log else response)

    @functools.cached_property
    def _mean(self) -> float:
        return float(self.response.mean())

    @functools.cached_property
    def coding(self) -> Floats:
        """The value of each treatment's column z without it and with it [2, treatment].

        The published models standardise it. For a continuous one they are at its mean, and at one unit more.
        """
        values, plain = self.observed.treatments, np.array([[0.0], [1.0]])
        if self.model.kind == "published":
            return (plain - values.mean(axis=0)) / values.std(axis=0, ddof=1)
        return plain / np.where(self.observed.continuous, 2 * values.std(axis=0), 1)

    @property
    def has_slopes(self) -> bool:
        """Whether the effect may vary between athletes or courses."""
        return any(term in SLOPES for term in self.terms)

    def slope(self, factor: str, treatment: int) -> str:
        """Return the name of a factor's random column for a treatment."""
        return f"{factor}_slope" + (f"_{treatment + 1}" if treatment else "")

    @property
    def sds(self) -> list[str]:
        """What each estimated SD is the SD of."""
        parts = {**self.model.alpha, **self.model.beta}
        terms = [] if self.model.variance else [term for term in self.terms if term != "trend"]
        return [*terms, *self._further, "resid", *(name for name, variance in parts.items() if variance is None)]

    @property
    def data(self) -> core.Data:
        """The rows, as the joint density takes them."""
        return self.mixed.data

    @property
    def sums(self) -> core.Sums:
        """The rows, as the collapsed density takes them."""
        return self.mixed.sums(self.sites)

    @property
    def priors(self) -> core.Priors:
        """The model's priors."""
        return self.mixed.priors

    @functools.cached_property
    def adjustments(self) -> Adjustments:
        """How the fixed columns after the treatments' are made."""
        observed, (values, names) = self.observed, self._adjusting(self.observed)
        moved = np.zeros((observed.treatments.shape[1], len(names)))
        for index, name in enumerate(self.columns.treatment_columns):
            if observed.variables is not None and name in observed.variables:
                start = observed.variables[name] if observed.continuous[index] else 0.0
                low, high = (observed.variables.assign(**{name: start + step}) for step in (0, 1))
                low, high = (self._adjusting(observed._replace(variables=each))[0] for each in (low, high))
                moved[index] = (high - low).mean(axis=0)
        whole = np.c_[np.ones(len(values)), observed.treatments, values]
        kept = specification.independent(whole)[1 + len(moved) :]
        values = (values - observed.treatments @ moved)[:, kept]
        first_trend = len(names) - len(_TREND_NAMES) * ("trend" in self.terms)
        covariates, trends = (
            [*itertools.compress(names[part], kept[part])] for part in (slice(first_trend), slice(first_trend, None))
        )
        return Adjustments(covariates, trends, kept, moved, values.mean(axis=0), 2 * values.std(axis=0))

    def matrices(self, rows: Observations) -> Matrices:
        """Return the model's matrices for any rows. A level that the fit has not seen has the code -1."""
        observed, (*_, kept, moved, centre, unit), ones = self.observed, self.adjustments, np.ones(len(rows.seconds))
        origin = observed.continuous * observed.treatments.mean(axis=0)
        z = self.coding[0] + (rows.treatments - origin) * (self.coding[1] - self.coding[0])
        adjusting = ((self._adjusting(rows)[0] - rows.treatments @ moved)[:, kept] - centre) / unit

        found: dict[str, dict[str, Floats]] = {factor: {} for factor in FACTORS}
        for factor, own in found.items():
            own |= {factor: ones} if factor in (*self.terms, "athlete") else {}
            if f"{factor}_slope" in self.terms:
                own |= {self.slope(factor, index): column for index, column in enumerate(z.T)}
        if "athlete_trend" in self.terms:
            found["athlete"]["athlete_trend"] = self.trends(rows)[0]
        others = []
        for role, grouping, names in self._groupings(rows):
            if role is None:
                others.append(specification.renamed(grouping.factor))
            else:
                named = zip(names, grouping.factor.values, strict=True)
                found[role] |= {name: values for name, values in named if name not in (role, *self._slopes)}
        factors = [
            Factor(factor, len(observed.labels[factor]), rows.codes[factor], tuple(own), np.array([*own.values()]))
            for factor, own in found.items()
            if own
        ]
        shared = sorted([*factors[1:], *others], key=lambda factor: -factor.levels)
        return Matrices(np.c_[ones, z, adjusting], (factors[0], *shared))

    @functools.cached_property
    def mixed(self) -> engine.Design:
        """The model as the engine takes it. Its response is centred."""
        model, sds, matrices, y = self.model, self.sds, self.matrices(self.observed), self.response
        columns, mean = matrices.columns, np.zeros(matrices.fixed.shape[1])
        terms = [
            name.partition("_slope_")[0] + "_slope" if name in self._slopes and name not in SLOPES else name
            for name in columns
        ]

        def numbers(names: Sequence[str]) -> Any:
            return np.array([sds.index(name) if name in sds else -1 for name in names], np.intp)

        known = core.Variances(
            0 * mean, np.array([(model.variance or 0) * (term in self.terms) for term in terms]), 0.0
        )
        estimated = core.Variances(
            numbers(["alpha", "beta", *[""] * (len(mean) - 2)]), numbers(terms), sds.index("resid")
        )
        if model.kind == "published":
            scale, family, mean[0] = np.ones(len(sds)), GAMMA_PRECISION, -y.mean()
            known.coefficients[:] = [sum(each or 0 for each in parts.values()) for parts in (model.alpha, model.beta)]
        else:
            scale = y.std(ddof=1) * np.array([self._scale_of(name) for name in sds])
            family, width = (FLAT, FLAT_SD) if model.kind == "reml" else (HALF_NORMAL, specification.COEFFICIENT_SD)
            known.coefficients[:] = (width * y.std(ddof=1)) ** 2
        known = core.Variances(*(part * self.prior_scale**2 for part in known))
        blocks = [[columns.index(name) for name in block] for block in self._correlated]
        priors = make_priors(mean, known, estimated, scale * self.prior_scale, family, self.residuals, blocks)
        priors = priors._replace(exponential=np.isin(sds, SLOPES) & bool(self.spread))
        correlations = [
            "partial_" * all(column != block[0] for block in blocks) + f"cor_{columns[column]}_{columns[row]}"
            for row, column, _ in correlated_pairs(blocks)
        ]
        names = (*(model.label(f"sd_{name}") for name in sds), *correlations, *shape_names(self.residuals))
        if len(names) > specification.MAX_PARAMETERS:
            raise InputError(f"The model has {len(names)} parameters, and the limit is {specification.MAX_PARAMETERS}.")
        log_jacobian = float(np.log(np.r_[self.coding[1] - self.coding[0], 1 / self.adjustments.unit]).sum())
        return engine.Design(y - y.mean(), np.ones(len(y)), matrices, priors, names, log_jacobian)

    @property
    def _slopes(self) -> list[str]:
        return [self.slope(factor, index) for factor in FACTORS[:2] for index in range(self.coding.shape[1])]

    def trends(self, rows: Observations) -> tuple[Floats, Floats]:
        """Return each row's years from its athlete's mean date, and that mean date. A newcomer's is the row's own."""
        athlete, years = rows.codes["athlete"], np.asarray(rows.years)
        middle = np.where(athlete < 0, years, self.observed.athlete_means(np.asarray(self.observed.years))[athlete])
        return np.round(years - middle, 9), middle

    def _adjusting(self, rows: Observations) -> tuple[Floats, list[str]]:
        """Return the covariates, a formula's fixed columns and the trends [row, column], and their names."""
        parts, names = [rows.covariates], [*self.observed.labels["covariate"]]
        if formula := self.columns.parsed:
            values, labels = formula.fixed_columns(self.observed.variables, self._new(rows))
            parts, names = [*parts, values], [*names, *labels]
        if "trend" in self.terms:
            parts, names = [*parts, *self.trends(rows)], [*names, *_TREND_NAMES]
        return np.column_stack(parts), names

    def _new(self, rows: Observations) -> Any:
        return None if rows.variables is self.observed.variables else rows.variables

    def _groupings(self, rows: Observations) -> list[tuple[str | None, Grouping, list[str]]]:
        """Return each of a formula's grouping factors, with its role if it has one, and its columns' names here."""
        found, formula = [], self.columns.parsed
        for grouping in formula.factors(self.observed.variables, self._new(rows)) if formula else ():
            role = self.columns.factor_of(grouping.labels.names)
            names = specification.renamed(grouping.factor._replace(name=role or grouping.factor.name)).columns
            slopes = {
                f"{role}_{name}": self.slope(role, i)
                for i, name in enumerate(self.columns.treatment_columns)
                if role in FACTORS[:2]
            }
            found.append((role, grouping, [slopes.get(name, name) for name in names]))
        return found

    @functools.cached_property
    def _further(self) -> dict[str, float]:
        """The random columns that only a formula has, each with the scale of its SD's prior."""
        return {
            name: scale
            for role, grouping, names in self._groupings(self.observed)
            for name, scale in zip(names, specification.column_scales(grouping), strict=True)
            if role is None or name not in (role, *self._slopes)
        }

    @property
    def _correlated(self) -> list[list[str]]:
        """Each set of random columns whose effects are correlated, in the order of the columns."""
        order = self.matrices(self.observed).columns if self.by_ability or self.columns.formula else []
        blocks = [
            {names[grouping.factor.columns.index(name)] for name in block}
            for _, grouping, names in self._groupings(self.observed)
            for block in grouping.correlated
        ]
        if self.by_ability:
            joined = {"athlete", *(name for name in self._slopes if name.startswith("athlete"))}
            blocks = [
                joined.union(*(each for each in blocks if each & joined)),
                *(each for each in blocks if not each & joined),
            ]
        return [[name for name in order if name in block] for block in blocks]

    def _scale_of(self, name: str) -> float:
        """Return the scale of an SD's prior, in SDs of the response."""
        if name == "athlete_trend":
            return (self.spread or 1) * _TREND_SCALE / self.trends(self.observed)[0].std()
        if name in SLOPES:
            return self.spread * _SLOPE_MEAN if self.spread else _SLOPE_SCALE
        return self._further.get(name, 1.0)
