import numpy as np
import pandas as pd
import pytest

from fairjax import InputError, read_results
from fairjax.reading import screen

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
