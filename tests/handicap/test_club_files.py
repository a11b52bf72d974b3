"""A club's files as they are kept, read into a history."""

import logging
import shutil

import numpy as np
import pandas as pd
import pytest

import fairjax as fj
from fairjax.handicap.records.history import read_history
from fairjax.reading import format_duration

NAMES = ["Ann Able", "Bob Baker", "Cat Cole", "Dan Dale"]


def race(number, **columns):
    times = [format_duration(1500 + 100 * place + 17 * number) for place in range(len(NAMES))]
    return pd.DataFrame({"Name": NAMES, "Time": times} | columns)


def two_races(**columns):
    return pd.concat([race(1, Race="Park", **columns), race(2, Race="Hill", **columns)], ignore_index=True)


def workbook(path, **sheets):
    with pd.ExcelWriter(path) as book:
        for name, sheet in sheets.items():
            sheet.to_excel(book, sheet_name=name, index=False)
    return path


@pytest.fixture
def folder(tmp_path):
    race(1).to_csv(tmp_path / "Park 2024-03-01.csv", index=False)
    other = race(2, Pos=[1, 2, 3, 4]).rename(columns={"Name": "Athlete", "Time": "Chip time"})
    (tmp_path / "hill_14-04-2024.txt").write_text("Hill race results\n\n" + other.to_csv(index=False, sep="\t"))
    workbook(tmp_path / "Park 3 May 2025.xlsx", Sheet1=race(3, **{"Lap 1": "10:00", "Lap 2": "11:00"}))
    return tmp_path


def test_a_folder_has_a_file_for_each_race(folder):
    history = read_history(folder)
    assert history.races[["name", "event", "date"]].to_numpy().tolist() == [
        ["Park 2024-03-01", "Park", "2024-03-01"],
        ["Park 3 May 2025", "Park", "2025-05-03"],
        ["hill_14-04-2024", "hill", "2024-04-14"],
    ]
    assert history.runners["name"].tolist() == NAMES
    assert history.rows == {"read": 12, "used": 12, "set_aside": {}}
    assert history.source == folder.name


def test_files_that_are_read_alike_share_a_line_and_keep_their_own_warnings(tmp_path, caplog):
    race(1).to_csv(tmp_path / "Park 2024-03-01.csv", index=False)
    race(2, Time=["25:00", "26:00", "2x:00", "28:00"]).to_csv(tmp_path / "Park 2024-03-08.csv", index=False)
    race(3).to_csv(tmp_path / "Park 2024-03-15.csv", index=False)
    race(4).rename(columns={"Name": "Athlete"}).to_csv(tmp_path / "Park 2024-03-22.csv", index=False)
    with caplog.at_level(logging.INFO, "fairjax"):
        read_history(tmp_path)
    alike, other = (message for message in caplog.messages if "rows; read" in message)
    assert "2024-03-01.csv and 2 more tables like it: 12 rows; read 'Name' as runner" in alike
    assert alike.endswith("the last is 'Park 2024-03-15', of 2024-03-15.")
    assert "2024-03-22.csv: 4 rows; read 'Athlete' as runner" in other
    assert any("2024-03-08.csv" in message and "2x:00" in message for message in caplog.messages)


def test_what_holds_no_results_is_skipped_and_named(folder, caplog):
    junk = {
        ".DS_Store": "\0\0Bud1",
        "~$Park 3 May 2025.xlsx": "\0lock",
        "README": "Name, time\n",
        "how to.txt": 'Dear all, please\nwrite "names, in, full, and, times\n',
        "entries.csv": "Name,Time\nAnn Able,25:00\n",
        "next week.csv": "Name,Declared time\nAnn Able,25:00\n",
        "same.csv": "alias,name\nAnne Able,Ann Able\n",
        "answer.csv": "runner,race,time_s,lower_s,upper_s\nAnn Able,Other,1500,1410,1600\n",
        "scores.csv": "Name,Park,Hill\nAnn Able,1000,990\n",
        "empty.csv": "",
        "fit.nc": "\0",
    }
    for name, content in junk.items():
        (folder / name).write_text(content)
    assert read_history(folder).rows["read"] == 12
    assert [name for name in junk if repr(name) not in caplog.text] == []


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("Coast.csv", "Name,Time\nAnn Able,25\nBob Baker,26\n", "Coast.csv.*needs a unit"),
        ("Coast.xlsx", "damaged", "Cannot read.*Coast.xlsx"),
        ("Coast.csv", "Ann Able,25:00\nBob Baker,26:00\nCat Cole,27:00\nDan Dale,DNF", "Coast.csv needs the columns"),
        ("Coast.csv", "Name,Start,Finish\nAnn Able,0:00,25:00\nBob Baker,2:00,25:10\n", "wait before each start"),
    ],
)
def test_faulty_results_in_a_folder_are_not_skipped(folder, name, content, cause):
    (folder / name).write_text(content)
    with pytest.raises(fj.InputError, match=cause):
        read_history(folder)


