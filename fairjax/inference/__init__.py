"""Any log-density to checked draws, and the fit that holds them. This package knows no study."""

from fairjax.inference.diagnostics import Diagnostics, diagnose
from fairjax.inference.fit import Fit, Variable
from fairjax.inference.options import Options
from fairjax.inference.sampling import Samples, sample, sample_many

__all__ = ["Diagnostics", "Fit", "Options", "Samples", "Variable", "diagnose", "sample", "sample_many"]
