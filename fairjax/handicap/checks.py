"""What a model needs of a club's results before it is fitted, and what looks mistaken in them."""

import datetime

import numpy as np

from fairjax.errors import InputError
from fairjax.handicap.additive import Results
from fairjax.handicap.design import Design
from fairjax.handicap.form import Form
from fairjax.handicap.records.history import History
from fairjax.handicap.tables import MAX_PAIRS
from fairjax.reading import format_duration

# Least squares factorises a dense matrix of the races. The default's limits are set above any real sport's.
MAX_PUBLISHED_RACES, MAX_CAREER = 1_000, 5_000
# With this share of the results in copied races, too little is left to go on.
_MOST_COPIED = 0.25
# A last race this many years after all others may have a mistyped date. A time this far under form may be mistyped.
_LONG_BREAK, _TOO_FAST, _MOST_LISTED = 3, -0.3, 5


def require_published(history: History) -> None:
    """Refuse results that are too many for least squares."""
    runners, races = len(history.runners), len(history.races)
    if races > MAX_PUBLISHED_RACES or runners * races > MAX_PAIRS:
        raise InputError(
            f"There are {runners:,} runners in {races:,} races. The published model takes up to "
            f"{MAX_PUBLISHED_RACES:,} races and {MAX_PAIRS:,} pairs of a runner and a race. The default takes more."
        )


def require_default(history: History, design: Design, results: Results) -> None:
    """Refuse results that cannot show how much a time varies, or that the default model would misread."""
    source = history.source or "The table"
    if results.freedom() < 2:
        raise InputError(
            f"{source}: too few runners have run more than one race to tell how much a time varies. Add results, "
            'or use `model="published"`, which needs no such measure.'
        )
    if (counts := design.counts).max() > MAX_CAREER:
        raise InputError(
            f"{source}: {history.runners['name'][counts.argmax()]!r} has {counts.max():,} results, and the limit is "
            f"{MAX_CAREER:,}. If that name stands for unknown runners, leave it blank."
        )
    if (late := _after_a_break(design)) and design.races["year"].max() > datetime.date.today().year + 1:
        raise InputError(f"{source}: {late[0]}")
    if design.fields[list(design.copies)].sum() > _MOST_COPIED * len(design.results):
        raise InputError(f'{source}: {_copies(design)[0]} Remove it, or use `model="published"`.')


def cautions(form: Form) -> list[str]:
    """Return what looks mistaken in the results of a default fit, in plain words."""
    design = form.design
    fast = np.flatnonzero(form.residuals < _TOO_FAST)
    rows = design.results.iloc[fast[np.argsort(-design.year[fast], kind="stable")[:_MOST_LISTED]]]
    listed = "; ".join(
        f"{design.runners['name'][runner]!r}, {format_duration(seconds)} in {design.races['name'][race]!r}"
        for runner, race, seconds in rows[["runner", "race", "time_s"]].itertuples(index=False)
    )
    doubted = f"Times far faster than the runner's form count for little, and may be mistakes ({len(fast):,} in all)"
    copies = [f"{each} Its times are given no weight." for each in _copies(design)]
    return [*copies, *_after_a_break(design), *[f"{doubted}: {listed}."] * bool(listed)]


def _after_a_break(design: Design) -> list[str]:
    """Return a caution if the last race is years after all the others, since current form is taken at its date."""
    years = np.unique(design.races["year"])
    if len(years) < 3 or years[-1] - years[-2] < _LONG_BREAK:
        return []
    name = design.races["name"][design.races["year"].idxmax()]
    return [f"{name!r} is {years[-1] - years[-2]:.0f} years after every other race. Check its date."]


def _copies(design: Design) -> list[str]:
    """Return a sentence on each race that repeats another."""
    names = design.races["name"]
    return [
        f"Nearly every time in {names[copy]!r} follows exactly from {names[original]!r}, so it seems a copy."
        for copy, original in design.copies.items()
    ]
