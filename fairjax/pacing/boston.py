"""The Boston Marathon's qualifying standards, the day on which it takes a runner's age, and its acceptance margins."""

import datetime
import re
from pathlib import Path

import numpy as np
import pandas as pd

from fairjax.errors import InputError

_YOUNGEST = (18, 35, 40, 45, 50, 55, 60, 65, 70, 75, 80)
# Men's standards in minutes, by the first year that they held. Those of everyone else are 30 minutes slower.
_MINUTES = {
    2014: (185, 190, 195, 205, 210, 220, 235, 250, 265, 280, 295),
    2020: (180, 185, 190, 200, 205, 215, 230, 245, 260, 275, 290),
    2026: (175, 180, 185, 195, 200, 210, 230, 245, 260, 275, 290),
}
# The seconds by which an entrant had to beat their standard to be accepted.
MARGINS_S = {2024: 5 * 60 + 29, 2025: 6 * 60 + 51, 2026: 4 * 60 + 34}


def year_of(name: object) -> int | None:
    """Return the year in a name such as `boston-2026`, or None for anything else."""
    if not (match := re.fullmatch(r"boston-(\d{4})", str(name).lower() if isinstance(name, str | Path) else "")):
        return None
    if (year := int(match[1])) < min(_MINUTES):
        raise InputError(f"Boston's standards are built in from {min(_MINUTES)} on. For {year}, give a file of them.")
    return year


def standards(year: int) -> pd.DataFrame:
    """Return the standards for that year's race, as the columns `sex`, `youngest`, `oldest` and `time_s`."""
    minutes = np.array(_MINUTES[max(first for first in _MINUTES if first <= year)], float)
    bands = {"youngest": np.array(_YOUNGEST, float), "oldest": np.append(np.array(_YOUNGEST[1:]) - 1, np.inf)}
    tables = [
        pd.DataFrame({"sex": sex, **bands, "time_s": 60 * (minutes + 30 * (sex != "M"))})
        for sex in ("MFX" if year >= 2020 else "MF")
    ]
    return pd.concat(tables, ignore_index=True)


def race_day(year: int) -> datetime.date:
    """Return the third Monday in April, except that the race of 2021 was put off to October."""
    if year == 2021:
        return datetime.date(2021, 10, 11)
    earliest = datetime.date(year, 4, 15)
    return earliest + datetime.timedelta(-earliest.weekday() % 7)


def qualifying_window(year: int) -> tuple[datetime.date, datetime.date]:
    """Return about the first and the last day on which a time can be run for that year's race."""
    return datetime.date(year - 2, 9, 1), datetime.date(year - 1, 9, 15)
