"""lme4's notation, as columns and levels."""

import numpy as np
import pandas as pd
import pytest

from fairjax.mixed import tables
from fairjax.mixed.formula import Formula
from fairjax.mixed.specification import Specification

RANDOM = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {"a": RANDOM.integers(9, size=90), "b/c": RANDOM.choice(["p", "q", "r"], 90), "kind": np.resize(["u", "v"], 90)}
    | {name: RANDOM.uniform(1, 2, 90) for name in "xyz"}
)


def model_of(formula):
    return Specification(Formula.parse(formula), tables.read(FRAME, list(FRAME))[1], np.ones(90), True, "normal", 1.0)


@pytest.mark.parametrize(
    ("formula", "names"),
    [
        ("y ~ (x | a)", "sd_a sd_a_x sigma cor_a_Intercept_x"),
        ("y ~ (x || a)", "sd_a sd_a_x sigma"),
        ("y ~ (1 | a) + (0 + x | a)", "sd_a sd_a_x sigma"),
        ("y ~ (x - 1 | factor(a))", "sd_a_x sigma"),
        ("y ~ (1 | kind/a)", "sd_kind:a sd_kind sigma"),
        ("y ~ (0 + kind | a)", "sd_a_kind[u] sd_a_kind[v] sigma cor_a_kind[u]_kind[v]"),
        ("y ~ (1 | `b/c`)", "sd_b\N{DIVISION SIGN}c sigma"),
    ],
)
def test_random_terms(formula, names):
    assert model_of(formula).design.names == tuple(names.split())


@pytest.mark.parametrize(
    ("fixed", "columns"),
    [
        ("x * kind + (1 | a)", [1, FRAME["x"], FRAME["kind"] == "v", FRAME["x"] * (FRAME["kind"] == "v")]),
        ("I(x^2) + (1 | a) + log(z)", [1, FRAME["x"] ** 2, np.log(FRAME["z"])]),
        ("kind/x + (1 | a)", [1, FRAME["kind"] == "v", *(FRAME["x"] * (FRAME["kind"] == kind) for kind in "uv")]),
        ("x + (1 | a) - 1", [FRAME["x"]]),
        ("0 + x + (1 | a)", [FRAME["x"]]),
        ("x + I(2 * x) + z + (1 | a)", [1, FRAME["x"], FRAME["z"]]),
    ],
)
def test_fixed_terms_are_orthonormal_columns_that_span_the_formulas(fixed, columns):
    model = model_of(f"log(y) ~ {fixed}")
    expected, found = np.column_stack(np.broadcast_arrays(*columns)), model.design.matrices.fixed
    np.testing.assert_allclose(expected @ model.basis, found, atol=1e-12)
    np.testing.assert_allclose(found.T @ found / 90, np.eye(len(columns)), atol=1e-12)
    np.testing.assert_allclose(model.y, np.log(FRAME["y"]))
    assert len(model.dropped) == ("2 * x" in fixed)


def test_new_rows_take_the_levels_and_the_scaling_of_the_fitted_ones():
    model = model_of("y ~ poly(x, 2) + bs(z, 4) + kind + (scale(x) | a:kind)")
    given = FRAME[:6].assign(a=[*FRAME["a"][:4], 99, None])
    new = model.matrices(tables.match(tables.read(given, model.formula.variables)[1], model.table, model.formula))
    old = model.design.matrices
    np.testing.assert_allclose(new.fixed, old.fixed[:6], atol=1e-12)
    np.testing.assert_allclose(new.factors[0].values, old.factors[0].values[:, :6])
    assert new.factors[0].codes.tolist() == [*old.factors[0].codes[:4], -1, -1]
