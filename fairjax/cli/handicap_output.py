"""The report of `fairjax handicap`."""

from typing import TYPE_CHECKING

import pandas as pd

from fairjax.cli import output
from fairjax.cli.output import Heading, Table, span
from fairjax.handicap import HandicapFit
from fairjax.reading import format_duration

if TYPE_CHECKING:
    from fairjax.report.page import Page

_MOST_ROWS = 300


def page(fit: HandicapFit, starts: pd.DataFrame | None, level: float) -> "Page":
    """The start list if there is one, then the races and the runners."""
    from fairjax.report.page import Page

    races, runners, limits = fit.races(level), fit.runners(level), f"{level:.0%} range"
    main = races[races["group"] == 1].sort_values("difficulty")
    (_, quickest), (_, slowest) = main.iloc[[0, -1]].iterrows()
    answer = [
        f"The average runner takes from {format_duration(quickest['average_runner_s'])} in {quickest['race']} to "
        f"{format_duration(slowest['average_runner_s'])} in {slowest['race']}.",
        f"Each of the {len(runners):,} runners has an expected time in each race, whether they ran it or not.",
    ]
    details: list[str] = []
    if starts is not None:
        placed = starts.dropna(subset="start_s")
        answer.insert(
            0,
            f"The {len(placed):,} runners start over {format_duration(placed['start_s'].max())}, slowest first, "
            f"and should all finish about {format_duration(placed['predicted_s'].max())} after the first leaves.",
        )
        lines = [
            [
                row.runner,
                *map(format_duration, (row.start_s, row.predicted_s)),
                span(row.lower_s, row.upper_s),
                str(row.races),
            ]
            for row in placed.itertuples()
        ]
        details += [
            Heading("The start list"),
            Table([["runner", "start", "expected time", limits, "races run"], *lines]),
        ]
        details += [
            f"{output.listed(list(names))}: {note}."
            for note, names in starts.drop(placed.index).groupby("note")["runner"]
        ]

    def named(name: str, group: int) -> str:
        return f"{name} (group {group})" if fit.cautions else name

    lines = [
        [
            named(row.race, row.group),
            f"{row.runners:,}",
            format_duration(row.average_runner_s),
            f"{row.difficulty:.3f}",
            f"{row.lower:.3f} to {row.upper:.3f}".replace("nan to nan", "-"),
        ]
        for row in races.sort_values(["group", "difficulty"]).itertuples()
    ]
    lists = [
        Heading("The races"),
        "A difficulty of 1.1 means a time 10% longer than in the typical race, for its length or its hills.",
    ]
    lists.append(Table([["race", "runners", "average runner", "difficulty", limits], *lines]))
    lines = [
        [
            named(row.runner, row.group),
            str(row.races),
            f"{row.rating:.3f}",
            format_duration(row.typical_s),
            span(row.lower_s, row.upper_s),
        ]
        for row in runners.head(_MOST_ROWS).itertuples()
    ]
    lists += [Heading("The runners"), "A rating of 0.9 means a time 10% shorter than the average runner's."]
    lists.append(Table([["runner", "races run", "rating", "in the typical race", limits], *lines]))
    lists += [f"These are the fastest {_MOST_ROWS}; --show runners prints them all."] * (len(runners) > _MOST_ROWS)
    figures = {
        "How long each race takes, against the typical one.": fit.plot_races(level),
        "Every result against the model's time for it.": fit.plot_checks(),
    }
    checks = [
        fit.describe(),
        fit.verdict(),
        "Each runner is taken to be equally good in every race and every year.",
        *output.parameters(fit, level),
    ]
    return Page("Club handicaps", [*answer, *fit.cautions], details, figures, checks, lists=lists)