def test_an_empty_folder_and_a_single_race_are_refused(tmp_path):
    with pytest.raises(fj.InputError, match="has no results"):
        read_history(tmp_path)
    race(1).to_csv(tmp_path / "Park.csv", index=False)
    for source in (tmp_path, tmp_path / "Park.csv"):
        with pytest.raises(fj.InputError, match="at least 2 races"):
            read_history(source)


def test_a_workbook_has_a_sheet_for_each_race(tmp_path, caplog):
    sheets = {"Notes": pd.DataFrame({"Bring": ["pins"]}), "Park 3 April": race(1), "Hill": race(2)}
    sheets["Season"] = pd.DataFrame({"Name": NAMES, "Park": race(1)["Time"], "Hill": race(2)["Time"]})
    sheets["Summary"] = race(3)
    history = read_history(workbook(tmp_path / "club 2024.xlsx", **sheets))
    assert history.races[["name", "event", "date"]].to_numpy().tolist() == [
        ["Park 3 April", "Park", "2024-04-03"],
        ["Hill", "Hill", ""],
    ]
    assert history.races["year"][1] == 2024.5
    assert all(f"sheet {name!r}" in caplog.text for name in ("Notes", "Summary"))
    assert "'Park' repeats the results of 'Park 3 April'" in caplog.text
    assert history.rows["read"] == 8


def test_a_copy_of_a_file_counts_once(folder):
    shutil.copy(folder / "Park 2024-03-01.csv", folder / "Park 2024-03-01 (1).csv")
    history = read_history(folder)
    assert history.races["name"][0] == "Park 2024-03-01"
    assert history.rows["set_aside"] == {"a repeat of another row": 4}


def test_a_hint_need_fit_only_some_files(folder):
    race(4).set_axis(["Who", "Took"], axis=1).to_csv(folder / "Coast.csv", index=False)
    assert len(read_history(folder, hints=fj.Hints(columns={"runner": "Who"})).races) == 4
    with pytest.raises(fj.InputError, match="no column 'Whom'"):
        read_history(folder, hints=fj.Hints(columns={"runner": "Whom"}))


def test_races_of_one_name_in_different_places_stay_apart(tmp_path):
    for number, year in enumerate(("2023", "2024")):
        (tmp_path / year).mkdir()
        race(number).to_csv(tmp_path / year / "Park.csv", index=False)
    for number, season in enumerate(("spring", "autumn")):
        workbook(tmp_path / f"{season}.xlsx", First=race(2 + number), Second=race(4 + number))
    workbook(tmp_path / "Hill.xlsx", Men=race(6)[:2], Women=race(6)[2:])
    history = read_history(tmp_path)
    assert history.races["name"].tolist() == [
        *("Park 2023", "Park 2024", "Hill", "autumn First", "autumn Second", "spring First", "spring Second")
    ]
    assert history.races["year"].tolist() == [2023.5, 2024.5, *[2024.0] * 5]
    assert "no date" in history.cautions[0]


def test_a_wide_sheet_has_dates_in_its_headers():
    sheet = pd.DataFrame({"Name": NAMES, "Cat": "FV40", "Park 13/03/2024": race(1)["Time"]})
    history = read_history(sheet.assign(**{"Park 02/04/2024": race(2)["Time"], "Hill 2023": race(3)["Time"]}))
    assert history.races["date"].tolist() == ["2024-03-13", "2024-04-02", ""]
    assert history.races["event"].tolist() == ["Park", "Park", "Hill"]
    assert set(history.runners["sex"]) == {"F"}


