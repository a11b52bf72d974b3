"""From tables of results to a fit."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from fairjax.effects import checks, observations, sources
from fairjax.effects.design import Design
from fairjax.effects.groups import GroupFits
from fairjax.effects.models import MODELS
from fairjax.effects.observations import Columns
from fairjax.effects.result import EffectsFit
from fairjax.errors import ConvergenceWarning, InputError, require_choice
from fairjax.inference import Options
from fairjax.results import named
from fairjax.results.hints import NO_HINTS, Hints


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
    chains: int | None = None,
    draws: int | None = Options.draws,
    backend: str | None = None,
    precision: str | None = None,
    progress: bool = Options.progress,
    hints: Hints = NO_HINTS,
) -> Any:
    """Fit what a treatment, such as a shoe, does to a time.

    Args:
        results: A DataFrame or a file with a row for each result, or several to take together.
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
        hints: A workbook's sheet, or a text file's encoding.

    Returns:
        An `EffectsFit`, or with `by` a `GroupFits`.

    Warns:
        ConvergenceWarning: If the checks fail. Such a fit can be inspected, but gives no answers.
    """
    require_choice("model", model, MODELS)
    settings: dict[str, Any] = {"chains": chains, "draws": draws, "precision": precision, "progress": progress}
    seed = Options.given(**settings, seed=seed, backend=backend).seed
    prior_scale = checks.positive_scale(prior_scale)
    covariates = [covariates] if isinstance(covariates, str) else list(covariates)
    columns = Columns(
        time, treatment, athlete, course, race, covariates, time_unit, None if treated is None else str(treated)
    )
    checks.require_distinct(columns)
    parts, source = sources.read_groups(results, columns, by, hints)

    def prepare(rows: pd.DataFrame, group: str) -> tuple[Design, dict[str, Any]]:
        prefix = group and f"{group}: "
        try:
            used, set_aside = observations.usable(rows, columns, screen, prefix)
            checks.require_rows(len(used), set_aside)
            observed, levels = observations.number(used, columns)
            checks.require_estimable(observed, columns)
            terms = checks.choose_terms(model, MODELS[model], observed, columns, slopes)
        except InputError as error:
            raise InputError(f"{prefix}{error}") from None
        counts = {"read": len(rows), "used": len(used), "set_aside": set_aside, "screened": bool(screen)}
        about = {"study": "effects", "model": model, "source": source, "group": group, "rows": counts}
        return Design(MODELS[model], observed, terms, prior_scale), about | {
            "columns": columns._asdict(),
            "levels": levels,
        }

    # Every group is checked before any is fitted. Each has its own seed, so that their draws are independent.
    prepared = {name: prepare(rows, name) for name, rows in parts.items()}
    fits = {
        name: EffectsFit.estimate(*ready, settings | {"backend": backend, "seed": (seed + index) % 2**63})
        for index, (name, ready) in enumerate(prepared.items())
    }
    fitted = fits[""] if by is None else GroupFits(fits, by)
    if not fitted.converged:
        warnings.warn(fitted.verdict(), ConvergenceWarning, stacklevel=2)
    return fitted
