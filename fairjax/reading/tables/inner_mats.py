"""What the times at the mats within a leg are counted from. The right choice gives a possible and even speed."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.reading.cells.durations import GIVE_UNIT, Times
from fairjax.reading.hints import Hints
from fairjax.reading.tables import layouts
from fairjax.reading.tables.layouts import Reading, median

BASES = {
    "leg": "the time since the start of that leg",
    "race": "the time since the start of the race",
    "mat": "the time since the last mat",
    "mat to the end": "the time since the last mat, as does the leg's own column",
    "clock": "the time of day",
}
# The bases that go with each layout of the legs' own columns.
_ALIKE = {"segment": ("leg", "mat", "mat to the end"), "elapsed": ("race",), "clock": ("clock",)}
# In log speed: how much better one basis must fit than another, and the credit for being like the legs' own columns.
_CLEARLY, _CREDIT = 0.1, 0.12
# In log speed: how far from the expected one a field may be on its way to a mat.
_TOO_FAST, _TOO_SLOW = np.log(2.1), np.log(3)


class Leg(NamedTuple):
    """One leg, with what is known of it apart from the mats within it.

    Attributes:
        name: What to call it.
        along: The share of it that lies before each of those mats [mat].
        times: Their columns.
        began: The elapsed seconds at its start [row].
        ended: The elapsed seconds at its end, by its own column [row].
        expected: The seconds that each athlete may be expected to take over it [row].
        start: Each athlete's start as a time of day [row], if that is known.
    """

    name: str
    along: Floats
    times: Sequence[Times]
    began: Floats
    ended: Floats
    expected: Floats
    start: Floats | None


def elapsed(leg: Leg, reading: Reading, source: str, hints: Hints) -> tuple[Floats, str | None]:
    """Return the elapsed seconds at the leg's mats and lastly at its end [mat, row], and their basis if any has a time.

    `reading` is that of the legs' own columns. It is an error unless just one basis fits.
    """
    rows = layouts.sample_each(leg.times)
    if not len(rows):
        return _apply(leg, "race", None, slice(None)), None
    bases = [basis for basis in BASES if basis != "clock" or leg.start is not None]
    bases = [basis for basis in bases if basis != "mat to the end" or reading.layout == "segment"]
    units: Any = [reading.unit] if reading.unit or not any(times.bare for times in leg.times) else layouts.UNITS
    fits = []
    for basis, unit in ((basis, unit) for basis in bases for unit in units):
        seconds = _apply(leg, basis, unit, rows)
        if (misfit := _misfit(leg, seconds, rows)) is not None:
            fits.append((misfit - _CREDIT * (basis in _ALIKE[reading.layout]), basis, unit, seconds))
    if not fits and len(rows) < min(layouts.FEW, int(np.sum(leg.began >= 0))):  # these are stray times
        return _apply(leg, _ALIKE[reading.layout][0], reading.unit, slice(None)), None
    if not fits:
        raise InputError(
            f"{source}: no reading of the mats within the {leg.name} gives possible speeds. Check their distances, "
            "which count from the start of the leg, and that they hold times and not speeds or paces."
            + " If they are times of day, give `start=...`."
            * (leg.start is None)
        )
    best, *others = sorted(fits, key=lambda fit: round(fit[0], 9))
    close = [fit for fit in others if fit[0] < best[0] + _CLEARLY and not np.allclose(fit[3], best[3], equal_nan=True)]
    if close and hints.layout:
        best, close = next((fit for fit in (best, *close) if fit[1] in _ALIKE[hints.layout]), best), []
    if close and close[0][2] != best[2]:
        raise InputError(f"{source}: the bare numbers may be in more than one unit. {GIVE_UNIT}")
    if close:
        raise InputError(
            f"{source}: the mats within the {leg.name} may give {BASES[best[1]]} or {BASES[close[0][1]]}, and the "
            "times so far do not settle it. If they are like the legs' own columns, confirm with `Hints(layout=...)`; "
            'or leave them unread with `Hints(columns={"ignore": "HEADER"})`.'
        )
    return _apply(leg, best[1], best[2], slice(None)), best[1]


def _apply(leg: Leg, basis: str, unit: float | None, rows: slice | Integers) -> Floats:
    """Return the elapsed seconds [mat and lastly the end, row] of some rows. A time after a missed mat spans both."""
    began, ended = leg.began[rows], leg.ended[rows]
    cells = np.array([times._replace(values=times.values[rows]).seconds(unit) for times in leg.times])
    if basis == "mat to the end":
        ended = ended + np.nansum(cells, axis=0)
    if basis in ("mat", "mat to the end"):
        cells = np.where(np.isnan(cells), np.nan, np.nancumsum(cells, axis=0))
    if basis == "clock" and leg.start is not None:
        cells = layouts.elapsed(np.vstack([began + leg.start[rows], cells]), leg.start[rows])[1:]
    elif basis != "race":
        cells = cells + began
    return np.vstack([cells, ended])


def _misfit(leg: Leg, seconds: Floats, rows: Integers) -> float | None:
    """Return how far the field's log speeds are from even and from the expected, or None if they are impossible."""
    began, expected = leg.began[rows], leg.expected[rows]
    time, place, stretches, so_far = began, np.zeros(len(rows)), [], []
    for times, here in zip(seconds, (*leg.along, 1.0), strict=True):
        if not np.isnan(stretch := median((times - time) / (here - place) / expected)):
            stretches.append(np.log(max(stretch, 0.05)))
        if here < 1 and not np.isnan(whole := median((times - began) / here / expected)):
            so_far.append(np.log(max(whole, 0.05)))
        time, place = np.where(np.isnan(times), time, times), np.where(np.isnan(times), place, here)
    # One mat in several may be misplaced or faulty.
    if sum(not -_TOO_FAST < each < _TOO_SLOW for each in so_far) > len(so_far) // 3:
        return None
    if not so_far:
        return 0.0
    middle = np.median(stretches)
    return float(2 * np.mean(np.abs(np.array(stretches) - middle)) + abs(middle))
