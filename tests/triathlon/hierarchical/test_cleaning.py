import numpy as np
import pandas as pd
import pytest
import races

import fairjax as fj
from fairjax.triathlon.hierarchical.cleaning import _timing_errors, clean


def race(seed=0, count=400, factor=1, **more):
    return races.frame(factor * races.times(np.random.default_rng(seed), count), **more)


def cleaned(*frames, subset=None, screen=True):
    return clean(fj.read_results(pd.concat(frames, ignore_index=True)), subset or {}, screen)


def test_timing_errors_go_and_slow_athletes_stay():
    frame, columns = race(), ["swim_s", "bike_s", "run_s"]
    frame.loc[:3, columns] = 60 * races.MEAN * np.array([[1.5, 1.3, 1.5], [0.75, 0.75, 0.75], [1, 0.55, 1], [1, 1, 3]])
    found = cleaned(frame)
    assert found.fields[0].rows[:3].tolist() == [0, 1, 4]
    assert found.set_aside["a likely timing error"] >= 2
    assert sum(found.set_aside.values()) + len(found.fields[0].rows) == 400
    assert len(cleaned(frame, screen=False).fields[0].rows) == 400


def test_spoiled_races_are_set_aside_by_name(caplog):
    found = cleaned(
        race(race="sound"),
        race(race="hilly", factor=[1, 1.4, 1.3]),
        race(race="river", factor=[0.65, 1, 1]),
        race(race="storm").assign(swim_s=np.nan),
        race(race="short", factor=[1, 0.7, 1]),
        race(race="tiny", count=5),
        races.frame(races.times(np.random.default_rng(0), 400, 0.7 * races.MEAN, 0.25 * races.SD), race="fast"),
        race(race="sprint", factor=0.55),
    )
    assert [field.name for field in found.fields] == ["sound", "hilly"]
    assert {name: why.split()[:2] for name, why in found.races_set_aside.items()} == {
        "river": ["swim", "shortened"],
        "storm": ["swim", "cancelled,"],
        "short": ["bike", "shortened"],
        "tiny": ["under", "10"],
        "fast": ["elite,", "among"],
        "sprint": ["times", "that"],
    }
    assert sum(found.set_aside.values()) + sum(len(field.rows) for field in found.fields) == 2805
    assert "river" in caplog.text


def test_a_leg_cancelled_in_every_race_is_left_out():
    found = cleaned(race().assign(swim_s=np.nan))
    assert (found.legs, "swim was cancelled" in found.cautions[0]) == (["bike", "run"], True)


def test_elites_are_fitted_only_apart_or_on_request():
    frame = race(field=["elite"] * 40 + ["age_group"] * 360)
    assert cleaned(frame).set_aside["elite, among age-group results"] == 40
    assert cleaned(frame.rename(columns={"field": "Division"}).replace("elite", "MPRO")).fields[0].rows[0] == 40
    assert len(cleaned(frame, subset={"field": "Elite"}, screen=False).fields[0].rows) == 40
    assert len(cleaned(frame, subset={"field": ["elite", "age group"]}, screen=False).fields[0].rows) == 400
    assert "elite field" in cleaned(frame[:40]).cautions[0]


def test_a_subset_is_matched_as_people_write_it():
    frame = race(sex=["F", "M"] * 200, age_group=["30-34"] * 100 + ["35-39"] * 300)
    assert len(cleaned(frame, subset={"Gender": "women", "Age Group": "30-34"}).fields[0].rows) == 50
    for subset, message in [({"club": "A"}, "no column 'club'"), ({"sex": "X"}, "values include F, M")]:
        with pytest.raises(fj.InputError, match=message):
            cleaned(frame, subset=subset)


def test_races_are_told_apart_by_name_year_and_distances():
    half = races.frame(races.times(np.random.default_rng(0), 50) * [1.3, 2.3, 2.3], races.COURSES[2], race="Bay 2021")
    found = cleaned(race(race="Bay 2021"), half, race(1, race="Bay 2022"), race(2, race="Hill"))
    assert len({field.name for field in found.fields}) == 4
    assert pd.factorize(np.array([field.event for field in found.fields]))[0].tolist() == [0, 0, 0, 1]
    assert len(cleaned(race(year=2021), race(1, year=2022)).fields) == 2


def test_real_results_lose_the_flagged_races_and_few_others(real_data):
    found, listed = clean(fj.read_results(real_data / "results.csv.gz"), {}, True), pd.read_csv(real_data / "races.csv")
    kept = listed["race"].isin([field.name for field in found.fields])
    # The one flagged race that stays is a world championship, which is fast in every leg.
    assert listed.loc[kept, "flags"].dropna().tolist() == ["bike_short"]
    assert not (listed.loc[kept, "field"] == "elite").any()
    assert (~kept & listed["flags"].isna() & (listed["field"] != "elite")).sum() <= 5


def test_a_small_race_among_many_is_screened_as_it_is_alone():
    small = race(99, count=60, race="small")
    small.loc[0, ["swim_s", "bike_s", "run_s"]] = 60 * races.MEAN * 1.8
    found = cleaned(small, *(race(seed, race=f"r{seed}") for seed in range(30)))
    assert found.fields[0].rows.tolist() == cleaned(small).fields[0].rows.tolist()
    assert found.fields[0].rows[:3].tolist() == [1, 2, 3]
    assert found.set_aside["an outlier that would move the answer"] <= 4
    assert found.outliers == []


def test_a_long_list_of_races_is_counted_in_the_log_and_whole_in_the_result(caplog):
    found = cleaned(race(race="sound"), *(race(seed, count=5, race=f"village race {seed}") for seed in range(10, 50)))
    (line,) = (message for message in caplog.messages if message.startswith("Races set aside"))
    assert line.endswith(f" and {40 - line.count('village')} more.")
    assert len(line) < 300
    assert len(found.races_set_aside) == 40
    assert "All 40 races" in caplog.text


def test_many_legs_are_not_many_chances_of_a_timing_error():
    random = np.random.default_rng(0)
    minutes = 5 * np.exp(random.normal(0, 0.1, (20_000, 1)) + random.normal(0, 0.15, (20_000, 17)))
    minutes[0, 0] /= 3
    few, many = (_timing_errors(minutes[:, :legs]) for legs in (3, 17))
    assert many[0]
    assert many.mean() < 1.5 * few.mean()
