"""Opening a saved fit as the kind of fit it was."""

from typing import Any

import fairjax
from fairjax.errors import InputError
from fairjax.files import PathLike
from fairjax.inference import Fit, storage


def load(path: PathLike) -> Any:
    """Open a file written by `fit.save`, as the kind of fit that wrote it."""
    groups, coords, spec = storage.read(path)
    if spec.get("study") == "triathlon":
        kind = fairjax.triathlon.HierarchicalFit if spec["model"] == "hierarchical" else fairjax.triathlon.TriathlonFit
        return kind(groups, coords, spec)
    if spec.get("study") == "effects":
        if "fits" in spec:
            return fairjax.effects.GroupFits.restore(Fit(groups, coords, spec))
        return fairjax.effects.EffectsFit(groups, coords, spec)
    if spec.get("study") == "pacing":
        from fairjax.pacing import record

        return fairjax.pacing.PacingFit(record.from_groups(groups, spec), spec)
    if spec.get("study") == "handicap":
        return fairjax.handicap.HandicapFit(groups, coords, spec)
    raise InputError(f"{path} holds a fit of {spec.get('study')!r}, which this fairjax lacks. Upgrade fairjax.")
