"""A race's splits with the start that the user gives: one gun, or a time for each wave."""

from dataclasses import replace

from fairjax.reading.tables import start_times
from fairjax.reading.tables.splits import Splits
from fairjax.reading.tables.start_times import Start


def with_starts(splits: Splits, start: Start) -> Splits:
    """Return the splits with each athlete's `start` in seconds after midnight. Their elapsed times do not change.

    Args:
        splits: A race as it was read.
        start: None, which changes nothing; one time of day, such as `"9:30"`; or a time for each wave, as in
            `{"A": "9:00", "B": "9:15"}`, whose names are looked for in every column. The table's own offsets from the
            gun are added to it. The table's own times of day are kept, and it is an error if they contradict it.
    """
    if start is None:
        return splits
    return replace(splits, start=start_times.merged(splits.table, splits.start, start, splits.source), gun_given=True)
