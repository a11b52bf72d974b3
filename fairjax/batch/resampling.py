"""Replicates of a data set: by the bootstrap, or simulated from the thesis model."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
from jax import Array, lax

from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.inference import compilation, padding
from fairjax.reading import leg_names, screening
from fairjax.reading.cells import people
from fairjax.reading.hints import find
from fairjax.reading.tables import named
from fairjax.strings import TEXT
from fairjax.triathlon import core

_ATTEMPTS = 1_000


class Strata:
    """Rows that are drawn with replacement from among those of their own kind, such as a race."""

    def __init__(self, kinds: pd.DataFrame) -> None:
        codes = kinds.groupby(list(kinds), dropna=False, sort=False).ngroup().to_numpy()
        sizes = np.bincount(codes)
        self._order, self._starts, self._sizes = (
            codes.argsort(kind="stable"),
            (sizes.cumsum() - sizes)[codes],
            sizes[codes],
        )

    def draw(self, random: np.random.Generator) -> Integers:
        """The positions of one resample."""
        return self._order[self._starts + (random.random(len(self._order)) * self._sizes).astype(np.intp)]


def by_row(table: Any, random: np.random.Generator) -> pd.DataFrame:
    """Return as many rows as a table has, drawn with replacement."""
    if not isinstance(table, pd.DataFrame):
        raise InputError("The bootstrap draws rows, so the data must be a file or a DataFrame, and not a dict.")
    return table.iloc[random.integers(len(table), size=len(table))]


def within_races(frame: pd.DataFrame, random: np.random.Generator) -> pd.DataFrame:
    """Each race with as many athletes as before. They lose their names, so one who is drawn twice counts as two."""
    naming = people.naming(frame.columns)
    times = [frame[f"{leg}_s"].to_numpy() for leg in leg_names(frame)]
    frame = frame[~screening.repeats(frame.iloc[:, naming], times)].drop(columns=frame.columns[naming])
    return frame.iloc[Strata(frame.filter(regex="^race$|^year$|_km$")).draw(random)]


def by_athlete(table: pd.DataFrame, athlete: str, random: np.random.Generator) -> pd.DataFrame:
    """Athletes with all their results. One who is drawn twice counts as two. Rows with no name stay as they are."""
    column = find(list(table.columns), athlete, "The table")
    codes = pd.factorize(named.keys(table.iloc[:, column]))[0]
    drawn = pd.DataFrame({"code": random.integers(codes.max() + 1, size=codes.max() + 1)}).reset_index(names="copy")
    rows = drawn.merge(pd.DataFrame({"code": codes}).reset_index(names="row"))
    nameless = np.flatnonzero(codes < 0)
    resampled = table.iloc[np.r_[rows["row"], nameless]].copy()
    resampled.isetitem(column, rows["copy"].astype(TEXT).reindex(range(len(resampled))).array)
    return resampled.reset_index(drop=True)


def simulated(
    miles: Floats, priors: core.Priors, fixed: core.Params | None, random: np.random.Generator, precision: str
) -> tuple[Floats, Floats]:
    """One leg's parameters, drawn from the priors unless `fixed`, and its minutes to the nearest second.

    The model allows negative times, and a data set that has one is drawn again, parameters too. That depends on the
    data alone, so the true values still rank uniformly in the posterior.
    """
    priors = priors._replace(knots=np.asarray(priors.knots))
    padded = padding.padded(miles, 1024, miles.max())
    params, minutes = compilation.run(
        _simulate, (), precision, random.integers(2**32, size=2, dtype=np.uint32), padded, priors, fixed
    )
    minutes = np.rint(60 * minutes[: len(miles)].astype(float)) / 60
    if not (minutes > 0).all():
        raise InputError("The model keeps simulating times that are not positive. Lower the prior on alpha.")
    return np.array(params, float), minutes


def _simulate(seed: Array, miles: Array, priors: core.Priors, fixed: core.Params | None) -> tuple[Any, Array]:
    key = jax.random.wrap_key_data(seed, impl="philox4x32")

    def attempt(state: tuple[Any, ...]) -> tuple[Any, ...]:
        first, second = jax.random.split(jax.random.fold_in(key, state[0]))
        params = fixed or core.sample_prior(first, priors)
        return state[0] + 1, params, core.simulate(second, core.Leg(params, priors.knots), miles)

    empty = jnp.int32(0), core.Params(*jnp.zeros(len(core.Params._fields), miles.dtype)), jnp.zeros_like(miles)
    return lax.while_loop(lambda state: ~jnp.all(state[2] > 0.01) & (state[0] < _ATTEMPTS), attempt, empty)[1:]
