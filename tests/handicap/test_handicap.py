import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sampled
from scipy import stats

import fairjax as fj
from fairjax.reading import format_duration

FILES = Path(__file__).parent / "files"
TIMES = fj.handicap.example_times(40, 6, seed=1)


@pytest.fixture(scope="module")
def fit(_cache):
    return fj.handicap.fit(TIMES)


def test_the_published_model_is_dense_least_squares():
    table = fj.handicap.fit(TIMES, "published").predict()
    design, run = pd.get_dummies(table[["runner", "race"]]).to_numpy(float), table["time_s"].notna().to_numpy()
    inverse, logs = np.linalg.pinv(design[run], 1e-10), np.log(table["time_s"][run])
    mean, freedom = design @ inverse @ logs, run.sum() - np.linalg.matrix_rank(design[run])
    sd = np.sqrt(np.sum((logs - mean[run]) ** 2) / freedom * (1 + np.sum((design @ inverse) ** 2, axis=1)))
    expected = np.exp(stats.t.ppf([[0.5], [0.05], [0.95]], freedom, mean, sd)).T
    np.testing.assert_allclose(table[["predicted_s", "lower_s", "upper_s"]], expected, atol=0.06)
    assert run.sum() == len(TIMES)


@pytest.mark.thorough
def test_the_default_beats_least_squares_and_covers_new_times():
    everything = fj.handicap.example_times(200, 12, turnout=1, seed=2)
    known = everything.sample(frac=0.3, random_state=0)
    errors = {}
    for model in ("published", "default"):
        held = everything.drop(known.index).merge(fj.handicap.fit(known, model).predict().drop(columns="time_s"))
        errors[model] = np.mean(np.log(held["predicted_s"] / held["true_s"]) ** 2)
    assert errors["default"] < errors["published"]
    assert held["time_s"].between(held["lower_s"], held["upper_s"]).mean() == pytest.approx(0.9, abs=0.02)


def test_one_bad_day_hardly_moves_a_rating(fit):
    keen = TIMES["runner"].value_counts().index[0]
    bad = TIMES.copy()
    bad.loc[(bad["runner"] == keen).idxmax(), "time_s"] *= 1.5
    before, after = (each.runners().set_index("runner").loc[keen, "rating"] for each in (fit, fj.handicap.fit(bad)))
    assert after / before < 1.025


def test_difficulty_recovers_the_truth(fit):
    truth = (
        fj.handicap.example_times(40, 6, turnout=1, seed=1).query("runner == 'Runner 1'").set_index("race")["true_s"]
    )
    races = fit.races(0.999).set_index("race")
    assert (truth / stats.gmean(truth)).reindex(races.index).between(races["lower"], races["upper"]).all()


def test_a_sheet_reads_like_the_long_table(tmp_path):
    sheet = TIMES.pivot(index="runner", columns="race", values="time_s")
    sheet.map(format_duration).assign(Points=7).to_csv(tmp_path / "club.csv", sep=";")
    tables = [
        fj.handicap.fit(source, "published").predict().sort_values(["runner", "race"], ignore_index=True)
        for source in (TIMES, sheet, tmp_path / "club.csv")
    ]
    for table in tables[1:]:
        pd.testing.assert_frame_equal(table, tables[0])


@pytest.mark.parametrize("model", ["default", "published"])
def test_races_that_share_no_runner_are_not_compared(model, caplog):
    other = fj.handicap.example_times(12, 2, turnout=0.9).replace({"R": "Other r"}, regex=True)
    table = fj.handicap.fit(pd.concat([TIMES, other]), model).predict()
    across = table["runner"].str.startswith("Other") != table["race"].str.startswith("Other")
    assert (table["predicted_s"].isna() == across).all()
    assert ((table["note"] != "") == across).all()
    assert "2 groups" in caplog.text


