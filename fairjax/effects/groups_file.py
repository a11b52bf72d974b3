"""Several groups' fits as one tree: a node for each, and a posterior of all."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import xarray as xr

from fairjax.inference import storage
from fairjax.inference.groups import DRAW


def join(trees: Mapping[str, xr.DataTree], by: str) -> xr.DataTree:
    """Put the groups' `trees` under one root, whose specification has the column `by` and each group's node."""
    nodes = _node_names(trees)
    whole = storage.to_datatree({}, {}, {"study": "effects", "by": by, "nodes": nodes})
    whole["posterior"] = _stacked({name: tree["posterior"].to_dataset() for name, tree in trees.items()})
    for name, tree in trees.items():
        whole[nodes[name]] = tree
    return whole


def split(tree: xr.DataTree) -> dict[str, storage.Saved]:
    """Take each group's fit out of a saved `tree`, of any format."""
    spec = storage.specification(tree)
    if "nodes" in spec:
        return {name: storage.from_datatree(tree.children[node]) for name, node in spec["nodes"].items()}
    whole = storage.from_datatree(tree)
    return {name: _numbered(whole, f"_{index}", own) for index, (name, own) in enumerate(spec["fits"])}


def _node_names(names: Iterable[str]) -> dict[str, str]:
    """Each group's own name, with `_` for what a node's cannot hold, and after it if the name is taken."""
    nodes: dict[str, str] = {}
    for name in names:
        node = re.sub(r"[/\x00-\x1f\x7f]|^\W|\s$", "_", name) or "_"
        while node == "posterior" or node in nodes.values():
            node += "_"
        nodes[name] = node
    return nodes


def _stacked(posteriors: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """The variables [chain, draw, group, ...] that all groups have with the same labels, cut to the shortest fit."""
    first, *others = parts = list(posteriors.values())

    def shared(name: Any) -> bool:
        axes = first[name].dims[len(DRAW) :]
        return all(name in part and all(part[axis].equals(first[axis]) for axis in axes) for part in others)

    names = list(filter(shared, first.data_vars))
    shortest = {dim: slice(min(part.sizes[dim] for part in parts)) for dim in DRAW}
    parts = [part[names].isel(shortest) for part in parts]
    if not all("superchain" in part.coords and part["superchain"].equals(parts[0]["superchain"]) for part in parts):
        parts = [part.drop_vars("superchain", errors="ignore") for part in parts]
    stacked = xr.concat(parts, "group", data_vars="all", coords="minimal", compat="override", join="exact")
    return stacked.assign_coords(group=list(posteriors)).transpose(*DRAW, "group", ...)


def _numbered(whole: storage.Saved, end: str, spec: dict[str, Any]) -> storage.Saved:
    """One group's fit in format 1, where its nodes and axes have a number at the `end` of their names."""

    def own(parts: Mapping[str, Any]) -> dict[str, Any]:
        return {name.removesuffix(end): part for name, part in parts.items() if name.endswith(end)}

    groups = {
        group: {
            name: (tuple(dim.removesuffix(end) for dim in dims), values) for name, (dims, values) in variables.items()
        }
        for group, variables in own(whole.groups).items()
    }
    return storage.Saved(groups, own(whole.coords), spec)
