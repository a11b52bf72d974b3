"""A multisport race's splits, at any moment of the race and in any layout."""

import itertools

import numpy as np
import pandas as pd
import pytest

from fairjax import Hints, InputError
from fairjax.reading import format_duration, read_splits
from fairjax.reading.cells import statuses
from fairjax.strings import TEXT

HALF = {"swim": "1.9km", "bike": "90km", "run": "21.1km"}
ENDS = ["Swim", "T1", "Bike", "T2", "Run"]
MATS = ["Swim", "T1", "Bike 30km", "Bike 60 km", "Bike", "T2", "run_10.55km", "Run"]
PART = np.array([0, 1, 2, 2, 2, 3, 4, 4])


def race(rows=60, seed=0):
    """Return the elapsed seconds at MATS [mat, row], and the starts [row]."""
    rng = np.random.default_rng(seed)
    usual = np.array([2300, 260, 3500, 3600, 3700, 200, 3500, 3900])[:, None]
    logs = rng.normal(0, 0.1, rows) + rng.normal(0, 0.07, (5, rows))[PART] + rng.normal(0, 0.02, (8, rows))
    return np.cumsum(np.round(usual * np.exp(logs)), axis=0), 7 * 3600.0 + 300 * (np.arange(rows) % 4)


def written(seconds):
    return [None if np.isnan(each) else format_duration(each) for each in seconds]


def table(elapsed, start, layout="segment", within="leg", mats=MATS):
    before = np.vstack([np.zeros(elapsed.shape[1]), elapsed])
    forms = {
        "leg": elapsed - before[np.searchsorted(PART, PART)],
        "mat": np.diff(before, axis=0),
        "race": elapsed,
        "clock": (elapsed + start) % 86_400,
    }
    ends = {"segment": "leg", "elapsed": "race"}.get(layout, layout)
    cells = {mat: written(forms[ends if mat in ENDS else within][MATS.index(mat)]) for mat in mats}
    return pd.DataFrame({"Bib": np.arange(len(start)) + 1, "Start": written(start), **cells})


def read(source, hints=None, distances=HALF, **options):
    return read_splits(source, None, hints or Hints(), distances=distances, **options)


def until(elapsed, hours):
    return np.where(elapsed < 3600 * hours, elapsed, np.nan)


LAYOUTS = [*itertools.product(["segment", "elapsed", "clock"], ["leg", "race", "mat", "clock"]), ("mat", "mat")]


@pytest.mark.parametrize(("layout", "within"), LAYOUTS)
def test_every_layout_reads_back_while_the_race_goes_on(layout, within):
    whole, start = race()
    for hours in (0.6, 2.9, 5.3, 24):
        splits = read(table(elapsed := until(whole, hours), start, layout, within))
        np.testing.assert_array_equal(splits.seconds, elapsed, err_msg=f"after {hours} h")
        np.testing.assert_array_equal(splits.start, start)
        assert (splits.status == statuses.UNSTATED).all()
    assert splits.labels == ["swim", "t1", "bike_30km", "bike_60km", "bike", "t2", "run_10.55km", "run"]
    np.testing.assert_allclose(splits.km, [1.9, 1.9, 31.9, 61.9, 91.9, 91.9, 102.45, 113])
    assert (splits.length, splits.taken["bike_30km"].header) == (113, "Bike 30km")
    np.testing.assert_array_equal(read(splits.tidy()).seconds, whole)


def test_a_leg_is_a_mat_with_no_column_and_a_transition_is_not():
    elapsed, start = race()
    splits = read(table(elapsed, start, mats=["Swim"]))
    assert (splits.labels, splits.multisport.parts) == (["swim", "bike", "run"], ("swim", "t1", "bike", "t2", "run"))
    np.testing.assert_array_equal(splits.seconds, [elapsed[0], *np.full((2, 60), np.nan)])


def test_a_missed_transition_is_the_median_and_after_a_missed_leg_only_the_total_is_known():
    elapsed, start = race()
    frame = table(elapsed, start, mats=ENDS).assign(Total=written(elapsed[-1]))
    frame.loc[0, "T1"] = frame.loc[1, ["T2", "Run"]] = frame.loc[2, "Bike"] = None
    seconds = read(frame).seconds
    assert np.isnan(seconds[1, 0])
    assert (
        seconds[2, 0] - seconds[0, 0]
        == np.median(np.diff(seconds[:2, 1:], axis=0)) + pd.Timedelta(frame["Bike"][0]).seconds
    )
    np.testing.assert_array_equal(seconds[2:, 2], [np.nan, np.nan, elapsed[-1, 2]])
    np.testing.assert_array_equal(seconds[-1], elapsed[-1])


@pytest.mark.parametrize("layout", ["segment", "elapsed"])
@pytest.mark.parametrize("hours", [2, 5.5])
def test_a_total_that_is_only_the_time_so_far_is_no_finish(layout, hours):
    whole, start = race()
    elapsed = until(whole, hours)
    frame = table(elapsed, start, layout, "race").assign(Total=written(np.fmax.reduce(elapsed)), Status="Racing")
    splits = read(frame)
    np.testing.assert_array_equal(splits.seconds, elapsed)
    assert (splits.status == statuses.RACING).all()


