"""Mixed models of any size, from lme4's formulas. The shoe study and the handicaps are built on the same engine."""

from fairjax.mixed import core
from fairjax.mixed.fitting import fit
from fairjax.mixed.result import MixedFit

__all__ = ["MixedFit", "core", "fit"]
