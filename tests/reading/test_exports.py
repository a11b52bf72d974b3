"""Ways in which real exports were misread or refused: each of `files/kinds`, and others of the same kinds."""

import io
import json
import unicodedata
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
import xlwt
from hypothesis import assume, given
from hypothesis import strategies as st

from fairjax import Hints, InputError, cli, read_results
from fairjax.pacing import example_splits
from fairjax.reading import format_duration
from fairjax.reading.tables import named

KINDS = Path(__file__).parent / "files" / "kinds"
EXPECTED = json.loads((KINDS / "expected.json").read_text())
SPRINT = {"swim": "750m", "bike": "20km", "run": "5km"}
PARTS, HEADERS = ["swim_s", "t1_s", "bike_s", "t2_s", "run_s", "total_s"], ["Swim", "T1", "Bike", "T2", "Run", "Total"]


def race(seed=0, athletes=30):
    random = np.random.default_rng(seed)
    noise = random.normal(0, 0.12, (athletes, 1)) + random.normal(0, 0.05, (athletes, 5))
    parts = np.rint([850, 100, 2300, 70, 1450] * np.exp(noise))
    return pd.DataFrame(np.c_[parts, parts.sum(axis=1)], columns=PARTS)


def written(times, form=format_duration):
    table = times.map(form).set_axis(HEADERS, axis=1)
    return pd.concat([pd.Series([f"Athlete {n}" for n in times.index], name="Name"), table], axis=1)


def as_hours(seconds):
    """What a spreadsheet saves of a time that was typed as mm:ss."""
    return format_duration(seconds * (60 if seconds < 3600 else 1))


def without_hours(seconds):
    return f"{seconds // 60 % 60:02.0f}:{seconds % 60:04.1f}"


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(table, distances=SPRINT, name="export.csv", distance=None, **hints):
        content = table if isinstance(table, str | bytes) else table.to_csv(index=False)
        file = tmp_path_factory.getbasetemp() / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_results(file, None if distance else distances, distance=distance, hints=Hints(**hints))

    return read


@pytest.mark.parametrize("name", EXPECTED)
def test_each_kind_reads_to_the_right_values(name, capsys):
    expected = EXPECTED[name]
    with pytest.raises(SystemExit) as ended:
        cli.run(["read", str(KINDS / name), *expected["options"]])
    output, errors = capsys.readouterr()
    if "refused" in expected or name == "fixed_width.htm":
        assert ended.value.code == 2
        assert expected.get("refused", "fixed-width text is not read") in errors
        return
    frame = pd.read_csv(io.StringIO(output))
    assert len(frame) == expected["rows"]
    assert frame[list(expected["median"])].median().to_dict() == pytest.approx(expected["median"], abs=0.01)
    for status, count in expected.get("status", {}).items():
        assert (frame["status"] == status).sum() == count


def test_merged_cells_name_every_row():
    frame = read_results(KINDS / "merged_and_hidden.xlsx")
    assert frame["race"].value_counts().to_dict() == {"Lake": 15, "River": 15}


@pytest.mark.parametrize("odd", ["1:68:59", "no chip", "x", "#VALUE!", "12345678901"])
@pytest.mark.parametrize("column", ["Swim", "Run"])
def test_an_odd_cell_costs_only_itself(read, caplog, odd, column):
    table, truth = written(race()), race()
    table.loc[4, column], truth.loc[4, f"{column.lower()}_s"] = odd, np.nan
    np.testing.assert_array_equal(read(table)[PARTS], truth)
    assert f"row 6, column {column!r} holds {odd!r}" in caplog.text


@pytest.mark.parametrize(
    ("good", "ragged"), [("Athlete 4,Ayr,", "Athlete 4,Ayr, Scotland,"), ("Athlete 4,Ayr,", "Athlete 4,")]
)
def test_a_ragged_row_is_kept_with_no_times_even_if_the_last_column_is_blank(read, caplog, good, ragged):
    table, truth = written(race()).assign(Notes=""), race()
    table.insert(1, "Town", "Ayr")
    truth.loc[4] = np.nan
    frame = read(table.to_csv(index=False).replace(good, ragged))
    np.testing.assert_array_equal(frame[PARTS], truth)
    assert frame.loc[4, ["name", "status"]].tolist() == ["Athlete 4", "unknown"]
    assert "row 6" in caplog.text


def test_a_quote_that_swallows_rows_is_refused(read):
    text = written(race()).to_csv(index=False).replace("Athlete 3,", '"Athlete 3,').replace("Athlete 9,", 'Athlete 9",')
    with pytest.raises(InputError, match="row 5: an unclosed quote"):
        read(text)


def test_a_refusal_lists_every_problem_and_its_advice_works(read):
    table = written(race()).assign(T1="soon", **{"Run time": written(race(1))["Run"]})
    with pytest.raises(InputError, match=r"(?s)2 problems.*could both be run_s.*'run': '#6'.*'T1' holds 'soon'"):
        read(table)
    np.testing.assert_array_equal(read(table, columns={"run": "#6", "ignore": "T1"})["run_s"], race()["run_s"])
    with pytest.raises(InputError, match="no column 'Lake' or 'Road'"):
        read_results(table, hints=Hints(columns={"swim": "Lake", "bike": "Road"}))


