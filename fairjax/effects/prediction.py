"""Times for new rows."""

import numpy as np
import pandas as pd

from fairjax.arrays import Floats, Integers
from fairjax.effects import observations
from fairjax.effects.observations import Columns
from fairjax.errors import InputError
from fairjax.inference.intervals import interval
from fairjax.mixed.design import factor
from fairjax.mixed.draws import Draws
from fairjax.mixed.models import SLOPES
from fairjax.reading import Sources

ADDED = ("predicted_s", "lower_s", "upper_s", "note")


def predict(
    draws: Draws, source: Sources, columns: Columns, categories: dict[str, list[str]], level: float
) -> pd.DataFrame:
    """Predict the time of each new row.

    Args:
        draws: The fit's posterior draws.
        source: The rows, as a file or a table, or a list of them.
        columns: The column that had each role in the fit.
        categories: The levels of each categorical covariate in the fit.
        level: The probability inside the interval.

    Returns:
        The rows as they came, with the posterior predictive median and interval, and a note on what is new or missing.
    """
    design = draws.design
    columns = columns._replace(time=None)
    table, frame = observations.tidy(source, columns)
    if taken := [name for name in ADDED[:3] if name in table.columns]:
        raise InputError(f"The rows to predict already have a column {taken[0]!r}. Remove or rename it.")
    notes = np.full(len(frame), "", object)
    for reason, lacking in reversed(observations.missing(frame, columns).items()):
        notes[lacking] = reason
    complete = np.flatnonzero(notes == "")
    rows = observations.match(frame.iloc[complete], columns, design.observed, categories)

    # A level that the fit has not seen is a draw from its population, which adds to the residual's variance.
    z = design.coding[rows.treated]
    unseen = np.array([(rows.codes[factor(term)] < 0) * (z**2 if term in SLOPES else 1) for term in design.terms])
    unseen = unseen.reshape(len(design.terms), len(z))
    variances = np.reshape([draws.sd(term) ** 2 for term in design.terms], (-1, len(draws)))
    # All rows share the same random numbers, so that a row's answer does not depend on the others.
    noise, limits = draws.random(2).standard_normal(len(draws)), np.full((3, len(frame)), np.nan)

    def fill_limits(numbers: Integers, means: Floats) -> None:
        predictive_sd = np.sqrt(draws.sd("resid") ** 2 + unseen[:, numbers].T @ variances)
        limits[:, complete[numbers]] = design.to_seconds(
            np.array([*interval(means + predictive_sd * noise, level).values()])
        )

    draws.over_rows(rows, fill_limits)
    for name in filter(design.terms.__contains__, observations.FACTORS):
        new = complete[rows.codes[name] < 0]
        notes[new] = [f"{note}, new {name}".removeprefix(", ") for note in notes[new]]
    added = dict(zip(ADDED, [*limits, notes], strict=True))
    return table.assign(**{f"prediction_{name}" if name in table.columns else name: added[name] for name in ADDED})
