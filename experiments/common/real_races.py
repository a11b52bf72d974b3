"""The real results in FAIRJAX_DATA, with each race's event."""

import pandas as pd

import fairjax as fj
from experiments import real_data

# What tells one running of an event from another in these races' names: years, days, heats and sexes.
_RUNNING = r"FTP.*|(19|20)\d\d|(?<=[a-z])1[78]$|_sat|_sun|-(wo)?men"


def real_results() -> pd.DataFrame:
    """All 265,016 rows, uncleaned."""
    frame = fj.read_results(real_data() / "triathlon" / "results.csv.gz")
    frame["event"] = frame["race"].str.replace(_RUNNING, "", regex=True)
    return frame
