"""The published figures, on the study's own data."""

import functools
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairjax as fj

REFERENCE = json.loads((Path(__file__).parent / "files" / "vaporfly.json").read_text())
PRINTED = pd.read_csv(Path(__file__).parents[2] / "data" / "reanalysis_m4.csv")
COLUMNS = {"time": "time_minutes", "treatment": "vaporfly", "athlete": "match_name", "course": "marathon"}

pytestmark = pytest.mark.usefixtures("data_folder")


@functools.cache
def fit(data, model, **options):
    frame = fj.datasets.vaporfly(data.split("_")[0], corrected=data != "women_before_correction")
    return fj.effects.fit(frame, **COLUMNS, race="year", model=model, **options)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("data", "options"),
    [
        *((data, {}) for data in REFERENCE["m4"]),
        ("men", {"precision": "float32"}),
        pytest.param("men", {"backend": "blackjax"}, marks=pytest.mark.slow),
        pytest.param("women", {"backend": "numpyro", "chains": 4, "draws": 1000}, marks=pytest.mark.slow),
    ],
)
def test_m4_matches_the_reference(data, options):
    fitted, expected = fit(data, "m4", **options), dict(REFERENCE["m4"][data])
    evidence, gains = expected.pop("log_marginal_likelihood"), expected.pop("p_new_runner_benefits")
    found, expected = fitted.summary(), pd.DataFrame(expected).T
    assert fitted.converged
    assert set(found.index) == set(expected.index)
    assert (((found["mean"] - expected["mean"]) / expected["sd"]).abs() < 0.1).all()
    assert (found["sd"] / expected["sd"]).between(0.9, 1.1).all()
    assert fitted.effect()["p_gain"].iloc[1] == pytest.approx(gains, abs=4 * (0.25 / found["ess"].min()) ** 0.5)
    assert fitted.log_marginal_likelihood()[0] == pytest.approx(evidence, abs=0.02)


@pytest.mark.parametrize("data", REFERENCE["deviance"])
@pytest.mark.slow
def test_all_five_converge_to_the_reference_deviances(data):
    found = {model: fit(data, model).deviance() for model in REFERENCE["deviance"][data]}
    for model, expected in REFERENCE["deviance"][data].items():
        assert found[model]["mean_deviance"] == pytest.approx(expected["mean_deviance"], abs=3)
        assert found[model]["dic"] == pytest.approx(expected["dic"], abs=4)
    assert max(found, key=lambda model: found[model]["dic"]) == "m5"


@pytest.mark.parametrize(("sex", "data"), [("men", "men"), ("women", "women_before_correction")])
def test_the_printed_table_reproduces(sex, data):
    printed = PRINTED[PRINTED["sex"] == sex].set_index("quantity")[["mean", "lower", "upper"]]
    errors = (fit(data, "m4").published_table().loc[printed.index, printed.columns] - printed).abs()
    errors = errors.div((printed["upper"] - printed["lower"]) / 3.92, axis="index")
    assert errors["mean"].max() < 0.1
    assert errors.max(axis=None) < 0.2


@pytest.mark.parametrize("sex", ["men", "women"])
@pytest.mark.parametrize("model", ["cornell", "cornell_log", "cornell_first_version"])
def test_reml_matches_lme4(sex, model):
    fitted, expected = fit(sex, model), REFERENCE["lme4"][sex][model]
    found, tolerance = fitted.summary(), 5e-6 if "log" in model else 5e-4
    names = {"match_name": "sd_runner", "marathon": "sd_course", "race": "sd_race", "Residual": "sd_resid"}
    assert tuple(found.loc["effect", ["mean", "sd"]]) == pytest.approx(
        (expected["effect"], expected["se"]), abs=tolerance
    )
    assert {name: found.loc[names[name], "mean"] for name in expected["sd"]} == pytest.approx(
        expected["sd"], abs=tolerance
    )
    assert fitted.spec["reml"]["criterion"] == pytest.approx(expected["reml_criterion"], abs=1e-3)
    if "log" not in model:
        assert fitted.effect().loc["average", "median_s"] == pytest.approx(60 * expected["effect"], abs=0.03)


def test_the_default_accounts_for_every_row_and_matches_numpyro():
    """The reference is NumPyro's NUTS on the gallery's joint model, from `experiments.validation.joint`."""
    men, reference = fit("men", "log"), pd.read_csv(Path(__file__).parent / "files" / "vaporfly_nuts.csv", index_col=0)
    assert (men.spec["rows"]["set_aside"], men.both_ways, men.adoption["passed"]) == (
        {"unknown treatment": 40},
        71,
        True,
    )
    found = men.summary().loc[reference.index]
    errors = ((found["mean"] - reference["mean"]) / reference["sd"]).abs()
    coefficients = ["effect", "trend", "cohort"]
    assert (errors < 4 * np.hypot(found["ess"] ** -0.5, reference["ess"] ** -0.5))[coefficients].all()
    # Expectation propagation is an approximation, which the residuals' own parameters feel most.
    assert errors.drop(["sd_resid", "nu", "skew"]).max() < 0.2
    assert errors.max() < 0.6
    assert (found["sd"] / reference["sd"]).between(0.85, 1.15).all()
