import numpy as np
import pandas as pd
import pytest

import fairjax as fj
from fairjax.reading import format_duration, leg_names
from fairjax.triathlon.hierarchical.cleaning import clean

HYROX = {"Running 1": 290, "1000m SkiErg": 270, "Running 2": 320, "50m Sled Push": 190, "Wall Balls": 430}
HYROX_LEGS = ["running_1", "skierg", "running_2", "sled_push", "wall_balls"]


def seconds(usual, count=60):
    random = np.random.default_rng(0)
    logs = random.normal(0, 0.1, (count, 1)) + random.normal(0, 0.05, (count, len(usual)))
    return pd.DataFrame(np.round(np.exp(logs) * [*usual.values()]), columns=list(usual))


def written(times, path, **more):
    table = times.assign(**more).map(format_duration)
    table.insert(0, "Name", [f"Athlete {number}" for number in range(len(table))])
    path.write_text("Results of the day\n" + table.assign(Club="Harriers", Points=7).to_csv(index=False))
    return path


@pytest.fixture
def hyrox(tmp_path):
    times = seconds(HYROX)
    runs = times.filter(like="Running")
    sums = {"Run": runs.sum(axis=1), "Run Total": runs.sum(axis=1), "Best Run Lap": runs.min(axis=1)}
    return written(times, tmp_path / "hyrox.csv", **sums, Total=times.sum(axis=1) + 60)


def test_stations_are_legs_with_no_distance_and_their_subtotals_are_not(hyrox):
    frame = fj.read_results(hyrox)
    for each in (frame, fj.read_results(frame), fj.read_results([hyrox])):
        found = clean(each, {}, True, need_distances=False)
        assert (found.legs, found.set_aside) == (HYROX_LEGS, {})
        assert np.isnan(found.fields[0].km).all()
        np.testing.assert_allclose(60 * found.fields[0].minutes, seconds(HYROX))
    with pytest.raises(fj.InputError, match=r"no distance for running_1, skierg.*Only an audit"):
        clean(frame, {}, True)


def test_some_legs_may_have_a_distance(hyrox):
    for given, km in [
        ({"running1": "1km"}, [1, *[np.nan] * 4]),
        ({"running1": "1km", "running2": "1km"}, [1, np.nan, 1, np.nan, np.nan]),
    ]:
        (field,) = clean(fj.read_results(hyrox, given, all_legs=True), {}, True, need_distances=False).fields
        np.testing.assert_array_equal(field.km, km)


def test_a_leg_beside_known_ones_is_found_on_request_or_named(tmp_path):
    times = seconds({"Kayak": 3000, "Bike": 4800, "Run": 3300})
    path, given = written(times, tmp_path / "race.csv", Total=times.sum(axis=1)), {"bike": "40km", "run": "10km"}
    assert leg_names(fj.read_results(path, given)) == ["bike", "run"]
    for frame in (fj.read_results(path, given, all_legs=True), fj.read_results(path, given | {"kayak": "none"})):
        np.testing.assert_array_equal(clean(frame, {}, True, need_distances=False).fields[0].km, [np.nan, 40, 10])


def test_a_triathlon_gains_no_legs_and_still_needs_its_distances(tmp_path):
    times = seconds({"Swim": 1800, "Bike": 4800, "Run": 3300, "Penalty": 60})
    frame = fj.read_results(written(times, tmp_path / "race.csv", Total=times.sum(axis=1)), all_legs=True)
    assert leg_names(frame) == ["swim", "bike", "run"]
    with pytest.raises(fj.InputError, match="gives no distance for swim, bike, run"):
        clean(frame, {}, True, need_distances=False)


def test_with_no_total_own_times_are_legs_and_elapsed_ones_are_not(tmp_path):
    times = seconds({"Bridge": 1500, "Park": 1200, "Tower": 1400})
    assert leg_names(fj.read_results(written(times, tmp_path / "own.csv"))) == ["bridge", "park", "tower"]
    for more in ({}, {"Finish": times.sum(axis=1) + 900}):
        with pytest.raises(fj.InputError, match="found no header"):
            fj.read_results(written(times.cumsum(axis=1), tmp_path / "elapsed.csv", **more))
