"""The distribution of one athlete's times in a race, which the hierarchical model observes.

time = mean + sd (exp(shape z - shape^2 / 2) - 1) / c       c = sign(shape) sqrt(exp(shape^2) - 1)
z = tanh(link) ability + residual / cosh(link)              ability is the same in all legs
"""

import jax
import jax.numpy as jnp
import numpyro.distributions as dist
from jax import Array


class RaceTimes(dist.Distribution):
    """Shifted lognormals, tied together by a standard normal ability. Every argument is [..., leg]."""

    support = dist.constraints.real_vector
    pytree_data_fields = ("centre", "sd", "skew", "link")

    def __init__(self, mean: Array, sd: Array, shape: Array, link: Array) -> None:
        # A distribution has its own `mean` and `shape`.
        self.centre, self.sd, self.skew, self.link = mean, sd, shape, link
        super().__init__(batch_shape=mean.shape[:-1], event_shape=mean.shape[-1:])

    def sample(self, key: Array, sample_shape: tuple[int, ...] = ()) -> Array:
        """Return times [..., leg]."""
        w, noise = self.skew, jax.random.normal(key, (*sample_shape, *self.batch_shape, 1 + self.event_shape[0]))
        z = jnp.tanh(self.link) * noise[..., :1] + noise[..., 1:] / jnp.cosh(self.link)
        return self.centre + self.sd * jnp.expm1(w * z - w**2 / 2) / (jnp.sign(w) * jnp.sqrt(jnp.expm1(w**2)))

    def log_prob(self, value: Array) -> Array:
        """Return the joint log-density [...] of times [..., leg], with the ability integrated out."""
        w, sinh, cosh = self.skew, jnp.sinh(self.link), jnp.cosh(self.link)
        c = jnp.sign(w) * jnp.sqrt(jnp.expm1(w**2))
        logged = jnp.log1p(c * (value - self.centre) / self.sd)
        z, log_jacobian = logged / w + w / 2, jnp.log(c / (w * self.sd)) - logged

        precision = 1 + jnp.sum(sinh**2, axis=-1)  # of the ability, given the times
        ability = jnp.sum(sinh * cosh * z, axis=-1) / precision
        legs = dist.Normal(0, 1 / cosh).log_prob(z) + log_jacobian
        return jnp.sum(legs, axis=-1) + (precision * ability**2 - jnp.log(precision)) / 2
