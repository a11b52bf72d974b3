"""Formulas of covariates, such as `wetsuit + log(climb_m)`, and their design matrices.

A formula may come from a saved file, so it is checked before it is evaluated: it can name columns and a few functions,
and nothing else. The package formulae is slow to import, and is imported only here and only when it is needed.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.errors import InputError

_NUMERIC = {"log": np.log, "log2": np.log2, "log10": np.log10, "log1p": np.log1p, "exp": np.exp, "sqrt": np.sqrt}
FUNCTIONS = (*_NUMERIC, "center", "scale", "C", "I")
_OPERATORS = ("+", "-", "*", "/", ":", "**", "<", "<=", ">", ">=", "==", "!=")
_LONGEST, _HIGHEST_POWER = 500, 4
_EXAMPLE = '`covariates="wetsuit + log(climb_m)"`'


def variables(formula: str) -> dict[str, bool]:
    """Return the variables of a formula, each with whether `C` makes it a factor. Anything not allowed is refused."""
    from formulae import expr
    from formulae.parser import Parser
    from formulae.scanner import Scanner

    def refuse(reason: str) -> InputError:
        return InputError(f"The formula {formula[:_LONGEST]!r} {reason}. Write it as in {_EXAMPLE}.")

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
            case expr.Call():
                raise refuse(f"may call only {', '.join(FUNCTIONS)}, each with one argument")
            case _:
                raise refuse(f"may hold only columns, numbers, functions and {' '.join(_OPERATORS)}")

    if len(formula) > _LONGEST:
        raise refuse(f"is over {_LONGEST} characters long")
    try:
        parser = Parser(Scanner(_right_side(formula)).scan(add_intercept=False))
        tree = parser.parse()
    except Exception as error:  # the scanner and the parser raise several kinds
        raise refuse(f"cannot be read ({str(error).rstrip('.')})") from None
    if not parser.at_end():
        raise refuse("cannot be read. Join its terms with +, and put a name that has spaces between backticks")
    found = [*walk(tree)]
    if not found:
        raise refuse("names no column")
    return {name: (name, True) in found for name, _ in found}


def design(formula: str, table: pd.DataFrame, new: pd.DataFrame | None = None) -> tuple[Floats, list[str]]:
    """Return the design matrix [row, column] less its intercept, and its columns' names.

    Args:
        formula: The formula.
        table: Its variables, which settle the levels of factors and what `center` and `scale` take off.
        new: The variables at which to evaluate it, if not those of `table`.
    """
    import formulae

    if lacking := variables(formula).keys() - set(table):
        raise InputError(f"The formula {formula!r} has no values for {', '.join(sorted(lacking))}.")
    try:
        with np.errstate(all="ignore"):
            matrix = formulae.design_matrices(_right_side(formula), table, extra_namespace=_NUMERIC).common
            names = [label for term in matrix.terms.values() for label in term.labels]
            if new is not None:  # a factor must show all its levels, so the new rows go below the old
                matrix = matrix.evaluate_new_data(pd.concat([table, new], ignore_index=True))
            values = matrix.design_matrix[0 if new is None else len(table) :].astype(float)
    except Exception as error:  # formulae lets through whatever pandas and NumPy raise
        raise InputError(f"The formula {formula!r} cannot be worked out: {str(error).rstrip('.')}.") from None
    if "Intercept" not in names or len(names) < 2:
        raise InputError(f"The formula {formula!r} must keep its intercept and have another term, as in {_EXAMPLE}.")
    return np.delete(values, names.index("Intercept"), axis=1), [name for name in names if name != "Intercept"]


def _right_side(formula: str) -> str:
    return formula.strip().removeprefix("~")
