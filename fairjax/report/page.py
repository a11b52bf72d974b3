"""One self-contained HTML page."""

import base64
import io
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import jinja2
from matplotlib.figure import Figure

from fairjax.files import PathLike, replacing

_DPI = 130


@dataclass
class Page:
    """The `answer` comes first, then `details`, the `figures` by their captions, and any long `lists`.

    Each is made of lines of text. A line that has `cells` is set as a table, and one that has `heading` as a heading.
    """

    title: str
    answer: Sequence[str]
    details: Sequence[Any] = ()
    figures: Mapping[str, Figure] = field(default_factory=dict)
    checks: Sequence[Any] = ()
    failed: bool = False
    lists: Sequence[Any] = ()


def write(page: Page, path: PathLike, account: Sequence[str], command: str, facts: Sequence[str]) -> None:
    """Write the page whole or not at all, with what was read, and the command and facts that repeat the run."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fairjax.report", "."), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    images = [_image(caption, figure) for caption, figure in page.figures.items()]
    text = environment.get_template("page.html").render(
        page=page, images=images, account=account, command=command, facts=facts
    )
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8", errors="replace")


def _image(caption: str, figure: Figure) -> dict[str, Any]:
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=_DPI)
    width, height = (round(96 * inches) for inches in figure.get_size_inches())
    return {"caption": caption, "data": base64.b64encode(image.getvalue()).decode(), "width": width, "height": height}
