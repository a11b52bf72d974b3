"""From earlier years' splits to a fit."""

import logging
import os
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairjax import devices
from fairjax.errors import InputError, require_choice
from fairjax.files import require_distinct
from fairjax.inference import Options
from fairjax.inference.cache import versions
from fairjax.pacing import intake, record, training
from fairjax.pacing.field import Field
from fairjax.pacing.methods import DEFAULT, METHODS, RULES, Network, Published
from fairjax.pacing.result import PacingFit
from fairjax.reading import parse_distance, read_splits
from fairjax.reading.cells.units import MARATHON_KM
from fairjax.reading.faults import FRAME
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.sources import Source
from fairjax.reading.tables.splits import Splits

History = Source | Splits | Sequence[Source | Splits]


def fit(
    history: History | None = None,
    method: str = DEFAULT,
    *,
    distance: str | None = None,
    seed: int = Options.seed,
    precision: str | None = None,
    hints: Hints = NO_HINTS,
) -> PacingFit:
    """Learn from the finishers of earlier races how runners go on from their splits.

    Args:
        history: A file or a pandas, Polars or Arrow table of splits, or a list with one for each race, whose
            checkpoints may differ. With none, the default is the fit that ships for a marathon or a half, and
            `split-ratio` has the paper's constants.
        method: `default`, or one of Hammerling et al. (2014): `knn`, `rescaled-knn`, `linear`, `anova`, `svd`,
            `split-ratio`, `soft-impute`, `britt` or `constant-pace`.
        distance: The race's length, where the history does not show it.
        seed: It fixes the order of the default's training and its first weights.
        precision: That of the published methods. The default always works in float32.
        hints: Overrides for the reading.
    """
    require_choice("method", method, METHODS)
    seed = Options.given(seed=seed, precision=precision).seed
    races = read_history(history, distance, hints) if history is not None else []
    if not races and method == DEFAULT:
        length = MARATHON_KM if distance is None else parse_distance(distance)
        if (name := shipped_for(length)) is None:
            raise InputError(f"Fits ship for a marathon and a half. For {length:g} km, give a history.")
        return PacingFit(*record.shipped(name))
    if not races and method not in (*RULES, "split-ratio"):
        raise InputError(f"{method} needs a history: the splits of an earlier race's finishers.")

    found = [intake.finishers(race) for race in races]
    names = [Path(race.splits.source).name for race in races if race.splits.source != FRAME]
    fitted = from_fields([field for field, _ in found], method, seed, precision)
    fitted.spec["source"] = ", ".join(names) if len(names) < 4 else f"{len(names)} files"
    if not races and (distance or method != "constant-pace"):
        fitted.spec["km"] = [parse_distance(distance) if distance else MARATHON_KM]
    if fitted.spec["rows"]:
        set_aside = sum((Counter(counts) for _, counts in found), Counter[str]())
        fitted.spec["rows"] |= {"read": sum(len(race.field) for race in races), "set_aside": dict(set_aside)}
    return fitted


def without_history(splits: Splits, method: str = DEFAULT, **settings: Any) -> PacingFit:
    """Return a fit for today's race alone: one that ships or needs no history, or else one to its own finishers."""
    length = intake.race_length(splits, None)
    ships = {DEFAULT: shipped_for(length), "split-ratio": shipped_for(length) == "marathon"}
    if method in RULES or ships.get(method):
        return fit(None, method, distance=f"{length}km", **settings)
    if length != splits.km[-1] or np.count_nonzero(splits.seconds[-1] > 0) < intake.MIN_HISTORY:
        raise InputError(
            f"For a race of {length:g} km, {method} needs a history, and {splits.source} has under "
            f"{intake.MIN_HISTORY} finishers to serve as one. Give an earlier year's splits with `history=...`, or "
            'use `method="constant-pace"`.'
        )
    logging.getLogger("fairjax").info("With no `history=...`, the race's own finishers serve as one.")
    return fit(splits, method, **settings)


def shipped_for(length: float) -> str | None:
    """Return the name of the fit that ships for a race of about `length` km, or None if there is none."""
    return next((name for name, km in record.SHIPPED.items() if abs(length / km - 1) < 0.05), None)


def read_history(history: History, distance: str | None, hints: Hints) -> list[intake.Intake]:
    """Read and screen each race of a history. With no other sign of it, a past race's last mat is its finish."""
    sources: list[Any] = list(history) if isinstance(history, list | tuple) else [history]
    require_distinct([source for source in sources if isinstance(source, str | os.PathLike)])
    tables = [source if isinstance(source, Splits) else read_splits(source, distance, hints) for source in sources]
    return [intake.take(splits, splits.km[-1]) for splits in tables]


def from_fields(history: Sequence[Field], method: str, seed: int = 0, precision: str | None = None) -> PacingFit:
    """Do what `fit` does, for finishers who have been read and screened."""
    precision = precision or devices.default_precision()
    spec: dict[str, Any] = {"study": "pacing", "model": method, "source": "", "seed": seed, "precision": precision}
    spec |= {
        "versions": dict(versions()),
        "km": history[-1].km.tolist() if history else [],
        "rows": None,
        "paces_s": None,
    }
    if method in RULES or not history:
        return PacingFit(Published(method, [], precision), spec)
    intake.require_history(history)
    paces = np.hstack([(field.seconds / field.km[:, None])[field.seen] for field in history])
    spec |= {"rows": {"used": sum(map(len, history))}, "paces_s": [float(paces.min()), float(paces.max())]}
    if method == DEFAULT:
        return PacingFit(Network(training.train(history, seed)), spec | {"precision": "float32"})
    return PacingFit(Published(method, history, precision), spec)
