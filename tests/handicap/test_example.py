import numpy as np
import pandas as pd
import pytest

from fairjax.handicap.example import example_series


def test_the_series_is_as_hard_to_predict_as_a_real_weekly_5_km():
    """In the real one, the mean of a runner's last three runs errs by 6.35%, and the best of them by 111 s."""
    table = pd.concat({seed: example_series(seed=seed) for seed in range(8)}, names=["seed"]).reset_index("seed")
    pd.testing.assert_frame_equal(table.query("seed == 0").drop(columns="seed"), example_series())
    assert len(table) / 8 == pytest.approx(3000, rel=0.05)
    assert not table.duplicated(["seed", "runner", "race"]).any()

    table = table.reset_index(drop=True)
    median = table.groupby(["seed", "race"])["time_s"].transform("median")
    relative = np.log(table["time_s"] / median)
    last = pd.concat([relative.groupby([table["seed"], table["runner"]]).shift(n) for n in (1, 2, 3)], axis=1)
    assert (relative - last.mean(axis=1)).abs().mean() == pytest.approx(0.0635, rel=0.1)
    assert (table["time_s"] - median * np.exp(last.min(axis=1))).abs().mean() == pytest.approx(111, rel=0.1)

    slower = (table["time_s"] / table["true_s"]).groupby(table["kind"]).median()
    assert 0.99 < slower["raced"] < 1.01 < 1.05 < slower["held back"] < 1.12 < slower["social"]
