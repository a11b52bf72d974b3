"""A model and its observations as the arrays that the core takes."""

import functools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference.padding import bucket
from fairjax.mixed import core, sums
from fairjax.mixed.core.priors import FLAT, GAMMA_PRECISION, HALF_NORMAL
from fairjax.mixed.models import SLOPES, Specification
from fairjax.mixed.observations import Observations

MAX_COLUMNS = 3_000
# In SDs of the response: the prior SD of a coefficient, and the scale of a slope's SD. Other SDs have the scale 1.
_COEFFICIENT_SD, _SLOPE_SCALE = 2.5, 0.5
# REML's coefficients have a flat prior, which one this wide matches to eight digits.
_FLAT_SD = 1e5


@dataclass(frozen=True)
class Design:
    """Shared effects stand in this order: intercept, treatment, covariates, then each term's levels, then padding.

    The response is centred, and the covariates are centred and in `covariate_units`, which keeps digits in float32.
    """

    model: Specification
    observed: Observations
    terms: Sequence[str]
    prior_scale: float = 1.0
    least: sums.Sizes = sums.UNPADDED

    @functools.cached_property
    def response(self) -> Floats:
        """The times on the model's scale."""
        times = self.observed.seconds / self.model.seconds
        return np.log(times) if self.model.log else times

    def to_seconds(self, response: Any) -> Any:
        """From the model's scale."""
        return self.model.seconds * (np.exp(response) if self.model.log else response)

    @functools.cached_property
    def coding(self) -> Floats:
        """The value of z without the treatment and with it. The published models standardise it."""
        treated, plain = self.observed.treated, np.array([0.0, 1.0])
        return (plain - treated.mean()) / treated.std(ddof=1) if self.model.kind == "published" else plain

    @functools.cached_property
    def covariate_units(self) -> Floats:
        """Two SDs of each covariate, which for an even 0/1 column is the whole change."""
        return 2 * self.observed.covariates.std(axis=0)

    @functools.cached_property
    def spans(self) -> dict[str, slice]:
        """The columns of the fixed coefficients, and of each shared term."""
        labels = self.observed.labels
        sizes = {"fixed": 2 + len(labels["covariate"])}
        sizes |= {term: len(labels[factor(term)]) for term in self.terms if factor(term) != "athlete"}
        ends = np.cumsum(list(sizes.values())).tolist()
        if ends[-1] > MAX_COLUMNS:
            raise InputError(
                f"The courses (twice, with their slopes), race days and covariates number {ends[-1]:,}, and the limit "
                f"is {MAX_COLUMNS:,}. Check that no two columns are swapped."
            )
        return {name: slice(end - size, end) for (name, size), end in zip(sizes.items(), ends, strict=True)}

    @property
    def columns(self) -> int:
        """The number of shared effects, padded to a size that recurs."""
        return max(bucket(max(span.stop for span in self.spans.values()) + 1, least=8) - 1, self.least.columns)

    @property
    def sds(self) -> list[str]:
        """What each estimated SD is the SD of."""
        parts = {**self.model.alpha, **self.model.beta}
        terms = () if self.model.variance else self.terms
        return [*terms, "resid", *(name for name, variance in parts.items() if variance is None)]

    @property
    def has_slopes(self) -> bool:
        """Whether the effect may vary between athletes or courses."""
        return any(term in SLOPES for term in self.terms)

    def sd_of(self, term: str, estimated: Mapping[str, Floats]) -> Floats:
        """Draws of a term's SD, whether it is estimated, fixed, or zero because the model lacks the term."""
        fixed = self.prior_scale * math.sqrt(self.model.variance or 0) * (term in self.terms)
        return estimated[term] if term in estimated else np.full_like(estimated["resid"], fixed)

    def rows(self, rows: Observations) -> core.Data:
        """The design of any rows. A level that the fit has not seen has the code -1, and no weight."""
        z, ones = self.coding[rows.treated], np.ones(len(rows.treated))
        fixed = [ones, z, *((rows.covariates - self.observed.covariates.mean(axis=0)) / self.covariate_units).T]
        slots = [(np.full(len(z), index), value) for index, value in enumerate(fixed)]
        for term, span in list(self.spans.items())[1:]:
            codes = rows.codes[factor(term)]
            slots.append((span.start + np.maximum(codes, 0), (codes >= 0) * (z if term in SLOPES else ones)))
        column, value = (np.stack(part, axis=1) for part in zip(*slots, strict=True))
        return core.Data(None, rows.codes["athlete"], z, column.astype(np.int32), value)

    @functools.cached_property
    def data(self) -> core.Data:
        """The observations, row by row, for the joint density."""
        return self.rows(self.observed)._replace(y=self.response - self.response.mean())

    @functools.cached_property
    def projection(self) -> sums.Projection:
        """The observations, athlete by athlete."""
        return sums.project(self.data, self.columns)

    @functools.cached_property
    def sums(self) -> core.Sums:
        """The observations as the collapsed density takes them."""
        return sums.summarise(self.projection, self.least)

    @functools.cached_property
    def priors(self) -> core.Priors:
        """The model's priors, with every scale multiplied by `prior_scale`."""
        model, size, sds = self.model, self.columns, self.sds
        places: dict[str, Any] = {"athlete": size, "athlete_slope": size + 1, "resid": size + 2, "alpha": 0, "beta": 1}
        places |= self.spans
        mean, fixed, weights = np.zeros(size), np.zeros(size + 3), np.zeros((size + 3, len(sds)))
        for index, name in enumerate(sds):
            weights[places[name], index] = 1
        if model.kind == "published":
            scale, family, mean[0] = np.ones(len(sds)), GAMMA_PRECISION, -self.response.mean()
            fixed[:2] = [sum(variance or 0 for variance in parts.values()) for parts in (model.alpha, model.beta)]
            for term in self.terms:
                fixed[places[term]] = model.variance or 0
        else:
            spread = self.response.std(ddof=1)
            scale = spread * np.where(np.isin(sds, SLOPES), _SLOPE_SCALE, 1)
            family, width = (FLAT, _FLAT_SD) if model.kind == "reml" else (HALF_NORMAL, _COEFFICIENT_SD)
            fixed[places["fixed"]] = (width * spread) ** 2

        def split(rows: Floats) -> core.Variances:
            return core.Variances(rows[:size], rows[size:-1], rows[-1])

        return core.Priors(mean, split(fixed * self.prior_scale**2), split(weights), scale * self.prior_scale, family)

    def starts(self) -> Floats:
        """Return SDs [search, SD] to search for modes from: with the spread shared, the athletes' or the residual's."""
        spread = self.response.std(ddof=1)
        shares = {"athlete": [0.6, 0.9, 0.1], "resid": [0.6, 0.2, 0.9], "course": [0.3, 0.05, 0.3]}
        shares |= {"race": [0.2, 0.2, 0.05], "alpha": [abs(self.response.mean()) / spread] * 3}
        return spread * np.array([shares.get(name, [0.1, 0.3, 0.05]) for name in self.sds]).T


def factor(term: str) -> str:
    """The grouping that a term's levels belong to: athlete, course or race."""
    return term.removesuffix("_slope")
