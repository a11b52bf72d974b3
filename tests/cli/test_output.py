"""What leaves the process: CSV for spreadsheets, failed writes, locales and paths."""

import codecs
import csv
import io
import os
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import fairjax as fj
from fairjax.cli.reporting import without_folders
from fairjax.reading import format_duration, to_csv
from fairjax.strings import TEXT

COMMAND = [sys.executable, "-m", "fairjax"]
# The command in a process that may write only five bytes to a file.
LIMITED = "import resource as r; r.setrlimit(r.RLIMIT_FSIZE, (5, 5)); from fairjax.cli import main; main()"


@pytest.fixture
def race(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fj.pacing.example_splits(2000, stopped="4:00:00").assign(name="Zoë").to_csv("race.csv", index=False)


@given(st.text('a1;,\t\r\n "=+-@\uff1d\uff0b\uff0d\uff20', max_size=8), st.sampled_from([TEXT, object]))
def test_no_text_becomes_a_formula_under_any_separator(text, dtype):
    written = to_csv(pd.DataFrame({"first": 1, "text": pd.Series([f"{text}A1"], dtype=dtype)}))
    assert list(csv.reader(io.StringIO(written, newline="")))[1][1].replace("'", "") == f"{text}A1"
    for separator in ",;\t":
        cells = [cell for row in csv.reader(io.StringIO(written, newline=""), delimiter=separator) for cell in row]
        assert not any(cell.lstrip().startswith(tuple("=+-@\uff1d\uff0b\uff0d\uff20")) for cell in cells)


def test_files_open_in_excel_and_pipes_get_plain_text(race):
    with Path("out.csv").open("wb") as file:
        subprocess.run([*COMMAND, "read", "race.csv"], stdout=file, check=True)
    piped = subprocess.run([*COMMAND, "read", "race.csv"], capture_output=True, check=True).stdout
    assert Path("out.csv").read_bytes() == codecs.BOM_UTF8 + piped


def test_tables_for_people_have_clock_times(run, race):
    table = pd.read_csv(io.StringIO(run("project race.csv --method constant-pace")[1]))
    assert table["finish_hms"].tolist() == table["finish_s"].map(format_duration).tolist()
    sheet = pd.read_csv(io.StringIO(run("handicap --model published --show sheet")[1]))
    assert sheet["Race 1 (h:mm:ss)"].tolist() == sheet["Race 1"].map(format_duration).tolist()


@pytest.mark.parametrize("unbuffered", ["", "1"])
@pytest.mark.parametrize("arguments", [["read", "race.csv"], ["--version"]])
def test_a_failed_write_is_an_error(race, unbuffered, arguments):
    pytest.importorskip("resource")
    with Path("out.csv").open("wb") as file:
        done = subprocess.run(
            [sys.executable, "-c", LIMITED, *arguments],
            stdout=file,
            stderr=subprocess.PIPE,
            text=True,
            env=os.environ | {"PYTHONUNBUFFERED": unbuffered, "PYTHONDONTWRITEBYTECODE": "1"},
        )
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Error: Cannot write to standard output")
    assert "Traceback" not in done.stderr


def test_an_ascii_locale_writes_a_report(race):
    Path("race.csv").rename("Łódź.csv")
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    arguments = ["project", "Łódź.csv", "--history", "Łódź.csv", "--method", "linear", "--report", "page.html"]
    done = subprocess.run([*COMMAND, *arguments], env=ascii_only, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert "Łódź.csv" in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "typed", ["C:/Users/ann/race.csv", r"C:\Users\ann\race.csv", "--history=C:/Users/ann/race.csv"]
)
def test_windows_folders_stay_out_of_a_report(typed):
    text = rf"C:\Users\ann\race.csv: 30 rows; fairjax project {typed} --column sex=M/F"
    assert "ann" not in without_folders(text, [typed, "sex=M/F"])
    assert without_folders(text, [typed, "sex=M/F"]).endswith("race.csv --column sex=M/F")


def test_a_file_name_that_the_locale_cannot_decode_is_drawn():
    from fairjax.report import style

    figure, _ = style.grid(1, 1, "from Zo\udcc3\udcab.csv and caf\udce9.csv", "Heading")
    figure.savefig(io.BytesIO())
    assert figure.get_supxlabel() == "from Zoë.csv and caf\ufffd.csv"
