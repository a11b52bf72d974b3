"""Mixed models in fairjax, lme4, glmmTMB and GPBoost; and a shoe study of a million results.

Each time is that of the fit alone, from a frame in memory, in a process of its own. `Rscript` must be on the path, and
GPBOOST_PYTHON may name another Python that has GPBoost.
"""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd

import fairjax as fj
from experiments import real_data
from experiments.common import careers
from experiments.common.timing import launch

PEERS = Path(__file__).with_name("peers")
CROSSED = "y ~ 1 + (1 | runner) + (1 | race)"
# A peer is stopped after this many seconds.
PATIENCE = 70


def inputs() -> dict[str, tuple[str, pd.DataFrame]]:
    """Return each data set's formula and rows."""
    lectures, fell = (pd.read_csv(real_data() / name) for name in ("lme4/InstEval.csv.gz", "careers/fell.csv.gz"))
    ironman = pd.read_parquet(real_data() / "careers" / "ironman.parquet").query("status == 'finished' and total_s > 0")

    def crossed(seconds: pd.Series, runner: pd.Series, race: pd.Series) -> tuple[str, pd.DataFrame]:
        return CROSSED, pd.DataFrame({"y": np.log(seconds), "runner": runner, "race": pd.factorize(race)[0]})

    return {
        "InstEval": ("y ~ service + (1 | s) + (1 | d) + (1 | dept)", lectures[["y", "service", "s", "d", "dept"]]),
        "fell": crossed(fell["time_s"], fell["runner"], fell["race"]),
        "Ironman": crossed(ironman["total_s"], ironman["athlete"], ironman["race"]),
    }


def peer_seconds(command: list[object]) -> str:
    """Return the seconds that a peer's fit takes, and its criterion."""
    try:
        done = subprocess.run([*map(str, command)], capture_output=True, text=True, timeout=PATIENCE, check=True)
    except subprocess.TimeoutExpired:
        return f"stopped after {PATIENCE} s"
    return "{:.1f} s, criterion {:.2f}".format(*map(float, done.stdout.split()[-2:]))


def main(folder: Path) -> None:
    python = [os.environ.get("GPBOOST_PYTHON", sys.executable), "-P", PEERS / "mixed.py"]
    for name, (formula, frame) in inputs().items():
        frame.to_csv(path := folder / f"{name}.csv", index=False)
        print(f"{name}, {len(frame):,} rows", flush=True)
        for method in ("reml", "bayes"):
            for state in ("empty", "warm"):
                _, peak, output = launch(["-m", __name__, path, formula, method], folder / f"{name}-{method}")
                print(f"  fairjax {method}, {state} cache: {output[-1]}, peak {peak:,.0f} MB", flush=True)
        peers = {peer: ["Rscript", PEERS / "mixed.R", peer] for peer in ("lme4", "glmmTMB")}
        # GPBoost's Cholesky method took 2 and 9 times as long on the smaller two.
        for peer, command in (peers | {"GPBoost": [*python, "iterative"]}).items():
            print(f"  {peer}: {peer_seconds([*command, path, formula])}", flush=True)


def million(folder: Path) -> None:
    """Time a whole `effect` command on a simulated study with 20,000 race days, and compare it with the truth."""
    study = careers.simulated_study(2027, 300_000, 1_000_000, courses=4000, improvement=0.005, blow_ups=0.02)
    study.drop(columns=["km", "course_effect"]).to_csv(path := folder / "study.csv", index=False)
    roles = [part for role, column in (careers.COLUMNS | {"date": "date"}).items() for part in (f"--{role}", column)]
    seconds, peak, output = launch(["-m", "fairjax", "effect", path, *roles, "--model", "log", "--json"], folder)
    answer = json.loads("".join(output))
    truth = {f"sd_{name}": sd for name, sd in careers.SDS.items() if name != "resid"}
    truth = {"effect": -0.02, "trend": -0.005, **truth, "sd_athlete_trend": 0.0025}
    table = pd.DataFrame(answer["parameters"]).T[["mean", "sd"]].assign(truth=pd.Series(truth))
    print(f"{answer['description']} {answer['verdict']} {seconds:.0f} s, peak {peak:,.0f} MB", table, sep="\n")


if __name__ == "__main__":
    file, model, how = sys.argv[1:]
    rows, fit = pd.read_csv(file), fj.mixed.fit
    start = time.perf_counter()
    fitted = fit(model, rows, method=how, progress=False)
    verdict = fitted.verdict()
    print(f"{time.perf_counter() - start:.2f} s. {verdict}")
