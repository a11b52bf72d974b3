"""Which rows are fitted: repeats, outliers, other treatments and non-finishers."""

import numpy as np
import pandas as pd
import pytest
import shoes

import fairjax as fj
from fairjax.reading import outliers, screening

VAPORFLY = {"time": "time", "treatment": "vaporfly", "athlete": "match_name", "course": "marathon", "race": "year"}


def effect(fit):
    return fit.summary().loc["effect_s"]


@pytest.mark.thorough
@pytest.mark.parametrize(("model", "hours"), [("default", 1), ("default", -1), ("m4", 6), ("cornell", 1)])
def test_a_typo_is_set_aside_and_named(trial, caplog, model, hours):
    spoilt = trial.assign(time_s=trial["time_s"] + 3600 * hours * (trial.index == 7))
    found, clean = (fj.effects.fit(rows, **shoes.COLUMNS, model=model) for rows in (spoilt, trial.drop(index=7)))
    pd.testing.assert_frame_equal(found.effect(), clean.effect())
    assert f"row 7 ({trial['athlete'][7]}, " in found.spec["rows"]["outliers"][0]
    assert f"row 7 ({trial['athlete'][7]}, " in caplog.text
    # Fitted with the rest, a typo of many hours needs the gradient sampler, which has its own tests.
    milder = trial.assign(time_s=trial["time_s"] + 3600 * np.sign(hours) * (trial.index == 7))
    assert fj.effects.fit(milder, **shoes.COLUMNS, model=model, screen=False).spec["rows"]["used"] == 150


def test_a_mistyped_year_is_set_aside(trial, shoe_fit):
    fit = fj.effects.fit(pd.concat([trial, trial[:1].assign(year=2051, time_s=8000)]), **shoes.COLUMNS)
    assert fit.spec["rows"]["set_aside"] == {"a date far from all the others": 1}
    pd.testing.assert_frame_equal(fit.effect(), shoe_fit.effect())


def test_sound_trials_lose_few_rows():
    counts = [fj.effects.fit(shoes.trial(seed), **shoes.COLUMNS).spec["rows"]["set_aside"] for seed in range(3)]
    assert sum(each.get(outliers.REASON, 0) for each in counts) == 0


def test_a_table_given_twice_is_the_table(trial, shoe_fit):
    again = trial.assign(athlete=trial["athlete"].str.upper() + ".")
    twice = fj.effects.fit(pd.concat([trial, again]).reset_index(), **shoes.COLUMNS)
    assert twice.spec["rows"]["set_aside"][screening.REPEAT] == 150
    pd.testing.assert_frame_equal(twice.effect(), shoe_fit.effect())


def test_one_result_under_both_treatments_is_neither(trial):
    rows = pd.concat([trial, trial[:5].assign(shoe=~trial["shoe"][:5])])
    assert fj.effects.fit(rows, **shoes.COLUMNS, screen=False).spec["rows"]["used"] == 145


def test_one_time_on_two_days_is_no_repeat(trial):
    rows = pd.concat([trial.assign(date="May"), trial[:5].assign(date="June")])
    assert screening.REPEAT not in fj.effects.fit(rows, **shoes.COLUMNS).spec["rows"]["set_aside"]


def test_a_time_marked_dnf_is_not_fitted(trial):
    fit = fj.effects.fit(trial.assign(Status=["DNF", "DSQ", *[""] * 148]), **shoes.COLUMNS, screen=False)
    assert fit.spec["rows"]["set_aside"] == {"did not finish": 1, "disqualified": 1}


def test_a_status_column_may_be_about_something_else(trial):
    def used(status, **hints):
        return fj.effects.fit(trial.assign(Status=status), **shoes.COLUMNS, hints=fj.Hints(**hints)).spec["rows"][
            "used"
        ]

    assert used(["pro", "amateur", "masters"] * 50) == 150
    assert used(["injured", *[""] * 149]) == 149
    assert used(["injured", *[""] * 149], columns={"ignore": "Status"}) == 150


@pytest.mark.thorough
def test_among_three_shoes_the_control_must_be_named():
    rows = shoes.trial(1)
    rows["shoe"] = np.where(rows["shoe"], np.resize(["vf4", "next"], 150), "flat")
    with pytest.raises(fj.InputError, match=r"3 values.*control='flat'"):
        fj.effects.fit(rows, **shoes.COLUMNS, treated="vf4")
    with pytest.raises(fj.InputError, match="No row has the shoe 'flats'"):
        fj.effects.fit(rows, **shoes.COLUMNS, treated="vf4", control="flats")
    fit = fj.effects.fit(rows, **shoes.COLUMNS, treated="vf4", control="Flat")
    two = fj.effects.fit(rows[rows["shoe"] != "next"], **shoes.COLUMNS, treated="vf4")
    pd.testing.assert_frame_equal(fit.effect(), two.effect())
    assert fit.spec["rows"]["set_aside"]["another treatment"] == (rows["shoe"] == "next").sum()
    assert two.predict(rows[rows["shoe"] == "next"][:1])["note"].tolist() == ["another treatment"]
    pooled = fj.effects.fit(rows, **shoes.COLUMNS, treated="vf4", control=["flat", "next"], screen=False)
    assert pooled.spec["rows"]["used"] == 150


def test_an_exact_fit_is_refused():
    rows = shoes.trial(0, resid=0, athlete_slope=0, course_slope=0, course=0, race=0)
    shares = rows.assign(time_s=shoes.trial(0, effect=0, **dict.fromkeys(shoes.TRUTH, 0) | {"athlete": 250})["time_s"])
    for table, model in ((rows, "additive"), (shares.eval("time_s = time_s * 0.98 ** shoe"), "default")):
        with pytest.raises(fj.InputError, match="follow exactly"):
            fj.effects.fit(table, **shoes.COLUMNS, model=model)


@pytest.mark.thorough
def test_the_vaporfly_answer_survives_a_typo_and_a_second_copy(data_folder):
    men = fj.datasets.vaporfly("men")
    fit = fj.effects.fit(men, **VAPORFLY)
    for typo in ("3:14:05", "8:14:05"):
        spoilt = men.assign(time=men["time"].mask(men.index == (men["time"] == "2:14:05").idxmax(), typo))
        assert abs(effect(fj.effects.fit(spoilt, **VAPORFLY))["mean"] - effect(fit)["mean"]) < effect(fit)["sd"] / 4
    pd.testing.assert_frame_equal(fj.effects.fit([men, men], **VAPORFLY).effect(), fit.effect())
