"""What a treatment, such as a shoe, does to a time, and for whom."""

from fairjax.effects import core
from fairjax.effects.example import example_results
from fairjax.effects.fitting import fit
from fairjax.effects.groups import GroupFits
from fairjax.effects.result import EffectsFit

__all__ = ["EffectsFit", "GroupFits", "core", "example_results", "fit"]
