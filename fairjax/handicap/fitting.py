"""From a club's table of times to a fit."""

import logging
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairjax.errors import ConvergenceWarning, InputError, require_choice
from fairjax.handicap import posterior
from fairjax.handicap.additive import Results
from fairjax.handicap.result import HandicapFit
from fairjax.inference import Options, Variable
from fairjax.inference.cache import versions
from fairjax.reading import screening
from fairjax.reading.cells import statuses
from fairjax.reading.faults import FRAME, some_rows
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.sources import Sources
from fairjax.reading.tables import named
from fairjax.reading.tables.club import read_club

MODELS = ("default", "published")
MAX_RACES, MAX_CELLS = 1_000, 10_000_000
_MOST_LISTED = 20


def fit(
    times: Sources,
    model: str = "default",
    *,
    screen: bool = True,
    seed: int = Options.seed,
    chains: int | None = None,
    draws: int | None = Options.draws,
    backend: str | None = None,
    precision: str | None = None,
    progress: bool = Options.progress,
    hints: Hints = NO_HINTS,
) -> HandicapFit:
    """Fit log time = runner + race to a club's results.

    Args:
        times: A file or table with the columns `runner`, `race` and `time_s` or `time`; or a sheet with a row for
            each runner and a column for each race; or a list of these, whose rows are taken together.
        model: `default`, which shrinks runners towards the club and discounts their bad days, or `published`, which
            is least squares.
        screen: Whether to set aside times over 4 times their race's median, or under a quarter of it.
        seed, chains, draws, backend, precision, progress: As for `fairjax.effects.fit`.
        hints: Overrides for the reading. Its columns may be `runner`, `race`, `date` and `time`.

    Warns:
        ConvergenceWarning: If the checks fail. Such a fit can be inspected, but gives no answers.
    """
    require_choice("model", model, MODELS)
    settings = {"seed": seed, "chains": chains, "draws": draws, "backend": backend, "precision": precision}
    options = Options.given(**settings, progress=progress)
    frame, source = read_club(times, hints)
    if frame.empty:
        raise InputError(f"{source} has a header but no results.")
    results, coords, set_aside = _number(frame, source, screen)
    spec: dict[str, Any] = {"study": "handicap", "model": model, "source": "" if source == FRAME else Path(source).name}
    spec |= {
        "rows": {"read": len(frame), "used": len(results.seconds), "set_aside": set_aside},
        "versions": dict(versions()),
    }
    observed: dict[str, Any] = {"runner_of": results.runner, "race_of": results.race, "time_s": results.seconds}
    groups: dict[str, Any] = {}
    if model == "default":
        if results.freedom() < 2:
            raise InputError(
                f"{source}: too few runners have run more than one race to tell how much a time varies. Add results, "
                'or use `model="published"`, which needs no such measure.'
            )
        observed["pseudo_time_s"] = results.pseudo_seconds()
        if Results(results.runner, results.race, observed["pseudo_time_s"]).fits_exactly():
            raise InputError(
                f"{source}: nearly every time follows exactly from the runner's others, so nothing shows how much a "
                'time varies. Check that no race is a copy of another, or use `model="published"`.'
            )
        groups, sampling = posterior.sample(
            posterior.design(results, observed["pseudo_time_s"]), options, backend is None
        )
        spec |= sampling
    groups["observed_data"] = {name: Variable(("result",), values) for name, values in observed.items()}
    groups["constant_data"] = {
        f"{name}_results": Variable((name,), np.bincount(observed[f"{name}_of"])) for name in coords
    }
    fitted = HandicapFit(groups, coords, spec)
    for caution in fitted.cautions:
        logging.getLogger("fairjax").warning("%s", caution)
    if not fitted.converged:
        warnings.warn(fitted.verdict(), ConvergenceWarning, stacklevel=2)
    return fitted


def _number(frame: pd.DataFrame, source: str, screen: bool) -> tuple[Results, dict[str, list[str]], dict[str, int]]:
    """The usable rows, with runners and races numbered in order of first appearance; and the counts of the others."""
    reasons = statuses.out_of_race(frame["status"].to_numpy())
    reasons |= {f"no {name.removesuffix('_s')}": frame[name].isna().to_numpy() for name in ("time_s", "runner", "race")}
    keys = frame.assign(**{name: named.keys(frame[name]).array for name in ("runner", "race")})
    complete = screening.passing(reasons)
    reasons[screening.REPEAT] = screening.repeats(keys[["runner", "race"]], [frame["time_s"].to_numpy()], complete)
    if screen:
        reasons["an impossible time"] = screening.slips(frame["time_s"].where(complete), keys["race"])
    keep, set_aside = screening.count(reasons, remedy="Check the columns.", index=frame.index)
    frame, keys = frame[keep], keys[keep]
    if (twice := keys.duplicated(["runner", "race"], keep=False).to_numpy()).any():
        pairs = keys[twice].groupby(["runner", "race"], sort=False).ngroup().to_numpy()
        listed = "; ".join(
            f"row {some_rows(rows.index)}: {rows['runner'].iloc[0]!r} has more than one "
            f"time in {rows['race'].iloc[0]!r}"
            for _, rows in frame[twice][pairs < _MOST_LISTED].groupby(pairs[pairs < _MOST_LISTED])
        )
        more = f"; and {pairs.max() + 1 - _MOST_LISTED:,} more" * bool(pairs.max() >= _MOST_LISTED)
        raise InputError(
            f"{source}, {listed}{more}. Give namesakes different names, and each running of a race its own name or "
            "date."
        )
    codes, coords = {}, {}
    for name in ("runner", "race"):
        levels, labels = named.levels(frame[name], name)
        codes[name], order = pd.factorize(levels)
        coords[name] = [labels[level] for level in order]
    if not 2 <= (races := len(coords["race"])) <= MAX_RACES or races * len(coords["runner"]) > MAX_CELLS:
        raise InputError(
            f"{source} has {len(coords['runner']):,} runners in {races:,} races. It takes 2 to {MAX_RACES:,} races, "
            f"and up to {MAX_CELLS:,} pairs of a runner and a race."
        )
    return Results(codes["runner"], codes["race"], frame["time_s"].to_numpy()), coords, set_aside
