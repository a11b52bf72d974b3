import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairjax import increments


def formula(x):
    first, second = increments.unstack(increments.product(jnp.array([[1.0, 2.0], [0.5, 1.0]], jnp.float32), x))
    waves = first / 4 + second * x[0]
    ratio = (2 - x[1] / 9) / (9 - increments.log(1 + x**2).sum())
    return 1e6 * (waves + 1 / increments.log(3 + first**2) / 9 - ratio)


@given(st.floats(0.2, 1), st.floats(0.2, 1), st.floats(-7, 0))
def test_a_change_keeps_its_digits_in_float32(first, second, power):
    at, by = np.float32([first, second]), np.float32([10**power, 10**power / 3])
    found = formula(increments.Incremented(jnp.asarray(at), jnp.asarray(by))).by
    with jax.enable_x64(True):
        exact = float(formula(at.astype(float) + by) - formula(at.astype(float)))
    assert float(found) == pytest.approx(exact, rel=1e-5)
