import json

import numpy as np
import pandas as pd
import pytest

import fairjax as fj
from fairjax.triathlon.hierarchical.cleaning import Field
from fairjax.triathlon.hierarchical.covariates import at, of_races

SUIT, CLIMB = np.array([1, 0, 1, 0, 1, 1, 0, 0.0]), np.array([100, 250, 900, 40, 600, 330, 1200, 75.0])
WATER, DRAFT = np.array([17, 25, 19.5, 26, 15, 21, 24, 28]), np.array([0, 0, 1, 1, 0, 1, 0, 0.0])
RACES = pd.DataFrame(
    {
        "wetsuit": ["yes", "No", "TRUE", "no", "ja", "yes", "0", "no"],
        "climb_m": CLIMB,
        "water_c": [f"{each:g}".replace(".", ",") for each in WATER],
        "drafting": DRAFT > 0,
        "Kind of water": ["sea", "lake", "Sea", "river", "lake", "sea", "river", "lake"],
        "laps": [2, 10, 2, 10, 3, 3, 2, 10],
        "climb_ft": CLIMB / 0.3048,
        "same": 1,
        "gap": [1, 2, None, 4, 5, 6, 7, 8],
        "typed": ["1", "2", "3 m", "4", "5", "6", "7", "8"],
    }
)
FRAME = RACES.loc[RACES.index.repeat(2)].reset_index(drop=True).assign(age=range(16))
FIELDS = [Field(f"race {i}", "", np.ones(3), np.array([2 * i, 2 * i + 1]), np.ones((2, 3))) for i in range(8)]
FORMULA = "wetsuit + log(climb_m) + C(drafting) + wetsuit:water_c"


def test_a_formula_gives_the_centred_design():
    found, columns = of_races(FRAME, FIELDS, FORMULA), np.column_stack([SUIT, np.log(CLIMB), DRAFT, SUIT * WATER])
    assert [*found.centres] == ["wetsuit", "log(climb_m)", "C(drafting)[yes]", "wetsuit:water_c"]
    np.testing.assert_allclose([*found.centres.values()], columns.mean(axis=0))
    np.testing.assert_allclose(found.values, columns - columns.mean(axis=0))


def test_what_is_not_set_stays_at_the_average():
    description = json.loads(json.dumps(of_races(FRAME, FIELDS, FORMULA).description))
    assert at(description, {}).tolist() == [0, 0, 0, 0]
    np.testing.assert_allclose(at(description, {"Wetsuit": "yes"}), [0.5, 0, 0, WATER.mean() - np.mean(SUIT * WATER)])
    second = {"wetsuit": False, "climb_m": "250", "drafting": "no", "water_c": 25}
    np.testing.assert_allclose(at(description, second), of_races(FRAME, FIELDS, FORMULA).values[1])
    for settings, message in [
        ({"wind": 3}, "not a covariate"),
        ({"drafting": "maybe"}, "one of no, yes"),
        ({"climb_m": "steep"}, "must be a number"),
        ({"climb_m": 0}, "not a finite number"),
    ]:
        with pytest.raises(fj.InputError, match=message):
            at(description, settings)


def test_words_are_factors_and_scaling_is_that_of_the_fitted_races():
    found = of_races(FRAME, FIELDS, "`Kind of water` + scale(climb_m)")
    assert found.centres == pytest.approx(
        {"Kind of water[river]": 2 / 8, "Kind of water[sea]": 3 / 8, "scale(climb_m)": 0}
    )
    np.testing.assert_allclose(
        at(found.description, {"kind of water": "SEA", "climb_m": 0}), [-2 / 8, 5 / 8, -CLIMB.mean() / CLIMB.std()]
    )
    assert [*of_races(FRAME, FIELDS, "~ C(laps) + I(climb_m > 300)").centres][:2] == ["C(laps)[3]", "C(laps)[10]"]


def test_a_list_of_columns_needs_no_formula(caplog):
    found = of_races(FRAME, FIELDS, ["wetsuit", "climb_m", "climb_ft"])
    np.testing.assert_allclose(found.values[:, :2], np.column_stack([SUIT - 0.5, CLIMB - CLIMB.mean()]))
    assert at(found.description, {"wetsuit": "no"}).tolist() == [-0.5, 0, 0]
    assert "collinear" in caplog.text
    assert of_races(FRAME, FIELDS, ()).values.shape == (8, 0)
    with pytest.raises(fj.InputError, match="one number, or yes or no"):
        of_races(FRAME, FIELDS, "Kind of water")


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("wetsuit + wind", "no column 'wind'"),
        ("log(age)", "In race 0, age is '0', '1'"),
        ("log(gap)", "In race 2, gap is blank"),
        ("wetsuit + typed", "In race 2, typed is '3 m'"),
        ("wetsuit + C(same)", "same is the same in every race"),
        ("I(climb_m - climb_m)", "the same in every race"),
        ("climb_m + wetsuit + climb_ft", "climb_ft is collinear with climb_m, so"),
        ("log(wetsuit)", "not a finite number in race 1"),
        ("log(`Kind of water`)", "cannot be worked out"),
        ("0 + wetsuit", "keep its intercept"),
        ("wetsuit +", "cannot be read"),
        ("wetsuit climb_m", "cannot be read"),
        ("climb_m ~ wetsuit", "may hold only"),
        ("(1 | wetsuit)", "may hold only"),
        ("I(climb_m * 'a')", "may hold only"),
        ("print(wetsuit)", "may call only"),
        ("log(np.sin(climb_m))", "may call only"),
        ("I(climb_m + 2 ** 3)", "only a variable to a power"),
    ],
)
def test_a_bad_formula_is_refused_with_its_cause(formula, message):
    with pytest.raises(fj.InputError, match=message):
        of_races(FRAME, FIELDS, formula)


def test_a_saved_formula_is_checked_again():
    with pytest.raises(fj.InputError, match="may call only"):
        at({"formula": "print(x)", "variables": {"x": [1.0, 2.0]}}, {})
