"""Scripts that reproduce, validate, time and use fairjax.

Run each from the checkout's root as a module, as in `python -m experiments.benchmarks.thesis`.
"""

import os
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]


def real_data() -> Path:
    """Return the folder of real results that FAIRJAX_DATA names, or exit if it is not set."""
    if not (folder := os.environ.get("FAIRJAX_DATA")):
        raise SystemExit("Set FAIRJAX_DATA to the folder of real results, which docs/guides/data.md describes.")
    return Path(folder)
