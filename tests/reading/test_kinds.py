"""Kinds of triathlon files: any layout and language, the faults seen in real exports, and other formats."""

import datetime
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax import Hints, InputError, read_results
from fairjax.reading import format_duration, limits, screen

FILES = Path(__file__).parent / "files" / "legs"
OLYMPIC = {"swim": "1.5km", "bike": "40km", "run": "10km"}
PARTS = ["swim_s", "t1_s", "bike_s", "t2_s", "run_s", "total_s"]
HEADERS = [
    "Swim,T1,Bike,T2,Run,Total",
    "Schwimmen,Wechsel 1,Radfahren,Wechsel 2,Laufen,Gesamtzeit",
    "Natation,T1,Vélo,T2,Course à pied,Temps",
    "Natación,Transición 1,Ciclismo,Transición 2,Carrera a pie,Tiempo oficial",
    "Nuoto,Cambio 1,Bici,Cambio 2,Corsa,Totale",
    "Natação,Transição 1,Ciclismo,Transição 2,Corrida,Tempo final",
    "Zwemmen,Wissel 1,Fietsen,Wissel 2,Lopen,Eindtijd",
    "Pływanie,Zmiana 1,Rower,Zmiana 2,Bieg,Czas",
]
FORMS = {
    "clock": format_duration,
    "short": lambda s: f"{s // 60}:{s % 60:02}",
    "french": lambda s: f"{s // 3600}h{s // 60 % 60:02}'{s % 60:02}",
    "seconds": str,
    "minutes": lambda s: f"{s / 60:.3f}",
    "hours": lambda s: f"{s / 3600:.5f}".replace(".", ","),
    "days": lambda s: f"{s / 86_400:.8f}",
}


def race(seed=0, athletes=25, usual=(1750, 130, 4600, 90, 3100)):
    random = np.random.default_rng(seed)
    parts = np.rint(usual * np.exp(random.normal(0, 0.1, (athletes, 1)) + random.normal(0, 0.07, (athletes, 5))))
    return pd.DataFrame(np.c_[parts, parts.sum(axis=1)].astype(int), columns=PARTS)


def written(times):
    return times.map(format_duration).set_axis(HEADERS[0].split(","), axis=1)


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(table, distances=OLYMPIC, **hints):
        file = tmp_path_factory.getbasetemp() / "kind.csv"
        file.write_text(table if isinstance(table, str) else table.to_csv(index=False), encoding="utf-8")
        return read_results(file, distances, hints=Hints(**hints))

    return read


@given(
    seed=st.integers(0, 99),
    headers=st.sampled_from(HEADERS),
    form=st.sampled_from(list(FORMS)),
    layout=st.sampled_from(["segment", "elapsed", "clock"]),
    order=st.permutations(range(7)),
)
def test_a_race_in_any_layout_reads_back(read, seed, headers, form, layout, order):
    times = truth = race(seed)
    more = {"Bib": [f"{n:03}" for n in truth.index]}
    if layout != "segment":
        times = truth[PARTS[:5]].cumsum(axis=1).assign(total_s=truth["total_s"])
    if layout == "clock":
        form, start = "clock", 8 * 3600 + 240 * (truth.index % 4)
        times, more = times.add(start, axis=0), {"Start": start.map(format_duration)}
    table = times.map(FORMS[form]).set_axis(headers.split(","), axis=1).assign(**more)
    np.testing.assert_allclose(read(table.iloc[:, order])[PARTS], truth, atol=0.5)


@pytest.mark.parametrize("wrapped", [False, True])
def test_times_past_24_hours(read, wrapped):
    truth = race(usual=(14_000, 600, 80_000, 900, 68_000))
    frame = read(written(truth % 86_400 if wrapped else truth), {"swim": "11.4km", "bike": "540km", "run": "126.6km"})
    np.testing.assert_array_equal(frame[PARTS], truth)


def test_a_time_of_day_in_a_legs_cell_is_left_out(read, caplog):
    table = written(race())
    table.loc[4, "Run"] = "9:44:03"
    assert read(table)["run_s"].isna().tolist() == [n == 4 for n in range(25)]
    assert "row 6" in caplog.text


