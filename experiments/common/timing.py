"""Whole commands timed with empty caches and warm ones, as rows of a benchmark's table."""

import logging
import os
import platform
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from importlib import metadata
from pathlib import Path

# A figure is the median of this many runs, unless its benchmark says otherwise.
REPEATS = 3
# A process's peak memory starts at its parent's, so commands are launched from a small process.
LAUNCHER = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""


def launch(command: list[object], cache: Path) -> tuple[float, float, list[str]]:
    """Seconds, peak megabytes and output lines of a Python command whose caches all lie under `cache`."""
    caches = {
        "FAIRJAX_CACHE": f"{cache}/fairjax",
        "NUMBA_CACHE_DIR": f"{cache}/numba",
        "PYTENSOR_FLAGS": f"base_compiledir={cache}/pytensor",
        "JAX_COMPILATION_CACHE_DIR": f"{cache}/jax",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": "0",
    }
    arguments = [sys.executable, "-c", LAUNCHER, sys.executable, *map(str, command)]
    done = subprocess.run(arguments, env=os.environ | caches, capture_output=True, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    *output, measures = done.stdout.splitlines()
    seconds, peak = map(float, measures.split())
    return seconds, peak / (1e6 if sys.platform == "darwin" else 1e6 / 1024), output


def whole_command(command: list[object], folder: Path, repeats: int) -> tuple[float, float, float]:
    """Median seconds with empty caches and with warm ones, and the peak megabytes of any run."""
    caches = [Path(tempfile.mkdtemp(dir=folder)) for _ in range(repeats)]
    cold, warm = ([launch(command, cache) for cache in caches] for _ in range(2))
    return *(statistics.median(run[0] for run in runs) for runs in (cold, warm)), max(run[1] for run in cold + warm)


def print_heading() -> None:
    print("| rows | sampler | ESS/s, compiled | command s, empty caches | command s, warm caches | peak MB |")
    print("| --- " * 6 + "|")


def report(rows: int, label: str, runs: list[tuple[float, float]], command: list[object], folder: Path) -> None:
    """Print the median ESS a second of `runs`, each its seconds and ESS, and the times of one run of a command."""
    rate = statistics.median(ess / seconds for seconds, ess in runs)
    times = "{:.2f} | {:.2f} | {:,.0f}".format(*whole_command(command, folder, 1))
    print(f"| {rows:,} | {label} | {rate:,.1f} | {times} |", flush=True)


def seconds(work: Callable[[], object], repeats: int = REPEATS) -> float:
    """The median, after one call that may compile."""
    times = []
    for _ in range(repeats + 1):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])


def run_parts(parts: Mapping[str, Callable[[Path], None]]) -> None:
    """Run the benchmarks named on the command line, or all of them, each with a scratch folder of its own."""
    if not parts.keys() >= set(sys.argv[1:]):
        sys.exit(f"The parts are {', '.join(parts)}.")
    logging.disable(logging.WARNING)
    libraries = ("jax", "blackjax", "numpyro", "pymc", "nutpie", "scipy", "pandas")
    installed = {each.name.lower(): each.version for each in metadata.distributions()}
    versions = ", ".join(f"{name} {installed[name]}" for name in libraries if name in installed)
    print(f"Python {platform.python_version()}, {versions}, {os.cpu_count()} cores")
    for part in sys.argv[1:] or parts:
        print(f"\n## {part}\n", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            parts[part](Path(scratch))
