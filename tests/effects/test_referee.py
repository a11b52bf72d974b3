"""Trends, adoption, several and continuous treatments, formulas, and what else referees ask for, on known truths."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from shoes import COLUMNS

import fairjax as fj
from experiments.common.careers import simulated_study
from fairjax import cli
from fairjax.effects import adoption, text
from fairjax.effects.encoded import Observations


def study(seed=2, **options):
    return simulated_study(seed, **{"athlete_slope": 0.0, "course_slope": 0.0} | options)


def covers(row, percent, widest):
    """Whether a row's 99% interval holds the true effect, and is no wider than this."""
    return row["lower_percent"] < percent < row["upper_percent"] < row["lower_percent"] + widest


@pytest.mark.thorough
def test_improvement_over_the_years_is_not_taken_for_the_shoe():
    rows = study(gain=0, improvement=0.02)
    fit = fj.effects.fit(rows, **COLUMNS, date="date")
    assert covers(fit.effect(0.99).loc["average"], 0, 3)
    assert fit.summary().loc["trend_s", "mean"] == pytest.approx(-0.02 * fit.design.typical, rel=0.25)
    later = fit.predict(rows[:1].assign(date="2024-01-01"))["predicted_s"] / fit.predict(rows[:1])["predicted_s"]
    assert later[0] < 0.93
    naive = fj.effects.fit(rows, **COLUMNS, model="cornell_log").effect().loc["average"]
    assert naive["upper_percent"] < 0


def test_one_share_of_the_time_is_found_at_every_distance():
    fit = fj.effects.fit(study(km=(10, 21.0975, 42.195)), **COLUMNS)
    courses = fit.effect_by("course", 0.99)
    assert all(covers(row, -2, 4) for _, row in courses.iterrows())
    assert courses["median_s"].iloc[2] / courses["median_s"].iloc[0] == pytest.approx(4.6, rel=0.3)
    assert (fit.adoption["passed"], fit.cautions) == (True, [])


@pytest.mark.thorough
def test_adoption_after_a_bad_race_is_found_and_heads_the_answer():
    fit = fj.effects.fit(study(gain=0, after_bad_race=True), **COLUMNS, date="date")
    assert (fit.adoption["passed"], fit.adoption["dip"]["z"] > 5) == (False, True)
    effect = fit.effect(0.99)
    assert effect.loc[adoption.WITHOUT, "median_percent"] > effect.loc["average", "median_percent"] + 0.5
    answer = fit.to_dict(event_study=True)
    assert answer["without_races_before_adoption"]["effect_s"]["median"] == effect.loc[adoption.WITHOUT, "median_s"]
    assert text.as_lines(answer)[2].startswith("The estimate cannot be read as the treatment's effect")
    assert "Leaving those races out" in text.in_words(answer)[0]
    events = fit.event_study(0.99)
    assert events.loc[-1, "lower_percent"] > 2.5
    assert all(covers(events.loc[event], 0.7, 5) for event in (-2, 0, 1))
    assert "cannot be read" in repr(fit)


def test_events_are_counted_by_date_within_each_adopter():
    athlete = np.array([0, 0, 0, 0, 0, 0, 0, 1, 1, 2, 2, 3, 3])
    years = np.array([3, 1, 2, 2, 3, 4, 5, 1, 2, 1, 2, 1, 2.0])
    treated = np.array([0, 0, 0, 0, 1, 0, 1, 0, 0, 1, 0, 0, 1.0])
    found = adoption.events(Observations(years, treated[:, None], {"athlete": athlete}, None, {}, years))
    assert found.before.tolist() == [1, 3, 2, 2, 0, 0, 0, 0, 0, 0, 0, 1, 0]
    assert found.after.tolist() == [0, 0, 0, 0, 1, 0, 2, 0, 0, 0, 0, 0, 1]
    assert np.flatnonzero(found.marked("placebo")).tolist() == [0]


@pytest.mark.thorough
def test_without_dates_the_answer_says_what_it_could_not_do(trial):
    fit = fj.effects.fit(trial.assign(year=trial["year"].map({2015: "wet", 2016: "dry"})), **COLUMNS)
    assert (fit.adoption["tested"], "no dates" in fit.cautions[0], "No trend" in fit.cautions[-1]) == (
        False,
        True,
        True,
    )
    with pytest.raises(fj.InputError, match="no event study"):
        fit.event_study()


@pytest.mark.thorough
def test_the_within_estimate_ignores_who_adopts_and_ability_has_no_regression_to_the_mean():
    rows = study(1, gain=0)
    adopters = rows.groupby("athlete")["shoe"].transform("mean")
    fit = fj.effects.fit(rows.assign(time_s=rows["time_s"] * (1 - 0.12 * adopters)), **COLUMNS)
    assert fit.effect().loc["average", "upper_percent"] < -1
    assert covers(fit.within_athletes(0.99).iloc[0], 0, 4)

    # The fast gain less. Against observed times without the shoe, the slow would seem to gain even if nobody did.
    level = pd.Series(np.random.default_rng(0).normal(0, 0.06, 300), rows["athlete"].unique())[
        rows["athlete"]
    ].to_numpy()
    rows = study(1, athlete=0.0)
    for share, difference in ((0.0, 0), (0.4, 2 * 1.28 * 6 * 0.4)):
        changed = rows.assign(time_s=rows["time_s"] * np.exp(level * (1 - share * rows["shoe"])))
        assert covers(fj.effects.fit(changed, **COLUMNS).effect_by_ability(0.99).loc["fast less slow"], difference, 5)


