"""Measure how much of a warm fit is spent outside compiled programs, and how many bytes cross to the host.

    FAIRJAX_DATA=folder python -m experiments.benchmarks.host

What stays on the host would not speed up on an accelerator. Each job runs on one thread, so that the time inside
compiled programs and the time outside them add up to the whole. It starts from a frame in memory, and ends with a
checked fit or a batch's table.
"""

import os
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import jax
import numpy as np
import pandas as pd

import fairjax as fj
from experiments.common.real_races import real_results
from experiments.common.simulation import simulated_races
from experiments.common.timing import run_parts
from experiments.reproductions.vaporfly import COLUMNS
from experiments.validation.posteriordb import load
from fairjax.inference import compilation, threads


def measure(job: Callable[[], Any]) -> tuple[float, float, int]:
    """Return a job's seconds on its second run, the share of them outside compiled programs, and its bytes fetched."""
    execute, to_host = compilation.execute, compilation.to_host
    inside, fetched = [], []

    def timed(*arguments: Any) -> Any:
        start = time.perf_counter()
        result = execute(*arguments)
        inside.append(time.perf_counter() - start)
        return result

    def counted(tree: Any) -> Any:
        fetched.extend(leaf.nbytes for leaf in jax.tree.leaves(tree) if isinstance(leaf, jax.Array))
        return to_host(tree)

    job()
    with mock.patch.multiple(compilation, execute=timed, to_host=counted):
        start = time.perf_counter()
        job()
        seconds = time.perf_counter() - start
    return seconds, 1 - sum(inside) / seconds, sum(fetched)


def jobs() -> Iterator[tuple[str, Callable[[], Any]]]:
    """Yield each job with its name."""
    data = Path(os.environ["FAIRJAX_DATA"])
    sample, races = fj.read_results(data / "triathlon" / "sample.csv.gz"), real_results()
    one = simulated_races(2028, 1, 2_000)[0]
    some = races[races["race"].isin(races["race"].unique()[::6])]
    shoes, club = (
        pd.read_csv(data / "vaporfly" / "men_sampled_shoe.csv"),
        fj.handicap.example_times(500, 20, turnout=0.25),
    )
    regression, arguments, _ = load("kidiq")
    table = pd.DataFrame({name: value for name, value in arguments.items() if np.ndim(value)})
    sizes = {name: value for name, value in arguments.items() if not np.ndim(value)}

    def batch(source: Any, replicates: int, **study: Any) -> Callable[[], Any]:
        return lambda: fj.batch.run(fj.batch.Study(source, resample="bootstrap", replicates=replicates, **study))

    yield "batch, 256 thesis fits", batch(sample, 256, fit={"model": "thesis"})
    yield "batch, 256 NumPyro fits", batch(table, 256, model=regression, fit={"data": sizes})
    yield "batch, 16 shoe fits", batch(shoes, 16, question="effects", fit=COLUMNS)
    yield "batch, 8 hierarchical fits of one race", batch(one, 8)
    yield "thesis", lambda: fj.triathlon.fit(sample, model="thesis")
    yield "hierarchical, one race", lambda: fj.triathlon.fit(one)
    yield "hierarchical, 31 races", lambda: fj.triathlon.fit(some)
    yield "shoes, default", lambda: fj.effects.fit(shoes, **COLUMNS)
    yield "shoes, m4", lambda: fj.effects.fit(shoes, **COLUMNS, model="m4")
    yield "handicap", lambda: fj.handicap.fit(club)
    yield "NumPyro regression", lambda: fj.sample(regression, arguments)


def main(_: Path) -> None:
    print("| job | s, one thread | outside compiled programs | MB to the host |\n| --- | --- | --- | --- |")
    with mock.patch.object(threads, "cores", return_value=1):
        for name, job in jobs():
            seconds, share, size = measure(job)
            print(f"| {name} | {seconds:.2f} | {share:.0%} | {size / 1e6:.1f} |", flush=True)


if __name__ == "__main__":
    run_parts({"host": main})
