"""Formulas in lme4's notation, and the matrices that they make of a table.

The package formulae works out each fixed part. It would make a matrix of rows by levels for a random term, so the
terms such as `(1 + x | a)` are taken out first, and only their left sides go to it.
"""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
import pandas as pd

from fairjax import formulas
from fairjax.arrays import Floats, Integers
from fairjax.errors import InputError
from fairjax.mixed.matrices import Factor
from fairjax.strings import TEXT

EXAMPLE = "y ~ x + (1 + x | a) + (1 | b:c)"
MAX_COLUMNS = 8
_NAME = r"`[^`]+`|[^\W\d][\w.]*"
_TOKEN = re.compile(r"`[^`]*`|\|\||.", re.DOTALL)
# R's spellings, outside backticks.
_SPELLINGS = re.compile(r"(`[^`]*`)|(\^)|(?<![\w.])(?:as\.)?factor(?=\()")


class Term(NamedTuple):
    """A random term: the formula of its `columns`, the variables of its `group`, and whether it is `correlated`."""

    columns: str
    group: tuple[str, ...]
    correlated: bool


class Formula(NamedTuple):
    """The `response`, which may be empty, the `fixed` part, and the random `terms`."""

    response: str
    fixed: str
    terms: tuple[Term, ...]

    @classmethod
    def parse(cls, text: str) -> Self:
        """Take a formula apart."""
        if not isinstance(text, str) or len(text) > formulas.LONGEST:
            raise InputError(f"A formula is text of up to {formulas.LONGEST} characters, such as {EXAMPLE}.")
        plain = _SPELLINGS.sub(lambda match: match[1] or ("**" if match[2] else "C"), " ".join(text.split()))
        if (bare := re.sub("`[^`]*`", "", plain)).count("(") != bare.count(")"):
            raise InputError(f"The formula {text!r} cannot be read: its brackets do not pair up.")
        *left, right = _split(plain, "~")
        fixed, terms = [], []
        for part in _split(right, "+"):
            # What is taken away, as in `(1 | a) - 1`, belongs to the fixed part.
            first, *removed = _split(part, "-")
            inner = first[1:-1] if first.startswith("(") and first.endswith(")") else ""
            bar = next((bar for bar in ("||", "|") if len(_split(inner, bar)) == 2), None)
            if bar is None:
                fixed.append(part)
                continue
            columns, group = _split(inner, bar)
            terms += [Term(columns, each, bar == "|") for each in _groups(group, text)]
            fixed += ["1 - " + " - ".join(removed)] * bool(removed)
        if len(left) > 1 or not all(fixed):
            raise InputError(f"The formula {text!r} cannot be read. Write it as in {EXAMPLE}.")
        return cls("".join(left), " + ".join(fixed) or "1", tuple(terms))

    @property
    def predictors(self) -> list[str]:
        """The columns that the right side names, other than as grouping factors."""
        parts = [self.fixed, *(term.columns for term in self.terms)]
        return list(dict.fromkeys(name for part in parts for name in formulas.variables(part, EXAMPLE)))

    @property
    def variables(self) -> list[str]:
        """All the columns that the right side names."""
        return list(dict.fromkeys([*self.predictors, *(name for term in self.terms for name in term.group)]))

    @property
    def response_variables(self) -> list[str]:
        """The columns that the left side names."""
        return list(formulas.variables(f"I({self.response})", EXAMPLE))

    def y(self, table: pd.DataFrame) -> Floats:
        """Return the response [row]."""
        if words := [name for name in self.response_variables if table[name].dtype.kind != "f"]:
            raise InputError(f"The response {words[0]!r} must hold numbers.")
        return _finite(f"0 + I({self.response})", table, None)[0][:, 0]

    def fixed_columns(self, table: pd.DataFrame, new: pd.DataFrame | None = None) -> tuple[Floats, list[str]]:
        """Return the fixed columns [row, column] of the `table` that is fitted, or of `new` rows, and their names."""
        return _finite(self.fixed, table, new)

    def factors(self, table: pd.DataFrame, new: pd.DataFrame | None = None) -> list[Grouping]:
        """Return the random terms by grouping factor, for the `table` that is fitted or for `new` rows."""
        found: dict[frozenset[str], Grouping] = {}
        for term in self.terms:
            values, names = _finite(term.columns, table, new)
            if frozenset(term.group) not in found:
                codes, labels = _levels(table, new, term.group)
                factor = Factor(":".join(term.group), len(labels), codes, (), np.empty((0, len(codes))))
                found[frozenset(term.group)] = Grouping(factor, labels, [])
            factor, labels, correlated = found[frozenset(term.group)]
            columns = (*factor.columns, *names)
            if not names or len(set(columns)) < len(columns) or len(columns) > MAX_COLUMNS:
                raise InputError(
                    f"The terms for {factor.name!r} must have 1 to {MAX_COLUMNS} different columns, and they have "
                    f"{', '.join(columns[:12]) or 'none'}. Write a further slope as in (0 + x | a)."
                )
            factor = factor._replace(columns=columns, values=np.vstack([factor.values, values.T]))
            found[frozenset(term.group)] = Grouping(factor, labels, correlated + [names] * term.correlated)
        return list(found.values())


