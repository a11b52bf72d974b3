"""A user's table of qualifying standards."""

import re
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import InputError
from fairjax.reading.cells import durations, people, vocabulary
from fairjax.reading.formats.header import Header
from fairjax.reading.hints import NO_HINTS
from fairjax.reading.sources import Source
from fairjax.reading.table import read_table, without_other_rows
from fairjax.reading.tables.columns import Column, meaning
from fairjax.strings import TEXT

_NEEDS = "needs the columns sex, age (a band such as 35-39 or 80+) and time (h:mm:ss, or time_s)."


def read_standards(source: Source) -> pd.DataFrame:
    """Read a table of sexes, age bands and times as `sex`, `youngest`, `oldest` and `time_s`. Any fault refuses it."""

    def find(row: Any) -> dict[str, Column]:
        words = [re.sub(r"standard|qualifying", "time", vocabulary.plain(str(cell)[:99])) for cell in row]
        meant = [meaning("age" if word in vocabulary.DIVISIONS | {"age band", "band"} else word) for word in words]
        found = {m.name: Column(i, str(row[i]), m.unit) for i, m in reversed(list(enumerate(meant))) if m}
        return found if found.keys() >= {"sex", "age", "total_s"} else {}

    table, faults = read_table(source, Header(lambda row: bool(find(row)), f"a table of standards {_NEEDS}"), NO_HINTS)
    name = faults.source
    if not (columns := find(list(table.columns))):
        raise InputError(f"{name} of standards {_NEEDS}")
    table = without_other_rows(table, columns["total_s"].position, faults)
    if table.empty:
        raise InputError(f"{name} has a header but no standards.")
    sex, age, time = ((table.iloc[:, columns[key].position], columns[key]) for key in ("sex", "age", "total_s"))
    sexes, seconds = people.sexes(table, [columns["sex"]])[0], durations.in_known_unit(*time, faults).values
    faults.note_cells(~pd.Series(sexes).isin(["M", "F", "X"]).to_numpy(), *sex, "write M, F or X.", fatal=True)
    faults.note_cells(~(seconds > 600), *time, "that is missing, or under ten minutes. Write h:mm:ss.", fatal=True)
    bands = age[0].astype(TEXT).str.extract(r"^\D*(\d{1,3})(?:\D+(\d{1,3})\D*|( *\+|\D*(?:over|older)))? *$")
    faults.note_cells(bands[0].isna().to_numpy(), *age, "write a band such as 35-39 or 80+.", fatal=True)
    youngest = bands[0].astype(float)
    oldest = bands[1].astype(float).fillna(youngest.where(bands[2].isna(), np.inf))
    standards = pd.DataFrame({"sex": sexes, "youngest": youngest, "oldest": oldest, "time_s": seconds})
    standards = standards.reset_index(drop=True)
    ordered = standards.sort_values(["sex", "youngest"])
    overlaps = ordered["youngest"] <= ordered.groupby("sex")["oldest"].shift()
    clash = (overlaps | (ordered["oldest"] < ordered["youngest"])).sort_index().to_numpy()
    faults.note_cells(clash, *age, "that band overlaps another, or runs backwards.", fatal=True)
    faults.check()
    return standards
