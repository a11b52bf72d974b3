"""From tables of results to a fit."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from fairjax.effects import checks, observations, selection, sources, treatments
from fairjax.effects.groups import GroupFits
from fairjax.effects.observations import Columns
from fairjax.effects.result import EffectsFit
from fairjax.errors import ConvergenceWarning, require_choice
from fairjax.inference import Options
from fairjax.inference.driver import Run
from fairjax.inference.plans import Plan
from fairjax.mixed import data, estimation
from fairjax.mixed.design import Design
from fairjax.mixed.models import MODELS
from fairjax.mixed.sums import UNPADDED, Sizes
from fairjax.reading import Sources
from fairjax.reading.hints import NO_HINTS, Hints


def fit(
    results: Sources,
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
        seed: It fixes the PRNG keys.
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
    sampling: dict[str, Any] = {"chains": chains, "draws": draws, "backend": backend, "precision": precision}
    require_choice("model", model, MODELS)
    seed = Options.given(**sampling, seed=seed).seed
    columns = {"time": time, "treatment": treatment, "athlete": athlete, "course": course, "race": race}
    reading = {"covariates": covariates, "time_unit": time_unit, "treated": treated, "control": control, "hints": hints}
    choices = {"by": by, "model": model, "slopes": slopes, "prior_scale": prior_scale, "screen": screen}

    # Every group is checked before any is fitted. Each has its own seed, so that their draws are independent.
    fits = {}
    for index, (name, (design, about, search)) in enumerate(
        _prepare(results, sampling | columns | reading | choices).items()
    ):
        settings = sampling | {"progress": progress, "seed": (seed + index) % 2**63}
        fits[name] = EffectsFit.estimate(design, about, settings, search)
    fitted = fits[""] if by is None else GroupFits(fits, by)
    if not fitted.converged:
        warnings.warn(fitted.verdict(), ConvergenceWarning, stacklevel=2)
    return fitted


def plan(results: Sources, settings: Mapping[str, Any], least: Sizes | None) -> Plan[EffectsFit] | EffectsFit:
    """Return the plan of one fit in a batch, or the fit itself if it is by REML.

    `settings` are keywords of `fit`, and the design's arrays are padded to the sizes in `least`.
    """
    design, about, search = _prepare(results, settings, least or UNPADDED)[""]
    if design.model.kind == "reml":
        return EffectsFit.estimate(design, about, {"seed": settings["seed"], "backend": None})

    def finish(run: Run) -> EffectsFit:
        return EffectsFit.of(design, about, estimation.label_run(design, run, settings.get("backend") is None))

    return Plan(search.problem.target, data.data_of(design, search.problem.precision), finish)


def sizes(results: Sources, settings: Mapping[str, Any]) -> Sizes:
    """Return sizes that hold the arrays of these results, and of nearly any resample of them."""
    design = _prepare(results, {**settings, "screen": False})[""].design
    return Sizes(design.columns, len(design.sums.count), len(design.sums.dense), 3 * len(design.sums.sparse) // 2)


class _Group(NamedTuple):
    """One group's `design`, what its specification says `about` the data, and the `search` for its modes."""

    design: Design
    about: dict[str, Any]
    search: estimation.Search


def _prepare(results: Any, settings: Mapping[str, Any], least: Sizes = UNPADDED) -> dict[str, _Group]:
    """Read, check and screen each group's rows. `settings` are keywords of `fit`, with its defaults."""
    given = {**fit.__kwdefaults__, **settings}  # type: ignore[dict-item]
    model, prior_scale = given["model"], checks.positive_scale(given["prior_scale"])
    covariates = [given["covariates"]] if isinstance(given["covariates"], str) else list(given["covariates"])
    treated = None if given["treated"] is None else str(given["treated"])
    controls = treatments.as_list(given["control"], treated)
    time, treatment, athlete, course, race = (given[role] for role in Columns._fields[:5])
    columns = Columns(time, treatment, athlete, course, race, covariates, given["time_unit"], treated, controls)
    checks.require_distinct(columns)
    parts, source = sources.read_groups(results, columns, given["by"], given["hints"])
    if treated is not None:
        seen = pd.concat([rows["level"] for rows in parts.values()])
        columns = columns._replace(control=treatments.controls(seen, treatment, treated, controls))

    def build(used: pd.DataFrame) -> tuple[Design, dict[str, list[str]]]:
        observed, levels = observations.number(used, columns)
        checks.require_estimable(observed, columns)
        terms = checks.choose_terms(model, MODELS[model], observed, columns, given["slopes"])
        return Design(MODELS[model], observed, terms, prior_scale, least), levels

    groups, precision = {}, Options.given(precision=given["precision"]).precision
    for name, rows in parts.items():
        design, levels, counts, search = selection.select(rows, name, columns, build, given["screen"], precision)
        about = {"study": "effects", "model": model, "source": source, "group": name, "rows": counts}
        groups[name] = _Group(design, about | {"columns": columns._asdict(), "levels": levels}, search)
    return groups
