"""Time every feature, through the library and the command line, and beside its peer on the same cores.

    pip install ".[benchmark]" && apt install jags
    FAIRJAX_DATA=folder python experiments/benchmark.py [PART...]

The parts are listed in PARTS. It needs a Unix-like system and nothing else running, and takes about half an hour.
`docs/performance.md` explains the figures.
"""

import logging
import os
import platform
import sys
import tempfile
from importlib import metadata
from pathlib import Path

import benchmark_batch
import benchmark_effects
import benchmark_features
import benchmark_handicap
import benchmark_pacing
import benchmark_races
import benchmark_thesis

PARTS = {
    "features": benchmark_features.main,
    "thesis": benchmark_thesis.main,
    "batch": benchmark_batch.main,
    "races": benchmark_races.main,
    "effects": benchmark_effects.main,
    "handicap": benchmark_handicap.main,
    "projection": benchmark_pacing.projection,
    "reading": benchmark_pacing.reading,
}

if __name__ == "__main__":
    if not PARTS.keys() >= set(sys.argv[1:]):
        sys.exit(f"The parts are {', '.join(PARTS)}.")
    logging.disable(logging.WARNING)
    libraries = ("jax", "blackjax", "numpyro", "pymc", "nutpie", "scipy", "pandas")
    versions = ", ".join(f"{name} {metadata.version(name)}" for name in libraries)
    print(f"Python {platform.python_version()}, {versions}, {os.cpu_count()} cores")
    for part in sys.argv[1:] or PARTS:
        print(f"\n## {part}\n", flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            PARTS[part](Path(scratch))
