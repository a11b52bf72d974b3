"""From what is asked of a race to its projected table."""

import dataclasses
import datetime
import logging
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.pacing import abilities, careers, clock, projection, qualifying, states
from fairjax.pacing.answers import Answer, Ask
from fairjax.pacing.field import Field
from fairjax.pacing.intake import Intake
from fairjax.pacing.live import GRID, Live
from fairjax.pacing.methods import Network, Published
from fairjax.reading import Source, parse_duration
from fairjax.reading.cells import dates, statuses
from fairjax.reading.cells.units import DAY, Date, parse_date
from fairjax.report.protocols import Captioned

Duration = str | datetime.timedelta
# The SD of the log pace to come of one who is not on foot or is faster than all the history, and of one who is slower.
_UNLIKE_SD, _SLOWER_SD = 0.2, 0.1
# A file may have times from this many seconds after the moment that is given for it.
_SLACK_S = 600


class Question(NamedTuple):
    """The keywords of `PacingFit.project`, and whether to keep each runner's `whole` distribution."""

    level: float = DEFAULT_LEVEL
    quantiles: Sequence[float] = ()
    target: Duration | None = None
    careers: Any = None
    cutoffs: Mapping[str, Duration] | None = None
    closes: Mapping[str, Any] | None = None
    standards: Source | None = None
    race_date: Date | None = None
    age_on: Date | None = None
    margin: Duration | None = None
    at: Duration | None = None
    now: Any = None
    dropouts: bool = False
    whole: bool = False

    @property
    def chances(self) -> Floats:
        """The probabilities of the table's quantiles."""
        return projection.chances(self.level, self.quantiles)


def answer(
    method: Network | Published, spec: Mapping[str, Any], intake: Intake, question: Question, caption: Captioned
) -> Live:
    """Project a race by a `method` that has this `spec`."""
    field, default, asked = intake.field, isinstance(method, Network), question.chances
    dated = None if question.standards is None and question.careers is not None else question.race_date
    rules = qualifying.rules(question.standards, dated, question.age_on, question.margin)
    assigned = rules and qualifying.assign(rules, intake.splits)
    targets = np.full((1, len(field)), np.nan if question.target is None else parse_duration(question.target))
    if rules and assigned:
        targets = np.vstack([targets, qualifying.targets(rules, assigned)])
    whole = default and (question.whole or question.cutoffs or question.closes)
    strange, doubt = unlike(spec, field, intake.apart)
    ask = Ask(np.r_[asked, GRID] if whole else asked, targets, intake.typical, _end(intake, question), doubt)
    found = (
        _with_careers(method, spec, intake, ask, question)
        if isinstance(method, Network)
        else method.project(field, ask)
    )

    projection.require_plausible_legs(intake, found)
    state = states.of(intake, found.cutoff)
    times, chance = projection.settle(field, intake.raw, found, targets)
    stopped, out = np.isin(state, (states.OVERDUE, states.DNF)), state > states.RACING
    times[:, out], chance[:, out] = np.nan, np.where(state[out] == states.OVERDUE, np.nan, 0)
    untimed = ((state == states.FINISHED) | intake.unplaced) & np.isnan(intake.raw[-1])
    times[:, untimed], chance[:, untimed] = np.nan, np.nan
    background = method.background if isinstance(method, Network) else None
    live = Live(pd.DataFrame(), intake, state, found._replace(times=times), background, caption)
    times = times[: len(asked)].copy()
    if question.dropouts and (rows := np.flatnonzero(stopped & (field.last >= 0) & np.isnan(intake.raw[-1]))).size:
        times[:, rows] = had_they_gone_on(method, field.take(rows), asked, found)

    added: dict[str, Any] = dict(zip(projection.names(question.quantiles), times, strict=True))
    if question.target is not None:
        added["p_target"] = chance[0]
    if rules and assigned:
        uncertain = intake.repeated | intake.ignored[-1] | (intake.splits.status == statuses.UNKNOWN)
        chance[:, uncertain] = np.nan
        added |= qualifying.columns(rules, assigned, np.where(out | uncertain, np.nan, times[0]), chance[1:])
    projected = np.isnan(intake.raw[-1]) & ~np.isnan(times[0])
    notes = projection.notes(intake, state, projected, spec["model"], strange)
    projection.account(intake, state, projected, found)
    added |= {"projected": projected, "state": states.labels(state), "note": notes}
    added["p_finish"] = np.where(untimed & (state == states.RACING), np.nan, _finishing(method, found, state))
    if default:
        added |= live.columns(_deadlines(live, question))
    shown = ("finish_s", "lower_s", "upper_s", "next_s", "next_lower_s", "next_upper_s")
    added |= clock.columns(intake, {name: added[name] for name in shown if name in added})
    live.table = projection.beside(intake, added)
    return live