@pytest.mark.parametrize("blank", ["", "0:00:00"])
def test_a_cancelled_leg(read, caplog, blank):
    frame = read(written(race(usual=(0, 130, 4600, 90, 3100))).assign(Swim=blank))
    assert frame["swim_s"].isna().all()
    assert (frame["status"] == "finished").all()
    assert "cancelled" in caplog.text


def test_transitions_inside_the_legs_are_pointed_out(read, caplog):
    with caplog.at_level("INFO", "fairjax"):
        read(written(race(usual=(1750, 0, 4800, 0, 3100))).drop(columns=["T1", "T2"]))
    assert "counted inside" in caplog.text


def test_races_one_below_the_other_are_told_apart(read):
    sprint = race(usual=(900, 130, 2300, 90, 1500))
    text = "".join(
        f"{title}\n{written(times).to_csv(index=False)}" for title, times in (("Long", race()), ("Short", sprint))
    )
    assert read(text, None)["race"].value_counts().tolist() == [25, 25]
    with pytest.raises(InputError, match="race"):
        read(text)


def test_relays_and_wheelchairs_are_set_aside_and_sex_x_is_kept(read):
    frame = read(
        written(race()).assign(Sex=["X", "F", "M", "M", "F"] * 5, Division=["Relay", "Wheelchair", *["Open"] * 23])
    )
    assert frame["sex"].tolist()[:3] == ["X", "F", "M"]
    assert screen(frame)[0].tolist() == [False, False, *[True] * 23]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("Ayr", "Ayr, Scotland"), "row 2: more cells.*town"),
        (lambda text: text.replace("Town,", "Town,Club,"), "header has 8 cells"),
    ],
)
def test_shifted_columns_are_refused(read, change, cause):
    with pytest.raises(InputError, match=cause):
        read(change(pd.concat([pd.Series(["Ayr"] * 25, name="Town"), written(race())], axis=1).to_csv(index=False)))


def test_two_possible_readings_are_refused_until_one_is_chosen(read):
    text = "Swim,Bike,Run\n20:00,40:00,1:10:00\n22:00,44:00,1:15:00\n"
    with pytest.raises(InputError, match="layout="):
        read(text, None)
    assert [read(text, None, layout=layout).loc[0, "run_s"] for layout in ("segment", "elapsed")] == [4200, 1800]


def test_columns_and_units_can_be_named_and_the_account_shows_them(read, caplog):
    with caplog.at_level("INFO", "fairjax"):
        frame = read(
            "Lake,Road,Trail\n30,80,50\n", None, columns={"swim": "Lake", "bike": "#2", "run": "trail"}, time_unit="min"
        )
    assert frame.loc[0, ["swim_s", "bike_s", "run_s"]].tolist() == [1800, 4800, 3000]
    assert "in minutes; read 'Lake' as swim_s" in caplog.text


def test_a_workbooks_column_may_mix_types_and_its_sheet_is_chosen(tmp_path):
    book, cells = openpyxl.Workbook(), [datetime.time(0, 30), datetime.timedelta(minutes=30), "30:00", 30 / 1440]
    for sheet in (book.active, book.create_sheet("Other")):
        for row in [["Swim", "Bike"], *([cell, "1:20:00"] for cell in cells)]:
            sheet.append(row)
    book.save(file := tmp_path / "race.xlsx")
    with pytest.raises(InputError, match="sheet="):
        read_results(file)
    assert read_results(file, hints=Hints(sheet="Other", layout="segment"))["swim_s"].tolist() == [1800] * 4


@pytest.mark.parametrize("name", ["race.xlsx", "race.parquet", "race.xls"])
@pytest.mark.parametrize("content", [b"", (FILES / "workbook.xlsx").read_bytes()[:3000]], ids=["empty", "cut"])
def test_a_damaged_file_gets_a_clear_error(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_results(tmp_path / name)


def test_archives_past_the_limit_are_refused_before_they_are_unpacked(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_WORKBOOK_BYTES", 2**20)
    monkeypatch.setattr(limits, "MAX_ROWS", 20)
    with zipfile.ZipFile(tmp_path / "race.xlsx", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("xl/sharedStrings.xml", bytes(2**21))
    race().to_parquet(tmp_path / "race.parquet")
    for name in ("race.xlsx", "race.parquet"):
        with pytest.raises(InputError, match="over the limit"):
            read_results(tmp_path / name)
