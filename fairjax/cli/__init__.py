"""The `fairjax` command. Each command imports what it needs when it runs, so that help and errors come at once."""

import contextlib
import gc
import logging
import sys
from pathlib import Path
from typing import Annotated

import typer

import fairjax
from fairjax import provenance
from fairjax.cli import flags, streams
from fairjax.cli.audit import audit
from fairjax.cli.batch import batch
from fairjax.cli.devices import devices
from fairjax.cli.effect import effect
from fairjax.cli.fair import fair
from fairjax.cli.handicap import handicap
from fairjax.cli.project import project
from fairjax.cli.read import read
from fairjax.cli.reporting import Run
from fairjax.cli.validate import validate

app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False, rich_markup_mode=None)
app.command()(fair)
app.command()(audit)
app.command()(effect)
app.command()(project)
app.command()(validate)
app.command()(handicap)
app.command()(read)
app.command()(batch)
app.command()(devices)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"fairjax {fairjax.__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    """Fair triathlons, shoe effects, projected finishes and handicaps from race results, with honest uncertainty."""


def run(arguments: list[str] | None = None) -> None:
    """Run a command, and exit with 0, with 2 for bad input, or with 3 for a fit that did not converge."""
    words = sys.argv[1:] if arguments is None else arguments
    log, handlers = logging.getLogger("fairjax"), [logging.StreamHandler(), Run(words)]
    # A study's file sets the library's keywords, and `batch` has no flags for them.
    has_flags = words[:1] != ["batch"]
    level = log.level
    for handler in handlers:
        log.addHandler(handler)
    log.setLevel(logging.INFO)
    try:
        try:
            with flags.rewriting(log) if has_flags else contextlib.nullcontext():
                app(arguments, prog_name="fairjax")
        finally:
            sys.stdout.flush()
    except (fairjax.InputError, fairjax.ConvergenceError) as error:
        print(f"Error: {flags.with_flags(str(error)) if has_flags else error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, fairjax.InputError) else 3)
    finally:
        for handler in handlers:
            log.removeHandler(handler)
        log.setLevel(level)


def main() -> None:
    """The console script."""
    streams.use_utf8()
    sys.stdout = streams.Output.opened()
    # A script that calls this function may have changed the package, and the installed command cannot have.
    if Path(sys.argv[0]).stem == "fairjax" or Path(sys.argv[0]).parent == Path(fairjax.__file__).parent:
        provenance.trust_source()
    # Imports make most of a short run's objects and free almost none, so collecting them only costs time.
    gc.set_threshold(200_000)
    try:
        run()
    finally:
        gc.freeze()