def test_elapsed_times_are_known_by_the_first_transition():
    elapsed, start = race()
    frame = table(elapsed, start, "elapsed", mats=["Swim", "T1", "Bike"]).assign(Total=written(elapsed[4]))
    np.testing.assert_array_equal(read(frame, distances={"swim": "1.9km", "bike": "90km"}).seconds, elapsed[[0, 1, 4]])


def test_a_tidy_race_reads_as_it_stands():
    elapsed, _ = race()
    own = np.diff(elapsed[[0, 1, 4, 5, 7]], axis=0, prepend=0)
    frame = pd.DataFrame({f"{part.lower()}_s": times for part, times in zip(ENDS, own, strict=True)})
    frame = frame.assign(total_s=elapsed[-1], athlete=range(60), format="half", age_from=[18, 40] * 30, sex="F")
    splits = read(frame, distances=None)
    np.testing.assert_array_equal(splits.seconds, elapsed[[0, 1, 4, 5, 7]])
    np.testing.assert_array_equal(splits.ages[:, :2], [[18, 40], [24, 44]])
    assert splits.multisport.km == (1.9, 0, 90, 0, 21.1)


@pytest.mark.parametrize(
    "headers", [("Run 1 - 5km", "Run 1", "Run 2 2.5km", "Run 2"), ("Run 5km", "Run", "Run KM 2,5", "Run")]
)
def test_a_duathlon(tmp_path, headers):
    (file := tmp_path / "race.csv").write_text(
        "Spring Duathlon\n\nName;{};{};T1;Bike Mile 12;Bike;T2;{};{}\n".format(*headers)
        + "A;20:00;40:10;1:00;35:00;1:12:00;0:50;11:00;22:00\nB;25:00;51:00;1:30;40:00;;;;\nC\n"
    )
    splits = read(file, distances={"run1": "10km", "bike": "40km", "run2": "5km"})
    assert splits.labels == ["run1_5km", "run1", "t1", "bike_19.3121km", "bike", "t2", "run2_2.5km", "run2"]
    np.testing.assert_array_equal(splits.seconds[:, 0], [1200, 2410, 2470, 4570, 6790, 6840, 7500, 8160])
    assert np.isfinite(splits.seconds).sum(axis=0).tolist() == [8, 4, 0]


def test_distances_in_the_headers():
    elapsed, start = race()
    names = {"Swim": "Swim 1.2 mi", "Bike": "Bike 56 mi", "Run": "Run 13.1 mi"}
    frame = table(elapsed, start).rename(columns=names)
    for distances in (HALF, None):
        np.testing.assert_array_equal(read(frame, distances=distances).seconds, elapsed)


def test_minutes_that_a_spreadsheet_took_for_hours():
    whole, start = race()
    frame = table(elapsed := until(whole, 3.9), start, mats=ENDS)
    frame[ENDS] = frame[ENDS].apply(lambda cells: cells.astype(TEXT).str.replace(r"^0:(.*)", r"\1:00", regex=True))
    np.testing.assert_array_equal(read(frame).seconds, elapsed[[0, 1, 4, 5, 7]])


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        (lambda frame: frame, {"distances": None}, r"`distances=\.\.\.`"),
        (lambda frame: frame, {"distances": {"swim": "1km"}}, "two or three"),
        (lambda frame: frame, {"distances": HALF | {"bike": "40km"}}, "'Bike 60 km' lies past the end"),
        (lambda frame: frame, {"distances": HALF | {"swim": "19km"}}, "most swim times are impossible"),
        (lambda frame: frame, {"distances": {"bike": "90km", "run": "21km"}}, "times for the swim"),
        (lambda frame: frame.drop(columns="Swim"), {}, "no column for the swim"),
        (lambda frame: frame.assign(**{"run_10.55km": "5:30"}), {}, "mats within the run"),
        (lambda frame: frame.assign(Total="0:30:00"), {}, "totals do not follow"),
        (lambda frame: frame.assign(swim_km=[1.9, 3.8] * 30), {}, "different lengths"),
        (lambda frame: [frame, frame], {}, "one file or table"),
        (lambda frame: frame[["Bib"]], {}, "no header naming a leg"),
    ],
)
def test_what_is_refused(change, options, message):
    with pytest.raises(InputError, match=message):
        read(change(table(*race())), **options)


@pytest.mark.parametrize("hours", [0.6, 24])
def test_times_of_day_need_a_start(hours):
    whole, _ = race()
    frame = table(elapsed := until(whole, hours), np.full(60, 7 * 3600), "clock", "clock").drop(columns="Start")
    np.testing.assert_array_equal(read(frame, start="7:00").seconds, elapsed)
    with pytest.raises(InputError, match="times of day"):
        read(frame)
