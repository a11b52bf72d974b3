"""From tables of results to a fit."""

import logging
import warnings
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

import numpy as np
import pandas as pd

from fairjax.effects import checks, observations
from fairjax.effects.design import Design
from fairjax.effects.groups import GroupFits
from fairjax.effects.models import MODELS
from fairjax.effects.observations import Columns
from fairjax.effects.result import EffectsFit
from fairjax.errors import ConvergenceWarning, InputError, require_choice
from fairjax.files import PathLike
from fairjax.inference import Options
from fairjax.results import named

MAX_GROUPS = 50
_log = logging.getLogger("fairjax")


def fit(
    results: named.Source | Sequence[named.Source],
    *,
    time: str,
    treatment: str,
    athlete: str,
    course: str | None = None,
    race: str | None = None,
    covariates: Sequence[str] = (),
    by: str | None = None,
    time_unit: str | None = None,
    treated: str | None = None,
    model: str = "default",
    slopes: bool = True,
    prior_scale: float = 1.0,
    screen: bool = True,
    seed: int = Options.seed,
    chains: int = Options.chains,
    draws: int | None = Options.draws,
    backend: str | None = None,
    precision: str = Options.precision,
    progress: bool = Options.progress,
) -> Any:
    """Fit what a treatment, such as a shoe, does to a time.

    Args:
        results: A DataFrame or a CSV file with a row for each result, or several to take together.
        time, treatment, athlete, course: The columns that hold these. With no `course`, all rows share one.
        race: The column that tells one running of a course from another, such as the year.
        covariates: Columns to adjust for, of numbers or of labels.
        by: A column whose groups are fitted apart and compared, or `file` for each of `results`.
        time_unit: `s`, `min` or `h`, for times that are bare numbers under a header with no unit.
        treated: The value of `treatment` that means treated, if that column is not yes or no.
        model: `default`, or `log` for the same in log time; the re-analysis's `m1` to `m5`; or the Vaporfly study's
            `cornell`, `cornell_log` or `cornell_first_version`.
        slopes: Whether the effect may vary between athletes and between courses.
        prior_scale: Multiplies the scale of every prior.
        screen: Whether to set aside times over 4 times their course's median, or under a quarter of it.
        seed: The same seed, data and versions give the same draws.
        chains: Chains to run at once.
        draws: Draws for each chain. By default, as many as the convergence checks need.
        backend: `blackjax` or `numpyro`. By default independence Metropolis, and BlackJAX if that fails its checks.
        precision: `float64` or `float32`.
        progress: Whether a long run shows a progress bar.

    Returns:
        An `EffectsFit`, or with `by` a `GroupFits`.

    Warns:
        ConvergenceWarning: If the checks fail. Such a fit can be inspected, but gives no answers.
    """
    require_choice("model", model, MODELS)
    settings: dict[str, Any] = {"chains": chains, "draws": draws, "precision": precision, "progress": progress}
    seed = Options(**settings, seed=seed, backend=Options.backend if backend is None else backend).seed
    prior_scale = checks.positive_scale(prior_scale)
    covariates = [covariates] if isinstance(covariates, str) else list(covariates)
    columns = Columns(time, treatment, athlete, course, race, covariates, time_unit, None if treated is None else str(treated))
    checks.require_distinct(columns)
    sources = list(results) if isinstance(results, list | tuple) else [results]
    frame = _read(sources, columns, by)

    def prepare(rows: pd.DataFrame, prefix: str) -> tuple[Design, dict[str, Any]]:
        try:
            used, set_aside = observations.usable(rows, columns, screen, prefix)
            checks.require_rows(len(used), set_aside)
            observed, levels = observations.number(used, columns)
            checks.require_estimable(observed, columns)
            terms = checks.choose_terms(model, MODELS[model], observed, columns, slopes)
        except InputError as error:
            raise InputError(f"{prefix}{error}") from None
        counts = {"read": len(rows), "used": len(used), "set_aside": set_aside, "screened": bool(screen)}
        about = {"study": "effects", "model": model, "source": _describe(sources), "rows": counts}
        return Design(MODELS[model], observed, terms, prior_scale), about | {"columns": columns._asdict(), "levels": levels}

    # Every group is checked before any is fitted. Each has its own seed, so that their draws are independent.
    parts = {"": frame} if by is None else _split(frame, by)
    prepared = {name: prepare(rows, f"{name}: " if by else "") for name, rows in parts.items()}
    fits = {
        name: EffectsFit.estimate(*parts, settings | {"backend": backend, "seed": (seed + index) % 2**63})
        for index, (name, parts) in enumerate(prepared.items())
    }
    fitted = fits[""] if by is None else GroupFits(fits, by)
    if not fitted.converged:
        warnings.warn(fitted.verdict(), ConvergenceWarning, stacklevel=2)
    return fitted


def _read(sources: list[Any], columns: Columns, by: str | None) -> pd.DataFrame:
    """The sources as one tidy frame. Where there are several, each row's label names its own."""
    if not sources or not all(isinstance(source, str | PurePath | pd.DataFrame) for source in sources):
        raise InputError("The results must be a DataFrame or a CSV file, or a list of them.")
    paths = [Path(source).expanduser().resolve() for source in sources if not isinstance(source, pd.DataFrame)]
    if len(set(paths)) < len(paths):
        raise InputError("A file is named twice, which would count its results twice.")
    by_file = by == "file" and len(sources) > 1
    frames = [observations.tidy(source, columns, None if by_file else by)[1] for source in sources]
    if len(frames) == 1:
        return frames[0]
    names = [str(number) if isinstance(source, pd.DataFrame) else PurePath(source).name.removesuffix(".gz").rsplit(".", 1)[0] for number, source in enumerate(sources, 1)]
    if len(set(map(named.key, names))) < len(names):
        names = [name if isinstance(source, pd.DataFrame) else str(source) for name, source in zip(names, sources, strict=True)]
    labelled = [frame.set_axis(frame.index.astype(str) + f" of {name}") for frame, name in zip(frames, names, strict=True)]
    return pd.concat([frame.assign(group=name) if by_file else frame for frame, name in zip(labelled, names, strict=True)])


def _split(frame: pd.DataFrame, by: str) -> dict[str, pd.DataFrame]:
    """The rows of each group, in order of first appearance."""
    if (missing := frame["group"].isna().to_numpy()).any():
        _log.warning("Set aside %s rows with no %s (the first is row %s).", f"{missing.sum():,}", by, frame.index[missing][0])
        frame = frame[~missing]
    codes, names = named.levels(frame["group"], by)
    if not 2 <= len(names) <= MAX_GROUPS:
        raise InputError(f"A comparison takes 2 to {MAX_GROUPS} groups, and {by!r} makes {len(names):,}.")
    return {names[code]: frame[codes == code] for code in pd.unique(codes)}


def _describe(sources: list[Any]) -> str:
    names = [PurePath(str(source.attrs.get("source", "") if isinstance(source, pd.DataFrame) else source)).name for source in sources]
    return ", ".join(filter(None, names)) if len(names) < 4 else f"{len(names)} files"
