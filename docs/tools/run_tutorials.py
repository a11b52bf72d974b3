"""Follow the tutorials as a reader would, and check or rewrite the output and figures that they show.

Each page runs in an empty folder. Its `sh` blocks run in a shell, and its `python` blocks share one namespace. A `text`
block directly after either holds what that block printed on standard output, and a line of `...` ends an excerpt. A
picture `figures/NAME.png` is the file of that name which the page's code leaves anywhere in the folder, after any
prefix that ends in a hyphen.

    python docs/tools/run_tutorials.py [--write] [PAGE ...]
"""

import argparse
import contextlib
import difflib
import io
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

DOCS = Path(__file__).resolve().parents[1]
PAGES = [DOCS / "quickstart.md", *sorted(DOCS.glob("tutorials/*.md"))]
STEP = re.compile(
    r"^```(?P<language>sh|python)\n(?P<code>(?:(?!^```).)*)^```\n(?:\n```text\n(?P<shown>.*?)^```\n)?",
    re.DOTALL | re.MULTILINE,
)
PICTURE = re.compile(r"\]\(([^)]*figures/(?:\w+-)?([^)]+\.png))\)")


def run_block(language: str, code: str, names: dict[str, Any]) -> str:
    """Run a block of code, and return what it printed on standard output."""
    if language == "sh":
        return subprocess.run(["bash", "-ec", code], stdout=subprocess.PIPE, encoding="utf-8", check=True).stdout
    with contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def excerpt(printed: str, shown: str) -> str:
    """Return the output in full, or its first lines if the page shows only those."""
    lines = [line.rstrip() for line in printed.rstrip().splitlines()]
    if shown.endswith("...\n"):
        lines = [*lines[: shown.count("\n") - 1], "..."]
    return "\n".join(lines) + "\n"


def wording(output: str) -> list[str]:
    """Return the lines of some output with its numbers masked, since their last digits vary between machines."""
    return [" ".join(re.sub(r"-?\d[\d.,:]*(e[-+]?\d+)?", "#", line).split()) for line in output.splitlines()]


def follow(page: Path, write: bool) -> list[str]:
    """Run a page in the current folder, and return the differences between what it shows and what happened."""
    text = page.read_text(encoding="utf-8")
    names: dict[str, Any] = {}
    differences: list[str] = []

    def run_step(step: re.Match[str]) -> str:
        printed = run_block(step["language"], step["code"], names)
        if step["shown"] is None:
            return step[0]
        printed = excerpt(printed, step["shown"])
        differences.extend(
            difflib.unified_diff(wording(step["shown"]), wording(printed), page.name, "run", lineterm="")
        )
        return f"{text[step.start() : step.start('shown')]}{printed}```\n"

    current = STEP.sub(run_step, text)
    for link, name in PICTURE.findall(text):
        made = next(Path().rglob(name), None)
        if made is None:
            sys.exit(f"{page.name} shows {link}, but its code leaves no {name}.")
        if write:
            shutil.copy(made, page.parent / link)
    if write:
        page.write_text(current, encoding="utf-8")
    return [] if write else differences


def main() -> None:
    parser = argparse.ArgumentParser(description="Run the tutorials.")
    parser.add_argument("pages", nargs="*", type=lambda name: Path(name).resolve(), default=PAGES)
    parser.add_argument("--write", action="store_true", help="replace the pages' output and figures")
    arguments = parser.parse_args()
    differences = []
    for page in arguments.pages:
        print(f"Following {page.name}", flush=True)
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            differences += follow(page, arguments.write)
    if differences:
        sys.exit("\n".join([*differences, "The tutorials are out of date. Run this again with --write."]))


if __name__ == "__main__":
    main()
