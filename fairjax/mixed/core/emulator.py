"""A smooth stand-in for the likelihood of the parameters, and for the coefficients' posterior given them.

It is a function of coordinates in which a likelihood is nearly quadratic: (variance + offset)^(-1/3) as for a
chi-squared (Sprott 1973), covariances, and roughly the residuals' excess kurtosis and skewness. To a concave quadratic
it adds a cubic in the coordinates' tanh, which is bounded, so it behaves far from where it was fitted. Every function
here takes NumPy or JAX arrays.
"""

from typing import Any, NamedTuple

from fairjax.mixed.core.priors import Priors, correlation_root, namespace, split, variances

# The coordinates are in posterior SDs, and tanh bends them over about this many.
_BEND = 3.0
# Each coordinate also has these powers of its own.
POWERS = (4, 5)


class Frame(NamedTuple):
    """The `offset` [SD] added to each variance, and the coordinates' posterior `centre` and `spread` [parameter]."""

    offset: Any
    centre: Any
    spread: Any


class Emulator(NamedTuple):
    """With z the coordinates and t = `bent(z)`, the log-likelihood is a constant plus

        linear @ z + z @ quadratic @ z + the cubic form in [1, t] + each power of t

    Attributes:
        frame: What defines z.
        linear: [parameter].
        quadratic: A negative semi-definite matrix [parameter, parameter].
        cubic: [1 + parameter, 1 + parameter, 1 + parameter].
        powers: [power, parameter].
        mean: The coefficients' conditional mean, as a regression on `regressors` [regressor, coefficient].
        base: A root of their covariance at the mode [coefficient, coefficient].
        change: The lower triangular matrix by which that root is multiplied, with its diagonal in logs, as a
            regression [regressor, coefficient, coefficient].
    """

    frame: Frame
    linear: Any
    quadratic: Any
    cubic: Any
    powers: Any
    mean: Any
    base: Any
    change: Any


def coordinates(parameters: Any, priors: Priors, frame: Frame) -> Any:
    """Return z [..., parameter]."""
    xp, (sd, partial, nu, skew) = namespace(parameters, priors.scale), split(parameters, priors)
    padded = sd**2 + frame.offset
    if partial.shape[-1]:
        random, offsets = variances(parameters, priors).random, priors.weights.random @ frame.offset
        root = xp.sqrt(random / (random + offsets))[..., None] * correlation_root(parameters, priors)
        partial = xp.tensordot(root @ xp.swapaxes(root, -1, -2), priors.placement, ([-2, -1], [1, 2]))
    skewness = skew / nu / xp.sqrt(1 + skew**2 / (2 * nu)) if skew.shape[-1] else skew
    return (
        xp.concatenate([-xp.cbrt(frame.offset / padded), partial, 1 / nu, skewness], axis=-1) - frame.centre
    ) / frame.spread


def bent(z: Any) -> Any:
    """Return t [..., parameter], which is z near the centre and is bounded."""
    return namespace(z).tanh(z / _BEND)


def with_one(t: Any) -> Any:
    """Return [1, t] [..., 1 + parameter]."""
    xp = namespace(t)
    return xp.concatenate([xp.ones_like(t[..., :1]), t], axis=-1)


def log_likelihood(z: Any, emulator: Emulator) -> Any:
    """Return the emulated log-likelihood [...] at z [..., parameter], up to a constant."""
    xp, t = namespace(z), bent(z)
    extended = with_one(t)
    cubic = xp.tensordot(extended, emulator.cubic, 1) * extended[..., None] * extended[..., None, :]
    powers = sum(t**power @ weights for power, weights in zip(POWERS, emulator.powers, strict=True))
    return z @ emulator.linear + (z @ emulator.quadratic * z).sum(axis=-1) + cubic.sum(axis=(-2, -1)) + powers


def regressors(z: Any) -> Any:
    """Return [1, z, t^2] [..., regressor]."""
    return namespace(z).concatenate([with_one(z), bent(z) ** 2], axis=-1)


def draw_coefficients(z: Any, noise: Any, emulator: Emulator) -> Any:
    """Draw the coefficients [draw, coefficient] at z [draw, parameter], from standard normal `noise` of that shape."""
    xp, terms = namespace(z), regressors(z)
    spread = noise * xp.exp(terms @ xp.diagonal(emulator.change, axis1=1, axis2=2))
    spread += sum(
        term[:, None] * (noise @ xp.tril(each, -1).T) for term, each in zip(terms.T, emulator.change, strict=True)
    )
    return terms @ emulator.mean + spread @ emulator.base.T
