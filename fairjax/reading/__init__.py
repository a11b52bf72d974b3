"""Result files to tidy frames, and the choice of rows fit to analyse."""

from fairjax.reading.cells.units import KM_PER_MILE, format_duration, parse_distance, parse_duration
from fairjax.reading.hints import Hints
from fairjax.reading.reading import open_legs, read_results, read_splits, read_triathlons
from fairjax.reading.screening import screen
from fairjax.reading.sources import Source, Sources
from fairjax.reading.tables.checks import require_distances
from fairjax.reading.tables.tidy import leg_names
from fairjax.reading.writing import to_csv

__all__ = [
    "KM_PER_MILE",
    "Hints",
    "Source",
    "Sources",
    "format_duration",
    "leg_names",
    "open_legs",
    "parse_distance",
    "parse_duration",
    "read_results",
    "read_splits",
    "read_triathlons",
    "require_distances",
    "screen",
    "to_csv",
]
