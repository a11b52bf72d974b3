"""`fairjax batch`."""

import logging
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

import fairjax


def batch(
    study: Annotated[Path, typer.Argument(metavar="STUDY.toml", help="The data, and the fits to make of it.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for results.csv. A run that stopped goes on there.")],
    distributed: Annotated[bool, Option("--distributed", help="Share the work under Slurm or on a TPU pod.")] = False,
    coordinator: Annotated[str | None, Option(metavar="HOST:PORT", help="Elsewhere: where process 0 listens.")] = None,
    processes: Annotated[int | None, Option(metavar="N", help="With it, how many processes there are.")] = None,
    rank: Annotated[int | None, Option(metavar="N", help="And this one's number, from 0.")] = None,
) -> None:
    """Run many fits as one job, and write a tidy table."""
    if distributed or (coordinator, processes, rank) != (None, None, None):
        fairjax.devices.join(coordinator, processes, rank)
    table = fairjax.batch.run(study, out)
    converged = table.groupby("fit")["converged"].first()
    if not converged.any():
        raise fairjax.ConvergenceError(f"No fit gave an answer. The reasons are in {out / 'results.csv'}.")
    counts = f"{converged.sum():,} of {len(converged):,}"
    logging.getLogger("fairjax").info("%s fits converged. The table is %s.", counts, out / "results.csv")