def test_a_handicap_race_is_read_by_the_time_that_was_run(tmp_path):
    for number in (1, 2):
        table = race(number, Handicap="5:00", **{"Finish time": "40:01"}).rename(columns={"Time": "Actual time"})
        table.to_csv(tmp_path / f"Race {number}.csv", index=False)
    assert read_history(tmp_path).results["time_s"][0] == 1517


def test_a_year_in_a_column_of_races_is_no_date():
    history = read_history(two_races(Age=40).replace({"Park": "park_2023", "Hill": "park_2024"}))
    assert history.races[["event", "year"]].to_numpy().tolist() == [["park", 0], ["park", 0]]
    assert set(history.runners["born"]) == {-40.5}


def test_runnings_are_labelled_with_their_dates_only_if_that_is_needed():
    table = two_races().assign(Date=["1 May 2023", *[None] * 3, *["2024-05-01"] * 4])
    assert read_history(table).races["name"].tolist() == ["Park", "Hill"]
    table = two_races().assign(Race="Park", Date=["1 May 2023"] * 4 + ["2024"] * 4)
    assert read_history(table).races["name"].tolist() == ["Park 1 May 2023", "Park 2024"]


@pytest.mark.parametrize(
    ("other", "expected"),
    [("25/04/2024", "2024-04-03"), ("04/25/2024", "2024-03-04"), ("05/06/2024", "")],
)
def test_all_the_dates_together_settle_the_day_and_the_month(other, expected):
    history = read_history([race(1, Race="Park", Date="03/04/2024"), race(2, Race="Hill", Date=other)])
    assert history.races["date"][0] == expected
    assert any("day or the month" in caution for caution in history.cautions) == (not expected)


@pytest.mark.parametrize(
    ("columns", "km", "climb_m"),
    [
        ({"Distance": "5 miles", "Climb": "1,000 ft"}, 8.04672, 304.8),
        ({"Distance (miles)": 5, "Climb (ft)": "1000"}, 8.04672, 304.8),
        ({"Distance": "5M", "Ascent": "1000'"}, 8.04672, 304.8),
        ({"distance_km": "7,5", "climb_m": 0}, 7.5, 0),
        ({"Distance": "10K", "Elevation gain": "350 m"}, 10, 350),
        ({"Distance": 5, "Climb": 300}, np.nan, np.nan),
        ({"km": 8000, "climb_m": -671}, np.nan, np.nan),
    ],
)
def test_courses_as_people_type_them(columns, km, climb_m, caplog):
    np.testing.assert_allclose(read_history(two_races(**columns)).races[["km", "climb_m"]], [[km, climb_m]] * 2)
    assert any(record.levelno == logging.WARNING for record in caplog.records) == np.isnan(km)


def test_a_course_is_filled_from_its_other_runnings():
    tables = [race(1, Race="Park 2023", km=5.0), race(2, Race="park_2024"), race(3, Race="Hill 2024")]
    np.testing.assert_array_equal(read_history(tables).races["km"], [5, 5, np.nan])


def test_columns_that_cannot_be_read_do_not_refuse_the_file():
    odd = ["?!", "x", "-39", "2025"]
    table = two_races(Age=odd, Distance=odd, Climb=odd, DOB=odd, Sex=odd, Category=odd, Date="spring")
    assert read_history(table).rows["used"] == 8


def test_a_birth_is_narrowed_by_every_age_and_not_moved_by_a_slip():
    ages = {"2020-07-02": "V40", "2021-07-02": "44", "2022-01-01": "V45", "2023-01-01": "64"}
    history = read_history([race(i, Race="Park", Date=day, Age=age) for i, (day, age) in enumerate(ages.items())])
    np.testing.assert_allclose(history.runners["born"], 1976.75, atol=0.01)


def test_dates_of_birth():
    births = ["02/07/1980", "25/12/1990", "1975", None]
    history = read_history(two_races(Date="2024-05-01", DOB=births, Category="SM"))
    np.testing.assert_allclose(history.runners["born"], [1980.5, 1990.98, 1975.5, 1995.33], atol=0.01)
