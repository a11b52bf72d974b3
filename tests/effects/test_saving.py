import json
from pathlib import Path

import arviz_stats
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from shoes import COLUMNS

import fairjax as fj
from fairjax.effects.models import MODELS

FILES = Path(__file__).parent / "files"


@pytest.mark.thorough
@pytest.mark.parametrize(
    "options", [{"model": "m5"}, {"model": "cornell_log"}, {"covariates": ["a/b"]}, {"by": "a/b", "model": "m1"}]
)
def test_a_saved_fit_gives_the_same_answers(trial, options, tmp_path):
    frame = trial.assign(athlete="Zoë " + trial["athlete"], **{"a/b": np.where(trial.index % 2, "x_1", "y")})
    if "by" in options:  # Groups of the trial's size need no programs of their own.
        other = frame.assign(time_s=frame["time_s"] + 60 * frame["shoe"] + 7, **{"a/b": "x_1"})
        frame = pd.concat([frame.assign(**{"a/b": "y"}), other]).sort_index(kind="stable").reset_index(drop=True)
    fit = fj.effects.fit(frame, **COLUMNS, **options)
    fit.save(tmp_path / "fit.nc")
    loaded = fj.load(tmp_path / "fit.nc")
    assert (type(loaded), repr(loaded)) == (type(fit), repr(fit))
    for ask in (lambda f: f.summary(), lambda f: f.effect(), lambda f: f.predict(frame[:9])):
        pd.testing.assert_frame_equal(ask(loaded), ask(fit))


def test_a_saved_fit_can_be_refitted(shoe_fit, tmp_path):
    shoe_fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(fj.load(tmp_path / "fit.nc").sensitivity([2]), shoe_fit.sensitivity([2]))


def test_format_1_still_opens():
    """This file was written once, by the release that introduced effects. Never regenerate it."""
    fits, expected = fj.load(FILES / "format_1.nc"), json.loads((FILES / "format_1.json").read_text())
    assert list(fits) == list(expected["groups"])
    for name, group in expected["groups"].items():
        assert fits[name].effect().loc["average", "median_s"] == pytest.approx(group["effect_s"]["median"])
        assert fits[name].summary()["mean"].to_dict() == pytest.approx(
            {k: v["mean"] for k, v in group["parameters"].items()}
        )
        assert len(fits[name].effect_by("athlete")) == group["athletes"]


def test_a_default_fit_of_format_1_is_the_additive_model():
    (fit, *_), name = fj.load(FILES / "format_1.nc").values(), "additive"
    assert (fit.design.model, fit.design.residuals, fit.adoption["tested"]) == (MODELS[name], "normal", False)
    seconds = fit.posterior["effect_s"] + fit.random_effects()["course_slope_effect"]
    np.testing.assert_allclose(fit.effect_by("course")["median_s"], seconds.median(("chain", "draw")), atol=0.5)
    assert json.dumps(fit.to_dict())


def test_format_4_still_opens():
    """This file was written once, by fairjax 0.6.0. Never regenerate it."""
    fit, expected = fj.load(FILES / "format_4.nc"), json.loads((FILES / "format_4.json").read_text())
    assert fit.effect()["median_s"].to_dict() == pytest.approx(expected["effect"])
    assert fit.adoption["dip"] == expected["adoption"]["dip"]
    assert fit.effect_by("course")["median_s"].tolist() == pytest.approx(expected["courses"], abs=10)


def test_groups_in_format_1_open_whole_and_save_again(tmp_path):
    """This file was written once, by fairjax 0.4.0. Never regenerate it."""
    old, expected = fj.load(FILES / "by_format_1.nc"), json.loads((FILES / "by_format_1.json").read_text())
    old.save(tmp_path / "fit.nc")
    for fits in (old, fj.load(tmp_path / "fit.nc")):
        assert (fits.by, list(fits)) == ("squad", list(expected))
        for name, group in expected.items():
            fit = fits[name]
            assert group["spec"].items() <= fit.spec.items()
            assert {axis: len(labels) for axis, labels in fit.coords.items()} == group["coords"]
            dims = {key: {each: list(held[each].dims) for each in held} for key, held in fit.groups.items()}
            assert dims == group["variables"]
            assert fit.summary()["mean"].to_dict() == pytest.approx(group["means"])
            assert fit.to_datatree().identical(old[name].to_datatree())
    assert list(old.to_datatree().children) == ["posterior", "posterior_", "a_b_1"]


def shortened(fit, draws, without):
    posterior = fit.groups["posterior"]
    kept = {name: each._replace(values=each.values[:, :draws]) for name, each in posterior.items() if name != without}
    return type(fit)({**fit.groups, "posterior": kept}, fit.coords, fit.spec)


def test_arviz_reads_each_group_and_all_together(shoe_fit, tmp_path):
    fits = fj.effects.GroupFits({"men": shoe_fit, "women": shortened(shoe_fit, 50, without="sd_race_s")}, "sex")
    fits.save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        men, both = (arviz_stats.summary(node, round_to="none") for node in (tree["men"], tree))
    assert men["mean"].to_dict() == pytest.approx(shoe_fit.summary()["mean"].to_dict())
    assert len(both) == 2 * (len(men) - 1)
    assert both.loc["effect_s[women]", "mean"] == pytest.approx(shoe_fit.draws["effect_s"][:, :50].mean())


def test_groups_keep_superchains_only_where_they_agree(shoe_fit):
    spec = shoe_fit.spec | {"sampling": shoe_fit.spec["sampling"] | {"superchains": 2}}
    nested = type(shoe_fit)(shoe_fit.groups, shoe_fit.coords, spec)
    for other, kept in ((nested, True), (shoe_fit, False)):
        tree = fj.effects.GroupFits({"a": nested, "b": other}, "sex").to_datatree()
        assert "superchain" in tree["a/posterior"].coords
        assert ("superchain" in tree["posterior"].coords) == kept


def test_groups_pass_predictive_on_only_when_it_is_true(shoe_fit, monkeypatch):
    tree, calls = shoe_fit.to_datatree(), []
    monkeypatch.setattr(type(shoe_fit), "to_datatree", lambda self, **options: calls.append(options) or tree)
    fits = fj.effects.GroupFits({"men": shoe_fit}, "sex")
    fits.to_datatree(), fits.to_datatree(predictive=True)
    assert calls == [{}, {"predictive": True}]
