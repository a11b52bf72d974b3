"""The `fairjax` command. Each command imports what it needs when it runs, so that help and errors come at once."""

import gc
import logging
import sys
from typing import Annotated

import typer

import fairjax
from fairjax.cli.audit import audit
from fairjax.cli.effect import effect
from fairjax.cli.fair import fair
from fairjax.cli.read import read

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(fair)
app.command()(audit)
app.command()(effect)
app.command()(read)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fairjax {fairjax.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Fair triathlon distances and shoe effects from race results, with Bayesian uncertainty."""


def run(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with 0, with 2 for bad input, or with 3 for a fit that did not converge."""
    log, handler = logging.getLogger("fairjax"), logging.StreamHandler()
    level = log.level
    log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        app(arguments, prog_name="fairjax")
    except (fairjax.InputError, fairjax.ConvergenceError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, fairjax.InputError) else 3)
    finally:
        log.removeHandler(handler)
        log.setLevel(level)


def main() -> None:
    """The console script."""
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    # Imports make most of a short run's objects and free almost none, so collecting them only costs time.
    gc.set_threshold(200_000)
    try:
        run()
    finally:
        gc.freeze()
