import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import special

from fairjax.triathlon import quadrature

NODES = 5


def rule(x, weight):
    """Return the nodes and weights [group, node] for points [group, point]."""
    steps = quadrature.lanczos(x, weight, lambda values: values.sum(axis=1), lambda sums: sums[:, None])
    nodes, vectors = quadrature.gauss_rule(list(itertools.islice(steps, NODES)))
    return nodes, weight.sum(axis=1, keepdims=True) * vectors[:, 0] ** 2


compiled = jax.jit(rule)
LIBRARIES = {
    "numpy": (rule, 1e-11),
    "jax": (lambda *given: jax.device_get(compiled(*map(jnp.float64, given))), 1e-11),
    "jax float32": (lambda *given: jax.device_get(compiled(*map(jnp.float32, given))), 1e-4),
}


def moments(x, weight):
    return np.array([np.sum(weight * x.astype(float) ** power, axis=1) for power in range(2 * NODES)])


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize("distinct", [40, NODES, NODES - 1, 2, 1])
def test_polynomials_below_twice_the_nodes_are_summed_exactly(x64, library, distinct):
    random, (find, tolerance) = np.random.default_rng(distinct), LIBRARIES[library]
    x = random.uniform(-1, 1, (50, distinct))[:, np.arange(40) % distinct]
    weight = random.integers(4, size=x.shape).astype(float)
    weight[-1] = 0
    nodes, weights = find(x, weight)
    np.testing.assert_allclose(moments(nodes, weights), moments(x, weight), rtol=0, atol=40 * tolerance)


@pytest.mark.parametrize("library", LIBRARIES)
def test_the_rule_for_an_even_weight_is_gauss_legendre(x64, library):
    find, tolerance = LIBRARIES[library]
    nodes, weights = find(*(np.tile(each, (50, 1)) for each in special.roots_legendre(40)))
    np.testing.assert_allclose([nodes[0], weights[0]], special.roots_legendre(NODES), atol=tolerance)
