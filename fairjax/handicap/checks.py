"""What a model needs of a club's results before it is fitted."""

from fairjax.arrays import Integers
from fairjax.errors import InputError
from fairjax.handicap.design import Design
from fairjax.handicap.records.history import History
from fairjax.handicap.tables import MAX_PAIRS

# Least squares factorises a dense matrix of the races. The default's limits are set above any real sport's.
MAX_PUBLISHED_RACES, MAX_CAREER = 1_000, 5_000
# With this share of the results in copied races, too little is left to go on.
_MOST_COPIED = 0.25
_IGNORED = " Its times are given no weight."


def require_published(history: History) -> None:
    """Refuse results that are too many for least squares."""
    runners, races = len(history.runners), len(history.races)
    if races > MAX_PUBLISHED_RACES or runners * races > MAX_PAIRS:
        raise InputError(
            f"There are {runners:,} runners in {races:,} races. The published model takes up to "
            f"{MAX_PUBLISHED_RACES:,} races and {MAX_PAIRS:,} pairs of a runner and a race. The default takes more."
        )


def require_default(history: History, design: Design, linked: tuple[Integers, Integers]) -> None:
    """Refuse results that cannot show how much a time varies. `linked` has the runners' and the races' groups."""
    results, source = history.results, history.source or "The table"
    if len(results) - len(linked[0]) - len(linked[1]) + linked[1].max() + 1 < 2:
        raise InputError(
            f"{source}: too few runners have run more than one race to tell how much a time varies. Add results, "
            'or use `model="published"`, which needs no such measure.'
        )
    if (counts := design.counts).max() > MAX_CAREER:
        raise InputError(
            f"{source}: {history.runners['name'][counts.argmax()]!r} has {counts.max():,} results, and the limit is "
            f"{MAX_CAREER:,}. If that name stands for unknown runners, leave it blank."
        )
    if design.fields[list(design.copies)].sum() > _MOST_COPIED * len(results):
        raise InputError(f'{source}: {copies(design)[0].removesuffix(_IGNORED)} Remove it, or use `model="published"`.')


def copies(design: Design) -> list[str]:
    """Return a caution for each race that repeats another."""
    names = design.races["name"]
    return [
        f"Nearly every time in {names[copy]!r} follows exactly from {names[original]!r}, so it seems a copy.{_IGNORED}"
        for copy, original in design.copies.items()
    ]
