"""Opening a saved fit as the kind of fit it was. Only the study that wrote it is imported."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from fairjax.errors import InputError
from fairjax.files import PathLike
from fairjax.inference import Fit, Variable, storage
from fairjax.inference.groups import Groups

if TYPE_CHECKING:
    from fairjax.effects import GroupFits
    from fairjax.pacing import PacingFit
    from fairjax.triathlon import Audit, AuditComparison


def load(path: PathLike) -> Fit | GroupFits | PacingFit | Audit | AuditComparison:
    """Open a saved fit or audit, as an object of the class that saved it.

    A fit of your own model opens as a plain `Fit`.

    Args:
        path: A netCDF file that a `save` method or the option `--save` wrote.
    """
    tree = storage.read(path)
    spec = storage.specification(tree)
    study = spec.get("study")
    if study == "effects" and "by" in spec:
        from fairjax.effects import EffectsFit, GroupFits, groups_file

        fits = {name: EffectsFit(*_parts(saved)) for name, saved in groups_file.split(tree).items()}
        return GroupFits(fits, spec["by"])

    groups, coords, spec = _parts(storage.from_datatree(tree))
    if study is None:
        return Fit(groups, coords, spec)
    if study == "triathlon":
        from fairjax.triathlon import Audit, AuditComparison, HierarchicalFit, TriathlonFit

        if "comparison" in spec:
            saved = {name: storage.from_datatree(tree.children[node]) for name, node in spec["nodes"].items()}
            audits = {name: Audit.restore(*_parts(each)) for name, each in saved.items()}
            return AuditComparison.restore(audits, groups, spec)
        if "audit" in spec:
            return Audit.restore(groups, coords, spec)
        return (HierarchicalFit if spec["model"] == "hierarchical" else TriathlonFit)(groups, coords, spec)
    if study == "effects":
        from fairjax.effects import EffectsFit

        return EffectsFit(groups, coords, spec)
    if study == "mixed":
        from fairjax.mixed import MixedFit

        return MixedFit(groups, coords, spec)
    if study == "pacing":
        from fairjax.pacing import PacingFit, record

        return PacingFit(record.from_groups(groups, spec), spec)
    if study == "handicap":
        from fairjax.handicap import HandicapFit

        return HandicapFit(groups, coords, spec)
    raise InputError(f"{path} holds a fit of {study!r}, which this fairjax lacks. Upgrade fairjax.")


def _parts(saved: storage.Saved) -> tuple[Groups, dict[str, list[str]], dict[str, Any]]:
    groups = {group: {name: Variable(*array) for name, array in held.items()} for group, held in saved.groups.items()}
    return groups, saved.coords, saved.spec
