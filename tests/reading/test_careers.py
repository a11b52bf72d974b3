import logging

import numpy as np
import pandas as pd
import pytest

from fairjax import Hints, InputError
from fairjax.reading import athlete_names, match_athletes, read_careers, read_splits
from fairjax.strings import with_text

TYPED = """Club results

Name;Race;Date;Swim;T1;Bike;T2;Run;Total;Distance
Rénnér One;Lake;15/06/2024;35:00;4:00;2:50:00;3:00;1:50:00;5:22:00;70.3
"One, Renner";Lake;14/06/2025;34:00;4:00;2:45:00;;;DNF;Half
Runner Two;lake;14/06/2025;40:00;5:00;3:00:00;4:00;2:00:00;5:49:00;
Runner Two;Park;01/03/2025;;;;;;45:10;10K
Runner Three;Park;01/03/2025;;;;;;DNS;10K
Runner Four;Park;01/03/2025;;;;;;DQ;10K
"""


def entries(**columns):
    return read_splits(pd.DataFrame(columns), "10km", Hints(), start_list=True)


def test_results_as_people_type_them(tmp_path, caplog):
    (file := tmp_path / "club.csv").write_text(TYPED)
    with caplog.at_level(logging.INFO, "fairjax"):
        careers = read_careers(file)
    expected = {
        "athlete": [0, 0, 1, 1],
        "race": [0, 1, 1, 2],
        "year": [2024.454, 2025.449, 2025.449, 2025.162],
        "format": ["half", "half", "half", ""],
        "km": [np.nan, np.nan, np.nan, 10],
        "climb_m": np.nan,
        "finished": [True, False, True, True],
        "swim_s": [2100, 2040, 2400, np.nan],
        "t1_s": [240, 240, 300, np.nan],
        "bike_s": [10200, 9900, 10800, np.nan],
        "t2_s": [180, np.nan, 240, np.nan],
        "run_s": [6600, np.nan, 7200, np.nan],
        "total_s": [19320, np.nan, 20940, 2710],
    }
    pd.testing.assert_frame_equal(careers.results, with_text(pd.DataFrame(expected)), rtol=0, atol=1e-3)
    assert "1 did not start (row 8)" in caplog.text
    assert "1 disqualified (row 9)" in caplog.text
    today = entries(Name=["RENNER ONE", "Two, Runner", "Runner Three", "Runner Five", None])
    assert match_athletes(today, careers).tolist() == [0, 1, -1, -1, -1]


def test_ids_come_before_names_and_namesakes_match_nobody():
    names = ["Runner One", "Runner One", "Runner Two", "Runner Three", "Runner Two"]
    careers = read_careers(pd.DataFrame({"athlete": [7, 8, 9, 10, None], "name": names, "time_s": np.arange(5) + 3000}))
    assert careers.results["athlete"].tolist() == [0, 1, 2, 3, 2]
    today = entries(Runner=["008", "99", None], Name=["Runner Two", "Runner Two", "Runner Three"])
    assert match_athletes(today, careers).tolist() == [1, -1, 3]
    assert athlete_names(today).tolist() == ["008", "99", "Runner Three"]
    today = entries(Athlete=["Runner One", "Runner Two", "Runner Three", "runner three"])
    assert match_athletes(today, careers).tolist() == [-1, 2, -1, -1]
    assert match_athletes(entries(Athlete=["Runner Two", "A", "B", "Runner Three"]), careers).tolist() == [2, -1, -1, 3]
    today = entries(**{"First name": ["Runner"], "Surname": ["Three"]})
    assert (match_athletes(today, careers).tolist(), athlete_names(today).tolist()) == ([3], ["Runner Three"])


def test_a_result_given_twice_counts_once():
    frame = pd.DataFrame({"runner": 1, "race": ["Park 2024", "Park 2024", "Park 2025"], "time_s": 3000})
    assert read_careers(frame).results["year"].tolist() == [2024.5, 2025.5]


def test_ids_cannot_be_matched_to_names():
    careers = read_careers(pd.DataFrame({"runner": [1], "time_s": [3000]}))
    with pytest.raises(InputError, match="which have ids"):
        match_athletes(entries(Name=["Runner One"]), careers)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"Race": "Park"}, "an athlete and a total time"),
        ({"Time": 45}, "needs a unit"),
        ({"Time": "DNS"}, "no result that can be used"),
        ({"Total": "5:30", "Format": "half"}, "too short for their distance"),
        ({"Swim": "35:00", "Bike": "2:50:00", "Run": "1:50:00", "Total": "5:22"}, "too short"),
        ({"Swim": "35:07", "Bike": "2:50:09", "Run": "1:50:11", "Total": "3:02:13"}, "do not fit the total"),
    ],
)
def test_what_is_refused(columns, message):
    with pytest.raises(InputError, match=message):
        read_careers(pd.DataFrame({"Name": ["Runner One"], **columns}))