class Grouping(NamedTuple):
    """A `factor`, the `labels` of its levels, and each set of its columns' names that is `correlated`."""

    factor: Factor
    labels: pd.Index
    correlated: list[list[str]]


def as_variables(columns: Mapping[str, pd.Series]) -> pd.DataFrame:
    """Return columns as floats, with NaN where one is missing, or else as ordered categories of text.

    Durations become seconds, and dates years.
    """
    table = {}
    for name, values in columns.items():
        values = values.infer_objects()
        if values.dtype.kind == "m":
            values = values.dt.total_seconds()
        if values.dtype.kind == "M":
            values = 1970 + (values.dt.tz_localize(None) - pd.Timestamp(1970, 1, 1)) / pd.Timedelta(days=365.2425)
        if values.dtype.kind in "biuf" and not (values.dtype.kind in "iu" and values.abs().max() > 2**53):
            table[name] = values.to_numpy(float, na_value=np.nan)
            continue
        given = values.array if isinstance(values.dtype, pd.CategoricalDtype) else pd.Categorical(values.astype(TEXT))
        table[name] = given.rename_categories(given.categories.astype(TEXT)).as_ordered()
    return pd.DataFrame(table, next(iter(columns.values())).index if columns else None)


def _split(text: str, separator: str) -> list[str]:
    """Split text at each `separator` that stands outside all brackets and backticks."""
    parts, depth = [""], 0
    for token in _TOKEN.findall(text):
        depth += (token == "(") - (token == ")")
        if token == separator and not depth:
            parts.append("")
        else:
            parts[-1] += token
    return [part.strip() for part in parts]


def _groups(text: str, formula: str) -> list[tuple[str, ...]]:
    """Return the factors that `a`, `a:b` or `a/b` stands for, each as its variables."""
    groups: list[tuple[str, ...]] = [()]
    for nested in _split(text, "/"):
        names = [re.sub(r"^C\((.*)\)$", r"\1", name) for name in _split(nested, ":")]
        if not all(re.fullmatch(_NAME, name) for name in names):
            raise InputError(f"In the formula {formula!r}, a bar must be followed by a column, by a:b or by a/b.")
        groups.append((*groups[-1], *(name.strip("`") for name in names)))
    return groups[1:]


def _finite(formula: str, table: pd.DataFrame, new: pd.DataFrame | None) -> tuple[Floats, list[str]]:
    values, names = formulas.design(formula, EXAMPLE, table, new)
    if not (finite := np.isfinite(values)).all():
        row, column = np.argwhere(~finite)[0]
        raise InputError(
            f"In row {(table if new is None else new).index[row]}, {names[column]} is not a finite number."
        )
    return values, names


def _levels(table: pd.DataFrame, new: pd.DataFrame | None, group: tuple[str, ...]) -> tuple[Integers, pd.Index]:
    """Return each row's level of the `table`'s combinations of some variables, or -1, and those combinations."""
    codes, labels = np.zeros(len(table), np.intp), pd.DataFrame(index=range(1))
    for name in group:
        own, distinct = pd.factorize(table[name], sort=True)
        if labels.shape[1]:
            own, pairs = pd.factorize(codes * len(distinct) + own, sort=True)
        else:
            pairs = np.arange(len(distinct))
        codes, labels = (
            own,
            labels.iloc[pairs // len(distinct)].assign(**{name: np.asarray(distinct)[pairs % len(distinct)]}),
        )
    index = labels.set_index(list(group)).index
    if new is None:
        return codes, index
    return index.get_indexer(new.astype(dict.fromkeys(group, object)).set_index(list(group)).index), index
