import numpy as np
import pandas as pd
import pytest

from fairjax import InputError, read_results
from fairjax.reading import screen, subsets

SOUND = {
    "status": "finished",
    "swim_km": 1.5,
    "bike_km": 40,
    "run_km": 10,
    "swim_s": 1800,
    "bike_s": 4500,
    "run_s": 3000,
}
SLOW = {"swim_s": 5400, "bike_s": 12_000, "run_s": 9000}
FAULTS = {
    "did not finish": {"status": "DQ", "run_s": np.nan},
    "missing a leg's time": {"swim_s": 0},
    "missing a leg's distance": {"run_km": np.nan},
    "a negative time": {"bike_s": -20},
    "an impossible swim speed": {"swim_s": 300},
    "an impossible run speed": {"run_s": 35_043},
    "legs adding up to more than the total": {"total_s": 8000},
}


@pytest.fixture
def frame():
    return read_results(
        pd.DataFrame([SOUND | {"total_s": 9400}] * 3 + [SOUND | row for row in (SLOW, *FAULTS.values())])
    )


def test_each_row_counts_once_and_a_slow_athlete_stays(frame, caplog):
    keep, counts = screen(frame)
    assert keep.tolist() == [True] * 4 + [False] * 7
    assert counts == dict.fromkeys(FAULTS, 1)
    assert "Set aside 7 of 11 rows" in caplog.text


def test_without_screening_only_unusable_rows_go(frame):
    keep, counts = screen(frame, plausibility=False)
    assert (keep.sum(), list(counts)) == (7, list(FAULTS)[:4])


def test_what_cannot_be_screened_is_an_error(frame):
    with pytest.raises(InputError, match="most run times are impossible"):
        screen(frame.assign(run_s=frame["run_s"] / 60))
    with pytest.raises(InputError, match="No row is usable"):
        screen(frame.assign(status="dnf"))
    with pytest.raises(InputError, match="no distance for bike"):
        screen(frame.drop(columns="bike_km"))


@pytest.mark.parametrize("header", ["Division", "age_group"])
def test_an_age_group_joins_the_bands_of_a_division(header):
    table = pd.DataFrame({header: ["F35-39", "F40-44", "M45-49", "FPRO", None, "M70+"]})

    def chosen(ages):
        return np.flatnonzero(subsets.matches(table, {"age_group": ages})).tolist()

    assert (chosen("40-49"), chosen("45+"), chosen(["35-39,45-49", "35-39", "45-49"])) == ([1, 2], [2, 5], [0, 2])
    for ages, message in [("42-49", "only part"), ("70-74", "only part"), ("20-29", "No row"), ("old", "'old'")]:
        with pytest.raises(InputError, match=message):
            chosen(ages)


def test_an_age_group_is_found_from_ages():
    table = pd.DataFrame({"Age": [39, 40, 49, None]})
    assert subsets.matches(table, {"age_group": "40-49"}).tolist() == [False, True, True, False]
