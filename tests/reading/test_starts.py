"""Starts, from a column, a gun or waves; and entry lists."""

import datetime

import numpy as np
import pandas as pd
import pytest

from fairjax import Hints, InputError
from fairjax.reading import format_duration, parse_time_of_day, read_splits, with_starts

KM = np.array([10, 20, 30])
ELAPSED = np.round(KM[:, None] * np.linspace(250, 420, 12) * np.array([1, 1.01, 1.03])[:, None])
OFFSETS = 300.0 * (np.arange(12) % 3)
WAVES = {"A": "9:00", "B": "9:05", "C": "9:10"}
NINE = 9 * 3600


def race(since=0, **columns):
    times = {
        f"{km}km": [format_duration(each % 86_400) for each in row] for km, row in zip(KM, ELAPSED + since, strict=True)
    }
    return pd.DataFrame({"Name": list("ABCDEFGHIJKL"), **columns, **times})


def read(source, distance="30km", **options):
    return read_splits(source, distance, Hints(), **options)


def clocks(seconds):
    return [*map(format_duration, seconds)]


@pytest.mark.parametrize(
    "text", ["21:30", "21:30:00", "9:30 pm", "9.30PM", "21h30", " 09:30 p.m. ", datetime.time(21, 30)]
)
def test_a_time_of_day(text):
    assert parse_time_of_day(text) == 21.5 * 3600


@pytest.mark.parametrize("text", ["9", "24:10", "13:00 pm", "9:75", "", 930, None, pd.NaT])
def test_what_is_no_time_of_day(text):
    with pytest.raises(InputError, match="not a time of day"):
        parse_time_of_day(text)


@pytest.mark.parametrize("form", ["9:{:02}", "9:{:02} AM", "09:{:02}:00", "2026-04-26 09:{:02}"])
def test_a_start_column_beside_elapsed_times(form):
    splits = read(race(Start=[None, *(form.format(int(each) // 60) for each in OFFSETS[1:])]))
    np.testing.assert_array_equal(splits.start, [np.nan, *(NINE + OFFSETS[1:])])
    np.testing.assert_array_equal(splits.seconds, ELAPSED)
    np.testing.assert_array_equal(with_starts(splits, "9:00").start, splits.start)
    for wrong in ("9:30", "8:00"):
        with pytest.raises(InputError, match="begin at 9:00:00"):
            with_starts(splits, wrong)


@pytest.mark.parametrize("since", [0, OFFSETS, NINE + OFFSETS], ids=["net", "gun", "clock"])
def test_offsets_are_added_to_the_gun(since):
    splits = read(race(since, Start=clocks(OFFSETS)), start="9:00")
    np.testing.assert_array_equal(splits.start, NINE + OFFSETS)
    np.testing.assert_array_equal(splits.seconds, ELAPSED)


def test_offsets_that_may_be_hours_are_refused():
    with pytest.raises(InputError, match="h:mm or mm:ss"):
        read(race(Start=["0:00", "0:30"] * 6), start="9:00")
    splits = read(race(Start=["0:05", "12:30", "31:00", "45:10"] * 3), start="9:00")
    np.testing.assert_array_equal(splits.start[:4] - NINE, [5, 750, 1860, 2710])


@pytest.mark.parametrize("gun", ["4:00", "9:00", "23:30"])
@pytest.mark.parametrize("times_of_day", [False, True])
def test_times_are_counted_from_a_given_start_only_if_they_include_it(gun, times_of_day):
    splits = read(race(parse_time_of_day(gun) * times_of_day), start=gun)
    np.testing.assert_array_equal(splits.seconds, ELAPSED)
    assert (splits.start == parse_time_of_day(gun)).all()


def test_waves():
    frame = race(NINE + OFFSETS, Corral=["Wave A", "wave b", "C"] * 4)
    splits = read([frame[:6], frame[6:]], start=WAVES)
    np.testing.assert_array_equal(splits.start, NINE + OFFSETS)
    np.testing.assert_array_equal(splits.seconds, ELAPSED)
    plain = read(race(Colour=["A", "B", "C"] * 4))
    assert plain.start is None
    assert with_starts(plain, None) is plain
    np.testing.assert_array_equal(with_starts(plain, WAVES).start, NINE + OFFSETS)
    with pytest.raises(InputError, match="no time for the wave 'C', in the column 'Colour'"):
        with_starts(plain, {"A": "9:00", "B": "9:05"})
    with pytest.raises(InputError, match="no column that holds the waves"):
        with_starts(plain, {"Red": "9:00"})


@pytest.mark.parametrize("empty", ["", ",Finish", ",5km,Swim"])
@pytest.mark.parametrize(
    "course", [{"distance": "10km"}, {"expected": 10}, {"distances": {"swim": "1km", "run": "9km"}}]
)
def test_an_entry_list(tmp_path, empty, course):
    gaps = "," * empty.count(",")
    (file := tmp_path / "entries.csv").write_text(
        f"Entries\nName,Sex,Age,Start,PB{empty}\nA,F,40,9:00,41:00{gaps}\nB,,,,{gaps}\n"
    )
    splits = read(file, **{"distance": None} | course, start_list=True)
    assert np.isnan(splits.seconds).all()
    assert (splits.seconds.shape[1], splits.length, splits.sex[0], splits.ages[0, 0]) == (2, 10, "F", 40)
    np.testing.assert_array_equal(splits.start, [NINE, np.nan])


def test_what_is_no_entry_list():
    names = pd.DataFrame({"Name": ["A"]})
    with pytest.raises(InputError, match="checkpoint's distance"):
        read(names)
    with pytest.raises(InputError, match="give the course"):
        read(names, None, start_list=True)
    with pytest.raises(InputError, match="'ignore': 'Bridge'"):
        read(names.assign(Bridge="0:50:00"), start_list=True)
