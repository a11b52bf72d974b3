"""The parsers of times and headers, on arbitrary text and on what fuzzing has found."""

import contextlib

import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from fairjax import InputError, read_results
from fairjax.reading.cells import durations
from fairjax.reading.faults import Faults
from fairjax.reading.tables import checkpoints
from fairjax.reading.tables.columns import Column, meaning
from fairjax.strings import TEXT


def joined(*pieces):
    return st.lists(st.sampled_from(pieces), min_size=1, max_size=7).map("".join)


@settings(max_examples=300)
@given(joined(*"0159:.,h'm -", "00", "59", "60", "PT", "\u0663", "\n"))
@example("1:02:03,4")
def test_a_column_is_parsed_as_its_cells_would_be(text):
    def outcome(parse):
        with contextlib.suppress(InputError):
            return parse()

    faults = Faults("file")
    alone = outcome(lambda: durations._parse_cell(text, 1.0)[0] or float("nan"))
    found = outcome(lambda: durations.parse(pd.Series([text], dtype=TEXT), Column(0, "x", 1.0), faults).values[0])
    found = None if faults.is_fatal(0) else found
    assert found == (pytest.approx(alone, nan_ok=True) if alone and not abs(alone) > 1e9 else None)


@settings(max_examples=300)
@given(joined("swim", "km", "K", "mi", "half", "time", "(", " ", "/", "5", "0", "21,1", "pace", "s", "\u00b2"))
def test_any_header_has_a_sound_meaning_or_none(header):
    mat, meant = checkpoints.mat(header), meaning(header)
    assert mat is None or mat.km in (0, checkpoints.HALFWAY) or mat.km >= 0.2
    assert meant is None or meant.name.endswith(("_s", "_km"))


@pytest.mark.parametrize(
    ("header", "km"),
    [
        ("5K", 5),
        ("KM 21,1", 21.1),
        ("5-10 km", 10),
        ("Mile 20", 32.18688),
        ("5K pace", None),
        ("min/km", None),
        ("40M", None),
    ],
)
def test_checkpoint_headers(header, km):
    assert (checkpoints.mat(header) or [None])[0] == km


def test_letters_alone_are_not_a_time_of_zero():
    with pytest.raises(InputError, match="holds 'PT'"):
        read_results(pd.DataFrame({"Swim": ["PT", "PT"], "Bike": ["PT1H10M", "PT1H20M"]}))


def test_a_negative_finish_is_refused_without_a_warning():
    with pytest.raises(InputError, match="do not follow from the splits"):
        read_results(pd.DataFrame({"Half": ["1:40:00", "1:50:00"], "Finish": [-1.5, -2.5]}))
