"""The reference fits that ship in the package, one for each curve. `experiments/makers/reference.py` makes them."""

import contextlib
import json
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from fairjax.errors import InputError, require_choice
from fairjax.inference import Variable
from fairjax.reading.cells import vocabulary
from fairjax.reading.subsets import Subset
from fairjax.triathlon.core.scaling import CURVES
from fairjax.triathlon.hierarchical import demographics, divisions
from fairjax.triathlon.hierarchical.result import HierarchicalFit

DEFAULT_CURVE = "power"
# How each sex and age band differs from its field, as `demographics.measure` gives it. It serves every curve.
GROUPS_PATH = Path(__file__).with_name("reference_groups.json")


def path(curve: str) -> Path:
    """Where one is kept. It is a NumPy archive, which opens far sooner than netCDF."""
    return Path(__file__).with_name(f"reference_{curve}.npz")


def reference(curve: str = DEFAULT_CURVE, subset: Subset | None = None) -> HierarchicalFit:
    """Return the fit to real age-group triathlons, from sprint to triple iron, that comes with fairjax.

    It describes the population of races, and holds no single race or athlete.

    Args:
        curve: The form of the times' growth with distance: `power`, `shifted` or `thesis`.
        subset: The athletes to answer for, as in `{"sex": "F", "age_group": ["40-44", "45-49"]}`. Their means and SDs
            are their own. The skewness, the correlations and the same athletes' growth are the whole field's.
    """
    require_choice("curve", curve, CURVES)
    if not isinstance(subset, Mapping | None):
        raise InputError(f'A subset gives the values of columns, as in `subset={{"sex": "F"}}`; got {subset!r}.')
    whole = _load(curve)
    if not subset:
        return whole
    measured = json.loads(GROUPS_PATH.read_text())
    chosen = divisions.select(subset, measured["groups"])
    changes = demographics.changes(measured, chosen.groups, whole.entrants)
    return whole.shifted(changes, subset=chosen.subset, group=chosen.words)


def nearest(subset: Subset) -> tuple[HierarchicalFit, list[str]]:
    """Return the reference for as much of any subset's sex and age group as it knows, and notes that say so."""
    subset = divisions.spelt_out(subset)
    known, asked = json.loads(GROUPS_PATH.read_text())["groups"], [*filter(divisions.column_of, subset)]
    usable: Subset = {}
    for name in sorted(asked, key=lambda name: divisions.column_of(name) != "sex"):
        with contextlib.suppress(InputError):
            divisions.select(wider := {**usable, name: subset[name]}, known)
            usable = wider
    fit = reference(subset=usable)
    note = f"Other races' figures are for {fit.spec.get('group', 'their whole fields')}"
    if lacking := [name for name in subset if name not in usable and not _chooses_races(name)]:
        return fit, [f"{note}, since the reference has no such {' or '.join(lacking).replace('_', ' ')}."]
    return fit, [f"{note}, as this race's are."] * bool(asked)


def _chooses_races(column: str) -> bool:
    """Whether a subset by this column keeps whole fields."""
    words = vocabulary.heading(column)
    return vocabulary.LABELS.get(words, words) in {"race", "year", "date", "series", *vocabulary.CONTESTS}


def _load(curve: str) -> HierarchicalFit:
    with np.load(path(curve)) as stored:
        arrays = dict(stored)
    spec = json.loads(arrays.pop("spec").item())
    variables = {
        name: Variable(
            ("chain", "draw", "leg", "knot")[: array.ndim], array if name == "diverging" else array.astype(float)
        )
        for name, array in arrays.items()
    }
    groups = {"sample_stats": {"diverging": variables.pop("diverging")}}
    groups["effects"] = {name: variables.pop(name) for name in list(variables) if name.endswith("_departure")}
    return HierarchicalFit({"posterior": variables, **groups}, {"leg": list(spec["legs"])}, spec)