def test_a_status_that_most_rows_have_is_the_ordinary_case(read):
    frame = read(written(race()).assign(Status=["Provisional"] * 27 + ["DNF", "Under review", ""]))
    assert frame["status"].tolist() == ["finished"] * 27 + ["dnf", "unknown", "finished"]
    pd.testing.assert_frame_equal(read_results(frame), frame)


def test_last_years_dnf_is_not_this_years(read):
    table = written(race()).assign(Previous=["DNF", *written(race(1))["Total"][1:]], Remark=[None, "DSQ", *[None] * 28])
    assert read(table)["status"].tolist()[:3] == ["finished", "dq", "finished"]


def test_a_pace_under_a_legs_header_is_passed_over(read):
    table = written(race())
    table.insert(1, "Run ", (race()["run_s"] / 5).map(format_duration))
    np.testing.assert_array_equal(read(table)[PARTS], race())


@pytest.mark.parametrize("header", ["Finish", "Ergebnis laut Messung"])
@pytest.mark.parametrize("pace", [False, True])
def test_any_column_of_times_exposes_speeds_and_paces(read, header, pace):
    times = example_splits(40, km=(5, 10, 15, 20, 25)).filter(regex="km$")
    speeds = 5 * 3600 / times.diff(axis=1).fillna(times) / 1.609344
    table = (60 / speeds / 1.609344 if pace else speeds).round(2).assign(**{header: times["25km"].map(format_duration)})
    with pytest.raises(InputError, match="speeds or paces"):
        read(table, None)


@given(seed=st.integers(0, 99), spoil=st.sampled_from(["as hours", "as hours, elapsed", "total's hour"]))
def test_what_a_spreadsheet_does_to_legs_is_undone(read, seed, spoil):
    times = truth = race(seed)
    if spoil.endswith("elapsed"):
        times = truth[PARTS[:5]].cumsum(axis=1).assign(total_s=truth["total_s"])
    table = written(times, as_hours if spoil.startswith("as hours") else format_duration)
    if spoil == "total's hour":
        table["Total"] = truth["total_s"].map(without_hours)
    np.testing.assert_allclose(read(table)[PARTS], truth)


@given(seed=st.integers(0, 99), spoil=st.sampled_from([as_hours, without_hours]), segments=st.booleans())
def test_what_a_spreadsheet_does_to_splits_is_undone(read, seed, spoil, segments):
    truth = example_splits(40, seed=seed, km=(5, 10, 15, 20, 21.0975)).filter(regex="km$")
    times = truth.diff(axis=1).fillna(truth).assign(**{"21.0975km": truth["21.0975km"]}) if segments else truth
    # Nothing can show the hour of 00:00.0, or of one segment.
    assume((times % 3600 > 0).all(axis=None) and not (segments and (times.iloc[:, :-1] >= 3600).any(axis=None)))
    table = times.map(spoil).rename(columns={"21.0975km": "Finish"})
    np.testing.assert_allclose(read(table, distance="21.0975km"), truth)


@pytest.mark.parametrize(
    "text", ["1 day, 1:45:00", "1d 01:45:00", "1.01:45:00", "1:01:45:00", "1900-01-01 01:45:00", "01/01/1900 01:45:00"]
)
def test_a_days_prefix_counts(text):
    frame = read_results(pd.DataFrame({"100km": ["14:00:00"], "160km": [text]}))
    assert frame["160km"].tolist() == [25.75 * 3600]


def save_xls(table, path):
    sheet = (book := xlwt.Workbook()).add_sheet("Results")
    for row, cells in enumerate([list(table), *table.to_numpy().tolist()]):
        for column, cell in enumerate(cells):
            sheet.write(row, column, cell)
    book.save(path)


def nested(table):
    rows = table.to_dict("records")
    return {"race": "Bay", "data": {"results": [
        {"athlete": {"name": row.pop("Name")}, "splits": [{"leg": leg, "time": time} for leg, time in row.items()]}
        for row in rows
    ]}}  # fmt: skip


SAVERS = {
    "a.xls": save_xls,
    "a.ods": lambda table, path: table.to_excel(path, index=False),
    "a.html": lambda table, path: path.write_text("<table><tr><td>Home</table>" + table.to_html(index=False)),
    "a.json": lambda table, path: table.to_json(path, orient="records"),
    "a.jsonl": lambda table, path: table.to_json(path, orient="records", lines=True),
    "nested.json": lambda table, path: path.write_text(json.dumps(nested(table))),
    "stacked.csv": lambda table, path: table.melt("Name", var_name="Leg", value_name="Time").to_csv(path, index=False),
    "camel.csv": lambda table, path: table.rename(columns=lambda name: name + "Time" * (name != "Name")).to_csv(path),
    "joined.csv": lambda table, path: table.rename(columns=lambda n: n.lower() + "time" * (n != "Name")).to_csv(path),
}


