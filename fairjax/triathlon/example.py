"""The example that ships in the package."""

from pathlib import Path

import pandas as pd

from fairjax.reading import read_results

EXAMPLE_PATH = Path(__file__).with_name("simulated_example.csv.gz")
EXAMPLE_NOTE = "the embedded example: not real results, but simulated from Tables 3.1 and 4.5 of Curtis (2004)"


def example_results() -> pd.DataFrame:
    """Return simulated results for 26,105 triathletes, as a table to try `fit` on.

    The races are those of Table 3.1 in the thesis of Curtis (2004), and the times are drawn from the estimates in its
    Table 4.5.
    """
    frame = read_results(EXAMPLE_PATH)
    frame.attrs["source"] = EXAMPLE_NOTE
    return frame
