"""Any model to checked draws, and the fit that holds them. This package knows no study."""

from fairjax.inference.diagnostics import Diagnostics, diagnose
from fairjax.inference.fit import Fit
from fairjax.inference.groups import Variable
from fairjax.inference.model import Blocks, Collapsed, Incremental, Model, Transform
from fairjax.inference.options import Options
from fairjax.inference.vectors import Samples, sample, sample_many

__all__ = [
    "Blocks",
    "Collapsed",
    "Diagnostics",
    "Fit",
    "Incremental",
    "Model",
    "Options",
    "Samples",
    "Transform",
    "Variable",
    "diagnose",
    "sample",
    "sample_many",
]
