"""What comes back for each row, qualifying standards, flags and validation."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fairjax as fj
from fairjax.pacing import example_splits


@pytest.fixture(scope="module")
def fits(history, default):
    return {method: default if method == "default" else fj.pacing.fit(history, method) for method in fj.pacing.METHODS}


@pytest.mark.thorough
@settings(max_examples=30)
@given(method=st.sampled_from(fj.pacing.METHODS), seed=st.integers(0, 999), missed=st.floats(0, 0.7))
def test_every_row_comes_back_as_it_came(fits, method, seed, missed):
    today = example_splits(40, seed=seed).set_axis([f"r{n % 30}" for n in range(40)])
    mats, random = today.filter(regex="km$").columns, np.random.default_rng(seed)
    shown = (np.arange(len(mats)) < random.integers(0, 13, (40, 1))) & (random.random((40, len(mats))) >= missed)
    today[mats] = today[mats].where(shown)
    table, last = fits[method].project(today), today[mats].max(axis=1)

    pd.testing.assert_frame_equal(table[today.columns], today)
    finished = shown[:, -1]
    assert (table["finish_s"] == today["42.195km"])[finished].all()
    assert (table["projected"] == (table["finish_s"].notna() & ~finished)).all()
    assert (table["note"] != "")[table["finish_s"].isna()].all()
    assert method == "britt" or (table["finish_s"].notna() == last.notna()).all()
    assert not (table[["finish_s", "lower_s", "upper_s"]].min(axis=1) < last).any()
    assert not ((table["lower_s"] > table["finish_s"]) | (table["finish_s"] > table["upper_s"])).any()


def test_an_impossible_split_is_ignored_and_noted(default):
    clean = example_splits(200, seed=1, stopped="2:40:00")
    faulty, missed = clean.copy(), clean.copy()
    faulty.loc[3, "15km"], missed.loc[3, "15km"] = faulty.loc[3, "10km"] + 20, np.nan
    table = default.project(faulty)
    assert table.loc[3, "note"] == "ignored an impossible time at 15km"
    assert table.loc[3, "finish_s"] == default.project(missed).loc[3, "finish_s"]


def test_a_column_of_the_same_name_is_kept(default):
    table = default.project(example_splits(20, stopped="3:00:00").assign(note="mine"))
    assert (table["input_note"] == "mine").all()


@pytest.mark.parametrize(
    ("ask", "cause"),
    [
        (lambda fit, today: fj.pacing.fit(method="knn"), "needs a history"),
        (lambda fit, today: fj.pacing.fit(example_splits(10)), "at least 30 finishers"),
        (lambda fit, today: fj.pacing.fit(distances={"swim": "1km", "run": "5km"}), "three legs"),
        (lambda fit, today: fj.pacing.fit(method="magic"), "must be one of"),
        (lambda fit, today: fit.project(today, distance="100km"), "cannot speak for"),
        (lambda fit, today: fit.project(today, distance="10km"), "past the race's 10 km"),
        (lambda fit, today: fit.project(today, level=90), "between 0 and 1"),
        (lambda fit, today: fit.project(today, target="4:00"), "not a duration"),
        (lambda fit, today: fit.project(today.drop(columns="age"), standards="boston-2014"), "sex and age"),
        (lambda fit, today: fit.project_one({"10km": "soon"}), "The split at 10km"),
        (lambda fit, today: fit.project_one({"10km": 50}), "possible time"),
        (lambda fit, today: fj.pacing.fit(method="britt").project(today, target="4h"), "need the default"),
    ],
)
def test_bad_requests_name_the_cause(default, ask, cause):
    with pytest.raises(fj.InputError, match=cause):
        ask(default, example_splits(20, stopped="3:00:00"))


@pytest.mark.thorough
def test_bostons_standards_and_the_counts(default):
    today = example_splits(3000, seed=2, stopped="3:20:00")
    # On Boston's own day nobody has a birthday to come.
    table = default.project(today, standards="boston-2014", race_date="2014-04-21")
    bands = np.searchsorted([35, 40, 45, 50, 55, 60, 65], today["age"], "right")
    minutes = np.take([185, 190, 195, 205, 210, 220, 235, 250], bands) + 30 * (today["sex"] == "F")
    np.testing.assert_array_equal(table["standard_s"], 60 * minutes)
    np.testing.assert_allclose(table["margin_s"], 60 * minutes - table["finish_s"], atol=0.01)

    counts, made = (
        fj.pacing.count_qualifiers(table).loc["all"],
        example_splits(3000, seed=2)["42.195km"] <= 60 * minutes,
    )
    assert counts["qualified"] == made[~table["projected"]].sum()
    assert counts["expected"] == pytest.approx(made[table["projected"]].sum(), rel=0.08)


@pytest.mark.parametrize(
    ("row", "cause"),
    [("M,30-39,3:10:00", "overlaps"), ("M,40-49,3:10", "under ten minutes"), ("?,40+,3:10:00", "M, F or X")],
)
def test_a_faulty_table_of_standards_is_refused(default, tmp_path, row, cause):
    (tmp_path / "standards.csv").write_text(f"Sex,Age group,Time\nM,18-34,3:05:00\n{row}\n")
    with pytest.raises(fj.InputError, match=f"row 3.*{cause}"):
        default.project(example_splits(20), standards=tmp_path / "standards.csv")


def test_planted_short_cuts_are_flagged_and_little_else():
    race, planted = example_splits(3000, seed=3), np.arange(0, 3000, 100)
    later = ["30km", "35km", "40km", "42.195km"]
    race.loc[planted, later] = race.loc[planted, later].sub((race["30km"] - race["25km"])[planted] // 2, axis=0)
    flags = fj.pacing.review(race)
    assert set(planted) <= set(flags.query("from_km == 25 and to_km == 30")["row"])
    assert flags["row"].nunique() <= len(planted) + 3
    assert not flags["reason"].str.contains("cheat|cut").any()


def test_validation_scores_what_project_gives(history):
    truth = example_splits(800, seed=4)
    table = fj.pacing.validate([history, truth], ["linear"], design="stop", at="3:30:00").set_index(["by", "group"])
    projected = fj.pacing.fit(history, "linear").project(example_splits(800, seed=4, stopped="3:30:00"))
    rows = projected[projected["projected"]].assign(truth=truth["42.195km"])
    error = (rows["finish_s"] - rows["truth"]).abs()
    expected = {"runners": len(rows), "mae_s": error.mean(), "mse_s2": (error**2).mean()}
    expected |= {"within_3_min": (error <= 180).mean(), "width_s": (rows["upper_s"] - rows["lower_s"]).mean()}
    expected["coverage"] = rows["truth"].between(rows["lower_s"], rows["upper_s"]).mean()
    assert table.loc["all", "all"][list(expected)].to_dict() == pytest.approx(expected)
    assert table.loc[("sex", "F"), "mae_s"] == pytest.approx(error[rows["sex"] == "F"].mean())
    assert (table.groupby("by")["runners"].sum() == len(rows)).all()
