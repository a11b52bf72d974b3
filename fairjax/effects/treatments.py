"""What a treatment's column holds: yes or no, an amount, or names of which some are compared."""

import logging
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.effects.columns import Columns, as_list
from fairjax.errors import InputError
from fairjax.reading.cells import vocabulary
from fairjax.reading.faults import Faults
from fairjax.reading.tables import named
from fairjax.reading.tables.columns import Column
from fairjax.strings import TEXT

MAX_TREATMENTS = 6
_MOST_LISTED = 12
# A column of numbers is continuous if it has this many different ones.
_FEWEST_AMOUNTS = 5


def check(columns: Columns) -> None:
    """Refuse a choice of treatments that contradicts itself, before any table is read."""
    treated = as_list(columns.treated)
    if columns.by_name and len(columns.treatment_columns) > 1:
        raise InputError(
            "`treated=...` and `control=...` name the values of one treatment column, and there are several."
        )
    if twice := [name for name in treated if (named.positions(pd.Series([name]), [*columns.control]) >= 0).any()]:
        raise InputError(f"{twice[0]!r} cannot be both treated and a control.")
    if named.keys(pd.Series(treated, dtype=TEXT)).duplicated().any() or columns.treated == []:
        raise InputError("Name each value once in `treated=...`.")


def numbers(values: pd.Series, column: Column, faults: Faults, continuous: bool | None) -> Floats:
    """Return a column as amounts if it is `continuous`, and otherwise as 1 or 0. None leaves that to its cells."""
    if continuous is None:
        codes, distinct = pd.factorize(values)
        amounts = pd.to_numeric(pd.Series(named.labels(pd.Series(distinct))).str.replace(",", "."), errors="coerce")
        others = (amounts.notna() & ~amounts.isin([0, 1])).to_numpy()
        # A stray 2 among zeros and ones is a slip, and a few codes such as 1, 2 and 3 may be names.
        continuous = amounts.nunique() >= _FEWEST_AMOUNTS and others[codes[codes >= 0]].mean() > 0.2
    if not continuous:
        return named.flags(values, column, faults)
    if (
        found := named.numbers_or_labels(values.astype(object), column, faults)
    ).dtype.kind != "f" and values.notna().any():
        raise InputError(f"The treatment {column.header!r} must hold numbers.")
    return found.astype(float)


def levels(values: pd.Series) -> Any:
    """Return each row's treatment as a label, which is missing if unknown. The word `None` is a treatment."""
    codes, distinct = pd.factorize(named.labels(values))
    unknown = vocabulary.UNKNOWN - {"none"}
    return pd.array([*(None if vocabulary.plain(name) in unknown else name for name in distinct), None], TEXT).take(
        codes
    )


def coded(frame: pd.DataFrame, columns: Columns) -> Floats:
    """Return the treatments [row, treatment] of tidy rows. One that is unknown, or is not compared, is NaN."""
    if not columns.by_name:
        return frame[[f"treatment {index}" for index in range(len(columns.treatments))]].to_numpy(float)
    count, places = len(columns.treatments), named.positions(frame["level"], [*columns.treatments, *columns.control])
    compared = places >= 0 if columns.control else frame["level"].notna().to_numpy()
    return np.where(compared[:, None], places[:, None] == np.arange(count), np.nan)


def settle(frame: pd.DataFrame, columns: Columns) -> Columns:
    """Return the columns with what the tidy rows show: which treatments are continuous, or which values are compared.

    With only `treated`, the control is the one other value. With only `control`, every other value is a treatment.
    """
    if columns.by_name:
        treated, control = _compared(frame["level"], str(columns.treatment), as_list(columns.treated), columns.control)
        columns = columns._replace(treated=treated if len(treated) > 1 else treated[0], control=control)
    else:
        values = np.nan_to_num(coded(frame, columns))
        amounts = zip(columns.treatments, ((values != 0) & (values != 1)).any(axis=0), strict=True)
        columns = columns._replace(continuous=[name for name, continuous in amounts if continuous])
    for name in columns.continuous:
        logging.getLogger("fairjax").info("The treatment %r holds amounts, so its effect is for one unit more.", name)
    if len(columns.treatments) > MAX_TREATMENTS:
        raise InputError(
            f"There are {len(columns.treatments):,} treatments. Choose up to {MAX_TREATMENTS} with `treated=...`."
        )
    return columns


def _compared(names: pd.Series, column: str, treated: list[str], control: Sequence[str]) -> tuple[list[str], list[str]]:
    """Return the treatments and the controls among some `names` [row], whose header is `column`."""
    counts = names.value_counts()
    keys = named.keys(counts.index.to_series())
    # Spellings of one name are counted together, under the commonest.
    counts = counts.groupby(keys.array, sort=False).transform("sum")[~keys.duplicated().to_numpy()]
    listed = ", ".join(f"{name!r} ({count:,})" for name, count in counts[:_MOST_LISTED].items())
    wanted = pd.Series([*treated, *control])
    if (missing := wanted[named.positions(wanted, list(counts.index)) < 0]).size:
        raise InputError(f"No row has the {column} {' or '.join(map(repr, missing))}. Its values are {listed}.")
    others = list(counts.index[named.positions(counts.index.to_series(), list(wanted)) < 0])
    if not control and len(others) > 1:
        raise InputError(
            f"The column {column!r} has {len(counts):,} values: {listed}. Say which {' and '.join(map(repr, treated))} "
            f"is compared with, as in `control={others[0]!r}`. Give several to pool them; other rows are set aside."
        )
    if not treated and not others:
        raise InputError(f"Every value of {column!r} is a control, so there is nothing to compare.")
    if control and treated and others:
        logging.getLogger("fairjax").info("Not compared: %s.", ", ".join(map(repr, others[:_MOST_LISTED])))
    return treated or others, list(control or others)
