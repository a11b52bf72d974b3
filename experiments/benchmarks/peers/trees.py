"""Projections with intervals by gradient-boosted trees, in LightGBM, on bare arrays."""

from collections.abc import Callable

import numpy as np
import pandas as pd

LEVELS = 0.05, 0.5, 0.95


def _features(frame: pd.DataFrame, elapsed: np.ndarray) -> np.ndarray:
    """Return each segment's share of the time so far, that time, sex and age [runner, feature]."""
    shares = np.diff(elapsed, axis=1, prepend=0) / elapsed[:, -1:]
    return np.column_stack([shares, elapsed[:, -1], frame["sex"] == "F", frame["age"]])


def fit(history: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
    """Fit a model for each mat and level, and return a function from runners to their finish times [level, runner].

    The trees are LightGBM's default 100 of 31 leaves. More are a little more accurate, and slower in proportion.
    """
    import lightgbm

    past, models = history.filter(regex="km$").to_numpy(), {}
    for mat in range(past.shape[1] - 1):
        rows = lightgbm.Dataset(_features(history, past[:, : mat + 1]), np.log(past[:, -1] / past[:, mat] - 1))
        settings = {"objective": "quantile", "verbose": -1, "force_col_wise": True}
        models[mat] = [lightgbm.train(settings | {"alpha": level}, rows) for level in LEVELS]

    def project(frame: pd.DataFrame) -> np.ndarray:
        today = frame.filter(regex="km$").to_numpy()
        last, times = np.sum(~np.isnan(today), axis=1) - 1, np.empty((len(LEVELS), len(today)))
        for mat in np.unique(last):
            rows = last == mat
            features = _features(frame[rows], today[rows, : mat + 1])
            times[:, rows] = today[rows, mat] * (1 + np.exp([model.predict(features) for model in models[mat]]))
        return times

    return project
