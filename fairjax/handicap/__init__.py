"""What each of a club's runners would do in each of its races."""

from fairjax.handicap.example import example_series, example_times
from fairjax.handicap.fitting import fit
from fairjax.handicap.result import HandicapFit

__all__ = ["HandicapFit", "example_series", "example_times", "fit"]
