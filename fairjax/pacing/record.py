"""A fitted method as labelled arrays, as it is saved or shipped, and back again."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from fairjax.inference.groups import Groups, Variable
from fairjax.pacing import legs
from fairjax.pacing.answers import Day
from fairjax.pacing.background import Background
from fairjax.pacing.core import network
from fairjax.pacing.core.forecast import Correction, Model
from fairjax.pacing.field import Field
from fairjax.pacing.methods import DEFAULT, Network, Published
from fairjax.reading.tables.multisport import Multisport


def arrays(method: Network) -> dict[str, Any]:
    """Return a network's arrays by name."""
    model = method.model
    named = model.weights._asdict() | model.scales._asdict() | {"stretch": model.stretch, "link": model.link}
    for prefix, part in (("dropouts", model.dropouts), ("background", method.background)):
        named |= {f"{prefix}_{name}": values for name, values in part._asdict().items()} if part else {}
    return named


def to_groups(method: Network | Published) -> Groups:
    """Return the groups to save: `network` and any `day`, or one for each race of a published method's history."""
    if isinstance(method, Published):
        dims = {"km": ("mat",), "seconds": ("mat", "runner"), "sex": ("runner",), "age": ("runner",)}
        return {
            f"history_{number}": {name: Variable(axes, getattr(field, name)) for name, axes in dims.items()}
            for number, field in enumerate(method.history)
        }
    groups = {"network": arrays(method)}
    if method.day:
        corrections = [each for _, each in sorted(method.day.corrections.items())]
        groups["day"] = {name: [getattr(each, name) for each in corrections] for name in Correction._fields}
        groups["day"] |= {name: getattr(method.day, name) for name in Day._fields[1:]}
    return {
        # A checksum needs an axis, so a single number gets one.
        group: {
            name: Variable(tuple(f"{name}_{i}" for i in range(max(np.ndim(v), 1))), np.atleast_1d(v))
            for name, v in values.items()
        }
        for group, values in groups.items()
    }


def from_groups(groups: Groups, spec: Mapping[str, Any]) -> Network | Published:
    """Rebuild a method from its saved groups and its specification. It is the inverse of `to_groups`."""
    values: dict[str, Any] = {
        group: {name: variable.values for name, variable in held.items()} for group, held in groups.items()
    }
    if spec["model"] != DEFAULT:
        history = [Field(**values[f"history_{number}"]) for number in range(len(values))]
        return Published(spec["model"], history, spec["precision"])
    method = network_from(values["network"])
    if "day" not in values:
        return method
    # A day that was saved before format 6 has no doubts, and its mats are where they were said to be.
    km = np.array(spec["km"])
    day = {"km": km, "anomalies": 0 * km, "stopping": 0 * km, "doubt": np.zeros((len(km) - 1, 2), np.float32)}
    day |= values["day"]
    corrections = zip(*(day[name] for name in Correction._fields), strict=True)
    learnt = Day(
        {mat: Correction(*each) for mat, each in enumerate(corrections)}, *(day[name] for name in Day._fields[1:])
    )
    return dataclasses.replace(method, day=learnt)


def described(field: Field) -> dict[str, Any]:
    """Return a field's mats, and any legs, as plain data for a fit's specification."""
    if not (course := field.multisport):
        return {"km": field.km.tolist()}
    return {"km": legs.positions(course).tolist(), "multisport": [np.asarray(each).tolist() for each in course]}


def course(spec: Mapping[str, Any]) -> Field:
    """Return a field with no runners, at the mats that `described` put in a specification."""
    km, nobody, multisport = np.array(spec["km"]), np.zeros(0), None
    if parts := spec.get("multisport"):
        multisport = Multisport(tuple(parts[0]), tuple(parts[1]), np.array(parts[2]), np.array(parts[3]))
    return Field(km, np.zeros((len(km), 0)), nobody, nobody, multisport=multisport)


def network_from(named: Mapping[str, Any]) -> Network:
    """Rebuild a network from what `arrays` gave. One that was saved before format 6 lacks the last parts."""

    def part(kind: Any, prefix: str = "") -> Any:
        return kind(*(named[prefix + name] for name in kind._fields)) if prefix + kind._fields[0] in named else None

    scales, background = part(network.Scales), part(Background, "background_")
    stretch, link = (named[name].reshape(()) for name in ("stretch", "link"))
    scales = scales._replace(spread=scales.spread.reshape(()))
    model = Model(part(network.Weights), scales, stretch, link, part(network.Weights, "dropouts_"))
    return Network(
        model, background and background._replace(races=background.races.item(), mismatch=background.mismatch.item())
    )
