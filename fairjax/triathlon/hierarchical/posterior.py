"""From draws of the population, sampled or the reference's, to a whole fit with its growth and its races."""

import functools
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference import Options, Variable
from fairjax.inference.diagnostics import statistics
from fairjax.inference.driver import Run
from fairjax.inference.groups import DRAW, sample_stats
from fairjax.triathlon.core.scaling import Growth
from fairjax.triathlon.hierarchical import data, lengths, model, races, record
from fairjax.triathlon.hierarchical.cleaning import Field
from fairjax.triathlon.hierarchical.entrants import Entrants
from fairjax.triathlon.hierarchical.priors import SIZES, WEAK, Prior, name_of
from fairjax.triathlon.hierarchical.result import HierarchicalFit
from fairjax.triathlon.hierarchical.same_athletes import Measured
from fairjax.triathlon.hierarchical.settings import Constants
from fairjax.triathlon.hierarchical.summaries import PARTS, Summaries, as_race

# Direct draws are independent, so few chains of this many serve. A user may ask for up to the last number in all.
_CHAINS, _DRAWS, _MOST_DRAWS = 8, 512, 2**18
# The moments of a new race on each course come from this many draws.
_MOMENT_DRAWS = 1024

Draws = dict[str, Floats]


class Growths(NamedTuple):
    """Where the same athletes' growth comes from: `measured` in the results, or a `reference` fit, or the user's prior.

    `changed` has a mask [leg] for each parameter whose prior the user set, which then replaces the other two.
    """

    measured: Measured | None
    reference: HierarchicalFit | None
    changed: Mapping[str, Any]

    @property
    def pairs(self) -> int:
        """The number of pairs of results behind the growth."""
        return self.measured.pairs if self.measured else self.reference.spec.get("pairs", 0) if self.reference else 0

    def range_km(self, index: int, leg: str, seen: list[float] | None) -> list[float] | None:
        """Return the distances between which a leg's growth is known, or None. `seen` are those of the races."""
        if self.measured:
            return self.measured.km[:, index].tolist()
        paired = self.reference.spec["legs"].get(leg, {}).get("paired_km") if self.reference else None
        given = any(self.changed[name][index] for name in self.changed if name.endswith("_growth"))
        return paired or (seen if given and seen and seen[0] < seen[1] else None)

    def draw(self, draws: Draws, prior: Prior, random: np.random.Generator) -> Draws:
        """Return the growth [draw, leg] by name. Where nothing else gives it, it is the exponent among `draws`."""
        found = np.stack([draws[f"{part}_exponent"] for part in SIZES], axis=1)
        if self.measured:
            found = self.measured.draw(random, len(found))
        elif self.reference:
            source = self.reference.entrants
            paired, rows = np.isfinite(source.of_legs("paired_km", 2)[0]), _rows(source, random, len(found))
            columns = np.array([prior.legs.index(leg) for leg in self.reference.legs])[paired]
            found[..., columns] = np.stack([source.draws[f"{part}_growth"][rows][:, paired] for part in SIZES], axis=1)
        names = [f"{part}_growth" for part in SIZES]
        return {
            name: np.where(self.changed.get(name, False), prior.draw(name, random, len(found)), found[:, index])
            for index, name in enumerate(names)
        }


class Prepared(NamedTuple):
    """Everything about a fit that comes before its draws.

    Attributes:
        fields, summaries: The races.
        covariates: Their centred covariates [race, covariate].
        prior: The prior of the population.
        growths: The source of the same athletes' growth.
        growth: The shape of the curves.
        own: Whether the answers are for these races, and not for the typical one.
        spec: The fit's specification, without its sampling.
    """

    fields: Sequence[Field]
    summaries: Summaries
    covariates: Floats
    prior: Prior
    growths: Growths
    growth: Growth
    own: bool
    spec: dict[str, Any]


def from_run(prepared: Prepared, layout: data.Layout, arrays: model.Data, run: Run) -> HierarchicalFit:
    """Return the fit whose population was sampled from these `arrays`."""
    draws: Draws = {}
    checked: Draws = {}
    for index, part in enumerate(PARTS):
        for role, values in (run.draws.posterior | run.draws.latent).items():
            if (name := name_of(part, role)) in WEAK or role == "departure":
                draws[name] = values[:, :, index].reshape(-1, *values.shape[3:])
                checked |= {name: run.statistics[role][:, index]} if role in run.statistics else {}
    at_knots = {"other_series": layout.other_series.tolist(), "knot_minutes": arrays.design.knot_minutes[0].tolist()}
    spec = prepared.spec | at_knots | {"sampling": run.sampling}
    entrants = _entrants(prepared, draws, spec)
    draws["coupling"] = _coupling(prepared, layout, entrants)
    stats = sample_stats(run.draws.acceptance, run.draws.diverging)
    return _completed(prepared, entrants, stats, checked, arrays)


