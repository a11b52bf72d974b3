"""Every method behind one interface: a field in, and quantiles of its finish times out."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference.diagnostics import normal_quantiles
from fairjax.pacing import day, formulas
from fairjax.pacing.answers import Answer, Ask, Day
from fairjax.pacing.background import Background
from fairjax.pacing.chunks import over_runners
from fairjax.pacing.core import published
from fairjax.pacing.core.forecast import Model
from fairjax.pacing.cutoff import by_pace
from fairjax.pacing.field import Field, interpolation
from fairjax.pacing.neighbours import Neighbours
from fairjax.reading.cells.units import MARATHON_KM

DEFAULT = "default"
METHODS = (DEFAULT, "knn", "rescaled-knn", *formulas.FORMULAS)
# These are rules, which need no history.
RULES = ("constant-pace", "britt")
WITH_INTERVALS = (DEFAULT, "knn", "rescaled-knn", "linear")


@dataclass(frozen=True)
class Network:
    """The default: a network, the `background` of its history, and a `day` if it has learnt one already."""

    model: Model
    background: Background | None
    day: Day | None = None

    def project(self, field: Field, ask: Ask) -> Answer:
        """Project the runners who have a split and have not finished."""
        return day.project(self.model, self.background, field, ask, self.day)


class Published:
    """One of the paper's methods, with the history that it looks at."""

    def __init__(self, name: str, history: Sequence[Field], precision: str) -> None:
        self.name, self.history, self.precision = name, history, precision
        self._past = functools.lru_cache(2)(self._past_at)
        self._fitted = functools.lru_cache(64)(self._fit)

    def project(self, field: Field, ask: Ask) -> Answer:
        """Project the runners who have a split and have not finished."""
        has_constants = self.name == "britt" or (self.name == "split-ratio" and not self.history)
        if has_constants and abs(field.km[-1] - MARATHON_KM) > 0.4:
            raise InputError(f"The published constants of {self.name} are for a marathon, not {field.km[-1]:g} km.")
        times = np.full((len(ask.probabilities), len(field)), np.nan)
        for mat in np.unique(field.last[(field.last >= 0) & (field.last < len(field.km) - 1)]):
            runners = np.flatnonzero(field.last == mat)
            segments = np.diff(field.filled[: mat + 1, runners], axis=0, prepend=0)
            elapsed = field.seconds[mat, runners]
            fitted = self._fitted(tuple(field.km), mat + 1)
            if isinstance(fitted, formulas.Formula):
                times[:, runners] = elapsed + self._remaining(fitted, segments, field.sex[runners], ask.probabilities)
            elif fitted and self.name == "knn":
                times[:, runners] = elapsed + fitted.knn(segments.T, ask.probabilities)
            elif fitted:
                times[:, runners] = elapsed * fitted.rescaled(segments.T, ask.probabilities)
        return Answer(times, np.full(ask.target.shape, np.nan), None, by_pace(field, ask.training, ask.at))

    def _past_at(self, km: tuple[float, ...]) -> formulas.Past | None:
        """Interpolate the history to today's mats. A race that was a little longer or shorter is scaled to today's."""
        if not self.history:
            return None
        scales = [km[-1] / field.km[-1] for field in self.history]
        elapsed = [
            scale * interpolation(scale * field.km, km) @ field.filled
            for scale, field in zip(scales, self.history, strict=True)
        ]
        sex = np.hstack([field.sex for field in self.history])
        return formulas.Past(np.array(km), np.diff(np.hstack(elapsed), axis=0, prepend=0), sex)

    def _fit(self, km: tuple[float, ...], seen: int) -> Any:
        """Fit the method for runners who have passed the first `seen` of the mats at `km`."""
        past = self._past(km)
        if self.name in formulas.FORMULAS or past is None:
            return formulas.FORMULAS[self.name](np.array(km), seen, past)
        return Neighbours(
            past.segments[:seen].T, past.segments[:seen].sum(axis=0), past.segments.sum(axis=0), self.precision
        )

    def _remaining(self, formula: formulas.Formula, segments: Floats, sex: Floats, probabilities: Floats) -> Floats:
        """Apply a formula to `segments` [segment, runner], and return quantiles of the time left [quantile, runner]."""
        values = np.vstack([np.ones(len(sex)), np.log(segments) if formula.log else segments])
        padding = -len(values) % 16  # zeros, which make a size that recurs
        each = np.pad(values, ((0, padding), (0, 0))), formula.group(segments, sex)
        found = over_runners(
            published.weighted, (np.pad(formula.weights, ((0, 0), (0, padding))),), each, self.precision
        )
        if formula.sd is None:
            return np.where(
                np.arange(len(probabilities))[:, None] == 0, np.exp(found) if formula.log else found, np.nan
            )
        spread = formula.sd * np.sqrt(1 + np.sum((formula.root @ values) ** 2, axis=0))
        return found + normal_quantiles(probabilities)[:, None] * spread
