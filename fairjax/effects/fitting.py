"""From tables of results to a fit."""

import warnings
from collections.abc import Sequence
from typing import Any

import pandas as pd

from fairjax.effects import checks, observations, selection, sources, treatments
from fairjax.effects.groups import GroupFits
from fairjax.effects.observations import Columns
from fairjax.effects.result import EffectsFit
from fairjax.errors import ConvergenceWarning, require_choice
from fairjax.inference import Options
from fairjax.mixed import estimation
from fairjax.mixed.design import Design
from fairjax.mixed.models import MODELS
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.reading.tables import named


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
    control: str | Sequence[str] | None = None,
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
        control: The value or values that it is compared with, if there are several. Other rows are set aside.
        model: `default`, or `log` for the same in log time; the re-analysis's `m1` to `m5`; or the Vaporfly study's
            `cornell`, `cornell_log` or `cornell_first_version`.
        slopes: Whether the effect may vary between athletes and between courses.
        prior_scale: Multiplies the scale of every prior.
        screen: Whether to set aside impossible times, and outliers that move the answer by themselves.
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
    treated = None if treated is None else str(treated)
    controls = treatments.as_list(control, treated)
    columns = Columns(time, treatment, athlete, course, race, covariates, time_unit, treated, controls)
    checks.require_distinct(columns)
    parts, source = sources.read_groups(results, columns, by, hints)
    if treated is not None:
        seen = pd.concat([rows["level"] for rows in parts.values()])
        columns = columns._replace(control=treatments.controls(seen, treatment, treated, controls))

    def build(used: pd.DataFrame) -> tuple[Design, dict[str, list[str]]]:
        observed, levels = observations.number(used, columns)
        checks.require_estimable(observed, columns)
        terms = checks.choose_terms(model, MODELS[model], observed, columns, slopes)
        return Design(MODELS[model], observed, terms, prior_scale), levels

    # Every group is checked before any is fitted. Each has its own seed, so that their draws are independent.
    settings["backend"] = backend
    precision = estimation.options_for(settings).precision
    selected = {name: selection.select(rows, name, columns, build, screen, precision) for name, rows in parts.items()}
    fits = {}
    for index, (name, (design, levels, counts, search)) in enumerate(selected.items()):
        about = {"study": "effects", "model": model, "source": source, "group": name, "rows": counts}
        about |= {"columns": columns._asdict(), "levels": levels}
        fits[name] = EffectsFit.estimate(design, about, settings | {"seed": (seed + index) % 2**63}, search)
    fitted = fits[""] if by is None else GroupFits(fits, by)
    if not fitted.converged:
        warnings.warn(fitted.verdict(), ConvergenceWarning, stacklevel=2)
    return fitted
