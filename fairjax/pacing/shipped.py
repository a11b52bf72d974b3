"""The fits that ship, and their use for races of other lengths. `experiments/makers/pacing.py` makes them."""

import dataclasses
import json
from pathlib import Path
from typing import Any

import numpy as np

from fairjax.errors import InputError
from fairjax.pacing import legs, record
from fairjax.pacing.methods import Network
from fairjax.reading.cells.units import MARATHON_KM, RIEGEL
from fairjax.reading.tables.formats import STANDARD_KM
from fairjax.reading.tables.multisport import Multisport
from fairjax.reading.tables.tidy import sport

# The length of each running race, and of each triathlon's legs, in km.
RUNS = {"half_marathon": MARATHON_KM / 2, "marathon": MARATHON_KM, "hundred_miles": 161.0}
TRIATHLONS = {"half_triathlon": STANDARD_KM["half"], "full_triathlon": STANDARD_KM["full"]}
# A fit serves as it is for lengths that are this near to its own, in logs.
_SAME_RUN, _SAME_LEGS = 0.05, 0.15


def path(name: str) -> Path:
    """Return the path of a fit that ships. It is a NumPy archive, which opens far sooner than netCDF."""
    return Path(__file__).with_name(f"{name}.npz")


def for_run(length: float) -> tuple[Network, dict[str, Any]]:
    """Return the network and the specification for a running race of this many km."""
    name = min(RUNS, key=lambda name: abs(np.log(length / RUNS[name])))
    (method, spec), stretch = _load(name), float(np.log(length / RUNS[name]))
    if abs(stretch) < _SAME_RUN:
        return method, spec
    # The first feature is the log pace, which grows with the length by Riegel's rule.
    slower = (RIEGEL - 1) * stretch
    scales = method.model.scales
    moved = {
        name: getattr(scales, name) + slower * (np.arange(len(scales.low)) == 0) for name in ("low", "high", "centre")
    }
    method = dataclasses.replace(method, model=method.model._replace(scales=scales._replace(**moved)))
    step = 1 if length < 15 else 5 if length < 60 else 10
    spec |= {"km": [*np.arange(step, length - 0.01, step).tolist(), length], "history_km": RUNS[name]}
    return _stretched(method, RIEGEL * stretch, abs(stretch)), spec | {
        "paces_s": [each * np.exp(slower) for each in spec["paces_s"]]
    }


def for_legs(course: Multisport) -> tuple[Network, dict[str, Any]]:
    """Return the network and the specification for a multisport race of three legs."""
    if len(course.parts) != 5:
        raise InputError("The fits that ship are for three legs. Give an earlier year's results with `history=...`.")
    ends = Multisport(course.parts, course.km, np.arange(5), np.ones(5))
    name = "full_triathlon" if course.km[2] > 130 else "half_triathlon"
    method, spec = _load(name)
    known, length = record.course(spec), legs.positions(ends)[-1]
    same = [*map(sport, course.parts[::2])] == ["swim", "bike", "run"]
    mismatch = float(np.abs(np.log(np.array(course.km[::2]) / TRIATHLONS[name])).mean()) if same else 1.0
    if mismatch > _SAME_LEGS:
        method = _stretched(method, float(np.log(length / known.km[-1])), mismatch)
        spec |= {"history_km": sum(TRIATHLONS[name]), "paces_s": None}
    return method, spec | record.described(known.replace(multisport=ends))


def _stretched(method: Network, longer: float, mismatch: float) -> Network:
    """Return a network for a race that takes this much `longer` in log time. It says nothing of who will drop out."""
    background: Any = method.background
    background = background._replace(finishes=background.finishes + longer, mismatch=mismatch)
    return Network(method.model._replace(dropouts=None), background)


def _load(name: str) -> tuple[Network, dict[str, Any]]:
    with np.load(path(name)) as stored:
        return record.network_from(stored), json.loads(stored["spec"].item())
