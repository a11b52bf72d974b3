"""A Parquet file to a table."""

from pathlib import Path

import pandas as pd

from fairjax.reading import limits
from fairjax.reading.formats.text import opening


def read(path: Path) -> pd.DataFrame:
    """Return the columns in their own types, with the rows numbered from 1."""
    from pyarrow import parquet

    with opening(path, "a Parquet file"), path.open("rb") as file:
        about = parquet.read_metadata(file)
        columns = [about.schema.column(index) for index in range(about.num_columns)]
        groups = [about.row_group(index) for index in range(about.num_row_groups)]
        values = sum(group.column(index).num_values for group in groups for index in range(len(columns)))
        limits.require_shape(path, max(about.num_rows, values // max(len(columns), 1)), len(columns))
        limits.require_size(path, sum(group.total_byte_size for group in groups))
        # As dictionaries, since a long text that repeats would unpack to any size.
        texts = [column.path for column in columns if column.physical_type == "BYTE_ARRAY"]
        table = parquet.ParquetFile(file, read_dictionary=texts).read().to_pandas()
    table = table.reset_index(drop=not any(table.index.names))
    return table.set_axis(pd.RangeIndex(1, len(table) + 1))
