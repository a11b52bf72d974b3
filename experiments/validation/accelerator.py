"""Check and time the fits on whatever device JAX finds. It needs no outside data, and exits 1 if a check fails.

Each fit of simulated results must converge, recover the truth, and agree with a float64 fit on the CPU. So must the
projections, and a batch of each model. Each command must give the same answer from its stored programs as when it
compiled them. With no accelerator it runs a few small cases, unless given --full. Name parts to run only those.
"""

import argparse
import functools
import logging
import os
import subprocess
import sys
import traceback
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax

import fairjax as fj
from experiments import ROOT
from experiments.validation.accelerator_batches import BATCHES, check_batch
from experiments.validation.accelerator_commands import COMMANDS, check_command
from experiments.validation.accelerator_fits import (
    MANY,
    Case,
    Check,
    effect_case,
    fit_checks,
    handicap_case,
    hierarchical_case,
    live_check,
    matrix_case,
    mixed_case,
    own_case,
    projection_checks,
    thesis_case,
)


def parts(full: bool) -> dict[str, Callable[[], Iterable[Check]]]:
    """Return each part's name, and a function that makes its data and returns its checks."""

    def fits(case: Callable[..., Case], *arguments: Any) -> Callable[[], Iterable[Check]]:
        return lambda: fit_checks(case(*arguments), full)

    def single(check: Callable[..., tuple[bool, str]], *arguments: Any) -> Callable[[], Iterable[Check]]:
        return lambda: [functools.partial(check, *arguments)]

    found = {
        "thesis": fits(thesis_case, 38.31, [("blackjax", MANY)]),
        "hierarchical": fits(hierarchical_case, full),
        "effect": fits(effect_case, 900, [(None, 16)]),
        "handicap": fits(handicap_case, 3000 if full else 600),
        "own": fits(own_case, full),
        "projections": lambda: projection_checks(["default"], 30_000 if full else 2_000),
        "live": single(live_check, 50_000 if full else 500),
        "batch-thesis": single(check_batch, "thesis", full),
    }
    if full:
        found |= {
            "thesis-chains": fits(thesis_case, 1, [("blackjax", 4096)]),
            "thesis-nuts": fits(thesis_case, 1, [("numpyro", 16)]),
            "effect-large": fits(effect_case, 10**6, [(None, 16)]),
            "handicap-large": fits(handicap_case, 150_000),
            "mixed": fits(mixed_case, 200_000),
            "effect-hmc": fits(effect_case, 900, [("blackjax", MANY)]),
            "own-matrix": fits(matrix_case),
            "projections-published": lambda: projection_checks(["knn", "rescaled-knn", "linear"], 30_000),
        }
        found |= {f"batch-{name}": single(check_batch, name, full) for name in BATCHES}
    # A TPU belongs to one process at a time, and this one has it.
    if full and jax.default_backend() != "tpu":
        found |= {f"command-{name}": single(check_command, name) for name in COMMANDS}
    return found


def run_part(name: str, checks: Callable[[], Iterable[Check]]) -> bool:
    """Print a line for each check, and return whether all passed. One that raises an error fails, and the rest run."""

    def report(passed: bool, line: str) -> bool:
        print(f"{'ok' if passed else 'FAILED':6} {name}: {line}", flush=True)
        return passed

    def attempt(check: Check) -> bool:
        try:
            return report(*check())
        except (Exception, SystemExit):
            return report(False, traceback.format_exc())

    try:
        passed = [attempt(check) for check in checks()]
    except Exception:
        return report(False, traceback.format_exc())
    return all(passed)


def run_apart(name: str, full: bool) -> bool:
    """Run a part in a process of its own, and return whether it passed."""
    command = [sys.executable, "-m", __spec__.name, name, "--quiet", *["--full"] * full]
    if (status := subprocess.call(command, cwd=ROOT)) not in (0, 1):
        print(f"FAILED {name}: its process ended with status {status}", flush=True)
    return status == 0


def main() -> int:
    """Run the parts that the command line asks for, and return the exit status."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", help="The parts to run. By default, all.")
    parser.add_argument("--full", action="store_true", help="Run an accelerator's cases on a CPU too.")
    parser.add_argument("--skip", nargs="+", default=[], metavar="PART", help="Leave these parts out.")
    parser.add_argument("--jobs", type=int, default=1, help="Run this many parts at once. They share the device.")
    parser.add_argument("--quiet", action="store_true", help="Print only the checks' lines.")
    given = parser.parse_args()
    # The commands, and parts that run at once, are other processes. They need room on the device too.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    logging.disable(logging.WARNING)
    device, full = jax.devices()[0], given.full or not fj.devices.on_cpu()
    known = parts(full)
    if not known.keys() >= {*given.parts, *given.skip}:
        parser.error(f"The parts are {', '.join(known)}.{'' if full else ' There are more with --full.'}")
    names = [name for name in given.parts or known if name not in given.skip]

    if not given.quiet:
        print(
            f"{len(fj.devices.in_use())} x {device.device_kind} ({device.platform}), jax {jax.__version__}", flush=True
        )
    if given.jobs > 1:
        with ThreadPoolExecutor(given.jobs) as pool:
            passed = list(pool.map(functools.partial(run_apart, full=full), names))
    else:
        passed = [run_part(name, known[name]) for name in names]
    if not given.quiet:
        print(f"{sum(passed)} of {len(passed)} parts passed.")
    return int(not all(passed))


if __name__ == "__main__":
    sys.exit(main())
