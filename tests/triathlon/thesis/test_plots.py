import helpers
import numpy as np
import pytest

import fairjax as fj
from fairjax.report.style import save
from fairjax.triathlon import TriathlonFit


def test_the_curve_passes_through_the_data(fitted):
    for ax in fitted.plot_curves().axes:
        lines = {line.get_label(): line.get_data() for line in ax.lines}
        km, means = lines["mean in the data"]
        np.testing.assert_allclose(np.interp(km, *lines["fitted mean"]), means, rtol=0.04)


def test_the_fair_points_are_the_answer(fitted):
    table = fitted.fair_distances(anchor={"run": "20km"})
    lines = fitted.plot_fair(anchor={"run": "20km"}).axes[0].lines
    points = [line.get_xydata()[0] for line in lines if line.get_marker() == "o"]
    np.testing.assert_allclose(points, np.c_[table["median"], table["sd_s"] / 60])
    for (km, sd), curve in zip(points, (line for line in lines if line.get_linestyle() == "--"), strict=True):
        assert np.interp(km, *curve.get_data()) == pytest.approx(sd, rel=0.01)


def test_residuals_of_simulated_times_lie_on_the_line(fitted):
    axes = fitted.plot_residuals("bike").axes
    assert [ax.get_title() for ax in axes[:5]] == [
        "all, n = 1,200",
        *(f"{km} km, n = 300" for km in helpers.COURSES_KM["bike"]),
    ]
    normal, residual = axes[5].lines[-1].get_data()
    assert np.abs(normal - residual)[np.abs(normal) < 2].max() < 0.15


def test_every_parameter_has_a_trace_and_a_posterior(fitted):
    for figure in (fitted.plot_traces(), fitted.plot_posteriors()):
        assert [ax.get_title().split()[0].rstrip(":") for ax in figure.axes] == list(fitted.draws)


def test_a_file_name_stays_text(fitted, tmp_path):
    fit = TriathlonFit(fitted.groups, fitted.coords, fitted.spec | {"source": r"$\broken{$.csv"})
    save(fit.plot_fair(sd="10min"), tmp_path / "fair.png")
    assert (tmp_path / "fair.png").read_bytes().startswith(b"\x89PNG")


def test_published_estimates_have_no_data_to_plot():
    with pytest.raises(fj.InputError, match="no data or draws"):
        fj.triathlon.fit(model="published").plot_curves()
