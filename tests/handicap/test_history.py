"""Extending a club's history, saving it, and matching entries to it."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairjax as fj
from fairjax.handicap.records.history import History, read_history
from fairjax.inference import storage

COLUMNS = ["runner", "race", "date", "sex", "category", "km", "time"]
EARLIER = pd.DataFrame(
    [
        ["Ann Smyth", "Park", "13/03/2024", "F", "V40", 5, "25:00"],
        ["Sam Lee", "Park", "13/03/2024", "F", None, 5, "26:00"],
        ["Sam Lee", "Park", "13/03/2024", "M", None, 5, "27:00"],
        ["Bob Baker", "Park", "13/03/2024", "M", None, 5, "DNF"],
        ["Cat Cole", "Hill", "01/04/2024", "F", None, 8, "45:00"],
        ["Anne Smyth", "Hill", "01/04/2024", "F", "V40", 8, "46:00"],
        ["Cat Cole", "Coast", "02/04/2024", "F", None, 8, "DNS"],
    ],
    columns=COLUMNS,
)
LATER = pd.DataFrame(
    [
        ["Dan Dale", "Park", "02/03/2025", "M", None, None, "22:00"],
        ["Smyth, Anne", "Park", "02/03/2025", "F", "V45", None, "24:00"],
        ["Sam Lee", "Park", "02/03/2025", "M", None, None, "28:00"],
    ],
    columns=COLUMNS,
)
ALIASES = {"Anne Smyth": "Ann Smyth"}


@pytest.fixture(scope="module")
def history():
    return read_history(EARLIER, aliases=ALIASES)


def assert_same(one, other):
    for table in ("results", "runners", "races"):
        pd.testing.assert_frame_equal(getattr(one, table), getattr(other, table))
    assert one.rows == other.rows


def test_later_results_follow_the_held_ones(history):
    extended = history.extended(LATER)
    pd.testing.assert_frame_equal(extended.results[:5], history.results)
    assert extended.results["runner"].tolist()[5:] == [4, 0, 2]
    assert extended.races.loc[2, ["name", "event", "date", "km"]].tolist() == [
        "Park 02/03/2025",
        "Park",
        "2025-03-02",
        5,
    ]
    afresh = read_history([EARLIER, LATER], aliases=ALIASES)
    pd.testing.assert_frame_equal(extended.results, afresh.results)
    pd.testing.assert_frame_equal(extended.runners, afresh.runners)


def test_results_are_not_added_twice(history):
    assert_same(history.extended(EARLIER), history)
    assert_same(history.extended(pd.concat([LATER, EARLIER])), history.extended(LATER))


def test_namesakes_stay_set_aside_until_there_is_more_to_go_on():
    history = read_history(blank := EARLIER.assign(sex=None))
    assert_same(history.extended(blank), history)
    settled = history.extended(EARLIER)
    assert settled.rows == read_history(EARLIER).rows
    assert not settled.memory.set_aside


def test_a_renamed_race_is_not_added_twice(history, caplog):
    assert_same(history.extended(EARLIER[:4].assign(race="Park final")), history)
    assert "repeats the results of 'Park'" in caplog.text


def test_a_late_result_joins_its_race_and_is_screened_by_it(history):
    extended = history.extended(EARLIER[:1].assign(runner="Eve East", time="30:00"))
    assert extended.results.iloc[-1].tolist() == [4, 0, 1800]
    with pytest.raises(fj.InputError, match=r"No row is usable \(an impossible time"):
        history.extended(EARLIER[:1].assign(runner="Fay Ford", time="9:30:01"))


@pytest.mark.parametrize("time", ["25:01", "DQ"])
def test_a_changed_result_is_refused(history, time):
    with pytest.raises(fj.InputError, match=r"'Ann Smyth' in 'Park', 0:25:00\. Fit afresh"):
        history.extended(EARLIER.replace({"25:00": time}))


def test_a_corrected_name_is_refused_and_a_deleted_result_is_reported(history, caplog):
    with pytest.raises(fj.InputError, match=r"in 'Hill' as that of 'Cat Cole'\. Fit afresh"):
        history.extended(EARLIER.replace({"Cat Cole": "Kat Cole"}))
    assert_same(history.extended(EARLIER[1:]), history)
    assert "no longer has, such as that of 'Ann Smyth'" in caplog.text


def test_an_alias_cannot_merge_held_runners_but_may_rename_one(history):
    with pytest.raises(fj.InputError, match="Fit afresh"):
        history.extended(LATER, aliases={"Cat Cole": "Ann Smyth"})
    assert history.extended(LATER, aliases={"Cat Cole": "Dan Dale"}).results["runner"][5] == 3


def test_a_later_namesake_does_not_lose_results_to_the_first(history):
    both = LATER[:2].assign(runner="Cat Cole", sex=["M", "F"], category=None)
    extended = history.extended(both).extended(both[:1].assign(race="Coast", time="50:00"))
    assert extended.runners["name"][extended.results["runner"][5:]].tolist() == [
        "Cat Cole (M)",
        "Cat Cole",
        "Cat Cole (M)",
    ]
    assert extended.entries(both)["runner"].tolist() == [4, 3]
    assert extended.entries(extended.runners["name"])["runner"].tolist() == [0, 1, 2, 3, 4]


def test_a_held_runner_takes_a_new_id(history):
    extended = history.extended(LATER.assign(id=[1, 2, 3]))
    assert extended.results["runner"].tolist()[5:] == [4, 0, 2]
    assert extended.entries(pd.DataFrame({"name": ["Ann Wed", "Dan Dale"], "id": [2, 9]}))["runner"].tolist() == [0, -1]


def test_the_first_dates_move_undated_races_and_births():
    extended = read_history(EARLIER.drop(columns="date")).extended(LATER[:1])
    assert extended.races["year"].nunique() == 1
    assert extended.runners["born"][0] == extended.races["year"][0] - 45


@pytest.mark.parametrize("columns", [{"club": "Nörth"}, {"sex": None}])
def test_a_saved_history_is_the_same(columns, tmp_path):
    history = read_history(EARLIER.assign(**columns), aliases=ALIASES)
    storage.write(storage.to_datatree(*history.to_groups()), tmp_path / "club.nc")
    loaded = History.from_groups(*storage.from_datatree(storage.read(tmp_path / "club.nc")))
    assert_same(loaded, history)
    assert loaded.memory == history.memory
    assert_same(loaded.extended(LATER), history.extended(LATER))


def test_a_fit_with_only_its_results_opens():
    saved = storage.from_datatree(storage.read(Path(__file__).parent / "files" / "format_1.nc"))
    extended = History.from_groups(*saved).extended(
        pd.DataFrame({"runner": ["runner 2"], "race": "New", "time_s": 900})
    )
    assert extended.results.iloc[-1].tolist() == [1, 3, 900]
    assert set(extended.races["year"]) == {0}


def test_every_entry_has_a_row(history):
    names = ["cole, cat", "Ann Smith", None, "Sam Lee", "Sam Lee (M)", "Anne Smyth", "Zoe New", "Cat Cole"]
    entries = history.entries(names)
    assert entries["runner"].tolist() == [3, -1, -1, -1, 2, 0, -1, 3]
    assert entries["note"].tolist()[:4] == [
        *("", "no earlier result; is this Ann Smyth?", "no name"),
        "matches 2 namesakes; is this Sam Lee (F) or Sam Lee (M)?",
    ]
    assert set(entries["race"]) == {-1}
    assert history.entries([]).columns.tolist() == entries.columns.tolist()


def test_entries_have_the_columns_of_results(history, tmp_path):
    (tmp_path / "entries.csv").write_text(
        "Name,Race,Date,Distance,Climb (ft),Category,Declared time,Declared distance,Time\n"
        "Sam Lee,park,2024-03-13,,,SM,,,?\n"
        "Zoe New,PARK 2025,02/07/2025,5 miles,1000,F35-39,48:30,10K,?\n"
        "Cat Cole,Hill,,,,,,,?\n"
    )
    entries = history.entries(tmp_path / "entries.csv")
    assert entries[["runner", "race", "event", "sex"]].to_numpy().tolist() == [
        *([2, 0, "Park", "M"], [-1, -1, "Park", "F"], [3, 1, "Hill", ""])
    ]
    numbers = entries[["year", "km", "climb_m", "age", "declared_s", "declared_km"]]
    np.testing.assert_allclose(numbers.loc[1], [2025.5, 8.047, 304.8, 37.5, 2910, 10], atol=0.002)
    assert numbers.loc[2].isna().all()


def test_a_header_may_give_the_declared_distance(history):
    entries = history.entries(pd.DataFrame({"name": ["Zoe New", "Yan New"], "5 mile PB": ["40:00", "40"]}))
    np.testing.assert_allclose(entries[["declared_s", "declared_km"]], [[2400, 8.04672], [np.nan, 8.04672]])


def test_runners_with_only_ids_are_entered_by_them():
    history = read_history(EARLIER.drop(columns="runner").assign(runner_id=range(11, 18)))
    assert history.entries([12, "11", 99])["runner"].tolist() == [1, 0, -1]


@pytest.mark.parametrize("header", ["", "Name\n", "Entrants\n", "Entries\n\nRunner,\n"])
def test_entries_in_one_column(history, header, tmp_path):
    (tmp_path / "entries.csv").write_text(f'{header}Cole, Cat\n"Smyth, Ann"\n\nZoe New\n')
    assert history.entries(tmp_path / "entries.csv")["runner"].tolist() == [3, 0, -1]