def from_reference(prepared: Prepared, known: HierarchicalFit | None, options: Options) -> HierarchicalFit:
    """Return the fit whose population is the reference's for the legs that it knows, and the prior for any other."""
    options, prior, spec = options.with_at_most(_CHAINS), prepared.prior, prepared.spec
    shape = int(options.chains), options.draws or _DRAWS
    if (count := shape[0] * shape[1]) > _MOST_DRAWS:
        raise InputError(f"So many chains or draws would not fit in memory. Ask for at most {_MOST_DRAWS:,} in all.")
    random = np.random.default_rng(options.seed)
    draws = {name: prior.draw(name, random, count) for name in prior.moments}
    draws |= {f"{part}_departure": np.zeros((count, len(prior.legs), lengths.KNOTS)) for part in PARTS}
    minutes = float(np.exp(prepared.summaries.value[:, 0]).sum(axis=1).mean())
    at_knots = {"other_series": [1.0] * lengths.KNOTS, "knot_minutes": [minutes] * lengths.KNOTS}
    spec = spec | at_knots | {"sampling": options.record("direct")}
    if known:
        source, columns = known.entrants, [prior.legs.index(leg) for leg in known.legs]
        rows = _rows(source, random, count)
        for name in draws.keys() & source.draws.keys():
            draws[name][(slice(None), columns)[: draws[name].ndim]] = source.draws[name][rows]
        knots = {leg: source.spec["legs"].get(leg, {}).get("knots_km") for leg in prior.legs}
        spec["legs"] = {leg: described | {"knots_km": knots[leg]} for leg, described in spec["legs"].items()}
        spec |= {name: source.spec[name] for name in at_knots}
        spec["sampling"]["most_ess"] = float(known.diagnostics.ess.min())
    stats = sample_stats(np.ones(shape), np.zeros(shape, bool))
    return _completed(prepared, _entrants(prepared, draws, spec), stats, {}, None)


def _entrants(prepared: Prepared, draws: Draws, spec: dict[str, Any]) -> Entrants:
    return Entrants(draws, spec, prepared.growth, Constants(**spec["constants"]))


def _rows(source: Entrants, random: np.random.Generator, count: int) -> Any:
    """Return which of a fit's draws to take, in a random order and each as seldom as can be."""
    return random.permutation(max(count, len(source)))[:count] % len(source)


def _completed(
    prepared: Prepared, entrants: Entrants, stats: dict[str, Variable], checked: Draws, arrays: model.Data | None
) -> HierarchicalFit:
    """Add the growth and the races to a population. `checked` has the statistics that the sampler worked out."""
    draws, spec, (chains, length) = dict(entrants.draws), dict(entrants.spec), stats["diverging"].values.shape
    draws |= prepared.growths.draw(draws, prepared.prior, entrants.random("growth"))
    draws["link"] = as_race(np.stack([draws[name_of(part, "level")] for part in PARTS], axis=1)).link

    km, each_race = np.array([field.km for field in prepared.fields]), _races(prepared, entrants)
    own = races.draw(each_race, entrants.random("races"), len(entrants)) if prepared.own else None
    if own is not None:
        typical, legs = np.mean([entrants.typical(course) for course in km], axis=0), as_race(own)
        draws |= {f"own_{part}": own[:, :, index].mean(axis=1) - typical[:, index] for index, part in enumerate(SIZES)}
        draws |= {"own_shape": legs.shape.mean(axis=1), "own_link": legs.link.mean(axis=1)}

    def labelled(values: Floats, *axes: str) -> Variable:
        return Variable((*DRAW, *axes)[: values.ndim + 1], values.reshape(chains, length, *values.shape[1:]))

    departures = {name: labelled(draws.pop(name), "leg", "knot") for name in [f"{part}_departure" for part in PARTS]}
    order = [name for name in WEAK if name in draws] + [name for name in draws if name not in WEAK]
    parameters = {name: labelled(draws[name], "leg", "covariate") for name in order}
    groups = {"posterior": parameters, "sample_stats": stats, "effects": departures}
    groups |= {"races": record.of_races(prepared.fields, races.posterior_mean(each_race))}
    groups |= {"model_data": record.of_data(each_race if arrays is None else arrays)}
    coords = {"leg": list(spec["legs"]), "race": [field.name for field in prepared.fields]}
    coords |= {"covariate": list(spec["covariates"])} if spec["covariates"] else {}

    fit = HierarchicalFit(groups, coords, spec, _with_statistics(checked, parameters, spec) if checked else None)
    fit.growth = prepared.growth
    fit.athletes = functools.partial(_athletes, prepared.fields, each_race, own, entrants, chains)
    return fit


