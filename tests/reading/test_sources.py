"""Every entry point gives one result for a path, a list, and a pandas, Polars or Arrow table."""

import datetime
from pathlib import Path

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import shoes
from pandas.testing import assert_frame_equal

import fairjax as fj
from fairjax.cli.race_files import read_files
from fairjax.pacing import example_splits

FILES = Path(__file__).parent / "files"
COURSE = {"swim": "1.5km", "bike": "40km", "run": "10km"}
KINDS = {
    "polars": pl.from_pandas,
    "lazy": lambda frame: pl.from_pandas(frame).lazy(),
    "arrow": pa.Table.from_pandas,
    "stream": lambda frame: pa.Table.from_pandas(frame).to_reader(),
    "backed by arrow": lambda frame: pl.from_pandas(frame).to_pandas(use_pyarrow_extension_array=True),
    "list": lambda frame: [pl.from_pandas(frame)],
}
kinds = pytest.mark.parametrize("convert", KINDS.values(), ids=KINDS)


def in_two(frame, folder):
    """The first half as a file, and the second as a Polars frame."""
    frame.iloc[: len(frame) // 2].to_csv(folder / "first.csv", index=False)
    return [folder / "first.csv", pl.from_pandas(frame.iloc[len(frame) // 2 :])]


@kinds
def test_durations_and_nulls_are_read_alike(convert):
    frame = pd.DataFrame(
        {
            "name": ["Ann", None, "Cy"],
            "sex": pd.Categorical(["F", "M", None]),
            "Swim": pd.to_timedelta([1500.5, 1600, None], unit="s"),
            "Bike": ["1:10:00", None, None],
            "Run": [datetime.time(0, 45, 1), None, None],
            "total_s": pd.array([8500, None, None], "Int64"),
        }
    )
    found = fj.read_results(convert(frame), COURSE)
    assert found.loc[0, ["swim_s", "bike_s", "run_s", "total_s"]].tolist() == [1500.5, 4200, 2701, 8500]
    assert found["status"].tolist() == ["finished", "dnf", "dns"]
    assert_frame_equal(found, fj.read_results(frame, COURSE))
    assert found.attrs == {}


@pytest.mark.parametrize("name", ["legs/cumulative.csv", "splits/organiser_export.csv"])
def test_a_file_reads_as_the_tables_that_other_libraries_make_of_it(name):
    distances = COURSE if name.startswith("legs") else None
    expected = fj.read_results(FILES / name, distances).filter(regex="(_s|km|status)$")
    for table in (pl.scan_csv(FILES / name), pd.read_csv(FILES / name, dtype_backend="pyarrow")):
        assert_frame_equal(fj.read_results(table, distances)[expected.columns], expected)


def test_a_tidy_frame_reads_as_itself_and_keeps_its_source():
    for name, distances in (("legs/plain.csv", COURSE), ("splits/organiser_export.csv", None)):
        once = fj.read_results(FILES / name, distances)
        twice = fj.read_results(once)
        assert_frame_equal(twice, once)
        assert twice.attrs["source"] == str(FILES / name)


def test_a_list_of_triathlons_is_what_the_command_line_reads():
    files = [FILES / "legs" / "plain.csv", FILES / "legs" / "cumulative.csv"]
    found = fj.read_results(files, [COURSE, COURSE | {"run": "9km"}])
    assert found.groupby("race")["run_km"].first().to_dict() == {"plain": 10, "cumulative": 9}
    assert found.attrs["source"] == "plain.csv, cumulative.csv"
    texts = ["swim=1.5km,bike=40km,run=10km", "swim=1.5km,bike=40km,run=9km"]
    assert_frame_equal(found, read_files(files, texts, None, fj.Hints()))
    frames = [fj.read_results(files[0], COURSE), fj.read_results(files[1], COURSE | {"run": "9km"})]
    assert_frame_equal(fj.read_results(frames), found, check_like=True)
    assert fj.read_results([frames[0], frames[0]])["race"].unique().tolist() == ["1", "2"]


@pytest.mark.parametrize(
    ("source", "distances", "message"),
    [
        ([], None, "is empty"),
        (3, None, "Polars or Arrow table; got int"),
        (pl.Series([1]), None, "Cannot read this Series as a table"),
        ([FILES / "legs/plain.csv", str(FILES / "legs/plain.csv")], COURSE, "named twice"),
        ([FILES / "legs/plain.csv", FILES / "splits/expected.csv"], None, "each kind apart"),
        ([FILES / "legs/plain.csv"], None, "gives no distance"),
        (FILES / "legs/plain.csv", [COURSE, COURSE], "given 2 times"),
        (FILES / "legs/plain.csv", "10km", "each leg its distance"),
    ],
)
def test_what_cannot_be_read_is_refused(source, distances, message):
    with pytest.raises(fj.InputError, match=message):
        fj.read_results(source, distances)


@kinds
def test_pacing_takes_any_table(convert):
    past, today = example_splits(100), example_splits(40, stopped="3h30m", seed=1)
    fit = fj.pacing.fit(convert(past), "linear")
    assert_frame_equal(fit.project(convert(today)), fj.pacing.fit(past, "linear").project(today))


def test_pacing_takes_lists(tmp_path):
    past, today = example_splits(100), example_splits(40, stopped="3h30m", seed=1)
    fit, added = fj.pacing.fit(past, "linear"), ["bib", "finish_s", "upper_s", "state"]
    assert_frame_equal(fit.project(in_two(today, tmp_path))[added].astype(str), fit.project(today)[added].astype(str))
    assert_frame_equal(
        fj.pacing.validate(in_two(past, tmp_path), "linear"), fj.pacing.validate([past[:50], past[50:]], "linear")
    )
    with pytest.raises(fj.InputError, match="different lengths"):
        fit.project([past, example_splits(40, km=(5, 10, 15, 20, 21.0975)).rename(columns={"21.0975km": "finish_s"})])


def test_a_club_takes_any_table_and_lists(tmp_path):
    times = fj.handicap.example_times()[["runner", "race", "time_s"]]
    expected = fj.handicap.fit(times, "published")
    for source in (*(convert(times) for convert in KINDS.values()), in_two(times, tmp_path)):
        assert_frame_equal(fj.handicap.fit(source, "published").predict(), expected.predict())
    names = times["runner"][:1].tolist()
    for entrants in (pl.Series(names), pl.DataFrame({"runner": names})):
        assert expected.start_list("Race 1", entrants=entrants)["runner"].tolist() == names


def test_effects_take_any_table_and_lists(trial, tmp_path):
    expected = fj.effects.fit(trial, **shoes.COLUMNS, model="cornell")
    for source in (pl.from_pandas(trial).lazy(), in_two(trial, tmp_path)):
        assert_frame_equal(fj.effects.fit(source, **shoes.COLUMNS, model="cornell").summary(), expected.summary())
    rows = trial.iloc[:6]
    for source in (pa.Table.from_pandas(rows), in_two(rows, tmp_path)):
        assert expected.predict(source)["predicted_s"].tolist() == expected.predict(rows)["predicted_s"].tolist()
