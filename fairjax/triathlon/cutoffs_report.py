"""The table of `cutoffs.simulated` as plain data, and as text for a terminal or a page."""

import math
from typing import Any

import pandas as pd

from fairjax.reading import format_duration
from fairjax.report import plain
from fairjax.report.text import Folded, Heading, Table, span
from fairjax.triathlon.cutoffs import END, TOTAL

_TRANSITIONS = {
    "recorded": "Each athlete keeps their own transitions, which take {} together on average.",
    "given": "Transitions are taken to last {} together on average, as given.",
    "assumed": "Transitions are assumed to last {} together; give transitions=TIME among the cut-offs to change that.",
}
_RECORDED = " An audit of results uses the transitions that they record."
_SIMULATED = " The athletes are simulated, which can put the shares off by a further two or three points."


def to_dict(table: pd.DataFrame) -> dict[str, Any]:
    """Give the share that `missed` any limit, the transitions, and each row of the table under `times`."""
    times = {name: plain.with_intervals(row) for name, row in plain.rows(table).items()}
    about = {key: table.attrs[key] for key in ("transitions_s", "transitions")}
    return {"missed": dict(table.attrs["missed"]), **about, "simulated": "simulated" in table.attrs, "times": times}


def in_words(table: pd.DataFrame, course: str, who: str) -> str:
    """Say how many of `who`, such as `the field`, would miss the limits on a `course` such as `the fair course`."""
    median, limits = _missed(**table.attrs["missed"])
    doubt = "" if limits == "-" else f" ({limits})"
    text, missed = f"On {course}, {median} of {who} would miss a cut-off{doubt}.", table["missed_median"].dropna()
    if len(missed) < 2 or not missed.max() > 0:
        return text
    name = str(missed.idxmax())
    label = _label(name, table)
    limit = f"{format_duration(table['limit_s'][name])} {'from' if label.startswith('start to') else 'for the'} {label}"
    return f"{text} The hardest limit is {limit}, which {percent(missed.max())} would miss."


def as_lines(table: pd.DataFrame, course: str) -> list[str]:
    """Write a section with its heading, for a terminal or a page's details. `course` is as for `in_words`."""
    limits = f"{100 * table.attrs['level']:g}% interval"
    lines = [["time", "limit", "over it", limits]]
    for name, row in table.dropna(subset="limit_s").iterrows():
        missed = _missed(*(row[f"missed_{key}"] for key in plain.LIMITS))
        lines.append([_label(name, table), format_duration(row["limit_s"]), *missed])
    if len(lines) > 2:
        lines.append(["any limit", "-", *_missed(**table.attrs["missed"])])
    meaning = _transitions(table) + _SIMULATED * ("simulated" in table.attrs)
    return [Heading(f"Cut-offs on {course}"), "", Table(lines), "", meaning, _finishers(table, limits)]


def _transitions(table: pd.DataFrame) -> str:
    if not (seconds := round(table.attrs["transitions_s"])):
        return "No time is added for transitions."
    which = _TRANSITIONS[table.attrs["transitions"]].format(format_duration(seconds))
    which += _RECORDED * (table.attrs["transitions"] == "assumed" and "simulated" in table.attrs)
    return f"Times from the start include transitions. {which}"


def _finishers(table: pd.DataFrame, limits: str) -> str:
    """Tabulate the times of those who meet every limit. A page folds them away, so that it shows one SD a leg."""
    if table["sd_s_median"].isna().all():
        return "Too few would meet every limit to give their times."
    lines = [["those who meet every limit", "mean time", "SD", limits]]
    for name, row in table.iterrows():
        times = map(format_duration, row[["mean_s_median", "sd_s_median"]])
        lines.append([_label(name, table), *times, span(row["sd_s_lower"], row["sd_s_upper"])])
    return Folded("The times of those who would finish", ["", Table(lines)])


def _missed(median: float, lower: float, upper: float) -> tuple[str, str]:
    return percent(median), "-" if percent(lower) == percent(upper) else f"{percent(lower)} to {percent(upper)}"


def _label(name: str, table: pd.DataFrame) -> str:
    if name.endswith(END) and name.removesuffix(END) in table.index:
        return f"start to end of {name.removesuffix(END).replace('_', ' ')}"
    return "start to finish" if name == TOTAL else f"{name.replace('_', ' ')} alone"


def percent(share: float) -> str:
    """Write a share, with a decimal where rounding would hide a few athletes."""
    return "-" if math.isnan(share) else f"{share:.1%}" if 0 < share < 0.095 or 0.99 < share < 1 else f"{share:.0%}"
