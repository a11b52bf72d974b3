"""How well the methods project runners whose finish is known, once their later splits are hidden."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from fairjax.errors import InputError, require_choice
from fairjax.inference import Options
from fairjax.inference.intervals import DEFAULT_LEVEL
from fairjax.pacing import intake, projection
from fairjax.pacing.answers import Ask
from fairjax.pacing.field import Field
from fairjax.pacing.fitting import History, from_fields, read_history
from fairjax.pacing.methods import METHODS
from fairjax.pacing.questions import Duration
from fairjax.reading import parse_duration
from fairjax.reading.cells.units import MARATHON_KM
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.strings import TEXT

DESIGNS = ("cut", "stop", "paper")
COMPARED = ("default", "knn", "constant-pace")
MINUTES = (1, 2, 3, 4, 5, 10)
# Where Boston's runners were stopped in 2013, and the share of the finishers over four hours who stand in for them.
_STOPPED = {20: 0.017, 25: 0.007, 30: 0.082, 35: 0.095, 40: 0.8}
_HIDDEN, _FOUR_HOURS, _SLOW_S, _OLDER = 0.25, 4 * 3600, 265 * 60, 45
_MAX_MASKS = 1000

# From a field to its finish times, lower limits and upper limits [3, runner].
Projector = Callable[[Field], Any]


class Trial(NamedTuple):
    """A `history`, and races to project from it: each as it was run, and as it is shown."""

    history: Sequence[Field]
    races: Sequence[tuple[Field, Field]]


def validate(
    history: History,
    methods: Sequence[str] = COMPARED,
    *,
    design: str = "cut",
    at: Duration | None = None,
    hold_out: int = 1,
    masks: int = 1,
    level: float = DEFAULT_LEVEL,
    distance: str | None = None,
    distances: Mapping[str, str] | None = None,
    seed: int = Options.seed,
    hints: Hints = NO_HINTS,
) -> pd.DataFrame:
    """Measure each method's errors by hiding known finish times, overall and by checkpoint, sex, age and speed.

    The columns are `by`, which is `all`, `checkpoint`, `sex`, `age` or `speed`; `group` and `method`; then `runners`,
    `mae_s`, `mse_s2`, the shares `within_N_min`, and the intervals' `coverage` and `width_s`.

    Args:
        history: Races in the order that they were run.
        methods: Those to compare.
        design: `cut` holds out whole races, and shows each runner up to a random mat after the first fifth. `stop`
            shows them up to one elapsed time. `paper` is that of Hammerling et al. (2014): of a marathon's
            finishers over four hours, a quarter are hidden after 20 to 40 km, and the rest are the history.
        at: The elapsed time for `stop`. By default, the race's median finish.
        hold_out: How many of the last races to hold out. Each is projected from those before it.
        masks: How often to repeat the random hiding.
        level: The probability inside the intervals.
        distance: The race's length, where the history does not show it.
        distances: A multisport race's legs.
        seed: The seed of the hiding, and of the default's training.
        hints: Overrides for the reading.
    """
    require_choice("design", design, DESIGNS)
    methods = [methods] if isinstance(methods, str) else list(dict.fromkeys(methods))
    for method in methods or [""]:
        require_choice("method", method, METHODS)
    if at is not None and design != "stop":
        raise InputError('`at=...` is the time of the stop, so it needs `design="stop"`.')
    if not 1 <= masks <= _MAX_MASKS:
        raise InputError(f"masks must be from 1 to {_MAX_MASKS:,}; got {masks!r}.")
    probabilities, seed = projection.chances(level, ()), Options(seed=seed).seed
    fields = [intake.finishers(race)[0] for race in read_history(history, distance, hints, distances)]
    stop = None if at is None else parse_duration(at)

    found = trials(fields, design, stop, hold_out, masks, np.random.default_rng(seed))
    table = summarise(errors(found, {method: partial(projector, method, probabilities, seed) for method in methods}))
    table.attrs |= {"design": design, "level": level}
    return table


def projector(method: str, probabilities: Any, seed: int, history: Sequence[Field]) -> Projector:
    """Fit a method to a history, and return the function from a field to its finish times [quantile, runner]."""
    fitted = from_fields(history, method, seed).method

    def times(field: Field) -> Any:
        ask = Ask.times_only(probabilities, field, np.ones(len(field), bool))
        return projection.settle(field, field.seconds, fitted.project(field, ask), ask.target)[0]

    return times


def trials(
    fields: Sequence[Field], design: str, stop: float | None, hold_out: int, masks: int, random: np.random.Generator
) -> Iterator[Trial]:
    """Yield the histories and hidden races of a design. `stop` is in seconds, and the rest are as for `validate`."""

    def until(field: Field, mats: Any) -> tuple[Field, Field]:
        return field, field.showing(np.arange(len(field.km))[:, None] <= mats)

    if design == "paper":
        slow = [field.take(field.seconds[-1] > _FOUR_HOURS) for field in fields]
        for _ in range(masks):
            races = [until(field, _stopped_as_in_boston(field, random)) for field in slow]
            yield Trial([whole.take(shown.seen[-1]) for whole, shown in races], races)
        return
    if not 1 <= hold_out < len(fields):
        raise InputError(
            f"Holding out {hold_out} of {len(fields)} races leaves no trial. Give two or more, oldest first."
        )
    for index in range(len(fields) - hold_out, len(fields)):
        field = fields[index]
        intake.require_same_race(fields[index - 1], field)
        if design == "stop":
            races = [(field, field.showing(field.seconds <= (stop or np.median(field.seconds[-1]))))]
        else:
            first = min(np.searchsorted(field.km, field.km[-1] / 5), len(field.km) - 2)
            races = [until(field, random.integers(first, len(field.km) - 1, len(field))) for _ in range(masks)]
        yield Trial(fields[:index], races)


def errors(trials: Iterable[Trial], methods: Mapping[str, Callable[[Sequence[Field]], Projector]]) -> pd.DataFrame:
    """Return a row for each method and hidden runner. A method is fitted by calling it with a history."""
    parts = []
    for history, races in trials:
        for name, method in methods.items():
            project = method(history)
            parts += [_race_errors(name, project, whole, shown) for whole, shown in races]
    if (found := pd.concat(parts, ignore_index=True)).empty:
        raise InputError(
            "No runner is left to project. Check the time of the stop, and that there are splits before it."
        )
    return found


def summarise(errors: pd.DataFrame) -> pd.DataFrame:
    """Average the rows that `errors` gives into the table of `validate`."""
    size = errors["error"].abs()
    measures = {"mae_s": size, "mse_s2": size**2} | {f"within_{n}_min": size <= 60 * n for n in MINUTES}
    frame = pd.DataFrame(measures).join(errors[["coverage", "width_s"]])
    speeds = ["to 4:25", "over 4:25"] if errors["marathon"].all() else ["faster half", "slower half"]
    places = errors.groupby("mat")["km"].first().sort_values().index
    codes = places.get_indexer(errors["mat"])
    groups = {
        "all": (0 * codes, ["all"]),
        "checkpoint": (codes, list(places)),
        "sex": (np.select([errors["sex"] > 0, errors["sex"] < 0], [0, 1], -1), ["F", "M"]),
        "age": (np.where(errors["age"] > 0, errors["age"] > _OLDER, -1), [f"to {_OLDER}", f"over {_OLDER}"]),
        "speed": (errors["slow"].astype(int), speeds),
    }
    method, tables = pd.Categorical(errors["method"], errors["method"].unique()), []
    for by, group in groups.items():
        grouped = frame.groupby([pd.Categorical.from_codes(*group), method], observed=True)
        table = pd.concat([grouped.size().rename("runners"), grouped.mean()], axis=1)
        tables.append(table.reset_index(names=["group", "method"]).astype({"group": str, "method": str}).assign(by=by))
    return pd.concat(tables).set_index("by").reset_index()


def _race_errors(method: str, project: Projector, whole: Field, shown: Field) -> pd.DataFrame:
    """Return a row for each runner whose finish is hidden in `shown`, scored against their time in `whole`."""
    finish, lower, upper = project(shown)
    truth, marathon = whole.seconds[-1], not whole.multisport and abs(whole.km[-1] - MARATHON_KM) < 1
    columns = {
        "method": method,
        "km": shown.km[shown.last],
        "mat": pd.array(shown.labels, dtype=TEXT).take(shown.last),
        "sex": shown.sex,
        "age": shown.age,
        "slow": truth > (_SLOW_S if marathon else np.median(truth)),
        "marathon": marathon,
        "error": finish - truth,
        "width_s": upper - lower,
        "coverage": np.where(np.isnan(lower), np.nan, (lower <= truth) & (truth <= upper)),
    }
    return pd.DataFrame(columns)[~shown.seen[-1] & ~np.isnan(finish)]


def _stopped_as_in_boston(field: Field, random: np.random.Generator) -> Any:
    """Draw each runner's last mat to show [runner], in the proportions of the runners stopped at Boston in 2013."""
    mats = np.abs(field.km[:, None] - list(_STOPPED)).argmin(axis=0)
    if abs(field.km[-1] - MARATHON_KM) > 0.4 or not np.allclose(field.km[mats], list(_STOPPED)):
        raise InputError("The paper's design needs a marathon with mats at 20, 25, 30, 35 and 40 km. Use cut or stop.")
    shares = np.array(list(_STOPPED.values()))
    hidden = random.random(len(field)) < _HIDDEN
    return np.where(hidden, random.choice(mats, len(field), p=shares / shares.sum()), len(field.km))
