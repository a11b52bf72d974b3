import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shoes import COLUMNS

import fairjax as fj

FILES = Path(__file__).parent / "files"


@pytest.mark.parametrize(
    "options", [{}, {"model": "m5"}, {"model": "cornell_log"}, {"covariates": ["a/b"]}, {"by": "a/b", "model": "m1"}]
)
def test_a_saved_fit_gives_the_same_answers(trial, options, tmp_path):
    frame = trial.assign(athlete="Zoë " + trial["athlete"], **{"a/b": np.where(trial.index % 2, "x_1", "y")})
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
