"""A NumPyro model function as a `Model`. Its data is a dict of the function's keyword arguments."""

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from numpyro import handlers
from numpyro.distributions import biject_to
from numpyro.infer import util

from fairjax.errors import InputError
from fairjax.inference.groups import DRAW
from fairjax.inference.model import Model, Transform

Site = dict[str, Any]
Values = dict[str, Array]


@functools.lru_cache(64)
def from_numpyro(function: Callable[..., Any]) -> Model:
    """Return the model whose parameters are the latent sites of a NumPyro function."""
    sites = _Sites(function)
    return Model(
        sites,
        sites.init,
        constraints=Transform(sites.constrain, sites.unconstrain),
        derived=sites.derived,
        simulate=sites.simulate,
        log_likelihood=sites.log_likelihood,
        observed=sites.observed,
        sample_prior=sites.sample_prior,
        name=getattr(function, "__name__", "custom"),
    )


@dataclass(frozen=True)
class _Sites:
    """The parts of a `Model`, each made by running the function under NumPyro's handlers."""

    function: Callable[..., Any]

    def __call__(self, params: Values, data: Any) -> Array:
        return util.log_density(self.function, (), data, params)[0]

    def init(self, key: Array, data: Any) -> Values:
        return {name: site["value"] for name, site in _latent(self._started(key, data)).items()}

    def exercise(self, key: Array, data: Any) -> Any:
        """Return the sites' axes, and their values and log-densities, from the single run that a fingerprint needs."""
        sites = self._started(key, data)
        if not _latent(sites):
            raise InputError("The model has no latent sample site.")
        densities = [(site["scale"], site["fn"].log_prob(site["value"])) for site in sites.values() if _sampled(site)]
        values = {name: site["value"] for name, site in sites.items() if site["type"] != "plate"}
        return tuple((name, _dims(name, site)) for name, site in _latent(sites).items()), (values, densities)

    def constrain(self, unconstrained: Values, data: Any) -> tuple[Values, Any]:
        params = util.constrain_fn(self.function, (), data, unconstrained)
        log_jacobian = sum(
            jnp.sum(biject_to(site["fn"].support).log_abs_det_jacobian(unconstrained[name], params[name]))
            for name, site in _latent(self._given(params, data)).items()
        )
        return params, log_jacobian

    def unconstrain(self, params: Values, data: Any) -> Values:
        sites = _latent(self._given(params, data))
        return {name: biject_to(site["fn"].support).inv(params[name]) for name, site in sites.items()}

    def derived(self, params: Values, data: Any) -> Values:
        sites = self._given(params, data)
        return {name: site["value"] for name, site in sites.items() if site["type"] == "deterministic"}

    def observed(self, data: Any) -> Values:
        return {name: site["value"] for name, site in _observed(self._started(jax.random.key(0), data)).items()}

    def log_likelihood(self, params: Values, data: Any) -> Values:
        return {name: site["fn"].log_prob(site["value"]) for name, site in _observed(self._given(params, data)).items()}

    def simulate(self, key: Array, params: Values, data: Any) -> Values:
        """Draw each observed site given the parameters, and given any real observations on which it depends."""
        simulated = {}
        for index, (name, site) in enumerate(_observed(self._given(params, data)).items()):
            shape = jnp.shape(site["fn"].log_prob(site["value"]))
            simulated[name] = site["fn"].expand(shape).sample(jax.random.fold_in(key, index))
        return simulated

    def sample_prior(self, key: Array, data: Any) -> Values:
        """Return a draw from the prior, or nothing if the prior is improper."""
        try:
            sites = handlers.trace(handlers.seed(self.function, key)).get_trace(**data)
        except NotImplementedError:
            return {}
        return {name: site["value"] for name, site in _latent(sites).items()}

    def _started(self, key: Array, data: Any) -> dict[str, Site]:
        started = handlers.substitute(handlers.seed(self.function, key), substitute_fn=_uniform_start)
        return handlers.trace(started).get_trace(**data)

    def _given(self, params: Values, data: Any) -> dict[str, Site]:
        return handlers.trace(handlers.substitute(self.function, data=params)).get_trace(**data)


def _uniform_start(site: Site) -> Array | None:
    """Start a latent site uniformly between -2 and 2 on its unconstrained scale, as Stan does."""
    if not _sampled(site) or site["is_observed"]:
        return None
    if site["fn"].support.is_discrete:
        raise InputError(f"The site {site['name']!r} is discrete and not observed. Sum it out, as a mixture does.")
    bijection = biject_to(site["fn"].support)
    shape = bijection.inverse_shape(site["fn"].shape(site["kwargs"]["sample_shape"]))
    return bijection(jax.random.uniform(site["kwargs"]["rng_key"], shape, minval=-2, maxval=2))


def _dims(name: str, site: Site) -> tuple[str, ...]:
    """Return the names of a site's axes: those of its plates, and for the others the names that ArviZ would give."""
    axes, batch = jnp.ndim(site["value"]), jnp.ndim(site["value"]) - site["fn"].event_dim
    plates = {batch + plate.dim: plate.name for plate in site["cond_indep_stack"] if plate.name not in DRAW}
    return tuple(plates.get(axis, f"{name}_dim_{axis}") for axis in range(axes))


def _sampled(site: Site) -> bool:
    return site["type"] == "sample"


def _latent(sites: dict[str, Site]) -> dict[str, Site]:
    return {name: site for name, site in sites.items() if _sampled(site) and not site["is_observed"]}


def _observed(sites: dict[str, Site]) -> dict[str, Site]:
    """Return the observed sites, without those of `numpyro.factor`."""
    return {
        name: site
        for name, site in sites.items()
        if _sampled(site) and site["is_observed"] and not site["infer"].get("is_auxiliary")
    }
