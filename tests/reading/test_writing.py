import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax.reading import format_duration, to_csv
from fairjax.reading.writing import _cell, with_clock_times
from fairjax.strings import TEXT


def cell_by_cell(frame):
    columns = [["" if pd.isna(value) else _cell(value) for value in cells.tolist()] for _, cells in frame.items()]
    return "".join(",".join(row) + "\n" for row in [map(_cell, frame.columns), *zip(*columns, strict=True)])


@given(st.lists(st.none() | st.text('a1é,;"=+-@:. \t\r\n\u3000\u00a0\uff1d\uff20', max_size=5), min_size=20))
def test_text_is_written_as_it_is_cell_by_cell(texts):
    frame = pd.DataFrame({kind: pd.Series(texts, dtype=kind) for kind in (TEXT, "object", "category")})
    for part in (frame, frame[7:9], pd.concat([frame[3:], frame[:3]])):
        assert to_csv(part) == cell_by_cell(part)


@pytest.mark.parametrize("kind", ["float64", "float32", "Float64"])
def test_numbers_are_written_to_ten_digits(kind):
    rng = np.random.default_rng(0)
    digits = rng.integers(-(10**12), 10**12, 3000) // 10 ** rng.integers(0, 12, 3000)
    values = np.r_[digits / 10.0 ** rng.integers(0, 17, 3000), 10.0 ** np.arange(-8, 22), np.nan, np.inf, -np.inf]
    frame = pd.DataFrame({"x": pd.Series(values).astype(kind)})
    assert to_csv(frame) == cell_by_cell(frame)


def test_other_kinds_of_column():
    frame = pd.DataFrame(
        {"=n": pd.array([-1, None], "Int64"), "yes": [True, False], "mixed": ["=1+1", 2.5], "file": ["\udce9", None]},
        dtype=object,
    ).astype({"=n": "Int64", "yes": bool})
    assert to_csv(frame) == "'=n,yes,mixed,file\n-1,True,'=1+1,\udce9\n,False,2.5,\n"
    assert to_csv(frame[:0]) == "'=n,yes,mixed,file\n"


def test_clock_times():
    seconds = [0.4, -0.4, 59.5, 3599.6, 360_061.2, -5, np.inf, 1e20]
    clocks = with_clock_times(pd.DataFrame({"s": [*seconds, np.nan]}), {"s": "hms"})["hms"]
    assert clocks[:-1].tolist() == [format_duration(round(each, 0)) for each in seconds]
    assert pd.isna(clocks.iloc[-1])


def test_rows_are_written_alike_in_any_number_of_pieces(monkeypatch):
    names = pd.array(["a", "b,c", None, "=1+1", "d", "-e", 'f"'], TEXT)
    frame = pd.DataFrame({"name": names, "bib": range(7), "time_s": [1.5, np.nan, 3, 1e-9, 5, 6, 7]})
    whole = to_csv(frame)
    monkeypatch.setattr("fairjax.reading.writing._ROWS", 2)
    assert to_csv(frame) == whole
    assert len(whole.splitlines()) == 8