@pytest.mark.thorough
def test_several_treatments_have_contrasts_and_survive_saving(tmp_path):
    rows, random = study(gain=0), np.random.default_rng(0)
    rows["shoe"] = np.where(rows["shoe"], random.choice(["Next%", "4%"], len(rows)), "flat")
    rows["time_s"] *= rows["shoe"].map({"flat": 1, "4%": 0.98, "Next%": 0.95})
    fj.effects.fit(rows, **COLUMNS, treated=["4%", "Next%"]).save(tmp_path / "fit.nc")
    fit = fj.load(tmp_path / "fit.nc")
    effect = fit.effect(0.99)
    assert (covers(effect.loc["4%: average"], -2, 3), covers(effect.loc["Next%: average"], -5, 3)) == (True, True)
    assert covers(fit.contrasts(0.99).loc["4% - Next%"], 3, 3.5)
    assert fit.effect_by("athlete").loc["Next%", "treated"].sum() == (rows["shoe"] == "Next%").sum()
    times = fit.predict(pd.concat([rows[:1].assign(shoe=shoe) for shoe in ("flat", "Next%", "other")]))
    assert times["predicted_s"].iloc[1] / times["predicted_s"].iloc[0] == pytest.approx(0.95, abs=0.02)
    assert times["note"].iloc[2] == "another treatment"
    assert "With Next% a time" in text.in_words(fit.to_dict())[0]


def test_a_continuous_treatment_has_an_effect_for_each_unit():
    rows = study(gain=0)
    rows["heat"] = np.random.default_rng(0).normal(14, 6, 40).round(1)[rows.groupby(["course", "year"]).ngroup()]
    fit = fj.effects.fit(rows.eval("time_s = time_s * 1.004 ** heat"), **COLUMNS | {"treatment": "heat"})
    assert covers(fit.effect(0.99).loc["average"], 0.4, 0.45)
    assert "one unit more of heat" in text.in_words(fit.to_dict())[0]
    cool, hot = fit.predict(rows[:2].assign(athlete="new", course="new", heat=[0, 1]))["predicted_s"]
    assert hot / cool == pytest.approx(1.004, abs=0.002)


@pytest.mark.thorough
def test_a_formula_adds_terms_and_the_effect_stays_the_average(tmp_path):
    rows, random = study(gain=0), np.random.default_rng(0)
    rows = rows.assign(wet=random.random(len(rows)) < 0.25, coach=random.integers(30, size=len(rows)))
    rows["time_s"] *= np.exp(random.normal(0, 0.04, 30)[rows["coach"]] - 0.08 * (rows["shoe"] & rows["wet"]))
    fj.effects.fit(rows, **COLUMNS, model="log", formula="wet * shoe + (1 | coach)").save(tmp_path / "fit.nc")
    fit = fj.load(tmp_path / "fit.nc")
    assert covers(fit.effect(0.99).loc["average"], -8 * rows["wet"].mean(), 3)
    found = fit.summary().loc[["wet:shoe.coefficient", "sd_coach"]]
    assert (np.abs(found["mean"] - [-0.08, 0.04]) < 3 * found["sd"]).all()
    dry, wet = fit.predict(pd.concat([rows[:1].assign(shoe=True, wet=wet) for wet in (False, True)]))["predicted_s"]
    assert np.log(wet / dry) == pytest.approx(-0.08, abs=0.02)


def test_a_whole_formula_is_the_named_model_with_those_terms(trial, additive_fit):
    formula = "time_s ~ shoe + (1 + shoe || athlete) + (1 + shoe || course) + (1 | course:year)"
    fit = fj.effects.fit(trial, **COLUMNS, formula=formula)
    pd.testing.assert_frame_equal(fit.summary(), additive_fit.summary())


@pytest.mark.thorough
def test_the_command_line_gives_every_table_and_plot(trial, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    trial.assign(
        day=pd.to_datetime(trial["year"].astype(str), format="%Y") + pd.to_timedelta(2 * trial.index, "D")
    ).to_csv("a.csv")
    named = [part for role, column in (COLUMNS | {"date": "day"}).items() for part in (f"--{role}", column)]
    asked = ["--sensitivity", "--within", "--event-study", "--json", "--plots", "plots", "--report", "page.html"]
    with pytest.raises(SystemExit, match="0"):
        cli.run(["effect", "a.csv", *named, *asked])
    answer = json.loads(capsys.readouterr().out)
    assert [row["prior_scale"] for row in answer["sensitivity"]] == [0.25, 1, 4]
    choices = answer["model_choices"]
    assert {"normal residuals", "in seconds", "no trends", "no slopes", "within athletes", adoption.WITHOUT} < {
        *choices
    }
    assert choices["as fitted"]["effect_s"] == answer["effect_s"] != choices["no trends"]["effect_s"]
    assert choices["within athletes"] == answer["within_athletes"]["within athletes"]
    assert answer["event_study"][0]["effect_s"] == {"median": 0, "lower": 0, "upper": 0}
    assert {"event_study.png", "sensitivity.png"} < {path.name for path in Path("plots").iterdir()}
    assert Path("page.html").read_text().count("<img") == 4
