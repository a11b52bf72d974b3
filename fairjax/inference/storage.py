"""The saved fit: one netCDF file in ArviZ's layout, with a format version and the specification as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xarray as xr
from numpy.typing import NDArray

from fairjax.errors import InputError
from fairjax.files import PathLike, replacing

FORMAT_VERSION = 6
# For each group, such as `posterior`, the names of each variable's axes and its values.
Arrays = Mapping[str, Mapping[str, tuple[tuple[str, ...], NDArray[Any]]]]


class Saved(NamedTuple):
    """A fit's `groups` of arrays, the `coords` that label their axes, and its specification."""

    groups: Arrays
    coords: dict[str, list[str]]
    spec: dict[str, Any]


def to_datatree(groups: Arrays, coords: Mapping[str, list[str]], spec: dict[str, Any]) -> xr.DataTree:
    """Label the `groups` of arrays with `coords`, under a root that holds the format version and the `spec`.

    If the chains were run in superchains, the coordinate `superchain` [chain] says which each is in. ArviZ's
    `rhat_nested` takes it as `superchain_ids`.
    """
    superchains = spec.get("sampling", {}).get("superchains", 0)
    nodes = {"/": xr.Dataset(attrs={"fairjax_format": FORMAT_VERSION, "fairjax_spec": json.dumps(spec)})}
    for name, variables in groups.items():
        dataset = xr.Dataset({key: tuple(variable) for key, variable in variables.items()})
        labels: dict[str, Any] = {
            dim: np.arange(dataset.sizes[dim]) for dim in ("chain", "draw") if dim in dataset.dims
        }
        if superchains and "chain" in labels and not name.startswith("prior"):
            labels["superchain"] = ("chain", labels["chain"] % superchains)
        nodes[name] = dataset.assign_coords(labels | {dim: coords[dim] for dim in coords if dim in dataset.dims})
    return xr.DataTree.from_dict(nodes)


def from_datatree(tree: xr.DataTree) -> Saved:
    """Give back what `to_datatree` took."""
    groups: dict[str, Any] = {}
    coords: dict[str, list[str]] = {}
    for name, node in tree.children.items():
        groups[name] = {
            str(key): (tuple(map(str, array.dims)), array.to_numpy()) for key, array in node.data_vars.items()
        }
        coords |= {str(dim): index.tolist() for dim, index in node.indexes.items() if dim not in ("chain", "draw")}
    return Saved(groups, coords, specification(tree))


def specification(tree: xr.DataTree) -> dict[str, Any]:
    """Read the specification at the root of a fit's tree."""
    return json.loads(tree.attrs["fairjax_spec"])


def write(tree: xr.DataTree, path: PathLike) -> None:
    """Write the `tree` to `path` with a checksum on every array, so that a damaged file is refused, not misread."""
    # HDF5 has no checksum for a single number, or for text.
    encoding = {
        node.path: {
            name: {"fletcher32": True}
            for name, array in node.data_vars.items()
            if array.ndim and array.dtype.kind in "biuf"
        }
        for node in tree.subtree
    }
    content = tree.to_netcdf(engine="h5netcdf", encoding=encoding)
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read(path: PathLike) -> xr.DataTree:
    """Read the whole tree at `path`, if it is a saved fit in a format that this release knows."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"Cannot read {path}: there is no such file.")
    try:
        with xr.open_datatree(file, engine="h5netcdf", phony_dims="access") as opened:
            tree = opened.load()
        version, _ = int(tree.attrs["fairjax_format"]), specification(tree)
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a fit saved by fairjax, or it is damaged.") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} is in format {version}, and this fairjax reads up to {FORMAT_VERSION}. Upgrade fairjax."
        )
    return tree
