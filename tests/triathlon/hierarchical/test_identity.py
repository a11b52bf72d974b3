import numpy as np
import pandas as pd
import pytest
import races

import fairjax as fj
from fairjax.triathlon.hierarchical.cleaning import clean

TIMES = ["swim_s", "bike_s", "run_s"]


def race(seed, count=100, **more):
    return races.frame(races.times(np.random.default_rng(seed), count), **more)


def cleaned(*frames, subset=None, screen=True):
    return clean(fj.read_results(pd.concat(frames, ignore_index=True)), subset or {}, screen)


def test_series_and_year_come_from_columns_or_else_the_name():
    found = cleaned(
        race(0, race="coast/bay 2021"),
        race(1, race="coast/hill 2021", Series="Fells", Date="3 May 1999"),
        race(2, race="Lake 1/2 iron", year=2018, Date="2019-01-01"),
        race(3, race="Plain"),
    )
    assert [(each.series, each.year) for each in found.fields] == [
        ("coast", 2021),
        ("Fells", 1999),
        ("", 2018),
        ("", None),
    ]


def test_a_files_name_does_not_enter_the_series():
    frame = fj.read_results([race(0, race="coast/bay"), race(1, race="coast/hill"), race(2)])
    assert [field.series for field in clean(frame, {}, True).fields] == ["coast", "coast", ""]


def test_of_two_copies_of_a_race_the_one_that_names_its_athletes_is_kept(caplog):
    named = race(0, race="named", name=np.arange(100))[5:]
    frames = race(0, race="whole"), named, race(0, race="part")[:30], race(1, race="other")
    found = cleaned(*frames)
    assert [field.name for field in found.fields] == ["named", "other"]
    assert found.set_aside["a repeat of another race"] == 130
    assert set(found.races_set_aside) == {"whole", "part"}
    assert "whole repeats named" in caplog.text
    assert len(cleaned(*frames, screen=False).fields) == 4
    assert [field.name for field in cleaned(*frames, subset={"race": "part"}).fields] == ["part"]


def test_two_named_copies_leave_the_larger_whole():
    frame = race(0, name=np.arange(100))
    (field,) = cleaned(frame[:60].assign(race="part"), frame.assign(race="whole")).fields
    assert (field.name, len(field.rows)) == ("whole", len(cleaned(frame).fields[0].rows))


def test_rounded_times_that_agree_by_chance_make_no_repeat():
    frames = [race(0, 5000, race="large"), race(1, 40, race="small")]
    for frame in frames:
        frame[TIMES] = (frame[TIMES] / 240).round() * 240
    assert len(cleaned(*frames).fields) == 2


def test_a_standard_format_stands_for_its_distances(caplog):
    frame = race(0, format="Olympic").drop(columns=["swim_km", "bike_km", "run_km"])
    assert cleaned(frame).fields[0].km.tolist() == [1.5, 40, 10]
    assert "taken from its format" in caplog.text
    with pytest.raises(fj.InputError, match="gives no distance"):
        cleaned(frame.assign(format="sprint"))


@pytest.mark.parametrize(
    ("header", "values", "count"), [("YEAR", [2024, 2025], 2), ("Year", ["2024", "2025"], 2), ("Year", [1970, 2001], 1)]
)
def test_years_part_races_under_any_case_of_header_but_years_of_birth_do_not(header, values, count):
    frame = pd.concat([race(seed).assign(**{header: value}) for seed, value in enumerate(values)], ignore_index=True)
    assert len(cleaned(frame).fields) == count


def test_a_row_with_no_format_is_counted_and_the_others_get_their_distances():
    frame = race(0).drop(columns=["swim_km", "bike_km", "run_km"]).assign(format="Olympic")
    frame.loc[0, "format"] = None
    found = cleaned(frame)
    assert found.fields[0].km.tolist() == [1.5, 40, 10]
    assert found.set_aside["missing a leg's distance"] == 1
