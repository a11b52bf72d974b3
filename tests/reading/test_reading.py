import csv
import gzip
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax import InputError, read_results
from fairjax.reading import limits, to_csv
from fairjax.strings import with_text

FILES = Path(__file__).parent / "files" / "legs"
OLYMPIC = {"swim": "1.5km", "bike": "40km", "run": "10km"}
PLAIN = (FILES / "plain.csv").read_text()
EXPECTED = pd.read_csv(FILES / "expected.csv")


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    def read(content, name="race.csv", distances=OLYMPIC):
        path = tmp_path_factory.getbasetemp() / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_results(path, distances)

    return read


def assert_expected(frame, columns=EXPECTED.columns):
    pd.testing.assert_frame_equal(frame[columns], with_text(EXPECTED[columns]), rtol=0, atol=0.5)


@pytest.mark.parametrize("file", sorted(FILES.iterdir()), ids=lambda file: file.name)
def test_exports_read_as_expected(file):
    frame = read_results(file, OLYMPIC)
    assert_expected(frame)
    assert frame[["swim_km", "bike_km", "run_km"]].drop_duplicates().to_numpy().tolist() == [[1.5, 40, 10]]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("no_header.tsv", "has no header.*Add a first row"),
        ("speeds.csv", "speeds or paces, not times. Export"),
        ("absent.csv", "No such file"),
    ],
)
def test_what_cannot_be_read_safely_is_refused_with_the_way_out(name, cause):
    with pytest.raises(InputError, match=cause):
        read_results(FILES.parent / "refused" / name)


@given(
    separator=st.sampled_from(",;\t|"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    ending=st.sampled_from(["\n", "\r\n", "\r"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    case=st.sampled_from([str, str.upper, str.lower]),
    order=st.permutations(range(10)),
    titled=st.booleans(),
    zipped=st.booleans(),
)
def test_any_resaving_reads_the_same(read, separator, encoding, ending, quoting, case, order, titled, zipped):
    header, *rows = (
        [row[i].replace("Athlete", "Zoë, Müller") for i in order] for row in csv.reader(io.StringIO(PLAIN))
    )
    lines = [["Swim, bike and run"], []] * titled + [list(map(case, header)), *rows[:5], [], *rows[5:]]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(lines)
    content = text.getvalue().encode(encoding)
    frame = read(gzip.compress(content), "race.csv.gz") if zipped else read(content)
    assert_expected(frame)
    assert frame.loc[0, ["bib", "name"]].tolist() == ["0100", "Zoë, Müller 1"]


def test_footers_and_totals_are_skipped_and_counted(read, caplog):
    assert_expected(read(PLAIN + "Average,,,00:28:00,,01:14:00,,00:50:00,02:40:00,\nTimed by the club\n"))
    assert "2 in all: row 32, 33" in caplog.text


def test_units_come_from_the_headers(read):
    frame = read(
        "Swim (min);Bike hours;run_s;Swim Distance;bike_mi;Run (m)\n25,5;1,25;2 400;1500m;25;10000\n", distances=None
    )
    assert frame.iloc[0].tolist() == ["finished", 1.5, pytest.approx(40.2336), 10, 1530, 4500, 2400]


def test_a_frame_reads_like_a_file_and_is_left_alone():
    given = EXPECTED.assign(run_s=pd.to_timedelta(EXPECTED["run_s"], unit="s"), swim_s=EXPECTED["swim_s"].fillna(0))
    before = given.copy()
    assert_expected(read_results(given.set_axis([7] * 30)))
    pd.testing.assert_frame_equal(given, before)


def test_tidy_output_reads_back_as_itself(read):
    frame = read((FILES / "short_clock.csv").read_text(encoding="utf-8-sig").replace("Gun Time", "Total"))
    assert frame.loc[0, "total_s"] == 7793
    pd.testing.assert_frame_equal(read(to_csv(frame), distances=None), frame)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda text: text.replace("Athlete 3,", '"Athlete 3,'), "unclosed quote"),
        (lambda text: text.replace("T1", "Swim Time"), "'Swim' and 'Swim Time' could both be swim_s"),
        (lambda text: text.replace("T2,Run,Total", "Total,Run,Other"), "add up to more than the total"),
        (lambda text: text.replace("Swim,T1,Bike", "Bike,T1,Swim"), "most bike times are impossible"),
        (lambda text: text.splitlines()[0], "no results"),
        (lambda text: "", "is empty"),
        (lambda text: 'swim_s,bike_s,run_s\n"1,507",3898,2246', "thousands or decimals"),
        (lambda text: "swim_s,bike_s,run_s\ninf,3898,2246", "too large"),
        (lambda text: "swim_s,bike_s,run_s,run_km\n1507,3898,2246,5", "its own run distances"),
        (lambda text: "swim_s,bike_s,run_s,run_km\n1507,3898,2246,-10", "cannot be negative"),
        (lambda text: "bike_s,run_s\n3898,2246", "no times for 'swim'"),
    ],
)
def test_bad_files_name_the_place_and_the_cause(read, change, cause):
    with pytest.raises(InputError, match=cause):
        read(change(PLAIN))


def test_a_truncated_archive_is_refused(read):
    with pytest.raises(InputError, match="Cannot read"):
        read(gzip.compress(PLAIN.encode())[:300], "race.csv.gz")


@pytest.mark.parametrize("limit", ["MAX_BYTES", "MAX_ROWS", "MAX_CELLS", "MAX_COLUMNS"])
def test_limits(read, monkeypatch, limit):
    monkeypatch.setattr(limits, limit, 9)
    with pytest.raises(InputError, match="over the limit"):
        read(gzip.compress(PLAIN.encode()), "race.csv.gz")


def test_text_stays_text_in_a_spreadsheet():
    frame = pd.DataFrame({"=head": ["=1+1", " @SUM(A1)", "-2+3", "+0:48", "Ann", None], "time": [-1.5, *[np.nan] * 5]})
    assert to_csv(frame).splitlines() == ["'=head,time", "'=1+1,-1.5", "' @SUM(A1),", "'-2+3,", "+0:48,", "Ann,", ","]
