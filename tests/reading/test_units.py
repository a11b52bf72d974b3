import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax import InputError
from fairjax.reading import format_duration, parse_distance, parse_duration
from fairjax.reading.cells.units import written_seconds


@pytest.mark.parametrize(
    ("text", "km"),
    [
        ("750m", 0.75),
        (" 10 KM", 10),
        ("10k", 10),
        ("13.1mi", 21.0824064),
        ("1,5km", 1.5),
        ("1,500m", 1.5),
        ("440yd", 0.402336),
    ],
)
def test_distances(text, km):
    assert parse_distance(text) == pytest.approx(km)


@pytest.mark.parametrize("text", ["10", "km", "0km", "-5km", "10 furlongs", "nankm", "1e3m", ""])
def test_what_is_not_a_distance(text):
    with pytest.raises(InputError, match="not a distance"):
        parse_distance(text)


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("1:02:03,4", 3723.4),
        ("62:03", 3723),
        ("25:00:01", 90_001),
        ("1 days 01:00:01", 90_001),
        ("2h30", 9000),
        ("1.5h", 5400),
    ],
)
def test_written_times(text, seconds):
    assert written_seconds(text) == pytest.approx(seconds)


@pytest.mark.parametrize("text", ["3723", "1:61:00", "1:02:60", "1:2:3:4", "h", "1:04:58 PM", "-0:30:00"])
def test_what_is_not_a_time(text):
    assert written_seconds(text) is None


@pytest.mark.parametrize("value", ["2:30", "90", "0min"])
def test_an_ambiguous_or_empty_option_is_refused(value):
    with pytest.raises(InputError, match="not a duration"):
        parse_duration(value)


@given(st.integers(1, 400_000))
def test_every_way_to_write_a_time_reads_back(seconds):
    hour, minute, second = seconds // 3600, seconds // 60 % 60, seconds % 60
    forms = [
        format_duration(seconds),
        f"{hour:02}h{minute:02}'{second:02}",
        f"{hour}h {minute}m {second}s",
        f"{seconds} sec",
    ]
    assert [parse_duration(form) for form in forms] == [seconds] * 4
