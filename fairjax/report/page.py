"""One self-contained HTML page."""

from __future__ import annotations

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from fairjax.errors import InputError
from fairjax.files import PathLike, replacing
from fairjax.report.provenance import Provenance

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DPI = 130


@dataclass
class Page:
    """The `answer` comes first, then `details`, the `figures` by their captions, any long `lists`, and the `checks`.

    Each is made of lines of text, among which a `Table` is set as a table, a `Heading` as a heading, and `Folded` lines
    open at a click. `failed` marks a page that has no answer, on which nothing is folded away.
    """

    title: str
    answer: Sequence[str]
    details: Sequence[str] = ()
    figures: Mapping[str, Figure] = field(default_factory=dict)
    checks: Sequence[str] = ()
    failed: bool = False
    lists: Sequence[str] = ()

    def write(self, path: PathLike, provenance: Provenance) -> None:
        """Write the page to `path`, whole or not at all, with the `provenance` of its answer."""
        import jinja2

        if Path(path).suffix.lower() not in (".html", ".htm"):
            raise InputError(f"A report is a web page, so name it as in report.html; got {path}.")
        environment = jinja2.Environment(
            loader=jinja2.PackageLoader("fairjax.report", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
        )
        images = [_image(caption, figure) for caption, figure in self.figures.items()]
        text = environment.get_template("page.html").render(page=self, images=images, **provenance._asdict())
        with replacing(path) as scratch:
            scratch.write_text(text, encoding="utf-8", errors="replace")


def _image(caption: str, figure: Figure) -> dict[str, Any]:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=_DPI)
    width, height = (round(96 * inches) for inches in figure.get_size_inches())
    return {"caption": caption, "data": base64.b64encode(image.getvalue()).decode(), "width": width, "height": height}
