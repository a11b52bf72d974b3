"""Fitting the thesis model, to one data set or to many at once."""

from collections.abc import Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax import reading as reader
from fairjax.arrays import Floats
from fairjax.inference import Options, Samples, Variable, sample, sample_many
from fairjax.inference.compilation import versions
from fairjax.reading import subsets
from fairjax.triathlon.core import THESIS_PRIORS, Params, Priors
from fairjax.triathlon.core.centred import Problem, density_around, parameters
from fairjax.triathlon.result import TriathlonFit
from fairjax.triathlon.thesis import inputs, published
from fairjax.triathlon.thesis.compression import Rule, Tally, compress, tally


class Times(NamedTuple):
    """The usable rows' `miles` and `minutes` [leg, row], and what a fit's specification says `about` them."""

    legs: list[str]
    miles: Floats
    minutes: Floats
    about: dict[str, Any]


class Prepared(NamedTuple):
    """A data set that is ready to sample. The lists run over its legs."""

    times: Times
    priors: list[Priors]
    tallies: list[Tally]
    rules: list[Rule]

    def slim(self) -> "Prepared":
        """With only the first and last times, which is all that a fit's answers need besides the rules."""
        ends = [Tally(*(part[[0, -1]] for part in tallied)) for tallied in self.tallies]
        return self._replace(times=self.times._replace(miles=np.empty(0), minutes=np.empty(0)), tallies=ends)


def usable(frame: pd.DataFrame, subset: subsets.Subset, screen: bool) -> Times:
    """From a tidy frame."""
    legs = reader.leg_names(frame)
    keep, set_aside = reader.screen(frame, plausibility=screen, subset=subset)
    km, seconds = (np.array([frame[f"{leg}_{unit}"].to_numpy()[keep] for leg in legs]) for unit in ("km", "s"))
    rows = {"read": len(frame), "used": int(keep.sum()), "set_aside": set_aside, "screened": bool(screen)}
    about = {"source": PurePath(str(frame.attrs.get("source", ""))).name, "rows": rows}
    return Times(legs, km / reader.KM_PER_MILE, seconds / 60, about)


def prepare(times: Times, priors: inputs.PriorSettings) -> Prepared:
    """Check and compress the times."""
    resolved, tallies = inputs.resolve_priors(times.legs, priors), list(map(tally, times.miles, times.minutes))
    for leg, tallied in zip(times.legs, tallies, strict=True):
        inputs.require_curve(leg, pd.unique(tallied.distance) * reader.KM_PER_MILE)
    return Prepared(times, resolved, tallies, list(map(compress, tallies)))


def fit_one(prepared: Prepared, options: Options) -> TriathlonFit:
    """The legs are sampled side by side."""
    problem, starts = _problem([prepared])
    return _labelled(prepared, sample(density_around, problem, starts, options, lambda x: _report(x, problem)), options)


def fit_many(sets: Sequence[Prepared], seeds: Sequence[int], options: Options) -> list[TriathlonFit]:
    """A fit for each data set, from one vmapped program. They must have equally many legs."""
    found = sample_many(density_around, *_problem(sets), seeds, options, _report)
    fits = [_labelled(prepared, samples, options) for prepared, samples in zip(sets, found, strict=True)]
    for fitted, seed in zip(fits, seeds, strict=True):
        fitted.spec["sampling"]["seed"] = seed
    return fits


def as_published() -> TriathlonFit:
    """The thesis's own estimates."""
    legs = list(published.MEANS)
    means = np.array(list(published.MEANS.values()))[:, :, None, None]
    spec = _spec("published", legs, list(THESIS_PRIORS.values()), list(published.RANGES.values()))
    return TriathlonFit({"posterior": _posterior(means)}, {"leg": legs}, spec)


def _problem(sets: Sequence[Prepared]) -> tuple[Problem, Floats]:
    rules, priors = [rule for each in sets for rule in each.rules], [leg for each in sets for leg in each.priors]
    typical, starts = map(np.array, zip(*map(inputs.starting_points, rules, priors), strict=True))
    return Problem(inputs.model_data(rules, priors), typical), starts


def _report(position: Floats, problem: Problem) -> Params:
    return parameters(position, problem.typical[:, None, None])


def _labelled(prepared: Prepared, samples: Samples, options: Options) -> TriathlonFit:
    times, priors, tallies, rules = prepared
    groups = {
        "posterior": _posterior(samples.draws),
        "sample_stats": {
            "acceptance_rate": Variable(("chain", "draw", "leg"), np.moveaxis(samples.acceptance, 0, -1)),
            "diverging": Variable(("chain", "draw"), samples.diverging.max(axis=0)),
        },
        "observed_data": {
            f"{leg}_{name}": Variable((f"{leg}_result",), values)
            for leg, tallied in zip(times.legs, tallies, strict=True)
            for name, values in zip(("miles", "minutes", "count"), tallied, strict=True)
        },
    }
    spec = _spec("thesis", times.legs, priors, [tallied.distance[[0, -1]] for tallied in tallies]) | times.about
    spec["compression_error"] = {leg: rule.error for leg, rule in zip(times.legs, rules, strict=True)}
    fitted = TriathlonFit(groups, {"leg": times.legs}, spec | {"sampling": options.record(samples.kernel)})
    fitted.diagnostics = samples.diagnostics
    return fitted


def _posterior(draws: Floats) -> dict[str, Variable]:
    """Label draws [leg, parameter, chain, draw]."""
    by_parameter = zip(Params._fields, np.moveaxis(draws, 0, -1), strict=True)
    return {name: Variable(("chain", "draw", "leg"), values) for name, values in by_parameter}


def _spec(model: str, legs: Sequence[str], priors: Sequence[Priors], ranges: Sequence[Any]) -> dict[str, Any]:
    described = {
        leg: {
            "priors": {name: getattr(prior, name)._asdict() for name in Params._fields},
            "knots_mi": list(prior.knots),
            "range_mi": list(map(float, seen)),
        }
        for leg, prior, seen in zip(legs, priors, ranges, strict=True)
    }
    return {"study": "triathlon", "model": model, "legs": described, "versions": dict(versions())}
