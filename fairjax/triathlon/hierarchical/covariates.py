"""Facts about each race, such as whether wetsuits were worn, from columns of the results."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.reading.cells import vocabulary
from fairjax.reading.hints import find
from fairjax.triathlon.hierarchical.cleaning import Field

_WORDS = {word: float(answer == "yes") for word, answer in vocabulary.ANSWERS.items()}


def of_races(frame: pd.DataFrame, fields: Sequence[Field], names: Sequence[str]) -> tuple[Floats, dict[str, float]]:
    """Return the centred covariates [race, covariate], and the mean over races that was taken off each."""
    names = [names] if isinstance(names, str) else list(dict.fromkeys(names))
    values = np.array([_of_races(frame, fields, name) for name in names]).reshape(len(names), len(fields)).T
    return values - values.mean(axis=0), dict(zip(names, values.mean(axis=0).tolist(), strict=True))


def _of_races(frame: pd.DataFrame, fields: Sequence[Field], name: str) -> list[float]:
    """Return a column's one value in each race, as a number. Yes is 1 and no is 0."""
    cells, values = frame.iloc[:, find(list(frame.columns), name, "The table")], []
    for field in fields:
        words = [str(cell).strip().lower() for cell in cells.iloc[field.rows].dropna().unique()]
        numbers = pd.to_numeric(pd.Series([_WORDS.get(word, word) for word in words if word]), errors="coerce").unique()
        if len(numbers) != 1 or not np.isfinite(numbers[0]):
            raise InputError(
                f"A covariate needs one number, or yes or no, for each race. In {field.name or 'the race'}, {name} is "
                f"{', '.join(map(repr, words[:4])) or 'blank'}."
            )
        values.append(float(numbers[0]))
    if min(values) == max(values):
        raise InputError(f"The covariate {name} is the same in every race, so its effect cannot be told.")
    return values
