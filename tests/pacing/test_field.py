"""The network's inputs, beside interpolating each runner's times directly."""

import numpy as np

from fairjax.pacing import field as fields


def test_paces_at_many_mats_are_interpolated_from_a_few_of_them():
    random = np.random.default_rng(0)
    km = np.cumsum(random.uniform(0.1, 0.3, 200))
    seconds = np.cumsum(np.diff(km, prepend=0)[:, None] * random.uniform(250, 400, (200, 5)), axis=0)
    seconds[10:12, 0] = np.nan
    field, mat = fields.Field(km, seconds, np.zeros(5), np.zeros(5)), 190
    inputs, windows = field.inputs(mat, np.arange(5)), fields._windows(km[mat], km[-1])

    for runner, times in enumerate(seconds.T):
        seen = ~np.isnan(times)
        starts, ends = (np.interp(places, np.r_[0, km[seen]], np.r_[0, times[seen]]) for places in windows)
        np.testing.assert_allclose(inputs.windows[:, runner], (ends - starts) / -np.subtract(*windows), rtol=1e-5)
        assert np.isclose(inputs.gaps[1, runner], km[mat] / seen[: mat + 1].sum() / km[-1])
    assert len(fields._pace_matrix(tuple(km[: mat + 1]), km[-1], *windows)[0]) <= 2 * len(windows[0]) + 1
