"""The dtype of a column of text."""

import numpy as np
import pandas as pd
from pandas.api.types import infer_dtype

# Arrow strings with NaN for a missing value. pandas 3 calls this dtype "str", which to pandas 2 means Python objects.
TEXT = pd.StringDtype("pyarrow_numpy") if pd.__version__.startswith("2.2.") else pd.StringDtype("pyarrow", np.nan)


def with_text(frame: pd.DataFrame) -> pd.DataFrame:
    """Return a frame in which each column of strings has that dtype, which pandas 3 infers by itself."""
    texts = [name for name, cells in frame.items() if cells.dtype != TEXT and infer_dtype(cells) == "string"]
    return frame.astype(dict.fromkeys(texts, TEXT)) if texts else frame
