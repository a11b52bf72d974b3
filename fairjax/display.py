"""How a result shows itself, in a terminal and in a notebook."""

import html
from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

_FORMATS = {"ess": "{:.0f}".format, "rhat": "{:.3f}".format}
_MOST_ROWS = 60


class View(NamedTuple):
    """Some sentences, perhaps a table, and the calls to make next."""

    lines: Sequence[str]
    table: pd.DataFrame | None
    following: str


class Shown:
    """A result that has a `View`."""

    def view(self) -> View:
        """Give what a terminal or a notebook shows."""
        raise NotImplementedError

    def __repr__(self) -> str:
        lines, table, following = self.view()
        tables = [] if table is None else [table.to_string(**_style(table)), ""]
        return "\n".join([*lines, "", *tables, f"Next: {following}"])

    def _repr_html_(self) -> str:
        lines, table, following = self.view()
        parts = [
            f"<p>{'<br>'.join(map(html.escape, lines))}</p>",
            "" if table is None else table.to_html(**_style(table)),
            f"<p>Next: <code>{html.escape(following)}</code></p>",
        ]
        # These classes keep a notebook from reading dollar signs in names as mathematics.
        return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(parts)}</div>'


def _style(table: pd.DataFrame) -> dict[str, object]:
    formats = {name: form for name, form in _FORMATS.items() if name in table}
    return {"float_format": "{:.4g}".format, "na_rep": "-", "formatters": formats, "max_rows": _MOST_ROWS}
