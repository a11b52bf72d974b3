from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax import Hints, InputError, read_results
from fairjax.pacing import example_splits
from fairjax.reading import format_duration

FILES = Path(__file__).parent / "files" / "splits"
EXPECTED = pd.read_csv(FILES / "expected.csv")
MATS = list(EXPECTED.filter(regex="km$"))


@pytest.mark.parametrize("file", sorted(FILES.iterdir()), ids=lambda file: file.name)
def test_exports_read_as_expected(file):
    pd.testing.assert_frame_equal(read_results(file)[EXPECTED.columns], EXPECTED, check_dtype=False, rtol=0, atol=0.5)


@pytest.mark.thorough
@given(
    seed=st.integers(0, 99),
    layout=st.sampled_from(["elapsed", "segment", "clock"]),
    form=st.sampled_from([format_duration, lambda s: f"{s:.0f}", lambda s: f"{s / 60:.3f}".replace(".", ",")]),
    name=st.sampled_from(["{:g}K", "KM {:g}", "Split {:g} km", "{:g}km Zeit"]),
    finish=st.sampled_from(["Finish", "Chip Time", "Netto", "Temps officiel", "Meta"]),
    missing=st.sampled_from(["", "-", "0", "N/A"]),
    order=st.permutations(range(12)),
)
def test_a_race_in_any_layout_reads_back(tmp_path_factory, seed, layout, form, name, finish, missing, order):
    race = example_splits(40, seed=seed, stopped="4:10:00")
    race.loc[5, "15km"] = np.nan
    times, table = race[MATS], race[["bib", "sex"]].copy()
    if layout == "segment":
        times = times - times.ffill(axis=1).shift(1, axis=1).fillna(0)
    if layout == "clock":
        form, start = format_duration, 9 * 3600 + 300 * (race.index % 3)
        times, table["bib"] = times.add(start, axis=0), start.map(form)
        table = table.rename(columns={"bib": "Start"})
    headers = ["Half" if mat == "21.0975km" else name.format(float(mat[:-2])) for mat in MATS[:-1]] + [finish]
    table[headers] = times.map(form, na_action="ignore").fillna(missing)
    table.iloc[:, order].to_csv(file := tmp_path_factory.getbasetemp() / "splits.csv", sep=";", index=False)
    np.testing.assert_allclose(read_results(file)[MATS], race[MATS], atol=0.5)


def test_checkpoints_named_by_place_need_their_distances(tmp_path):
    (file := tmp_path / "race.csv").write_text("Name,Bridge,Church,Finish\nAnn,0:50:00,1:46:00,3:40:00\n")
    with pytest.raises(InputError, match=r'"21\.1km": "Bridge"'):
        read_results(file)
    frame = read_results(file, distance="42.195km", hints=Hints(columns={"10km": "Bridge", "21.1km": "church"}))
    assert frame.iloc[0].to_dict() == {"name": "Ann", "10km": 3000, "21.1km": 6360, "42.195km": 13200}


@pytest.mark.parametrize("wrapped", [False, True])
def test_times_past_24_hours(wrapped):
    elapsed = np.outer([480, 560, 660], [50, 100, 140, 160])
    frame = pd.DataFrame(elapsed % 86_400 if wrapped else elapsed, columns=["50km", "100km", "140km", "160km"])
    np.testing.assert_array_equal(read_results(frame.map(format_duration)), elapsed)


@pytest.mark.parametrize("suffix", ["parquet", "xlsx", "frame"])
def test_durations_in_their_own_type(tmp_path, suffix):
    source = frame = EXPECTED.assign(**{mat: pd.to_timedelta(EXPECTED[mat], unit="s") for mat in MATS})
    if suffix != "frame":
        getattr(frame, "to_excel" if suffix == "xlsx" else "to_parquet")(
            source := tmp_path / f"race.{suffix}", index=False
        )
    np.testing.assert_allclose(read_results(source)[MATS], EXPECTED[MATS], atol=0.01)


def test_a_point_that_may_be_a_colon_is_refused():
    frame = example_splits(40, km=(2, 4, 6, 8, 10)).filter(regex="km$")
    with pytest.raises(InputError, match="may stand for a colon"):
        read_results(frame // 60 + frame % 60 / 100)


@pytest.mark.parametrize("stopped", ["0:50:00", "1:10:00", "1:30:00"])
def test_a_live_race_is_read_though_only_the_fast_are_far_along(stopped):
    race = example_splits(5000, km=(5, 10, 15, 20, 21.0975), stopped=stopped).filter(regex="km$")
    np.testing.assert_array_equal(read_results(race), race)
