"""A replay of past races in order, each predicted from earlier ones alone, by the model and by clubs' usual rules."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.handicap.design import Design
from fairjax.handicap.form import GROWTH, Form
from fairjax.handicap.likelihood import Likelihood, find_mode
from fairjax.handicap.records.history import History
from fairjax.inference import compilation
from fairjax.inference.progress import ProgressBar

MODEL = "default model"
# The replay starts after this many races and this share of the results, and scores a race with this many known runners.
_FIRST_RACES, _FIRST_SHARE, _FEWEST = 3, 0.15, 5
# It stops to take in new results between these numbers of times, so as to fit about this many rows in all.
_STOPS, _ROWS_IN_ALL = (5, 150), 2_000_000
_RULES = {
    "mean of last three": "mean",
    "median of last three": "median",
    "best of last three": "min",
    "last race": "last",
}


def replay(history: History, level: float, progress: bool = False) -> pd.DataFrame:
    """Predict each result whose runner had an earlier one.

    Returns:
        A row for each, with its `runner`, `race`, `log_time`, the number of `earlier` results, a column of predicted
        log times for each method, and the `lower` and `upper` ends of the model's interval. All are moved so that their
        median error in each race is zero, since a start list needs only the gaps.
    """
    races = history.races
    moment = races["year"].to_numpy() if races["year"].nunique() > 1 else np.arange(len(races))
    results = history.results.iloc[np.argsort(moment[history.results["race"]], kind="stable")].reset_index(drop=True)
    whole, when = Design(results, history.runners, races), moment[results["race"]]
    cuts = _cuts(when, float(np.sort(moment)[min(_FIRST_RACES, len(moment) - 1)]))
    parts = []
    with ProgressBar(progress) as bar, compilation.one_blas_thread():
        for number, form in enumerate(_fits(whole, cuts[:-1])):
            later = results[cuts[number] : cuts[number + 1]]
            parts.append(_predicted(form, later[form.design.counts[later["runner"]] > 0], level))
            bar.update("Replaying", number + 1, len(cuts) - 1)
    table = pd.concat(parts, ignore_index=True)
    table = table[table.groupby("race")["runner"].transform("size") >= _FEWEST]
    if table.empty:
        raise InputError(
            f"A backtest needs a race, after the first {_FIRST_RACES}, with {_FEWEST} runners who had run before."
        )
    methods = table.columns[table.columns.get_loc(MODEL) :]
    levels = table[methods].rsub(table["log_time"], axis=0).groupby(table["race"]).transform("median")
    table[["lower", "upper"]] = table[["lower", "upper"]].add(levels[MODEL], axis=0)
    table[methods] += levels
    return table


def scores(replayed: pd.DataFrame) -> pd.DataFrame:
    """Give a row for each method of a `replay`, with its mean absolute errors, and the coverage of any intervals."""
    logs, predicted = replayed["log_time"], replayed.loc[:, MODEL:]
    columns = {
        "error_percent": (100 * predicted.sub(logs, axis=0).abs().mean()).round(2),
        "error_s": np.exp(predicted).sub(np.exp(logs), axis=0).abs().mean().round(1),
        "coverage": pd.Series({MODEL: logs.between(replayed["lower"], replayed["upper"]).mean()}).round(3),
    }
    table = pd.DataFrame(columns, predicted.columns).assign(results=len(replayed), races=replayed["race"].nunique())
    return table.rename_axis("method").reset_index()


def by_rules(earlier: pd.DataFrame, one_course: bool) -> pd.DataFrame:
    """Give each runner's log time by each rule, up to a race's level, from the `earlier` results in order of date.

    A time counts against its race's median. On `one_course` the rules are also applied to the times as they stand.
    """
    logs = np.log(earlier["time_s"])
    kinds = {"": logs - logs.groupby(earlier["race"]).transform("median")} | (
        {", as timed": logs} if one_course else {}
    )
    last = earlier.groupby("runner").tail(3)["runner"]
    return pd.DataFrame(
        {
            rule + kind: values[last.index].groupby(last).agg(summary)
            for kind, values in kinds.items()
            for rule, summary in _RULES.items()
        }
    )


def _cuts(when: Floats, first: float) -> Floats:
    """Return how many of the results, whose dates in order are `when`, are known at each stop. The last is all."""
    changes = np.flatnonzero(np.diff(when)) + 1
    changes = changes[(when[changes] >= first) & (changes >= min(_FIRST_SHARE * len(when), int(changes[-1])))]
    wanted = np.linspace(0, len(changes), np.clip(_ROWS_IN_ALL // len(when), *_STOPS), endpoint=False)
    return np.r_[changes[np.unique(wanted.astype(int))], len(when)]


def _fits(whole: Design, cuts: Floats) -> Iterator[Form]:
    """Fit the results before each cut. The parameters are the posterior's mode, found again as the results grow."""
    form, learnt_from = None, 0
    for cut in cuts:
        likelihood = Likelihood(Design(whole.results[:cut], whole.runners, whole.races, whole))
        if form is None or cut > GROWTH * learnt_from:
            point, learnt_from = find_mode(likelihood).point, cut
            form = Form.settle(likelihood, point.parameters, point.state, most_blocks=1)[0]
        else:
            form = form.updated(likelihood)
        yield form


def _predicted(form: Form, later: pd.DataFrame, level: float) -> pd.DataFrame:
    """Predict some `later` results by each method."""
    design, runner, race = form.design, later["runner"].to_numpy(), later["race"].to_numpy()
    latest = np.full(len(race), design.race[-1])
    found = form.of_runners(runner, design.races["year"].to_numpy()[race], design.course.take(race), latest)
    middle, lower, upper = form.limits(found, level)
    table = later[["runner", "race"]].assign(log_time=np.log(later["time_s"]), earlier=design.counts[runner])
    rules = by_rules(design.results, len(design.events[1]) == 1)
    return table.assign(lower=lower, upper=upper, **{MODEL: middle}).join(rules, "runner")
