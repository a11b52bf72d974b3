"""A fitted method as labelled arrays, as it is saved or shipped, and back again."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from fairjax.inference.groups import Groups, Variable
from fairjax.pacing.core import network
from fairjax.pacing.core.forecast import Correction, Model
from fairjax.pacing.field import Field
from fairjax.pacing.methods import DEFAULT, Network, Published
from fairjax.reading.cells.units import MARATHON_KM

# The networks that ship, by the length of their race. `experiments/makers/pacing.py` makes them.
SHIPPED = {"marathon": MARATHON_KM, "half_marathon": MARATHON_KM / 2}


def arrays(model: Model) -> dict[str, Any]:
    """Return a network's arrays by name."""
    return model.weights._asdict() | model.scales._asdict() | {"stretch": model.stretch, "link": model.link}


def to_groups(method: Network | Published) -> Groups:
    """Return the groups to save: `network` and any `day`, or one for each race of a published method's history."""
    if isinstance(method, Published):
        dims = {"km": ("mat",), "seconds": ("mat", "runner"), "sex": ("runner",), "age": ("runner",)}
        return {
            f"history_{number}": {name: Variable(axes, getattr(field, name)) for name, axes in dims.items()}
            for number, field in enumerate(method.history)
        }
    groups = {"network": arrays(method.model)}
    if method.day:
        corrections = [method.day[mat] for mat in sorted(method.day)]
        groups["day"] = {name: [getattr(each, name) for each in corrections] for name in Correction._fields}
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
    values = {group: {name: variable.values for name, variable in held.items()} for group, held in groups.items()}
    if spec["model"] != DEFAULT:
        history = [Field(**values[f"history_{number}"]) for number in range(len(values))]
        return Published(spec["model"], history, spec["precision"])
    days = zip(*(values["day"][name] for name in Correction._fields), strict=True) if "day" in values else ()
    return Network(_model(values["network"]), {mat: Correction(*day) for mat, day in enumerate(days)} or None)


def shipped_path(name: str) -> Path:
    """Return the path of one of `SHIPPED`. It is a NumPy archive, which opens far sooner than netCDF."""
    return Path(__file__).with_name(f"{name}.npz")


def shipped(name: str) -> tuple[Network, dict[str, Any]]:
    """Load one of `SHIPPED`, and its specification."""
    with np.load(shipped_path(name)) as stored:
        return Network(_model(stored)), json.loads(stored["spec"].item())


def _model(named: Mapping[str, Any]) -> Model:
    weights = network.Weights(*(named[name] for name in network.Weights._fields))
    scales = network.Scales(*(named[name] for name in network.Scales._fields))
    return Model(
        weights,
        scales._replace(spread=scales.spread.reshape(())),
        *(named[name].reshape(()) for name in ("stretch", "link")),
    )
