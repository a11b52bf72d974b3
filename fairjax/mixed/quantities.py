"""What a mixed model reports of each draw of its SDs and shared effects. The same code serves NumPy and JAX."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fairjax.mixed.models import SLOPES, label

Parts = tuple[tuple[str, float | None], ...]


class Layout(NamedTuple):
    """The part of a design that is fixed when its programs are compiled.

    Attributes:
        kind, log, alpha, beta: As in `Specification`.
        sds: What each estimated SD is the SD of.
        covariates: The number of covariates.
        has_slopes: Whether the effect may vary between athletes or courses.
    """

    kind: str
    log: bool
    alpha: Parts
    beta: Parts
    sds: tuple[str, ...]
    covariates: int
    has_slopes: bool

    @property
    def parameters(self) -> list[str]:
        """The names under which the SDs are reported."""
        return [label(self.kind, self.log, f"sd_{name}") for name in self.sds]

    @property
    def noises(self) -> int:
        """The most standard normals that `quantities` uses."""
        return len(self.alpha) + len(self.beta) + 1


class Scales(NamedTuple):
    """The numbers that undo a design's centring and scaling.

    Attributes:
        mean: The mean response.
        treatment_span: The change in the treatment's code from untreated to treated.
        covariate_units: The unit [covariate] of each covariate.
        prior_scale: The factor on the scale of every prior.
        fixed_slope_variance: The sum of the slopes' variances that are not estimated.
    """

    mean: Any
    treatment_span: Any
    covariate_units: Any
    prior_scale: Any
    fixed_slope_variance: Any


def quantities(layout: Layout, scales: Scales, sd: Any, shared: Any, noise: Iterator[Any]) -> dict[str, Any]:
    """Return the reported quantities [...] by name, in order.

    Args:
        layout, scales: The design.
        sd: The estimated SDs [..., SD].
        shared: The shared effects [..., column].
        noise: Independent standard normals [...], which only the published models use.
    """
    sds = {name: abs(sd[..., index]) for index, name in enumerate(layout.sds)}
    intercept, slope = shared[..., 0] + scales.mean, shared[..., 1]
    found = {"intercept": intercept, "effect": slope}
    if layout.kind == "published":
        found = _split("alpha", intercept, layout.alpha, sds, scales, noise)
        found |= _split("beta", slope, layout.beta, sds, scales, noise)
        found["effect_minutes"] = slope * scales.treatment_span
    found |= {f"sd_{name}": draws for name, draws in sds.items()}
    if layout.kind == "published" and layout.has_slopes:
        variance = scales.fixed_slope_variance + sum(sds[term] ** 2 for term in SLOPES if term in sds)
        found["effect_new_runner_new_course_minutes"] = (slope + variance**0.5 * next(noise)) * scales.treatment_span
    if layout.covariates:
        found["coefficient"] = shared[..., 2 : 2 + layout.covariates] / scales.covariate_units
    return {label(layout.kind, layout.log, name): draws for name, draws in found.items()}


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
