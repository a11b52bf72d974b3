"""From tables of results to a fit."""

import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from fairjax.effects import adoption, checks, observations, selection, sources, treatments
from fairjax.effects.columns import Columns, as_list
from fairjax.effects.design import Design
from fairjax.effects.groups import GroupFits
from fairjax.effects.models import MODELS
from fairjax.effects.result import EffectsFit
from fairjax.errors import ConvergenceWarning, InputError, require_choice
from fairjax.inference import Options
from fairjax.inference.plans import Plan
from fairjax.mixed import estimation
from fairjax.mixed.core.priors import SHAPE_SCALES
from fairjax.mixed.design import positive_scale
from fairjax.mixed.search import Mode
from fairjax.reading import Sources
from fairjax.reading.hints import NO_HINTS, Hints

_SAMPLING = ("seed", "chains", "draws", "backend", "precision", "progress")


def fit(
    results: Sources,
    *,
    time: str,
    treatment: str | Sequence[str],
    athlete: str,
    course: str | None = None,
    race: str | None = None,
    date: str | None = None,
    covariates: Sequence[str] = (),
    formula: str | None = None,
    by: str | None = None,
    time_unit: str | None = None,
    treated: str | Sequence[str] | None = None,
    control: str | Sequence[str] | None = None,
    model: str = "default",
    residuals: str | None = None,
    slopes: bool = True,
    trend: bool = True,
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
    """Estimate how a treatment, such as a shoe, changes race times, allowing for athletes, courses and race days.

    Args:
        results: A DataFrame or a file with a row for each result, or several to take together.
        time, athlete, course: The columns that hold these. With no `course`, all rows share one.
        treatment: The column of yes or no, of names, or of amounts such as the temperature; or several columns.
        race: The column that tells one running of a course from another, such as the year. By default, the date.
        date: The column of dates or years. By default `race`, if it holds those.
        covariates: Columns to adjust for, of numbers or of labels.
        formula: Further terms in lme4's notation, as in `age + (1 | coach)`; or with a left side, the whole model.
        by: A column whose groups are fitted apart and compared, or `file` for each of `results`.
        time_unit: `s`, `min` or `h`, for times that are bare numbers under a header with no unit.
        treated: The value of `treatment` that means treated, if that column is not yes or no; or several, to compare.
        control: The value or values that it is compared with. Other rows are set aside or, with no `treated`, are
            the treatments.
        model: `default`, which is in log time; `log`, the same with its parameters in logs; `additive`, in seconds; the
            Vaporfly study's `cornell`, `cornell_log` or `cornell_first_version`; or `m1` to `m5`, from a Bayesian
            re-analysis of that study.
        residuals: `skewed`, `student` or `normal`. By default the first, and for `additive` the last.
        slopes: Whether the effect may vary between athletes and between courses.
        trend: Whether to allow for a common trend over the dates, and for each athlete's own.
        prior_scale: Multiplies the scale of every prior.
        screen: Whether to set aside impossible times, and gross outliers.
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
    settings = dict(locals())
    first = _options(settings).seed

    # Every group is checked before any is fitted. Each has its own seed, so that their draws are independent.
    fits = {}
    for index, (name, (design, about, mode)) in enumerate(_prepare(results, settings, alone=True).items()):
        sampling = {name: settings[name] for name in _SAMPLING} | {"seed": (first + index) % 2**63}
        fits[name] = EffectsFit.estimate(design, about, sampling, mode)
    fitted = fits[""] if by is None else GroupFits(fits, by)
    if not fitted.converged:
        warnings.warn(fitted.verdict(), ConvergenceWarning, stacklevel=2)
    return fitted


def plan(results: Sources, settings: Mapping[str, Any]) -> Plan[EffectsFit] | EffectsFit:
    """Return the plan of one fit in a batch, or the fit itself if it is by REML. `settings` are keywords of `fit`."""
    design, about, mode = _prepare(results, {**settings, "progress": False}, alone=False)[""]
    if design.model.kind == "reml":
        return EffectsFit.estimate(design, about, {"seed": settings["seed"], "backend": None}, mode)
    options, metropolis = (
        Options.given(precision=settings.get("precision"), progress=False),
        not settings.get("backend"),
    )
    return estimation.plan(mode, options, metropolis, lambda found: EffectsFit.of(design, about, found))


class _Group(NamedTuple):
    """One group's `design`, what its specification says `about` the data, and the design's `mode`."""

    design: Design
    about: dict[str, Any]
    mode: Mode


def _prepare(results: Any, settings: Mapping[str, Any], alone: bool) -> dict[str, _Group]:
    """Read, check and screen each group's rows. `settings` are keywords of `fit`, with its defaults.

    A fit that is sampled `alone`, and not in a batch, has its sampler compiled meanwhile.
    """
    given = {**fit.__kwdefaults__, **settings}  # type: ignore[dict-item]
    require_choice("model", given["model"], MODELS)
    checks.require_distinct(columns := _columns(given))
    treatments.check(columns)
    model = MODELS[name := _model_name(given["model"], columns)]
    require_choice("residuals", residuals := given["residuals"] or model.residuals, SHAPE_SCALES)
    prior_scale, wanted = (
        positive_scale(given["prior_scale"]),
        checks.wanted_terms(model, columns, given["slopes"], given["trend"]),
    )
    parts, source = sources.read_groups(results, columns, given["by"], given["hints"])
    columns = treatments.settle(pd.concat(parts.values()), columns)
    checks.require_suited(name, model, columns, residuals)

    def build(used: pd.DataFrame) -> tuple[Design, dict[str, list[str]]]:
        observed, levels = observations.number(used, columns)
        checks.require_estimable(observed, columns)
        terms, spread = (
            checks.usable_terms(name, model, wanted, observed),
            checks.spread_within_courses(model, observed),
        )
        design = Design(model, observed, columns, terms, residuals, prior_scale, spread)
        if alone:
            estimation.compile_sampler(design.mixed, _options(given), given["backend"] is None)
        return design, levels

    groups = {}
    for group, rows in parts.items():
        design, levels, counts, mode = selection.select(
            rows, group, columns, build, given["screen"], "trend" in wanted, given["progress"]
        )
        about = {"study": "effects", "model": name, "source": source, "group": group, "rows": counts}
        about |= {"adoption": adoption.test(design, mode)} if model.kind == "default" else {}
        groups[group] = _Group(design, about | {"columns": columns._asdict(), "levels": levels}, mode)
    return groups


def _options(given: Mapping[str, Any]) -> Options:
    return Options.given(**{name: given[name] for name in _SAMPLING})


def _columns(given: Mapping[str, Any]) -> Columns:
    """Return the roles in some keywords of `fit`. A list of one name is that name."""
    treatment, treated, control = (as_list(given[role]) for role in ("treatment", "treated", "control"))
    return Columns(
        **{role: given[role] for role in ("time", "athlete", "course", "time_unit", "date", "formula")},
        treatment=treatment[0] if len(treatment) == 1 else treatment,
        race=given["date"] if given["race"] is None else given["race"],
        covariates=as_list(given["covariates"]) if isinstance(given["covariates"], str) else [*given["covariates"]],
        treated=None if given["treated"] is None else [*map(str, treated)],
        control=[*map(str, control)],
    )


def _model_name(chosen: str, columns: Columns) -> str:
    """Return the model that was `chosen`, unless a formula's left side says that it is in seconds."""
    response = columns.parsed.response.replace("`", "") if columns.parsed else ""
    if response == columns.time and chosen in ("default", "additive"):
        return "additive"
    if response and (response != f"log({columns.time})" or chosen == "additive"):
        raise InputError(f"The formula's left side must be {columns.time} or log({columns.time}), and suit the model.")
    return chosen
