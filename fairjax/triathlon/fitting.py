"""From a table of results to a fit."""

import difflib
import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from fairjax import reading
from fairjax.errors import ConvergenceWarning, InputError, require_choice
from fairjax.inference import Options
from fairjax.inference.plans import DirectPlan, Plan, run_plan
from fairjax.reading import subsets
from fairjax.reading.hints import NO_HINTS, Hints
from fairjax.triathlon.hierarchical import fitting as hierarchical
from fairjax.triathlon.hierarchical import priors as hierarchical_priors
from fairjax.triathlon.hierarchical.cleaning import clean
from fairjax.triathlon.hierarchical.reference import DEFAULT_CURVE
from fairjax.triathlon.hierarchical.reference import reference as shipped
from fairjax.triathlon.hierarchical.result import HierarchicalFit
from fairjax.triathlon.thesis import fitting as thesis

MODELS = ("hierarchical", "thesis", "published")


def fit(
    results: reading.Sources | None = None,
    *,
    model: str | None = None,
    curve: str | Callable[..., Any] | None = None,
    reference: HierarchicalFit | bool | None = None,
    subset: subsets.Subset | None = None,
    priors: Mapping[str, Any] | None = None,
    covariates: str | Sequence[str] = (),
    constants: Mapping[str, float] | None = None,
    screen: bool = True,
    seed: int = Options.seed,
    chains: int | None = None,
    draws: int | None = Options.draws,
    backend: str = Options.backend,
    precision: str | None = None,
    progress: bool = Options.progress,
    distances: Mapping[str, str] | None = None,
    hints: Hints = NO_HINTS,
) -> Any:
    """Fit a model of how the mean and the spread of each leg's times grow with its distance.

    Args:
        results: A file, a list of files or a data frame, with columns such as `swim_km` and `swim_s` for each leg. With
            none, the answer is the `reference` fit that comes with fairjax.
        model: `hierarchical`, the default, gives each race its own times. `thesis`, the default if given its `priors`,
            fits the model of Curtis (2004). `published` takes that thesis's own estimates, and no results.
        curve: How the hierarchical model grows with distance: `power` (the default), `shifted` or `thesis`; or a
            JAX function `h(ratio, bend)` of the distance over the leg's pivot and of one standard normal parameter.
        reference: Whether to take the reference fit as the prior, or another hierarchical fit to take. By default
            it is taken for fewer than 30 races, or too few distances.
        subset: The rows to fit, by the value or values of columns: `{"sex": "F", "age_group": ["30-34", "35-39"]}`.
            With no results, it is the sex and age groups for which the reference answers.
        priors: Changes to the priors. The hierarchical model's are by parameter, as a positive one's median and the SD
            of its log, or else a mean and an SD: `{"swim.sd_growth": (1.05, 0.02)}`. The thesis's are a mean and an
            SD in minutes and miles: `{"swim": {"alpha": (20, 10)}}`. A `core.Priors` replaces all of a leg's, and is
            needed for a leg other than swim, bike and run.
        covariates: What shifts a race's log means and log SDs: columns with one value for each race, or a formula of
            them, as in `"wetsuit + log(climb_m)"`.
        constants: Changes to the hierarchical model's assumed numbers, such as `{"most_tiredness": 0.5}`.
        screen: Whether to set aside impossible times. Non-finishers and rows with a missing leg always are.
        seed: It fixes the PRNG keys.
        chains: Chains to run at once. By default 16 on a CPU, and up to 256 on an accelerator.
        draws: Draws for each chain. By default, as many as the convergence checks need.
        backend: `blackjax` or `numpyro`.
        precision: `float64` or `float32`. By default the first, except on a TPU.
        progress: Whether a long run shows a progress bar.
        distances, hints: As for `read_results`.

    Returns:
        A `TriathlonFit`, which for the default model is a `HierarchicalFit`.

    Warns:
        ConvergenceWarning: If the checks fail. Such a fit can be inspected, but gives no distances.
    """
    model = choose_model(model, curve, reference, priors, covariates, constants)
    options = Options.given(
        seed=seed, chains=chains, draws=draws, backend=backend, precision=precision, progress=progress
    )
    if model == "published":
        if results is not None or priors or subset:
            raise InputError("The published model is the thesis's own estimates, so it takes no results or priors.")
        return thesis.as_published()
    if results is None:
        if model != "hierarchical" or reference not in (None, True):
            raise InputError(f"The {model} model needs results: a file, or a DataFrame as from read_results.")
        if priors or covariates or constants or callable(curve):
            raise InputError("The reference fit is already made. A change to its model needs results to fit.")
        return shipped(curve or DEFAULT_CURVE, subset)

    settings: dict[str, Any] = {
        "curve": curve,
        "reference": reference,
        "subset": subset,
        "priors": priors,
        "screen": screen,
    }
    settings |= {"covariates": covariates, "constants": constants, "distances": distances, "hints": hints}
    fitted = run_plan(plan(results, model, **settings), options)
    if not fitted.converged:
        warnings.warn(fitted.verdict(), ConvergenceWarning, stacklevel=2)
    return fitted


def plan(results: Any, model: str, **settings: Any) -> Plan[Any] | DirectPlan[Any]:
    """Read and clean results for the thesis or the hierarchical model. The `settings` are keywords of `fit`."""
    frame = reading.read_results(results, settings.get("distances"), hints=settings.get("hints", NO_HINTS))
    subset, screen, priors = settings.get("subset") or {}, settings.get("screen", True), settings.get("priors")
    if model == "thesis":
        return thesis.plan(thesis.prepare(thesis.usable(frame, subset, screen), priors or {}))
    changes = hierarchical.Changes(priors, settings.get("covariates") or (), settings.get("constants"))
    cleaned = clean(frame, subset, screen)
    return hierarchical.plan(frame, cleaned, settings.get("curve"), settings.get("reference"), subset, screen, changes)


def choose_model(
    model: str | None, curve: object, reference: object, priors: Any, covariates: object = (), constants: object = None
) -> str:
    """Return the model that these settings ask for, if they go together. Priors choose it by their names."""
    names = {key.rpartition(".")[2] for key in hierarchical_priors.flattened(priors or {})}
    # A misspelt name counts too, so that its error comes from the model that was meant.
    meant = any(difflib.get_close_matches(name, hierarchical_priors.WEAK, cutoff=0.8) for name in names)
    model = model or ("thesis" if priors and not meant else "hierarchical")
    require_choice("model", model, MODELS)
    if model != "hierarchical" and (curve or reference or covariates or constants):
        raise InputError(f"The {model} model has no choice of curve, and takes no reference, covariates or constants.")
    return model
