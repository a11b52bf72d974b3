"""Prior distributions as pytrees, and the thesis's own."""

from typing import Any, NamedTuple, Self

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike


class Gamma(NamedTuple):
    """A gamma distribution by shape and rate."""

    shape: Any
    rate: Any

    @classmethod
    def from_moments(cls, mean: Any, sd: Any) -> Self:
        """The gamma with this mean and SD."""
        return cls((mean / sd) ** 2, mean / sd**2)

    @property
    def mean(self) -> Any:
        return self.shape / self.rate

    def log_pdf(self, x: ArrayLike) -> Array:
        return jax.scipy.stats.gamma.logpdf(x, self.shape, scale=1 / self.rate)

    def sample(self, key: Array) -> Array:
        return jax.random.gamma(key, self.shape, dtype=jnp.result_type(self.rate, float)) / self.rate


class Normal(NamedTuple):
    """A normal distribution by mean and SD."""

    mean: Any
    sd: Any

    @classmethod
    def from_moments(cls, mean: Any, sd: Any) -> Self:
        """The normal with this mean and SD."""
        return cls(mean, sd)

    def log_pdf(self, x: ArrayLike) -> Array:
        return jax.scipy.stats.norm.logpdf(x, self.mean, self.sd)

    def sample(self, key: Array) -> Array:
        return self.mean + self.sd * jax.random.normal(key, jnp.shape(self.mean), jnp.result_type(self.sd, float))


class Priors(NamedTuple):
    """One leg's priors, and the two distances in miles (`knots`) at which its curve equals tau1 and tau2."""

    tau1: Gamma
    tau2: Gamma
    beta: Normal
    sigma2: Gamma
    alpha: Gamma
    knots: Any

    def with_moments(self, **moments: tuple[Any, Any]) -> Self:
        """These priors with some set by (mean, SD), as in `with_moments(alpha=(20, 10))`."""
        return self._replace(**{name: getattr(self, name).from_moments(*pair) for name, pair in moments.items()})


# The thesis states its priors three times, with differences; these are the values that two of the three share.
THESIS_PRIORS = {
    "swim": Priors(Gamma(1156, 340), Gamma(900, 200), Normal(0.6, 0.2), Gamma(9, 300), Gamma(4, 0.2), (0.93, 2.4)),
    "bike": Priors(
        Gamma(529, 115), Gamma(1600, 266.7), Normal(0.02, 0.01), Gamma(1.69, 130), Gamma(4, 0.2), (24.86, 112.0)
    ),
    "run": Priors(
        Gamma(430.5625, 103.75), Gamma(529, 92), Normal(0.03, 0.015), Gamma(4, 200), Gamma(4, 0.2), (6.21, 26.2)
    ),
}
