"""The saved fit: one netCDF file in ArviZ's layout, with a format version and the specification as JSON."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from fairjax.errors import InputError
from fairjax.files import PathLike, replacing
from fairjax.inference.groups import Groups, Variable

FORMAT_VERSION = 1


def to_datatree(groups: Groups, coords: Mapping[str, list[str]], spec: dict[str, Any]) -> xr.DataTree:
    """Label the arrays. The root holds the format version and the specification."""
    nodes = {"/": xr.Dataset(attrs={"fairjax_format": FORMAT_VERSION, "fairjax_spec": json.dumps(spec)})}
    for name, variables in groups.items():
        dataset = xr.Dataset({key: tuple(variable) for key, variable in variables.items()})
        counted = {dim: np.arange(dataset.sizes[dim]) for dim in ("chain", "draw") if dim in dataset.dims}
        nodes[name] = dataset.assign_coords(counted | {dim: coords[dim] for dim in coords if dim in dataset.dims})
    return xr.DataTree.from_dict(nodes)


def write(tree: xr.DataTree, path: PathLike) -> None:
    """Save with a checksum on every variable, so that a damaged file is refused rather than misread."""
    encoding = {node.path: {name: {"fletcher32": True} for name in node.data_vars} for node in tree.subtree}
    # Copied, because Python 3.12 can crash when it collects this memoryview from a traceback.
    content = bytes(tree.to_netcdf(engine="h5netcdf", encoding=encoding))
    with replacing(path) as scratch:
        scratch.write_bytes(content)


def read(path: PathLike) -> tuple[Groups, dict[str, list[str]], dict[str, Any]]:
    """The groups, labels and specification of a saved fit."""
    file = Path(path).expanduser()
    if not file.is_file():
        raise InputError(f"Cannot read {path}: there is no such file.")
    try:
        with xr.open_datatree(file, engine="h5netcdf", phony_dims="access") as opened:
            tree = opened.load()
        version, spec = int(tree.attrs["fairjax_format"]), json.loads(tree.attrs["fairjax_spec"])
    except (OSError, KeyError, ValueError, RuntimeError) as error:
        raise InputError(f"{path} is not a fit saved by fairjax, or it is damaged.") from error
    if version > FORMAT_VERSION:
        raise InputError(
            f"{path} is in format {version}, and this fairjax reads up to {FORMAT_VERSION}. Upgrade fairjax."
        )

    groups: dict[str, Any] = {}
    coords: dict[str, list[str]] = {}
    for name, node in tree.children.items():
        groups[name] = {
            str(key): Variable(tuple(map(str, array.dims)), array.to_numpy()) for key, array in node.data_vars.items()
        }
        coords |= {str(dim): index.tolist() for dim, index in node.indexes.items() if dim not in ("chain", "draw")}
    return groups, coords, spec
