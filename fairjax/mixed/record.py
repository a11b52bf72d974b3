"""A posterior's arrays under their labels, as they are saved, and back again."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from fairjax.inference import Variable
from fairjax.inference.groups import DRAW, Groups, labelled
from fairjax.mixed.core.emulator import Emulator, Frame
from fairjax.mixed.core.residuals import Sites
from fairjax.mixed.design import Design
from fairjax.mixed.estimation import Estimate
from fairjax.mixed.posterior import Posterior


def to_groups(
    found: Estimate, quantities: Mapping[str, Any], dims: Mapping[str, tuple[str, ...]] | None = None
) -> dict[str, dict[str, Variable]]:
    """Return the groups of a fit that reports these `quantities`. `dims` names the axes of any after the draws."""
    posterior, matrices = found.posterior, found.posterior.design.matrices
    effects = {"fixed_effect": Variable((*DRAW, "fixed"), posterior.coefficients)}
    if posterior.shared is not None:
        for factor in matrices.factors[1:]:
            for name in factor.columns:
                effects[f"{name}_effect"] = Variable((*DRAW, factor.name), posterior.shared[..., matrices.spans[name]])
    groups = {"posterior": labelled(quantities, DRAW, dims), "effects": effects}
    if found.sample_stats:
        groups["sample_stats"] = dict(found.sample_stats)
    if posterior.sites:
        groups["sites"] = {name: Variable(("result",), values) for name, values in posterior.sites._asdict().items()}
    if posterior.emulator:
        groups["emulator"] = emulator_to_group(posterior.emulator)
    return groups


def emulator_to_group(emulator: Emulator) -> dict[str, Variable]:
    """Return an emulator's arrays under their names."""
    return labelled(emulator.frame._asdict() | dict(list(emulator._asdict().items())[1:]), ())


def emulator_from_group(group: Mapping[str, Variable]) -> Emulator:
    """Return the emulator that `emulator_to_group` stored."""
    frame, rest = ([group[name].values for name in names] for names in (Frame._fields, Emulator._fields[1:]))
    return Emulator(Frame(*frame), *rest)


def from_groups(design: Design, groups: Groups, spec: Mapping[str, Any], parameters: Any = None) -> Posterior:
    """Return the posterior that `to_groups` stored. Give the `parameters` if they are not under the design's names."""
    arrays = {group: {name: each.values for name, each in held.items()} for group, held in groups.items()}
    if parameters is None:
        parameters = np.stack([arrays["posterior"][name] for name in design.names], axis=-1)
    effects, sites, emulator, shared = arrays["effects"], None, None, None
    if "sites" in arrays:
        sites = Sites(**arrays["sites"])
    if "emulator" in groups:
        emulator = emulator_from_group(groups["emulator"])
    if all(f"{name}_effect" in effects for name in design.matrices.spans):
        stored = [effects[f"{name}_effect"] for name in design.matrices.spans]
        shared = np.concatenate([parameters[..., :0], *stored], axis=-1)
    seed = spec.get("reml", spec.get("sampling"))["seed"]
    return Posterior(design, parameters, effects["fixed_effect"], seed, sites, emulator, shared)
