"""Result files to tidy frames, and the choice of rows fit to analyse."""

from fairjax.reading.athletes import athlete_names
from fairjax.reading.careers import Careers, match_athletes, read_careers
from fairjax.reading.cells.units import KM_PER_MILE, format_duration, parse_distance, parse_duration, parse_time_of_day
from fairjax.reading.hints import Hints
from fairjax.reading.reading import open_legs, read_results, read_splits, read_triathlons
from fairjax.reading.screening import screen
from fairjax.reading.sources import Source, Sources
from fairjax.reading.starts import with_starts
from fairjax.reading.tables.checks import require_distances
from fairjax.reading.tables.start_times import Start
from fairjax.reading.tables.tidy import leg_names
from fairjax.reading.writing import to_csv

__all__ = [
    "KM_PER_MILE",
    "Careers",
    "Hints",
    "Source",
    "Sources",
    "Start",
    "athlete_names",
    "format_duration",
    "leg_names",
    "match_athletes",
    "open_legs",
    "parse_distance",
    "parse_duration",
    "parse_time_of_day",
    "read_careers",
    "read_results",
    "read_splits",
    "read_triathlons",
    "require_distances",
    "screen",
    "to_csv",
    "with_starts",
]