def had_they_gone_on(method: Network | Published, runners: Field, chances: Floats, today: Answer) -> Floats:
    """Give the `runners`' finish times [chance, runner] at these `chances`, under the conditions of `today`.

    Nothing is read into a runner's absence.
    """
    ask = Ask.times_only(chances, runners, None)
    method = dataclasses.replace(method, day=today.day) if isinstance(method, Network) else method
    return projection.settle(runners, runners.seconds, method.project(runners, ask), ask.target)[0]


def unlike(spec: Mapping[str, Any], field: Field, apart: Any = False) -> tuple[Any, Floats]:
    """Mark the runners whose pace is outside the history's range, and give the variance that each one's doubt adds."""
    pace = np.fmax.reduce(field.seconds) / field.km[field.last]
    least, most = spec["paces_s"] or (0, np.inf)
    faster, slower = pace < 0.9 * least, pace > 1.1 * most
    return faster | slower, np.select([apart | faster, slower], [_UNLIKE_SD**2, _SLOWER_SD**2], 0)


def _end(intake: Intake, question: Question) -> float | None:
    """Return the seconds after the gun at which the file is said to end."""
    if question.now is None:
        return None if question.at is None else parse_duration(question.at)
    if question.at is not None:
        raise InputError("Give the moment once: `at=...` since the gun, or `now=...` as a time of day.")
    latest = intake.field.last_time
    end = clock.since_gun(intake, question.now, latest - DAY / 2)
    if latest and not -_SLACK_S < end - latest < DAY / 4:
        last = clock.written(np.array([(intake.gun or 0) + latest]))[0]
        raise InputError(
            f"The file's latest time is {last}, so it cannot be {question.now}. Check the start, and give `now=...` "
            "by the 24-hour clock."
        )
    return max(end, 1e-3)  # a moment before the gun counts as the gun


def _with_careers(method: Network, spec: Mapping[str, Any], intake: Intake, ask: Ask, question: Question) -> Answer:
    """Project with any earlier races, as features if the network has learnt from such, and otherwise as abilities."""
    field, given = intake.field, question.careers
    if given is None:
        return method.project(field, ask)
    typical, learnt = method.background.typical if method.background else np.nan, False
    if careers.is_handicap(given):
        ability = careers.from_handicap(given, intake.splits, field, typical)
    else:
        year = question.race_date and dates.when(str(parse_date(question.race_date)), None).year
        earlier = careers.read_careers(given).before(intake.splits, year or None)
        ability = earlier.ability(field, typical)
        if learnt := bool(spec.get("careers") and earlier.careers.has_legs):
            field = field.replace(careers=earlier.features(field))
    known = np.count_nonzero(np.isfinite(ability.expected))
    level = logging.INFO if known else logging.WARNING
    logging.getLogger("fairjax").log(
        level, "%s of %s entrants have an earlier finish.", f"{known:,}", f"{len(field):,}"
    )
    return abilities.project(method, field, ask, ability, not learnt)


def _finishing(method: Network | Published, found: Answer, state: Any) -> Floats:
    """Return each runner's chance of finishing [runner], or NaN for all if the history had no drop-outs."""
    if found.ahead is None or not isinstance(method, Network) or method.model.dropouts is None:
        return np.full(len(state), np.nan)
    return np.select([state == states.FINISHED, state > states.OVERDUE], [1, 0], found.ahead.finishing.round(4))


def _deadlines(live: Live, question: Question) -> dict[int, Floats]:
    """Return the elapsed seconds [runner] allowed to each mat that has a cut-off."""
    field, found = live.field, dict[int, Floats]()
    for name, time in (question.cutoffs or {}).items():
        found[live.mat(name)] = np.full(len(field), parse_duration(time))
    for name, time in (question.closes or {}).items():
        # In a race of more than a day, a mat closes on the first day by which the middle runner is nearly there.
        usual = live.usual_time(mat := live.mat(name))
        closing = clock.since_gun(live.intake, time, max(usual - DAY / 4, 0)) - field.delay
        found[mat] = np.minimum(found.get(mat, np.inf), closing)
    return found
