"""The dtype of a column of text."""

import numpy as np
import pandas as pd

# Arrow strings with NaN for a missing value. pandas 3 calls this dtype "str", which to pandas 2 means Python objects.
TEXT = pd.StringDtype("pyarrow_numpy") if pd.__version__.startswith("2.2.") else pd.StringDtype("pyarrow", np.nan)
