"""Tidy frames as CSV."""

import pandas as pd

# A spreadsheet runs a cell that starts with one of these, unless it is only a signed number or time.
_FORMULA = r"(?![-+]?[\d:.,]*$)\s*[=+\-@\t\r]"


def to_csv(frame: pd.DataFrame) -> str:
    """CSV text, in which a cell that a spreadsheet would run as a formula gets a leading apostrophe."""

    def as_text(cells: pd.Series) -> pd.Series:
        if cells.dtype.kind != "O":
            return cells
        text = cells.astype("str").astype(object)
        return text.mask(text.str.match(_FORMULA, na=False), "'" + text.fillna(""))

    safe = pd.DataFrame({position: as_text(cells) for position, (_, cells) in enumerate(frame.items())})
    headers = as_text(pd.Series(frame.columns)).tolist()
    return str(safe.to_csv(index=False, header=headers, float_format="%.10g", lineterminator="\n"))
