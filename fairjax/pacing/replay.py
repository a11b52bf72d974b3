"""How well the live answers hold: a past race is stopped at some moments, and they are compared with what came."""

import dataclasses
import logging
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference import Options
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.pacing import fitting, states
from fairjax.pacing.careers import is_handicap, read_careers
from fairjax.pacing.intake import Intake
from fairjax.pacing.live import Live
from fairjax.pacing.questions import Duration
from fairjax.pacing.result import PacingFit
from fairjax.reading import parse_duration
from fairjax.reading.cells import statuses
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.tables.splits import Splits

# By default a race is stopped at these shares of its median finish time.
_MOMENTS = (0.4, 0.7, 1.0, 1.25)
# The cut-off that is scored is at the finish, and this share of the finishers make it.
_MAKING_IT, _HOUR = 0.8, 3600


def validate_live(
    history: fitting.History,
    *,
    at: Sequence[Duration] | None = None,
    careers: Any = None,
    level: float = DEFAULT_LEVEL,
    distance: str | None = None,
    distances: Mapping[str, str] | None = None,
    seed: int = Options.seed,
    hints: Hints = NO_HINTS,
) -> pd.DataFrame:
    """Score the default method's live answers, by stopping a past race part-way with its drop-outs still in it.

    The table has a row for each `question` and `measure`, with its `value` and the number of `cases`.

    Args:
        history: Races in the order that they were run. The last is projected from the others or, if it is the only
            one, by the fit that ships.
        at: The times since the gun at which to stop it. By default four, from early on until after the median finish.
        careers: The athletes' earlier results.
        level: The probability inside the intervals.
        distance, distances, seed, hints: As for `fit`.
    """
    *earlier, race = fitting.read_history(history, distance, hints, distances)
    if not race.field.seen[-1].any():
        raise InputError(f"{race.splits.source} has no finishers to score against.")
    fit = fitting.fit([each.splits for each in earlier], seed=seed) if earlier else fitting.without_history(race.splits)
    moments = [*map(parse_duration, at)] if at else np.nanmedian(race.field.since_gun[-1]) * np.array(_MOMENTS)
    # As it stood early on, the race would not be recognised among the careers.
    if careers is not None and not is_handicap(careers):
        careers = read_careers(careers).without(race.splits)
    parts = [cases(fit, race, moment, level=level, careers=careers) for moment in moments]
    table = scores({name: pd.concat([part[name] for part in parts]) for name in parts[0]})
    table.attrs |= {"design": "live", "level": level}
    return table


def stopped(race: Intake, moment: float) -> Splits:
    """Return a race's splits as they stood this many seconds after the gun, with no statuses."""
    splits = race.splits
    seconds = np.where(splits.seconds + race.field.delay <= moment, splits.seconds, np.nan)
    return dataclasses.replace(
        splits, seconds=seconds, status=np.full(len(race.field), statuses.UNSTATED), length=race.km[-1]
    )


def cases(fit: PacingFit, race: Intake, moment: float, **question: Any) -> dict[str, pd.DataFrame]:
    """Project a race as it stood at a `moment`, and give each answer beside the truth, in a table for each question."""
    log = logging.getLogger("fairjax")
    quiet, log.disabled = log.disabled, True
    try:
        live = fit.live(stopped(race, moment), **question)
    finally:
        log.disabled = quiet
    # A mat that timed nobody all day is not known for one until runners are past it.
    real = pd.DataFrame(race.field.seconds, race.field.labels).reindex(live.intake.field.labels).to_numpy()
    last, status = live.field.last, race.splits.status
    finished = race.field.seen[-1] & ~race.marked_out
    dropped = (status == statuses.DNF) | (
        np.isnan(race.raw[-1]) & ~(status == statuses.DNF).any() & (race.field.last >= 0)
    )
    under_way = (last >= 0) & ~live.field.seen[-1] & (finished | dropped) & ~race.apart
    racing, finish = under_way & (live.state == states.RACING), len(real) - 1

    def times(mat: int, among: Any) -> pd.DataFrame:
        runners = np.flatnonzero(racing & finished & among & ~np.isnan(real[mat]))
        found = dict(zip(("median", "lower", "upper"), live.at(mat, runners, 3), strict=True))
        return pd.DataFrame(found | {"real": real[mat, runners], "runner": runners, "last": last[runners], "mat": mat})

    deadline = np.full(len(last), np.quantile(real[-1, finished], _MAKING_IT))
    chances = {"p_finish": live.table["p_finish"].to_numpy(), "cut-off": live.chance(finish, deadline)}
    happened = {"p_finish": finished, "cut-off": finished & (real[-1] <= deadline)}
    found = {
        "finish": times(finish, True),
        "next mat": pd.concat([times(mat, last == mat - 1) for mat in range(1, finish + 1)]),
        "later mats": pd.concat([times(mat, (last < mat - 1) & (mat < finish)) for mat in range(1, finish + 1)]),
    }
    for name, chance in chances.items():
        found[name] = pd.DataFrame({"chance": chance, "happened": happened[name]})[under_way].dropna()
    return found | {"overdue": _listed(live, moment, finished, dropped & under_way), "flow": _flow(live, real[-1])}


