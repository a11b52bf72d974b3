"""The real results in FAIRJAX_DATA, with each race's event."""

import re
from collections.abc import Callable
from typing import Any

import pandas as pd

import fairjax as fj
from experiments import real_data
from fairjax.reading.races import series_of
from fairjax.strings import TEXT

# What tells one running of an event from another in these races' names: years, days, heats and sexes.
_RUNNING = r"FTP.*|(19|20)\d\d|(?<=[a-z])1[78]$|_sat|_sun|-(wo)?men"


def real_results() -> pd.DataFrame:
    """All 265,016 rows, uncleaned."""
    frame = fj.read_results(real_data() / "triathlon" / "results.csv.gz")
    frame["event"] = frame["race"].str.replace(_RUNNING, "", regex=True)
    return frame


def ironman_results() -> pd.DataFrame:
    """All 1,922,748 starts in half and full Ironman races, uncleaned.

    `name` is the athlete's number, `field` is `elite` for professionals, and the distances are the nominal ones. Races
    are named as in `real_results`.
    """
    frame = fj.read_results(real_data() / "careers" / "ironman.parquet")
    bands = {18.0: "18-24"} | {float(age): f"{age}-{age + 4}" for age in range(25, 90, 5)}
    return frame.assign(
        race=_recoded(frame["race"], lambda race: f"ironman/{race}"),
        event=_recoded(frame["race"], lambda race: re.sub(_RUNNING, "", f"ironman/{race}")),
        series="ironman",
        year=_recoded(frame["race"], lambda race: int(race[-4:])),
        age_group=_recoded(frame["age_from"], bands.get),
        format=frame["format"].astype(TEXT),
        field=frame["field"].astype(TEXT),
        name=frame["name"].astype("Int32"),
    ).drop(columns=["age_from", "date"])


def all_results() -> pd.DataFrame:
    """Both files, with each race once. Only the Ironman races' athletes have a `name`."""
    ironman, others = ironman_results(), real_results()
    others = others[~others["race"].isin(ironman["race"].unique())]
    frame = pd.concat(
        [ironman, others.assign(series=series_of(others), year=others["year"].astype(int))], ignore_index=True
    )
    frame.attrs = {"source": "ironman.parquet, results.csv.gz"}
    return frame


def _recoded(cells: pd.Series, recode: Callable[[Any], Any]) -> pd.Series:
    """Apply a function once to each distinct cell."""
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    return pd.Series([*map(recode, distinct)]).take(codes).set_axis(cells.index)
