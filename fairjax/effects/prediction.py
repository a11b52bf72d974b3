"""Times for new rows."""

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.effects import observations
from fairjax.effects.answers import Draws
from fairjax.effects.encoded import FACTORS
from fairjax.errors import InputError
from fairjax.inference.intervals import interval
from fairjax.reading import Sources

ADDED = ("predicted_s", "lower_s", "upper_s", "note")


def predict(draws: Draws, source: Sources, categories: dict[str, list[str]], level: float) -> pd.DataFrame:
    """Predict the time of each new row.

    Args:
        draws: The fit's posterior draws.
        source: The rows, as a file or a table, or a list of them.
        categories: The levels of each categorical covariate in the fit.
        level: The probability inside the interval.

    Returns:
        The rows as they came, with the posterior predictive median and interval, and a note on what is new or missing.
    """
    design = draws.design
    columns = design.columns._replace(time=None)
    table, frame = observations.tidy(source, columns)
    if taken := [name for name in ADDED[:3] if name in table.columns]:
        raise InputError(f"The rows to predict already have a column {taken[0]!r}. Remove or rename it.")
    notes = np.full(len(frame), "", object)
    for reason, lacking in reversed(observations.missing(frame, columns).items()):
        notes[lacking] = reason
    complete = np.flatnonzero(notes == "")
    rows, limits = (
        observations.match(frame.iloc[complete], columns, design.observed, categories),
        np.full((3, len(frame)), np.nan),
    )

    def fill_limits(numbers: Integers, responses: Floats) -> None:
        limits[:, complete[numbers]] = design.to_seconds(np.array([*interval(responses, level).values()]))

    if len(complete):
        draws.posterior.complete.predict(design.matrices(rows), fill_limits, np.ones(len(complete)))
    for name in filter(design.terms.__contains__, FACTORS):
        new = complete[rows.codes[name] < 0]
        notes[new] = [f"{note}, new {name}".removeprefix(", ") for note in notes[new]]
    if "trend" in design.terms:
        known, years = np.asarray(design.observed.years), np.asarray(rows.years)
        far = complete[np.abs(years - np.clip(years, known.min(), known.max())) > np.ptp(known)]
        notes[far] = [f"{note}, far outside the fit's dates".removeprefix(", ") for note in notes[far]]
    added = dict(zip(ADDED, [*limits, notes], strict=True))
    return table.assign(**{f"prediction_{name}" if name in table.columns else name: added[name] for name in ADDED})