def _listed(live: Live, moment: float, finished: Any, dropped: Any) -> pd.DataFrame:
    """Say whether each finisher, and each drop-out who is an hour late at the next mat, is listed as overdue."""
    listed, field = np.zeros(len(finished), bool), live.field
    listed[live.overdue_rows] = True
    runners = np.flatnonzero(dropped)
    late = np.zeros(len(finished), bool)
    late[runners] = moment - field.delay[runners] - live.due(runners) >= _HOUR
    return pd.DataFrame({"listed": listed, "finished": finished})[finished | late]


def _flow(live: Live, finishes: Floats) -> pd.DataFrame:
    """Give the number expected at the finish in each period, beside the number that came."""
    flow = live.flow("finish")
    later = (finishes + live.field.delay)[~live.field.seen[-1] & ~np.isnan(finishes)]
    edges = np.r_[flow["from_s"], np.inf]
    return pd.DataFrame({"expected": flow["expected"], "real": np.histogram(later, edges)[0]})


def scores(found: Mapping[str, pd.DataFrame]) -> pd.DataFrame:
    """Summarise the tables that `cases` gives, as `validate_live` returns them."""
    rows = []
    for question in ("finish", "next mat", "later mats"):
        each = found[question]
        rows += [(question, "mae_s", (each["median"] - each["real"]).abs().mean(), len(each))]
        rows += [(question, "coverage", each["real"].between(each["lower"], each["upper"]).mean(), len(each))]
    for question in ("p_finish", "cut-off"):
        chance, happened = found[question]["chance"], found[question]["happened"].astype(float)
        rows += [(question, "brier_skill", brier_skill(chance, happened), len(chance))]
        rows += [(question, "worst_decile_gap", worst_decile_gap(chance, happened), len(chance))]
    for measure, among in (("dropouts_listed", False), ("finishers_listed", True)):
        listed = found["overdue"]["listed"][found["overdue"]["finished"] == among]
        rows += [("overdue", measure, listed.mean(), len(listed))]
    expected, real = found["flow"]["expected"], found["flow"]["real"]
    rows += [("flow", "relative_error", (expected - real).abs().sum() / max(real.sum(), 1), len(real))]
    return (
        pd.DataFrame(rows, columns=["question", "measure", "value", "cases"]).query("cases > 0").reset_index(drop=True)
    )


def brier_skill(chance: pd.Series, happened: pd.Series) -> float:
    """Return the share by which some chances cut the squared error of giving everyone the overall rate."""
    return float(1 - ((chance - happened) ** 2).mean() / variance) if (variance := happened.var(ddof=0)) > 0 else np.nan


def worst_decile_gap(chance: pd.Series, happened: pd.Series) -> float:
    """Return the largest gap between the mean chance and the real rate, over tenths of the cases in order of chance."""
    tenth = chance.rank(method="first", pct=True).to_numpy() * 10 - 1e-9
    return float((chance - happened).groupby(tenth.astype(int)).mean().abs().max())
