"""Formulas of columns, such as `wetsuit + log(climb_m)`, and their design matrices.

A formula may come from a saved file, so it is checked before it is evaluated: it can name columns and a few functions,
and nothing else. The package formulae is slow to import, and is imported only here and only when it is needed.
"""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError

_NUMERIC = {name: getattr(np, name) for name in ("log", "log2", "log10", "log1p", "exp", "sqrt", "abs", "sin", "cos")}
FUNCTIONS = (*_NUMERIC, "center", "scale", "C", "I")
# These take a column and a number of terms, as in `poly(age, 2)` and `bs(age, 5)`.
_BASES = ("poly", "bs")
_OPERATORS = ("+", "-", "*", "/", ":", "**", "<", "<=", ">", ">=", "==", "!=")
LONGEST, MAX_COLUMNS, _HIGHEST_POWER, _MOST_TERMS = 500, 200, 4, 20


def variables(formula: str, example: str) -> dict[str, bool]:
    """Return the variables of a formula, each with whether `C` makes it a factor.

    Anything not allowed is refused, by a message that shows the `example`.
    """
    from formulae import expr
    from formulae.parser import Parser
    from formulae.scanner import Scanner

    def refuse(reason: str) -> InputError:
        return InputError(f"The formula {formula[:LONGEST]!r} {reason}. Write it as in {example}.")

    def walk(node: Any) -> Iterator[tuple[str, bool]]:
        match node:
            case expr.Variable(level=None):
                yield node.name.lexeme, False
            case expr.QuotedName():
                yield node.expression.lexeme[1:-1], False
            case expr.Literal(value=int() | float()):
                pass
            case expr.Grouping():
                yield from walk(node.expression)
            case expr.Unary() if node.operator.lexeme in ("+", "-"):
                yield from walk(node.right)
            case expr.Binary() if node.operator.lexeme in _OPERATORS:
                left, power = [*walk(node.left)], getattr(node.right, "value", None)
                yield from (*left, *walk(node.right))
                if node.operator.lexeme == "**" and not (left and power and power <= _HIGHEST_POWER):
                    raise refuse(f"may raise only a variable to a power, and only to a number up to {_HIGHEST_POWER}")
            case expr.Call(callee=expr.Variable(), args=[argument]) if node.callee.name.lexeme in FUNCTIONS:
                factor = node.callee.name.lexeme == "C" and isinstance(argument, expr.Variable | expr.QuotedName)
                yield from ((name, factor or inner) for name, inner in walk(argument))
            case expr.Call(callee=expr.Variable(), args=[argument, expr.Literal(value=int(terms))]) if (
                node.callee.name.lexeme in _BASES and terms <= _MOST_TERMS
            ):
                yield from walk(argument)
            case expr.Call():
                raise refuse(
                    f"may call only {', '.join(FUNCTIONS)}, each with one argument, and {' and '.join(_BASES)} with a "
                    f"number up to {_MOST_TERMS}"
                )
            case _:
                raise refuse(f"may hold only columns, numbers, functions and {' '.join(_OPERATORS)}")

    if len(formula) > LONGEST:
        raise refuse(f"is over {LONGEST} characters long")
    try:
        parser = Parser(Scanner(_right_side(formula)).scan(add_intercept=False))
        tree = parser.parse()
    except Exception as error:  # the scanner and the parser raise several kinds
        raise refuse(f"cannot be read ({str(error).rstrip('.')})") from None
    if not parser.at_end():
        raise refuse("cannot be read. Join its terms with +, and put a name that has spaces between backticks")
    found = [*walk(tree)]
    return {name: (name, True) in found for name, _ in found}


def design(
    formula: str, example: str, table: pd.DataFrame, new: pd.DataFrame | None = None
) -> tuple[Floats, list[str]]:
    """Return the design matrix [row, column], and its columns' names. An intercept is called `Intercept`.

    Args:
        formula: The formula.
        example: A good formula, for messages.
        table: Its variables, which settle the levels of factors and what `center` and `scale` take off.
        new: The variables at which to evaluate it, if not those of `table`.
    """
    import formulae

    if lacking := (used := variables(formula, example)).keys() - set(table):
        raise InputError(f"The formula {formula!r} has no values for {', '.join(sorted(lacking))}.")
    factors = [name for name, marked in used.items() if marked or table[name].dtype.kind not in "biuf"]
    levels = {name: table[name].nunique() for name in factors}
    try:
        terms = formulae.model_description(_right_side(formula)).common_terms
        size = sum(math.prod(levels.get(name, 1) for name in term.var_names) for term in terms)
        if not used:
            return np.ones((len(table if new is None else new), len(terms))), ["Intercept"] * len(terms)
        if size <= MAX_COLUMNS:
            with np.errstate(all="ignore"):
                matrix = formulae.design_matrices(_spelt_out(formula, terms), table, extra_namespace=_NUMERIC).common
                names = [label for term in matrix.terms.values() for label in term.labels]
                if new is not None:  # a factor must show all its levels, so the new rows go below the old
                    matrix = matrix.evaluate_new_data(pd.concat([table, new], ignore_index=True))
                return matrix.design_matrix[0 if new is None else len(table) :].astype(float), names
    except Exception as error:  # formulae lets through whatever pandas and NumPy raise
        raise InputError(f"The formula {formula!r} cannot be worked out: {str(error).rstrip('.')}.") from None
    raise InputError(
        f"The formula {formula!r} has about {size:,} fixed columns, and the limit is {MAX_COLUMNS}. Check that its "
        "numbers were read as numbers, and make a factor with many levels a random term."
    )


def _spelt_out(formula: str, terms: list[Any]) -> str:
    """Return a formula with any `a/b` written as `a + a:b`, since formulae gives the first wrong labels."""
    parts = [getattr(term, "components", []) for term in terms]
    if len({id(each) for part in parts for each in part}) == sum(map(len, parts)):
        return _right_side(formula)
    names = [":".join(each.name if "(" in each.name else f"`{each.name}`" for each in part) for part in parts if part]
    return " + ".join(["0" if all(parts) else "1", *names])


def has_intercept(formula: str) -> bool:
    """Return whether a formula that `variables` has accepted keeps its intercept."""
    import formulae

    return any(term.name == "Intercept" for term in formulae.model_description(_right_side(formula)).common_terms)


def _right_side(formula: str) -> str:
    return formula.strip().removeprefix("~")
