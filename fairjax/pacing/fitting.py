"""From earlier years' splits to a fit."""

import logging
import os
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from fairjax import devices
from fairjax.errors import InputError, require_choice
from fairjax.files import require_distinct
from fairjax.inference import Options
from fairjax.inference.cache import versions
from fairjax.pacing import intake, legs, record, shipped, training
from fairjax.pacing.careers import read_careers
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
    distances: Mapping[str, str] | None = None,
    careers: Any = None,
    seed: int = Options.seed,
    precision: str | None = None,
    hints: Hints = NO_HINTS,
) -> PacingFit:
    """Learn from the finishers of earlier races how to project a finish time from a runner's splits.

    A split is a runner's time at a checkpoint, which is also called a mat.

    Args:
        history: A file or a pandas, Polars or Arrow table of splits, or a list with one for each race, whose
            checkpoints may differ. With none, the default is the nearest of the fits that ship, and
            `split-ratio` has the paper's constants.
        method: `default`, or one of Hammerling et al. (2014): `knn`, `rescaled-knn`, `linear`, `anova`, `svd`,
            `split-ratio`, `soft-impute`, `britt` or `constant-pace`.
        distance: The race's length, where the history does not show it.
        distances: A multisport race's legs, as in `{"swim": "1.9km", "bike": "90km", "run": "21.1km"}`.
        careers: A multisport history's athletes' earlier results, from which to learn what those say.
        seed: It fixes the order of the default's training and its first weights.
        precision: `float64` or `float32`, for the published methods. The default always works in float32.
        hints: Overrides for the reading.
    """
    require_choice("method", method, METHODS)
    seed = Options.given(seed=seed, precision=precision).seed
    races = read_history(history, distance, hints, distances) if history is not None else []
    if not races and method == DEFAULT:
        if distances:
            return PacingFit(*shipped.for_legs(legs.course_of(distances)))
        return PacingFit(*shipped.for_run(MARATHON_KM if distance is None else parse_distance(distance)))
    if not races and method not in (*RULES, "split-ratio"):
        raise InputError(f"{method} needs a history: the splits of an earlier race's finishers.")

    if careers is not None:
        races = with_careers(races, careers)
    found = [intake.finishers(race) for race in races]
    names = [Path(race.splits.source).name for race in races if race.splits.source != FRAME]
    starters = [field for field in map(intake.starters, races) if field is not None]
    fitted = from_fields([field for field, _ in found], method, seed, precision, starters)
    fitted.spec["source"] = ", ".join(names) if len(names) < 4 else f"{len(names)} files"
    if not races and not distances and (distance or method != "constant-pace"):
        fitted.spec["km"] = [parse_distance(distance) if distance else MARATHON_KM]
    if fitted.spec["rows"]:
        set_aside = sum((Counter(counts) for _, counts in found), Counter[str]())
        fitted.spec["rows"] |= {"read": sum(len(race.field) for race in races), "set_aside": dict(set_aside)}
    return fitted


def with_careers(races: Sequence[intake.Intake], careers: Any) -> list[intake.Intake]:
    """Give the athletes of each multisport race the features of their earlier results."""
    earlier = read_careers(careers)
    if not (earlier.has_legs and all(race.field.multisport for race in races)):
        raise InputError(
            "A history learns from `careers=...` only if both have a triathlon's legs. Give them to project."
        )
    features = (earlier.before(race.splits, None).features(race.field) for race in races)
    return [race._replace(field=race.field.replace(careers=own)) for race, own in zip(races, features, strict=True)]


def without_history(splits: Splits, method: str = DEFAULT, **settings: Any) -> PacingFit:
    """Return a fit for today's race alone: one that ships or needs no history, or else one to its own finishers."""
    length, course = intake.race_length(splits, None), splits.multisport
    if course and method == DEFAULT:
        return PacingFit(*shipped.for_legs(course))
    if course and method == "constant-pace":
        return fit(None, method, **settings)
    if not course and (
        method in (DEFAULT, *RULES) or (method == "split-ratio" and abs(length / MARATHON_KM - 1) < 0.05)
    ):
        return fit(None, method, distance=f"{length}km", **settings)
    if length != splits.km[-1] or np.count_nonzero(splits.seconds[-1] > 0) < intake.MIN_HISTORY:
        raise InputError(
            f"For a race of {length:g} km, {method} needs a history, and {splits.source} has under "
            f"{intake.MIN_HISTORY} finishers to serve as one. Give an earlier year's splits with `history=...`, or "
            'use `method="constant-pace"`.'
        )
    logging.getLogger("fairjax").info("With no `history=...`, the race's own finishers serve as one.")
    return fit(splits, method, **settings)


def read_history(
    history: History, distance: str | None, hints: Hints, distances: Mapping[str, str] | None = None
) -> list[intake.Intake]:
    """Read and screen each race of a history. With no other sign of it, a past race's last mat is its finish."""
    sources: list[Any] = list(history) if isinstance(history, list | tuple) else [history]
    require_distinct([source for source in sources if isinstance(source, str | os.PathLike)])
    tables = [
        source if isinstance(source, Splits) else read_splits(source, distance, hints, distances=distances)
        for source in sources
    ]
    return [intake.take(splits, splits.km[-1]) for splits in tables]


def from_fields(
    history: Sequence[Field], method: str, seed: int = 0, precision: str | None = None, starters: Sequence[Field] = ()
) -> PacingFit:
    """Do what `fit` does, for screened finishers and the `starters` of any races with drop-outs."""
    precision = precision or devices.default_precision()
    spec: dict[str, Any] = {"study": "pacing", "model": method, "source": "", "seed": seed, "precision": precision}
    spec |= {
        "versions": dict(versions()),
        **(record.described(history[-1]) if history else {"km": []}),
        "rows": None,
        "paces_s": None,
    }
    if method in RULES or not history:
        return PacingFit(Published(method, [], precision), spec)
    intake.require_history(history)
    paces = np.hstack([(field.seconds / field.km[:, None])[field.seen] for field in history])
    spec |= {"rows": {"used": sum(map(len, history))}, "paces_s": [float(paces.min()), float(paces.max())]}
    if method == DEFAULT:
        spec |= {"precision": "float32", "careers": any(field.careers is not None for field in history)}
        return PacingFit(Network(*training.train(history, seed, starters)), spec)
    return PacingFit(Published(method, history, precision), spec)
