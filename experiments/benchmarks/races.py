"""The hierarchical model on real results, beside NumPyro's NUTS on the gallery's model and any earlier release.

To time an earlier release too, set FAIRJAX_EARLIER to the Python of an environment that has it installed.
"""

import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import jax
import numpy as np
import numpyro
from numpyro import infer

import fairjax as fj
from experiments import real_data
from experiments.common.real_races import real_results
from experiments.common.timing import launch, run_parts, whole_command
from fairjax.inference import diagnose
from fairjax.triathlon import HierarchicalFit
from fairjax.triathlon.hierarchical.priors import name_of

CHAINS, WARMUP, DRAWS = 2, 300, 500
FAIR = ["-m", "fairjax", "fair", "--anchor", "run=10km"]


def numpyro_run(fit: HierarchicalFit, part: str) -> tuple[float, float, float]:
    """Return the peer's seconds and least ESS on one part, and how far its means are from the fit's, in its errors.

    It is given the races' summaries free, and its time includes compiling.
    """
    arguments, start = fj.gallery.hierarchical_data(fit, part), time.perf_counter()
    mcmc = infer.MCMC(
        infer.NUTS(fj.gallery.hierarchical),
        num_warmup=WARMUP,
        num_samples=DRAWS,
        num_chains=CHAINS,
        chain_method="vectorized",
        progress_bar=False,
    )
    mcmc.run(jax.random.key(0), **arguments)
    drawn, seconds = jax.device_get(mcmc.get_samples(group_by_chain=True)), time.perf_counter() - start
    ours = fit.population._asdict()
    roles = [role for role in drawn if name_of(part, role) in ours]
    theirs, ours = np.dstack([drawn[role] for role in roles]), np.column_stack([ours[name_of(part, r)] for r in roles])
    ess = diagnose(np.moveaxis(theirs, -1, 0)).ess
    return (
        seconds,
        ess.min(),
        np.abs((theirs.mean(axis=(0, 1)) - ours.mean(axis=0)) / ours.std(axis=0) * ess**0.5).max(),
    )


def peer(_: Path) -> None:
    """Time the library's fit once it has compiled, and NumPyro's of one of its four parts."""
    results = real_results()
    for seed in range(2):
        start = time.perf_counter()
        fit = fj.triathlon.fit(results, seed=seed)
        print(f"fairjax: {time.perf_counter() - start:.1f} s, ESS {fit.diagnostics.ess.min():,.0f}", flush=True)
    numpyro.enable_x64()
    print("NumPyro: {:.1f} s, ESS {:,.0f}, {:.1f} standard errors apart".format(*numpyro_run(fit, "sd")))


def commands(folder: Path) -> None:
    """Time whole commands: each seed with empty caches and then with warm ones."""
    some, ironman = real_data() / "triathlon" / "results.csv.gz", real_data() / "careers" / "ironman.parquet"
    print("| command | seed | s, empty caches | s, warm caches | peak MB |\n" + "| --- " * 5 + "|")
    for seed in range(3):
        for label, files in {"193 races": [some], "both files": [ironman, some]}.items():
            measured = whole_command([*FAIR, *files, "--seed", seed], folder, 1)
            print("| {} | {} | {:.1f} | {:.1f} | {:,.0f} |".format(label, seed, *measured), flush=True)
        if python := os.environ.get("FAIRJAX_EARLIER"):
            cache, times = {"FAIRJAX_CACHE": tempfile.mkdtemp(dir=folder), "PYTHONPATH": ""}, []
            for _ in range(2):
                start, command = time.perf_counter(), [python, *FAIR, some, "--seed", str(seed)]
                subprocess.run(command, env=os.environ | cache, cwd=folder, capture_output=True, check=True)
                times.append(time.perf_counter() - start)
            print("| 193 races, earlier release | {} | {:.1f} | {:.1f} | - |".format(seed, *times), flush=True)


def first_audit(folder: Path) -> None:
    """Time an audit of the largest race with empty caches, beside importing JAX and pandas."""
    results = real_results()
    race = results[results["race"] == results["race"].mode()[0]]
    race.to_csv(folder / "race.csv", index=False)
    imports = statistics.median(launch(["-c", "import jax, pandas"], folder)[0] for _ in range(5))
    cold = whole_command(["-m", "fairjax", "audit", folder / "race.csv"], folder, 5)[0]
    print(f"{len(race):,} rows: {cold:.2f} s, which is {cold / imports:.1f} times the {imports:.2f} s of the imports.")


if __name__ == "__main__":
    run_parts({"races": commands, "first_audit": first_audit, "races_peer": peer})
