"""Opening a saved fit as the kind of fit it was."""

from fairjax.errors import InputError
from fairjax.files import PathLike
from fairjax.inference import Variable, storage
from fairjax.triathlon import TriathlonFit


def load(path: PathLike) -> TriathlonFit:
    """Open a file written by `fit.save`, ready to answer, summarise and plot."""
    stored, coords, spec = storage.read(path)
    if spec.get("study") != "triathlon":
        raise InputError(f"{path} holds a fit of {spec.get('study')!r}, which this fairjax lacks. Upgrade fairjax.")
    groups = {group: {name: Variable(*entry) for name, entry in entries.items()} for group, entries in stored.items()}
    return TriathlonFit(groups, coords, spec)
