"""The accelerator check's commands, each with an empty cache and again from its stored programs."""

import re
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import fairjax as fj
from experiments.common.timing import launch

COMMANDS = {
    "fair": ["results.csv", "--model", "thesis", "--anchor", "run=10km", "--json"],
    # Under the default criterion an audit compiles nothing, and so would store no program.
    "audit": ["race.csv", "--distances", "swim=1.5km,bike=40km,run=10km", "--criterion", "share", "--json"],
    "effect": ["--json"],
    "project": [],
    "handicap": [],
}


def check_command(name: str) -> tuple[bool, str]:
    """Run a command with an empty cache and again. The second run must store no program, and agree with the first."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        fj.triathlon.example_results().to_csv(folder / "results.csv", index=False)
        legs = np.exp(np.random.default_rng(1).multivariate_normal([7.4, 8.4, 8.0], 0.006 * (1 + np.eye(3)), 500))
        pd.DataFrame(legs.round(), columns=["swim_s", "bike_s", "run_s"]).to_csv(folder / "race.csv", index=False)
        words = [folder / word if word.endswith(".csv") else word for word in COMMANDS[name]]

        def run() -> tuple[float, np.ndarray, dict[Path, float]]:
            taken, _, lines = launch(["-m", "fairjax", name, *words], folder)
            numbers = re.findall(r"\d+(?:\.\d+)?(?:e[-+]?\d+)?", " ".join(lines))
            return taken, np.array(numbers, float), {file: file.stat().st_mtime for file in folder.rglob("*.program")}

        (cold, first, stored), (warm, second, after) = run(), run()
    apart = np.median(np.abs(second - first) / np.abs(first).clip(1e-9))
    return bool(stored) and stored == after and apart < 0.01, (
        f"{cold:.1f} s with an empty cache and {warm:.1f} s again, {len(stored)} files stored and "
        f"{len(after.items() - stored.items())} more, {len(first)} numbers typically {apart:.1%} apart"
    )
