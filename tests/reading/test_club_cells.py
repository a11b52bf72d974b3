"""Dates within names, and a club's categories."""

import numpy as np
import pytest

from fairjax.reading.cells import dates, people
from fairjax.reading.formats import text


@pytest.mark.parametrize(
    ("name", "rest", "date", "year"),
    [
        ("2024_03_01_park", "park", "2024-03-01", 2024.16),
        ("park20240301", "park", "2024-03-01", 2024.16),
        ("Park (3rd April 2024)", "Park", "2024-04-03", 2024.25),
        ("April 3, 2024 Park 10k", "Park 10k", "2024-04-03", 2024.25),
        ("Park 03.04.24", "Park", "2024-04-03", 2024.25),
        ("Park 13 04 2024", "Park", "2024-04-13", 2024.28),
        ("Park Apr 2024", "Park", "", 2024.29),
        ("Park 03-04-2024", "Park", "", 2024.5),
        ("May Day Marathon 5 2023", "May Day Marathon 5", "", 2023.5),
        ("valley_2022_50K", "valley_50K", "", 2022.5),
        ("Cross country 2023-24", "Cross country", "", 2023.5),
        ("Track 2000m", "Track 2000m", "", np.nan),
        ("club_2023_2026", "club", "", np.nan),
    ],
)
def test_a_date_within_a_name(name, rest, date, year):
    found, typed = dates.split_name(name)
    assert (found, *dates.when(typed, None)) == (rest, pytest.approx(year, abs=0.01, nan_ok=True), date)


@pytest.mark.parametrize(
    ("cell", "expected"),
    [
        ("MV40", ("M", 40, np.nan)),
        ("LV45", ("F", 45, np.nan)),
        ("F35-39", ("F", 35, 40)),
        ("M4049", ("M", 40, 50)),
        ("U16", ("", 12, 16)),
        ("SM", ("M", 18, 40)),
        ("M1F", ("F", np.nan, np.nan)),
        ("Open", ("", np.nan, np.nan)),
        ("1/45", ("", np.nan, np.nan)),
        ("10K", ("", np.nan, np.nan)),
    ],
)
def test_categories(cell, expected):
    np.testing.assert_equal(people.category(cell), expected)


def test_a_short_file_in_utf_8_is_not_taken_for_a_code_page(tmp_path):
    content = (
        "runner,race,date,distance_km,climb_m,sex,age,club,time\n"
        "居巾镜瘪居巾镜瘪,Park,2024-03-14,5.2,1200,F,41,North AC,0:25:10\n"
        "Bob O'Baker,Park,2024-03-14,5.2,1200,M,52,South AC,0:26:11\n"
        "Cat Cole,Park,2024-03-14,5.2,1200,F,33,North AC,0:27:12\n"
        "Dan Dale,Park,2024-03-14,5.2,1200,M,28,South AC,0:22:13\n"
        "居巾镜瘪居巾镜瘪,Hill,2024-05-02,12.5,1450,F,41,North AC,1:25:10\n"
        "Bob O'Baker,Hill,2024-05-02,12.5,1450,M,52,South AC,1:16:21\n"
    )
    (tmp_path / "club.csv").write_text(content, "utf-8")
    assert text.read(tmp_path / "club.csv", None) == content