@pytest.mark.parametrize("name", SAVERS)
def test_other_formats_read_the_same(tmp_path, name):
    SAVERS[name](written(race()), tmp_path / name)
    frame = read_results(tmp_path / name, SPRINT)
    np.testing.assert_array_equal(frame[PARTS], race())
    assert frame["name"].tolist() == written(race())["Name"].tolist()


def test_a_header_in_two_merged_rows(read):
    top = '<tr><th rowspan="2">Name' + "".join(f'<th colspan="2">{leg}' for leg in ("Swim", "Bike", "Run"))
    rows = "".join(
        f"<tr><td>{row.Name}<td>1<td>{row.Swim}<td>2<td>{row.Bike}<td>3<td>{row.Run}"
        for row in written(race()).itertuples()
    )
    frame = read(f"<table>{top}<tr>{'<th>Rank<th>Time' * 3}{rows}</table>", name="page.htm")
    np.testing.assert_array_equal(frame[PARTS[:5:2]], race()[PARTS[:5:2]])


@pytest.mark.parametrize("form", [format_duration, "{:.0f}".format])
def test_with_no_header_the_first_row_is_a_result(read, form):
    text = written(race(), form).to_csv(index=False, header=False)
    frame = read(f"Bay Tri,,,,,,\n{text}", columns={"swim": "#2", "bike": "#4", "run": "#6"})
    np.testing.assert_array_equal(frame[PARTS[:5:2]], race()[PARTS[:5:2]])


def test_a_row_of_units_gives_the_units(read):
    header, rows = written(race(), lambda seconds: f"{seconds / 60:.4f}").to_csv(index=False).split("\n", 1)
    np.testing.assert_allclose(read(f"{header}\n{',min' * 6}\n{rows}", None)[PARTS], race(), atol=0.01)


def test_a_formula_with_no_stored_value_is_named(tmp_path, caplog):
    sheet = (book := openpyxl.Workbook()).active
    for row in [["Name", *HEADERS], *written(race()).to_numpy().tolist()]:
        sheet.append(row)
    sheet["G3"] = "=SUM(B3:F3)"
    book.save(file := tmp_path / "race.xlsx")
    assert len(read_results(file)) == 30
    assert "no stored value (1 in all: G3)" in caplog.text
    for row in range(2, 32):
        sheet[f"G{row}"] = f"=SUM(B{row}:F{row})"
    book.save(file)
    with pytest.raises(InputError, match="no stored value"):
        read_results(file)


def test_a_stray_cell_far_away_is_refused_before_the_sheet_is_held_in_memory(tmp_path):
    sheet = (book := openpyxl.Workbook()).active
    sheet["A1"], sheet["XFD1048576"] = "Swim", "x"
    book.save(file := tmp_path / "race.xlsx")
    with pytest.raises(InputError, match="over the limit"):
        read_results(file)


@pytest.mark.parametrize(
    ("encoding", "names"),
    [
        ("cp1250", ["Michał Wiśniewski", "Paweł Żak"]),
        ("cp1250", ["Anna Kamińska", "Jan Stępień"]),
        ("cp1252", ["Iñigo Muñoz", "José Peña"]),
        ("cp1252", ["Hélène Lebœuf", "Michèle Lefèvre"]),
        ("cp1252", ["João Simões", "Nicolò Cantù"]),
    ],
)
def test_windows_code_pages_are_told_apart_and_named(read, caplog, encoding, names):
    table = written(race()).assign(Name=[*names, *["Ann Smith"] * 28])
    with caplog.at_level("INFO", "fairjax"):
        assert read(table.to_csv(index=False).encode(encoding))["name"].tolist()[:2] == names
    assert f"to be in Windows-{encoding[2:]}" in caplog.text


def test_labels_that_differ_only_in_form_are_one():
    forms = ["Zoë Jr", unicodedata.normalize("NFD", "Zoë Jr"), "\uff3a\uff4fë Jr", "Zoë Jr.", "ZOË\u00a0JR", "Zoe Jr"]
    assert named.levels(pd.Series(named.labels(pd.Series(forms))), "runner")[0].tolist() == [1, 1, 1, 1, 1, 0]


def test_headers_rounded_to_miles_are_the_usual_mats():
    times = example_splits(20).filter(regex="km$")
    miles = times.rename(columns=lambda name: f"{float(name[:-2]) / 1.609344:.1f} mi")
    pd.testing.assert_frame_equal(read_results(miles), times)


@pytest.mark.parametrize("name", ["stacked.csv", "stacked.xlsx", "stacked.json"])
def test_a_running_race_with_a_row_for_each_split(tmp_path, name):
    truth = example_splits(30, stopped="4:00:00").drop(columns=["sex", "age"])
    rows = truth.melt("bib", var_name="Split", value_name="Time").dropna()
    rows = rows.assign(Time=rows["Time"].map(format_duration))
    if name.endswith("json"):
        rows.to_json(tmp_path / name, orient="records")
    else:
        (rows.to_csv if name.endswith("csv") else rows.to_excel)(tmp_path / name, index=False)
    np.testing.assert_array_equal(read_results(tmp_path / name).astype(float), truth)
