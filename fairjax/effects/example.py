"""The example that ships in the package."""

from pathlib import Path

import pandas as pd

EXAMPLE_PATH = Path(__file__).with_name("simulated_example.csv.gz")
EXAMPLE_NOTE = "the embedded example (simulated, not real results)"
EXAMPLE_COLUMNS = {"time": "time", "treatment": "shoe", "athlete": "athlete", "course": "course", "race": "year"}


def example_results() -> pd.DataFrame:
    """Return 1,200 simulated marathon results, in which a shoe takes 3 minutes off men's times and 2 off women's."""
    frame = pd.read_csv(EXAMPLE_PATH)
    frame.attrs["source"] = EXAMPLE_NOTE
    return frame