def test_a_start_list_has_all_finish_together(fit):
    starts = fit.start_list("race 2", entrants=["Runner 3", "runner 7", "Runner 9", "Newcomer"], every="10s")
    placed, expected = starts[:3], fit.predict().query("race == 'Race 2'").set_index("runner")["predicted_s"]
    np.testing.assert_allclose(placed["predicted_s"], expected[placed["runner"].str.capitalize()])
    assert placed["start_s"].min() == 0
    assert (placed["start_s"] % 10 == 0).all()
    assert np.ptp(placed["start_s"] + placed["predicted_s"]) <= 10
    assert "by hand" in starts.iloc[3]["note"]
    assert stats.gmean(fit.start_list(typical="40min")["predicted_s"]) == pytest.approx(2400, abs=0.1)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda times: times.drop_duplicates("runner"), "too few runners"),
        (lambda times: pd.DataFrame({race: ["20:00", "25:00"] for race in "ABC"}), "a column of runners"),
        (lambda times: times.query("race == 'Race 1'"), "at least 2 races"),
        (lambda times: times.assign(time_s=-times["time_s"]), "cannot be negative"),
    ],
)
def test_bad_tables_name_the_cause(change, cause):
    with pytest.raises(fj.InputError, match=cause):
        fj.handicap.fit(change(TIMES))


def test_an_unconverged_fit_gives_no_answer():
    with pytest.warns(fj.ConvergenceWarning):
        fit = fj.handicap.fit(TIMES, draws=8)
    with pytest.raises(fj.ConvergenceError):
        fit.predict()


@pytest.mark.parametrize("model", ["default", "published"])
def test_a_saved_fit_gives_the_same_answers(model, tmp_path):
    fit = fj.handicap.fit(TIMES, model)
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(fj.load(tmp_path / "fit.nc").predict(), fit.predict())


def test_format_1_still_opens():
    """This file was written once, by the release that introduced handicaps. Never regenerate it."""
    found = fj.load(FILES / "format_1.nc").runners().set_index("runner")["typical_s"].to_dict()
    assert found == pytest.approx(json.loads((FILES / "format_1.json").read_text()), abs=0.2)


@pytest.mark.thorough
def test_a_fits_model_has_a_gradient(fit, tmp_path):
    sampled.assert_differentiable(fit, tmp_path)


@pytest.mark.thorough
def test_a_format_1_fit_is_whole_and_takes_new_results():
    old = fj.load(FILES / "format_1.nc")
    table = old.predict().dropna(subset="time_s")
    assert 0.85 < table["time_s"].between(table["lower_s"], table["upper_s"]).mean() <= 1
    assert np.isfinite(old.model.log_density(dict.fromkeys(("sd_runner", "sd_race", "sd_resid"), 0.1), old.data))
    last = table[table["race"] == table["race"].iloc[0]][["runner", "time_s"]]
    new = old.update(last.assign(race="Later", time_s=last["time_s"] * np.linspace(1.08, 1.12, len(last))))
    assert new.coords["race"] == [*old.coords["race"], "Later"]
    assert "skew" in new.draws


def test_the_level_may_come_first(fit):
    pd.testing.assert_frame_equal(fit.predict(0.5), fit.predict(level=0.5))


def test_without_dates_there_is_no_drift(fit):
    assert list(fit.draws) == ["intercept", "sd_runner", "sd_event", "sd_race", "scale_day", "nu", "skew"]
    assert "trend_percent" not in fit.runners()
    with pytest.raises(fj.InputError, match="races with dates"):
        fit.plot_form("Runner 1")


def test_one_copied_race_among_many_is_given_no_weight(fit):
    copy = TIMES.query("race == 'Race 1'").assign(race="Again")
    both = fj.handicap.fit(pd.concat([TIMES, copy]))
    assert "'Again' follows exactly from 'Race 1'" in " ".join(both.cautions)
    assert both.draws["scale_day"].mean() == pytest.approx(fit.draws["scale_day"].mean(), rel=0.03)


@pytest.mark.parametrize("model", ["default", "published"])
def test_entries_in_fitted_races_agree_with_the_whole_table(model):
    fit = fj.handicap.fit(TIMES, model)
    some = fit.predict().sample(25, random_state=0).reset_index(drop=True)
    columns = ["runner", "race", "predicted_s", "lower_s", "upper_s"]
    pd.testing.assert_frame_equal(fit.predict(some[["runner", "race"]])[columns], some[columns], atol=0.11)


@pytest.mark.thorough
def test_arviz_can_cross_validate_it(fit):
    tree, _ = sampled.cross_validate(fit, "response")
    np.testing.assert_allclose(tree["observed_data"]["response"], np.log(TIMES["time_s"]))
