"""A club's handicaps as plain data and as a page."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import pandas as pd

from fairjax.arrays import Integers
from fairjax.reading import format_duration
from fairjax.report import advice, plain
from fairjax.report.page import Page
from fairjax.report.protocols import Posterior
from fairjax.report.text import Heading, Table, listed, span, worst_parameters

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_MOST_ROWS = 300


class Answer(NamedTuple):
    """The tables of `races`, `runners` and any `start_list`, with intervals at this `level`, and the `cautions`."""

    races: pd.DataFrame
    runners: pd.DataFrame
    starts: pd.DataFrame | None
    level: float
    cautions: Sequence[str]


def unlinked(names: Sequence[str], group: Integers) -> list[str]:
    """Return a caution if the races with these names are in more than one `group` [race]."""
    if not group.any():
        return []
    groups = pd.Series(names).groupby(group).agg(list)
    some = (", ".join(races[:4]) + f" and {len(races) - 4:,} more" * (len(races) > 4) for races in groups[:6])
    return [
        f"The races fall into {len(groups):,} groups that share no runner, and are not compared: {'; '.join(some)}."
    ]


def to_dict(fit: Posterior, answer: Answer) -> dict[str, Any]:
    """Give the fit's `answer`, its parameters and its checks as plain data."""
    return {
        "model": fit.spec["model"],
        "description": fit.describe(),
        "level": answer.level,
        "races": plain.records(answer.races),
        "runners": plain.records(answer.runners),
        "start_list": None if answer.starts is None else plain.records(answer.starts),
        "cautions": list(answer.cautions),
        "parameters": plain.rows(fit.summary(answer.level)),
        "converged": fit.converged,
        "verdict": fit.verdict(),
        "problems": fit.problems,
        "rows": copy.deepcopy(fit.spec["rows"]),
        "seed": fit.seed,
    }


def failed_page(fit: Posterior, level: float) -> Page:
    """Lay out the checks of a fit that did not converge."""
    return Page("Club handicaps", ["There is no answer.", fit.verdict()], checks=_checks(fit, level), failed=True)


def page(fit: Posterior, answer: Answer, difficulties: Figure, residuals: Figure) -> Page:
    """Lay out any start list, the figures of `plot_races` and `plot_checks`, and then the races and the runners."""
    races, runners, starts, level, cautions = answer
    main = races[races["group"] == 1].sort_values("difficulty")
    (_, quickest), (_, slowest) = main.iloc[[0, -1]].iterrows()
    words = [
        f"The average runner takes from {format_duration(quickest['average_runner_s'])} in {quickest['race']} to "
        f"{format_duration(slowest['average_runner_s'])} in {slowest['race']}.",
        f"Each of the {len(runners):,} runners has an expected time in each race, whether they ran it or not.",
    ]
    limits, grouped = f"{level:.0%} range", races["group"].max() > 1
    lead, details = ([], []) if starts is None else _start_list(starts, limits)
    figures = {
        "How long each race takes, against the typical one.": difficulties,
        "Every result against the model's time for it.": residuals,
    }
    lists = [*_races(races, limits, grouped), *_runners(runners, limits, grouped)]
    return Page("Club handicaps", [*lead, *words, *cautions], details, figures, _checks(fit, level), lists=lists)


def predictions(table: pd.DataFrame, level: float) -> list[str]:
    """Lay out a table from `HandicapFit.predict` for entries, whose intervals are at this `level`."""
    lines = [["runner", "race", "expected time", f"{level:.0%} range", "with the course and weather", "note"]]
    for row in table.dropna(subset="predicted_s").itertuples():
        ranges = span(row.lower_s, row.upper_s), span(row.overall_lower_s, row.overall_upper_s)
        lines.append([row.runner, row.race, format_duration(row.predicted_s), *ranges, row.note])
    others = table["runner"][table["predicted_s"].isna()].tolist()
    return [Heading("The entries"), Table(lines), *[f"There is no time for {listed(others or [''])}."] * bool(others)]


def backtest(table: pd.DataFrame) -> list[str]:
    """Lay out a table from `HandicapFit.backtest`."""
    lines = [[row.method, f"{row.error_percent:.2f}%", format_duration(row.error_s)] for row in table.itertuples()]
    scored = f"Each of {table['results'][0]:,} results was predicted from earlier races alone."
    return [Heading("The backtest"), scored, Table([["method", "mean error", "in time"], *lines])]


def _checks(fit: Posterior, level: float) -> list[str]:
    assumption = "Each runner is taken to be equally good in every year."
    if "sd_slow" in fit.summary(level).index:
        assumption = "Form is taken to drift, and a very slow run to say little of it."
    return [fit.describe(), fit.verdict(), assumption, *(worst_parameters(fit.summary(level)) if fit.sampled else [])]


def _start_list(starts: pd.DataFrame, limits: str) -> tuple[list[str], list[str]]:
    """A sentence on the start list, and then the list with its notes."""
    placed = starts.dropna(subset="start_s")
    finish = (placed["start_s"] + placed["predicted_s"]).median()
    lead = (
        f"For {starts.attrs.get('race', 'the next race')}, "
        f"the {len(placed):,} runners start over {format_duration(placed['start_s'].max())}, slowest first, "
        f"and should all finish about {format_duration(finish)} after the first leaves."
    )
    lines = [["runner", "start", "expected time", limits, "chance of winning", "races run"]]
    for row in placed.itertuples():
        times = map(format_duration, (row.start_s, row.predicted_s))
        lines.append([row.runner, *times, span(row.lower_s, row.upper_s), f"{row.p_win:.1%}", str(row.races)])
    noted = starts[starts["note"] != ""].groupby("note")["runner"]
    notes = [f"{listed(list(names))}: {note}{'.' * (note[-1] != '?')}" for note, names in noted]
    return [lead], [Heading("The start list"), Table(lines), *notes]


def _races(races: pd.DataFrame, limits: str, grouped: bool) -> list[str]:
    lines = [["race", "runners", "average runner", "difficulty", limits]]
    for row in races.sort_values(["group", "difficulty"]).itertuples():
        interval = f"{row.lower:.3f} to {row.upper:.3f}".replace("nan to nan", "-")
        cells = [f"{row.runners:,}", format_duration(row.average_runner_s), f"{row.difficulty:.3f}", interval]
        lines.append([f"{row.race} (group {row.group})" if grouped else row.race, *cells])
    meaning = "A difficulty of 1.1 means a time 10% longer than in the typical race, for its length or its hills."
    return [Heading("The races"), meaning, Table(lines)]


def _runners(runners: pd.DataFrame, limits: str, grouped: bool) -> list[str]:
    dated = "trend_percent" in runners
    lines = [["runner", "races run", "rating", "in the typical race", limits, *["trend", "last race"] * dated]]
    for row in runners.head(_MOST_ROWS).itertuples():
        cells = [str(row.races), f"{row.rating:.3f}", format_duration(row.typical_s), span(row.lower_s, row.upper_s)]
        cells += [f"{row.trend_percent:+.1f}%", row.last_race] if dated else []
        lines.append([f"{row.runner} (group {row.group})" if grouped else row.runner, *cells])
    meaning = "A rating of 0.9 means a time 10% shorter than the average runner's."
    meaning += " It is of current form, and the trend is the change in time over the last three months." * dated
    more = [f"These are the fastest {_MOST_ROWS}; {advice.LIST_RUNNERS}"] if len(runners) > _MOST_ROWS else []
    return [Heading("The runners"), meaning, Table(lines), *more]
