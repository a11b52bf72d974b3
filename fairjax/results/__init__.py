"""Result files to tidy frames, and the choice of rows fit to analyse."""

from fairjax.results.checks import require_distances
from fairjax.results.hints import Hints
from fairjax.results.reading import open_legs, read_results, read_splits
from fairjax.results.screening import screen
from fairjax.results.tidy import leg_names
from fairjax.results.units import KM_PER_MILE, format_duration, parse_distance, parse_duration
from fairjax.results.writing import to_csv

__all__ = [
    "KM_PER_MILE",
    "Hints",
    "format_duration",
    "leg_names",
    "open_legs",
    "parse_distance",
    "parse_duration",
    "read_results",
    "read_splits",
    "require_distances",
    "screen",
    "to_csv",
]
