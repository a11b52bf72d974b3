"""Qualifying standards: each runner's, and how many meet theirs."""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.results import cells, durations, people, vocabulary
from fairjax.results.columns import Column, meaning
from fairjax.results.header import Header
from fairjax.results.hints import NO_HINTS
from fairjax.results.splits import Splits
from fairjax.results.table import Source, read_table, without_other_rows

BOSTON_2014 = "boston-2014"
_MARGINS_MIN = (1, 2, 5, 10, 20)
_NEEDS = "needs the columns sex, age (a band such as 35-39 or 80+) and time (h:mm:ss, or time_s)."


def read_standards(source: Source) -> pd.DataFrame:
    """A table of sexes, age bands and times as `sex`, `youngest`, `oldest` and `time_s`. `boston-2014` is built in."""
    if isinstance(source, str | Path) and str(source) == BOSTON_2014:
        source = Path(__file__).with_name("boston_2014_standards.csv")

    def find(row: Any) -> dict[str, Column]:
        words = [re.sub(r"standard|qualifying", "time", vocabulary.plain(str(cell)[:99])) for cell in row]
        meant = [meaning("age" if word in vocabulary.DIVISIONS | {"age band", "band"} else word) for word in words]
        found = {m.name: Column(i, str(row[i]), m.unit) for i, m in reversed(list(enumerate(meant))) if m}
        return found if found.keys() >= {"sex", "age", "total_s"} else {}

    table, name = read_table(source, Header(lambda row: bool(find(row)), f"a table of standards {_NEEDS}"), NO_HINTS)
    if not (columns := find(list(table.columns))):
        raise InputError(f"{name} of standards {_NEEDS}")
    table = without_other_rows(table, columns["total_s"].position, name)
    if table.empty:
        raise InputError(f"{name} has a header but no standards.")
    sex, age, time = ((table.iloc[:, columns[key].position], columns[key], name) for key in ("sex", "age", "total_s"))
    sexes, seconds = people.sexes(table, [columns["sex"]])[0], durations.seconds(*time)
    cells.refuse(~pd.Series(sexes, range(len(table))).isin(["M", "F", "X"]).to_numpy(), *sex, "write M, F or X.")
    cells.refuse(~(seconds > 600), *time, "that is missing, or under ten minutes. Write h:mm:ss.")
    bands = age[0].astype(str).str.extract(r"^\D*(\d{1,3})(?:\D+(\d{1,3})\D*|( *\+|\D*(?:over|older)))? *$")
    cells.refuse(bands[0].isna().to_numpy(), *age, "write a band such as 35-39 or 80+.")
    youngest = bands[0].astype(float)
    oldest = bands[1].astype(float).fillna(youngest.where(bands[2].isna(), np.inf))
    standards = pd.DataFrame({"sex": sexes, "youngest": youngest, "oldest": oldest, "time_s": seconds})
    ordered = standards.reset_index(drop=True).sort_values(["sex", "youngest"])
    clash = (ordered["youngest"] <= ordered.groupby("sex")["oldest"].shift()) | (
        ordered["oldest"] < ordered["youngest"]
    )
    cells.refuse(clash.sort_index().to_numpy(), *age, "that band overlaps another, or runs backwards.")
    return standards.reset_index(drop=True)


def assign(standards: pd.DataFrame, splits: Splits) -> tuple[Any, Floats]:
    """Each runner's group and its standard. One whose age band spans two groups has none."""
    if splits.sex is None or splits.ages is None:
        raise InputError(f"{splits.source} needs columns for sex and age, to look up the standards. See --column.")
    group, (least, most) = np.full(len(splits.table), -1), np.floor(splits.ages)
    sexes, labels = {sex: np.asarray(splits.sex == sex) for sex in standards["sex"].unique()}, []
    for index, (sex, youngest, oldest, _) in enumerate(standards.itertuples(index=False)):
        group[sexes[sex] & (least >= youngest) & (most <= oldest)] = index
        labels.append(f"{sex} {youngest:g}" + ("+" if np.isinf(oldest) else f"-{oldest:g}"))
    return pd.Categorical.from_codes(group, labels), np.append(standards["time_s"], np.nan)[group]


def count_qualifiers(projected: pd.DataFrame) -> pd.DataFrame:
    """For each group of a table projected with `standards`: finishers who qualified, and projected runners who would.

    `expected` adds up the projected runners' chances. `by_N_min` counts those projected to have N minutes to spare.
    """
    if "margin_s" not in projected:
        raise InputError("Project with standards= first.")
    ahead, margin = projected["projected"], projected["margin_s"]
    counts = {"finishers": ~ahead & margin.notna(), "qualified": ~ahead & (projected["p_qualify"] == 1)}
    counts |= {
        "projected": ahead,
        "would_qualify": ahead & (margin >= 0),
        "expected": projected["p_qualify"].where(ahead),
    }
    counts |= {f"by_{minutes}_min": ahead & (margin >= 60 * minutes) for minutes in _MARGINS_MIN}
    table = pd.DataFrame(counts).groupby(projected["standard"], observed=False).sum().rename(index=str)
    table = pd.concat([table.set_axis(table.index.astype(str)), table.agg(["sum"]).rename({"sum": "all"})]).rename_axis(
        "standard"
    )
    return table if projected["p_qualify"][ahead].notna().any() else table.drop(columns="expected")
