"""The answer of a fit that belongs to no study."""

import json

import numpy as np
import pytest

from fairjax.inference import Fit
from fairjax.inference.groups import DRAW, Variable
from fairjax.report import generic


def own_fit(size, stuck=None):
    theta = np.random.default_rng(0).normal(size=(4, 500, size))
    if stuck is not None:
        theta[..., stuck] = 1e9 * np.arange(1, 5)[:, None]  # Each chain stays where it started.
    groups = {
        "posterior": {"theta": Variable((*DRAW, "school"), theta)},
        "sample_stats": {"diverging": Variable(DRAW, np.zeros((4, 500), bool))},
    }
    spec = {"model": "<schools>", "sampling": {"seed": 7, "draws": 500}}
    return Fit(groups, {"school": [f"s{index}" for index in range(size)]}, spec)


def test_plain_data_has_the_summary_at_the_level_asked():
    fit = own_fit(2)
    found = json.loads(json.dumps(generic.to_dict(fit, 0.5), allow_nan=False))
    assert (found["level"], found["converged"], found["seed"]) == (0.5, True, 7)
    assert found["parameters"] == fit.summary(0.5).to_dict("index")


def test_a_page_for_one_parameter(tmp_path):
    generic.report(own_fit(1), tmp_path / "page.html", 0.8)
    page = (tmp_path / "page.html").read_text()
    assert all(part in page for part in ("Converged", "s0.theta", "80% from", "&lt;schools&gt;", "The seed was 7."))
    assert page.count("data:image/png") == 2


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_of_many_parameters_a_stuck_one_is_shown(tmp_path):
    fit = own_fit(250, stuck=240)
    titles = [ax.get_title().split()[0] for ax in generic.plot_traces(fit).axes]
    assert len(titles) == 12
    assert "s240.theta" in titles
    generic.report(fit, tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text()
    assert page.count('<th scope="row">') == 200
    assert all(part in page for part in ('class="failed', "200 of 250", '"row">s240.theta'))
    json.dumps(generic.to_dict(fit), allow_nan=False)
