import numpy as np
import pytest
import races
import sampled

from fairjax.triathlon.hierarchical.summaries import as_race


def test_a_fits_model_has_a_gradient(race_fit, tmp_path):
    sampled.assert_differentiable(race_fit, tmp_path)


@pytest.mark.thorough
def test_the_pointwise_log_likelihood_is_scipys(race_fit, one_race):
    tree, loo = sampled.cross_validate(race_fit, "minutes")
    minutes, found = tree["observed_data"]["minutes"].to_numpy(), tree["log_likelihood"]["minutes"].to_numpy()
    assert len(minutes) == race_fit.spec["rows"]["used"]
    assert {*map(tuple, np.round(60 * minutes))} <= {*map(tuple, one_race.filter(like="_s").to_numpy())}
    summaries = race_fit.athletes()[1].values
    summaries = summaries[:, :: -(-summaries.shape[1] // found.shape[1]), 0]
    for draw in ((0, 0), (3, 7), (-1, -1)):
        at = as_race(summaries[draw])
        given = np.exp(at.log_mean), np.exp(at.log_sd), at.shape, np.tanh(at.link)
        assert found[draw][::10] == pytest.approx([races.log_likelihood(row, *given) for row in minutes[::10]])
    # A race has four parameters for each leg. Its moments do not show where its fastest few end the distribution.
    in_sample = np.log(np.exp(found).mean(axis=(0, 1)))
    assert 6 < np.sort(in_sample - loo.elpd_i.to_numpy())[:-3].sum() < 18
