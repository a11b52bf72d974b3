"""MkDocs hooks that give headings GitHub's anchors, and turn LaTeX into MathML so that pages need no script for it."""

import html
import re
from typing import Any
from xml.etree.ElementTree import Element

from markdown import Extension, Markdown
from markdown.extensions.toc import render_inner_html, strip_tags
from markdown.treeprocessors import Treeprocessor
from math_core import LatexError, LatexToMathML
from mkdocs.config.defaults import MkDocsConfig
from mkdocs.exceptions import PluginError
from mkdocs.structure.pages import Page

# What pymdownx.arithmatex leaves in a page: a span around inline maths, and a div around a block.
MATHS = re.compile(r'<(span|div) class="arithmatex">\\[(\[](.*?)\\[)\]]</\1>', re.DOTALL)
CODE = re.compile(r"<code[ >].*?</code>", re.DOTALL)


class Anchors(Treeprocessor):
    """Names each heading as GitHub does, which numbers repeated ones `name-1`, `name-2` and so on."""

    def run(self, root: Element) -> None:
        """Set the `id` of every heading."""
        used = set()
        for heading in (each for each in root.iter() if re.fullmatch(r"h[1-6]", each.tag)):
            text = html.unescape(strip_tags(render_inner_html(heading, self.md)))
            anchor = slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            repeats = 0
            while anchor in used:
                repeats += 1
                anchor = f"{slug}-{repeats}"
            used.add(anchor)
            heading.set("id", anchor)


class GitHubAnchors(Extension):
    """Runs `Anchors` just before the table of contents is made."""

    def extendMarkdown(self, md: Markdown) -> None:
        """Register the processor. The table of contents has the priority 5, and higher ones run first."""
        md.treeprocessors.register(Anchors(md), "github_anchors", 6)


def on_config(config: MkDocsConfig) -> None:
    """Add the extension for anchors."""
    config.markdown_extensions.append(GitHubAnchors())


def on_page_content(content: str, *, page: Page, **_: Any) -> str:
    """Convert a page's maths, and stop the build at any that cannot be converted."""

    def replace(match: re.Match[str]) -> str:
        tag, latex = match[1], html.unescape(match[2]).strip()
        try:
            mathml = LatexToMathML(fancy_error=False).convert_with_local_state(latex, displaystyle=tag == "div")
        except LatexError as error:
            raise PluginError(f"{page.file.src_uri}: cannot convert {latex}: {error}") from error
        return f'<{tag} class="maths">{mathml}</{tag}>'

    content = MATHS.sub(replace, content)
    if left := re.search(r"\$\$.{0,60}|\$[^$<]*\\[a-zA-Z].{0,60}", CODE.sub("", content)):
        raise PluginError(f"{page.file.src_uri}: this was not recognised as maths: {left[0]}")
    return content