def _with_statistics(checked: Draws, parameters: Mapping[str, Variable], spec: Mapping[str, Any]) -> Draws:
    """Return the statistics [3, ...] of all the parameters, working out those that are not `checked` yet."""
    superchains = spec["sampling"]["superchains"]
    rest = {name: values for name, (_, values) in parameters.items() if name not in checked}
    return checked | {name: statistics(np.moveaxis(values, 2, 0), superchains) for name, values in rest.items()}


def _expected(prepared: Prepared, entrants: Entrants) -> Floats:
    """Return what the covariates add [race, part, leg] to each race's summaries, at their coefficients' means."""
    shift = np.zeros_like(prepared.summaries.value)
    for index, part in enumerate(SIZES if prepared.covariates.size else ()):
        shift[:, index] = prepared.covariates @ entrants.draws[f"{part}_coefficient"].mean(axis=0).T
    return shift


def _races(prepared: Prepared, entrants: Entrants) -> races.Data:
    """Return the races, each with the prior of a new race on its course."""
    km, few = np.array([field.km for field in prepared.fields]), entrants.resampled(_MOMENT_DRAWS)
    _, first, course = np.unique(np.nan_to_num(km), axis=0, return_index=True, return_inverse=True)

    def moments(km: Floats) -> tuple[Floats, Floats]:
        new = few.new_races(km)
        centred = np.moveaxis(new - new.mean(axis=0), 0, -1)
        return new.mean(axis=0), centred @ centred.mT / len(new) + 1e-6 * np.eye(len(km))

    centre, scale = (np.array(each)[course] for each in zip(*map(moments, km[first]), strict=True))
    return races.build(prepared.summaries, centre + _expected(prepared, entrants), scale, entrants.constants.freedom)


def _coupling(prepared: Prepared, layout: data.Layout, entrants: Entrants) -> Floats:
    """Return draws [draw, leg] of the slope of an event's log SD on its log mean, each less the typical one."""
    few = entrants.resampled(_MOMENT_DRAWS)
    typical = np.array([few.typical(km).mean(axis=0) for km in layout.km])[layout.group[layout.event]]
    sums = np.zeros((len(layout.group), *typical.shape[1:]))
    np.add.at(sums, layout.event, prepared.summaries.value - typical - _expected(prepared, entrants))
    u, v = np.moveaxis(sums / np.bincount(layout.event)[:, None, None], 1, 0)[:2]
    mean, sd = prepared.prior.moments["coupling"]
    variance = (np.sum((v - u * np.sum(u * v, axis=0) / np.sum(u**2, axis=0)) ** 2, axis=0) + 0.1**2) / len(u)
    precision = np.sum(u**2, axis=0) / variance + sd**-2
    centre = (np.sum(u * v, axis=0) / variance + mean / sd**2) / precision
    return entrants.random("coupling").normal(centre, precision**-0.5, (len(entrants), len(mean)))


def _athletes(
    fields: Sequence[Field], each_race: races.Data, own: Floats | None, entrants: Entrants, chains: int
) -> tuple[races.Data, Variable]:
    """Return the races with their athletes' times, and draws of their summaries, which are thinned if they are many."""
    length = len(entrants) // chains
    if own is None:
        step = 2 ** (len(entrants) * each_race.centre.size >> 22).bit_length()
        own = races.draw(each_race, entrants.random("races"), chains * -(-length // step))
    number = np.repeat(np.arange(len(fields), dtype=np.int32), [len(field.minutes) for field in fields])
    with_rows = each_race._replace(race=number, minutes=np.concatenate([field.minutes for field in fields]))
    return with_rows, Variable((*DRAW, "race", "part", "leg"), own.reshape(chains, -1, *own.shape[1:]))
