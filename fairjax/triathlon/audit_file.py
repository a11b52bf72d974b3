"""An audit as it is saved: its fit, and beside that a group `audit` with each of its tables in Parquet."""

import io
from collections.abc import Mapping

import numpy as np
import pandas as pd

from fairjax.inference import Variable
from fairjax.strings import TEXT, with_text

TABLES = ("legs", "fair", "transitions", "standings")
# This goes before the name of the course that a table of cut-offs is for.
CUTOFFS = "cutoffs_"


def to_variables(tables: Mapping[str, pd.DataFrame | None]) -> dict[str, Variable]:
    """Give the bytes of each table that is not None. Parquet keeps their types, and mixed columns become text."""
    variables = {}
    for name, table in tables.items():
        if table is not None:
            mixed = [column for column, dtype in table.dtypes.items() if pd.api.types.is_object_dtype(dtype)]
            content = table.astype(dict.fromkeys(mixed, TEXT)).rename(columns=str).to_parquet()
            variables[name] = Variable((f"{name}_byte",), np.frombuffer(content, np.uint8))
    return variables


def from_variables(variables: Mapping[str, Variable]) -> dict[str, pd.DataFrame]:
    """Give back the tables that `to_variables` took."""
    return {name: with_text(pd.read_parquet(io.BytesIO(each.values.tobytes()))) for name, each in variables.items()}
