"""The accelerator check's batches of bootstrap fits, each beside the CPU's."""

import dataclasses
import functools
import os
import subprocess
import sys
import time
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

import fairjax as fj
from experiments import ROOT
from experiments.common.simulation import (
    SHOE_COLUMNS,
    simulated_marathons,
    simulated_races,
)
from experiments.validation.accelerator_fits import MAX_FROM_CPU, riegel, simulated_runs
from fairjax.batch import Study
from fairjax.batch.fitting import Fitter


class Batch(NamedTuple):
    """A study of bootstrap fits, and how many of them to make.

    Attributes:
        study: It returns the study, of one replicate.
        fits: The number to time on the device.
        cpu_fits: The number to time on two CPU cores.
        compared: The number to compare with float64 fits on the CPU.
    """

    study: Callable[[], Study]
    fits: int
    cpu_fits: int
    compared: int


bootstrap = functools.partial(Study, resample="bootstrap")
BATCHES = {
    "thesis": Batch(lambda: bootstrap(fj.triathlon.example_results(), fit={"model": "thesis"}), 4096, 512, 16),
    "hierarchical": Batch(lambda: bootstrap(simulated_races(1, 12)[0], fit={"reference": False}), 128, 8, 4),
    "effect": Batch(
        lambda: bootstrap(simulated_marathons(1, 900, 300, 8, 2), question="effects", fit=SHOE_COLUMNS), 256, 16, 4
    ),
    "own": Batch(lambda: bootstrap(simulated_runs(500), model=riegel), 4096, 256, 16),
}


def study_of(name: str, fits: int, precision: str) -> Study:
    study = BATCHES[name].study()
    return dataclasses.replace(study, replicates=fits, fit={**study.fit, "precision": precision})


def timed_batch(name: str, fits: int, precision: str) -> tuple[pd.DataFrame, float]:
    """Return a batch's table, and how many fits are made a second once one block of them has compiled."""
    study = study_of(name, fits, precision)
    fj.batch.run(dataclasses.replace(study, replicates=min(fits, Fitter(study).size)))
    start = time.perf_counter()
    return fj.batch.run(study), fits / (time.perf_counter() - start)


def rate_on_two_cores(name: str, fits: int) -> float:
    """Return the float64 fits a second in a process that has two CPU cores and no accelerator."""
    script = "import os; os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2]); "
    script += "from experiments.validation import accelerator_batches as a; import logging; "
    script += f"logging.disable(); print(a.timed_batch({name!r}, {fits}, 'float64')[1])"
    command = [sys.executable, "-c", script]
    return float(subprocess.check_output(command, cwd=ROOT, env=os.environ | {"JAX_PLATFORMS": "cpu"}))


def check_batch(name: str, full: bool) -> tuple[bool, str]:
    """Check a batch in float32 against the first of its fits in float64 on the CPU."""
    batch = BATCHES[name]
    table, rate = timed_batch(name, batch.fits if full else batch.compared, "float32")
    with fj.devices.host_cpu():
        expected = fj.batch.run(study_of(name, batch.compared, "float64"))
    both = expected.merge(table, on=["replicate", "quantity"], suffixes=("_cpu", ""))
    error = both["sd_cpu"] * np.sqrt(1 / both["ess_cpu"] + 1 / both["ess"])
    apart = ((both["mean"] - both["mean_cpu"]) / error).abs().max()
    converged = table.groupby("fit")["converged"].first()
    cpu = f" (two CPU cores {rate_on_two_cores(name, batch.cpu_fits):,.1f})" if full else ""
    return converged.all() and apart < MAX_FROM_CPU, (
        f"{rate:,.1f} fits a second{cpu}, {converged.sum():,} of {len(converged):,} converged, "
        f"{apart:.1f} standard errors from the CPU's"
    )
