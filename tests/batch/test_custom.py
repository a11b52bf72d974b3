"""A user's own model in a study, from a TOML file as the command line runs it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairjax as fj
from fairjax import provenance

MODEL = """
import numpyro
import numpyro.distributions as dist

def mean(y, scale):
    numpyro.sample("y", dist.Normal(numpyro.sample("mu", dist.Normal(0, scale)), 1), obs=y)
"""
STUDY = """
data = "results.csv"
model = "model.py:mean"
by = "club"

[grid]
data.scale = [0.1, 10.0]
"""


@pytest.fixture
def rows(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = pd.DataFrame({"club": ["a", "b"] * 25, "y": np.random.default_rng(0).normal([1, 3] * 25), "note": None})
    rows.to_csv("results.csv", index=False)
    Path("model.py").write_text(MODEL)
    Path("study.toml").write_text(STUDY)
    return rows


@pytest.mark.thorough
def test_each_group_and_cell_has_its_exact_posterior_and_a_changed_model_is_not_resumed(rows):
    provenance.trust_source()
    table = fj.batch.run("study.toml", "out")
    assert not provenance.source_is_trusted()
    precision = 25 + table["data.scale"] ** -2
    expected = table["group"].map(rows.groupby("club")["y"].sum()) / precision
    assert (len(table), table["converged"].all()) == (4, True)
    np.testing.assert_array_less((table["mean"] - expected).abs(), 4 / np.sqrt(precision * table["ess"]))

    pd.testing.assert_frame_equal(fj.batch.run("study.toml", "out"), table)
    Path("model.py").write_text(MODEL.replace("), 1)", "), 2)"))
    with pytest.raises(fj.InputError, match="differs in model"):
        fj.batch.run("study.toml", "out")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("study.toml", "model.py:mean", "model.py", "must name a Python file and a model"),
        ("study.toml", "model.py:", "modl.py:", "modl.py: there is no such file"),
        ("model.py", "dist.Normal(0", "dst.Normal(0", "line 6 of model.py: NameError"),
        ("model.py", "def mean", "df mean", "SyntaxError.*line 5"),
        ("study.toml", ":mean", ":other", "defines nothing called 'other'"),
        ("study.toml", "data.scale", "data.spread", "missing a required argument: 'scale'"),
        ("results.csv", "note\n", "note\na,,late\n", "has no y"),
    ],
)
def test_a_study_that_cannot_run_is_refused(rows, file, old, new, message):
    Path(file).write_text(Path(file).read_text().replace(old, new))
    with pytest.raises(fj.InputError, match=message):
        fj.batch.run("study.toml", "out")
    assert not Path("out").exists()
