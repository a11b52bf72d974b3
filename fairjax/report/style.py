"""The look of every plot. Figures are made without pyplot, so no window opens and no setting changes."""

import io
import textwrap
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib import font_manager, ticker
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from fairjax.files import PathLike, replacing
from fairjax.reading.cells.units import format_duration
from fairjax.report.protocols import Captioned

GREY = "#666666"
# Okabe and Ito's colours, which stay apart for colour-blind readers.
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9")


class Plot(Figure):
    """A figure that shows itself in a notebook."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png", dpi=120)
        return image.getvalue()


def colour(index: int) -> str:
    """Give the colour of the series with this `index`."""
    return _COLOURS[index % len(_COLOURS)]


def grid(
    rows: int, columns: int, fit: Captioned | str, heading: str, size: tuple[float, float] = (4.2, 4)
) -> tuple[Figure, Any]:
    """Make a figure and its panels [row, column], each of `size` inches, under this `heading`.

    The caption says what `fit` was fitted to and names any failed check, or is the text given in its place.
    """
    figure = Plot(figsize=(size[0] * columns, size[1] * rows + 0.7), layout="constrained")
    figure.suptitle(_drawable(heading), parse_math=False)
    failed = "" if isinstance(fit, str) or fit.converged else f" {fit.verdict()}"
    caption = fit if isinstance(fit, str) else fit.describe() + failed
    caption = textwrap.fill(_drawable(caption), int(14 * size[0] * columns))
    figure.supxlabel(caption, fontsize="small", color="firebrick" if failed else GREY, parse_math=False)
    axes = figure.subplots(rows, columns, squeeze=False)
    for ax in axes.flat:
        ax.spines[["top", "right"]].set_visible(False)
    return figure, axes


def _drawable(text: str) -> str:
    """Text without the surrogates that stand for a file name's bytes where the locale could not decode them."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def title(ax: Axes, text: str) -> None:
    """Set a panel's title, which is shown as typed."""
    ax.set_title(_drawable(text), fontsize="medium", parse_math=False)


def legible(labels: Sequence[str], stand_in: str) -> list[str]:
    """Return names as a plot can show them, with the middle cut out of a long one.

    If the font lacks a letter, or cutting makes two alike, all are numbered after the `stand_in`, as in `race 2`.
    """
    letters = font_manager.get_font(font_manager.findfont(font_manager.FontProperties())).get_charmap()
    shown = [label if len(label) <= 28 else f"{label[:13]}\u2026{label[-14:]}" for label in labels]
    if len(set(shown)) < len(shown) or any(ord(letter) not in letters for letter in "".join(shown)):
        shown = [f"{stand_in} {number}" for number in range(1, len(labels) + 1)]
    return shown


def names(axis: Axis, labels: Sequence[str], stand_in: str, **text: Any) -> None:
    """Label the places 0, 1, ... on an axis with names that are `legible`, and otherwise shown as typed."""
    axis.set_ticks(range(len(labels)), legible(labels, stand_in), parse_math=False, **text)


def legend(ax: Axes, place: str = "upper left") -> None:
    """Add a legend at this `place`, which is shown as typed."""
    for text in ax.legend(frameon=False, loc=place).get_texts():  # type: ignore[call-overload]
        text.set_parse_math(False)


def log_axes(ax: Axes) -> None:
    """Set log scales, labelled with plain numbers."""
    ax.set(xscale="log", yscale="log")
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
        axis.set_major_formatter("{x:g}")
        axis.set_minor_formatter(ticker.NullFormatter())


def clock(axis: Axis) -> None:
    """Label an axis of seconds as h:mm:ss, at round times. Call it once the data is drawn."""
    span = abs(float(np.subtract(*axis.get_view_interval())))
    steps = (1, 5, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 14_400, 43_200)
    axis.set_major_locator(ticker.MultipleLocator(next((step for step in steps if span < 6.5 * step), span / 4)))
    axis.set_major_formatter(lambda seconds, _: format_duration(seconds))


def save(figure: Figure, path: PathLike) -> None:
    """Write a figure whole or not at all."""
    with replacing(path) as scratch:
        figure.savefig(scratch, dpi=120)
