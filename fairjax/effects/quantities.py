"""What a study reports of each draw of its parameters and coefficients. The same code serves NumPy and JAX."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fairjax.effects.models import SLOPES, label
from fairjax.mixed.core.priors import namespace

Parts = tuple[tuple[str, float | None], ...]
# The change in a year: of one athlete, and from one athlete to another who raced a year later.
TREND_NAMES = ("trend", "cohort")


class Scales(NamedTuple):
    """The numbers that undo a design's centring and scaling.

    Attributes:
        mean: The mean response.
        treatment_spans: The change in each treatment's column from untreated to treated [treatment].
        units: The unit of each fixed column after the treatments' [column].
        prior_scale: The factor on the scale of every prior.
        fixed_slope_variance: The sum of the slopes' variances that are not estimated.
    """

    mean: Any
    treatment_spans: Any
    units: Any
    prior_scale: Any
    fixed_slope_variance: Any


class Layout(NamedTuple):
    """The part of a design that is fixed when its programs are compiled.

    Attributes:
        kind, scale, alpha, beta: As in `Specification`.
        sds: What each estimated SD is the SD of.
        parameters: The names of all the parameters.
        treatments, covariates: Their numbers.
        trends: Those of `TREND_NAMES` that are fitted.
        has_slopes: Whether the effect may vary between athletes or courses.
    """

    kind: str
    scale: str
    alpha: Parts
    beta: Parts
    sds: tuple[str, ...]
    parameters: tuple[str, ...]
    treatments: int
    covariates: int
    trends: tuple[str, ...]
    has_slopes: bool = False

    @property
    def noises(self) -> int:
        """The most standard normals that a draw uses."""
        return len(self.alpha) + len(self.beta) + 1

    def __call__(self, scales: Scales, parameters: Any, coefficients: Any, noise: Iterator[Any]) -> dict[str, Any]:
        """Return the reported quantities [...] by name, in order.

        Args:
            scales: The design's.
            parameters: Its parameters [..., parameter].
            coefficients: Its coefficients [..., coefficient].
            noise: Independent standard normals [...], which only the published models use.
        """
        level, slopes = coefficients[..., :1], coefficients[..., 1 : 1 + self.treatments]
        intercept, effect = level + scales.mean, slopes * scales.treatment_spans
        if self.scale == "scaled_log":
            intercept = to_time(self.scale, scales.mean, level)
            effect = to_time(self.scale, scales.mean, level + effect) - intercept
        found = {"intercept": intercept[..., 0], "effect": effect if self.treatments > 1 else effect[..., 0]}
        sds, last = {name: parameters[..., index] for index, name in enumerate(self.sds)}, {}
        if self.kind == "published":
            found = _split("alpha", intercept[..., 0], self.alpha, sds, scales, noise)
            found |= _split("beta", slopes[..., 0], self.beta, sds, scales, noise)
            found["effect_minutes"] = effect[..., 0]
        if self.kind == "published" and self.has_slopes:
            variance = scales.fixed_slope_variance + sum(sds[term] ** 2 for term in SLOPES if term in sds)
            new = effect[..., 0] + variance**0.5 * next(noise) * scales.treatment_spans[0]
            last["effect_new_runner_new_course_minutes"] = new
        others = coefficients[..., 1 + self.treatments :] / scales.units
        found |= {name: others[..., self.covariates + index] for index, name in enumerate(self.trends)}
        last |= {"coefficient": others[..., : self.covariates]} if self.covariates else {}
        found, last = ({label(self.kind, self.scale, name): each[name] for name in each} for each in (found, last))
        return found | {name: parameters[..., index] for index, name in enumerate(self.parameters)} | last


def to_time(scale: str, mean: Any, centred: Any) -> Any:
    """Return times in the model's unit, from a response on this `scale` that has had its `mean` taken off."""
    if scale == "time":
        return mean + centred
    return namespace(centred).exp(mean + centred) if scale == "log" else mean * namespace(centred).exp(centred / mean)


def _split(
    name: str, total: Any, parts: Parts, sds: Mapping[str, Any], scales: Scales, noise: Iterator[Any]
) -> dict[str, Any]:
    """Draw a coefficient's independent parts given their sum, which is all that the data knows."""
    if len(parts) == 1:
        return {name: total}
    variances = {key: sds[key] ** 2 if fixed is None else fixed * scales.prior_scale**2 for key, fixed in parts}
    draws = {key: variance**0.5 * next(noise) for key, variance in variances.items()}
    gap = (total - sum(draws.values())) / sum(variances.values())
    draws = {key: draws[key] + variance * gap for key, variance in variances.items()}
    return draws | {name: draws[name] + draws[f"m_{name}"], f"{name}_total": total}
