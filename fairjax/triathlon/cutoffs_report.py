"""The table of `cutoffs.simulated` as plain data, and as text for a terminal or a page."""

import math
from typing import Any

import pandas as pd

from fairjax.reading import format_duration
from fairjax.report import plain
from fairjax.report.text import Heading, Table, span
from fairjax.triathlon.cutoffs import END, TOTAL

_TRANSITIONS = {
    "recorded": "Each athlete keeps their own transitions, which take {} together on average.",
    "given": "Transitions are taken to last {} together on average, as given.",
    "assumed": "Transitions are assumed to last {} together; give transitions=TIME among the cut-offs to change that.",
}


def to_dict(table: pd.DataFrame) -> dict[str, Any]:
    """Give the share that `missed` any limit, the transitions, and each row of the table under `times`."""
    times = {name: plain.with_intervals(row) for name, row in plain.rows(table).items()}
    about = {key: table.attrs[key] for key in ("transitions_s", "transitions")}
    return {"missed": dict(table.attrs["missed"]), **about, "times": times}


def in_words(table: pd.DataFrame, course: str) -> str:
    """Say in one sentence how many would miss the limits on a `course` such as `the fair course`."""
    median, limits = _missed(**table.attrs["missed"])
    doubt = "" if limits == "-" else f" ({limits})"
    return f"On {course}, {median} of today's finishers would miss a cut-off{doubt}."


def as_lines(table: pd.DataFrame, course: str) -> list[str]:
    """Write a section with its heading, for a terminal or a page's details. `course` is as for `in_words`."""
    limits = f"{100 * table.attrs['level']:g}% interval"
    lines = [["time", "limit", "over it", limits, "finishers' mean", "finishers' SD", limits]]
    for name, row in table.iterrows():
        missed = _missed(*(row[f"missed_{key}"] for key in plain.LIMITS))
        times = [
            *map(format_duration, row[["mean_s_median", "sd_s_median"]]),
            span(row["sd_s_lower"], row["sd_s_upper"]),
        ]
        lines.append([_label(name, table), format_duration(row["limit_s"]), *missed, *times])
    lines.append(["any limit", "-", *_missed(**table.attrs["missed"]), "-", "-", "-"])
    transitions = _TRANSITIONS[table.attrs["transitions"]].format(format_duration(table.attrs["transitions_s"]))
    meaning = f"Finishers are those who meet every limit. Times from the start include transitions. {transitions}"
    return [Heading(f"Cut-offs on {course}"), "", Table(lines), "", meaning]


def _missed(median: float, lower: float, upper: float) -> tuple[str, str]:
    return percent(median), "-" if percent(lower) == percent(upper) else f"{percent(lower)} to {percent(upper)}"


def _label(name: str, table: pd.DataFrame) -> str:
    if name.endswith(END) and name.removesuffix(END) in table.index:
        return f"start to end of {name.removesuffix(END)}"
    return "start to finish" if name == TOTAL else f"{name} alone"


def percent(share: float) -> str:
    """Write a share, with a decimal where rounding would hide a few athletes."""
    return "-" if math.isnan(share) else f"{share:.1%}" if 0 < share < 0.095 or 0.99 < share < 1 else f"{share:.0%}"
