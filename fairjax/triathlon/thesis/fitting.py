"""From a tidy frame to a fit of the thesis model."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from pathlib import PurePath
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax import reading as reader
from fairjax.arrays import Floats
from fairjax.inference.cache import versions
from fairjax.inference.driver import Run
from fairjax.inference.groups import DRAW, Variable, sample_stats
from fairjax.inference.plans import Plan
from fairjax.inference.target import Target
from fairjax.reading import subsets
from fairjax.triathlon.core import THESIS_PRIORS, Params, Priors
from fairjax.triathlon.result import TriathlonFit
from fairjax.triathlon.thesis import data as inputs
from fairjax.triathlon.thesis import model, published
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

    def slim(self) -> Prepared:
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
    resolved, tallies = (
        inputs.resolve_priors(times.legs, priors),
        list(map(tally, times.miles, times.minutes)),
    )
    for leg, tallied in zip(times.legs, tallies, strict=True):
        inputs.require_curve(leg, pd.unique(tallied.distance) * reader.KM_PER_MILE)
    return Prepared(times, resolved, tallies, list(map(compress, tallies)))


def plan(prepared: Prepared) -> Plan[TriathlonFit]:
    """Return the plan of a fit, whose legs are sampled side by side."""
    return Plan(
        Target(model.MODEL), inputs.sampler_data(prepared.rules, prepared.priors), functools.partial(labelled, prepared)
    )


def as_published() -> TriathlonFit:
    """The thesis's own estimates."""
    legs = list(published.MEANS)
    means = dict(zip(Params._fields, np.transpose(list(published.MEANS.values()))[:, None, None], strict=True))
    spec = _spec("published", legs, list(THESIS_PRIORS.values()), list(published.RANGES.values()))
    return TriathlonFit({"posterior": _posterior(means)}, {"leg": legs}, spec)


def labelled(prepared: Prepared, run: Run) -> TriathlonFit:
    """Return the fit that has these draws of this data set."""
    times, priors, tallies, rules = prepared
    groups = {
        "posterior": _posterior(run.draws.posterior),
        "sample_stats": sample_stats(run.draws.acceptance, run.draws.diverging, "leg"),
        "observed_data": {
            f"{leg}_{name}": Variable((f"{leg}_result",), values)
            for leg, tallied in zip(times.legs, tallies, strict=True)
            for name, values in zip(("miles", "minutes", "count"), tallied, strict=True)
        },
    }
    spec = _spec("thesis", times.legs, priors, [tallied.distance[[0, -1]] for tallied in tallies]) | times.about
    spec["compression_error"] = {leg: rule.error for leg, rule in zip(times.legs, rules, strict=True)}
    return TriathlonFit(groups, {"leg": times.legs}, spec | {"sampling": run.sampling}, run.statistics)


def _posterior(draws: Mapping[str, Floats]) -> dict[str, Variable]:
    """Label each parameter's draws [chain, draw, leg]."""
    return {name: Variable((*DRAW, "leg"), values) for name, values in draws.items()}


def _spec(name: str, legs: Sequence[str], priors: Sequence[Priors], ranges: Sequence[Any]) -> dict[str, Any]:
    described = {
        leg: {
            "priors": {field: getattr(prior, field)._asdict() for field in Params._fields},
            "knots_mi": list(prior.knots),
            "range_mi": list(map(float, seen)),
        }
        for leg, prior, seen in zip(legs, priors, ranges, strict=True)
    }
    return {"study": "triathlon", "model": name, "legs": described, "versions": dict(versions())}
