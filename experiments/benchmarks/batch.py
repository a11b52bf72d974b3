"""Bootstrap fits of the thesis model as one batch, beside a loop over nutpie that reaches the same ESS."""

import json
import shutil
import time
from pathlib import Path

import numpy as np

import fairjax as fj
from experiments.benchmarks.peers import thesis as peers
from experiments.benchmarks.thesis import DEPTHS, peer_setup, sample_file
from experiments.common.timing import launch, run_parts
from fairjax.batch.resampling import within_races

FITS, PEER_FITS = (100, 1_000, 10_000), 20


def main(folder: Path) -> None:
    path = sample_file()
    print("| fits | library, fits/s | command s, empty cache | warm cache | peak MB | converged | ESS |")
    print("| --- " * 7 + "|")
    for count in FITS:
        study = folder / "study.toml"
        study.write_text(
            f'data = {json.dumps(str(path))}\nresample = "bootstrap"\nreplicates = {count}\nfit.model = "thesis"'
        )
        runs = []
        for _ in range(2 if count < FITS[-1] else 1):
            runs.append(launch(["-m", "fairjax", "batch", study, "--out", folder / "out"], folder / f"cache {count}"))
            table = fj.batch.run(study, folder / "out")
            shutil.rmtree(folder / "out")
        ess, library = table.groupby("fit")["ess"].min(), np.nan
        if count < FITS[-1]:
            fj.batch.run(fj.batch.Study(path, fit={"model": "thesis"}))  # compiles
            start = time.perf_counter()
            fj.batch.run(study)
            library = rate = count / (time.perf_counter() - start)
        times = f"{runs[0][0]:.1f} | {runs[1][0] if runs[1:] else np.nan:.1f} | {max(run[1] for run in runs):,.0f}"
        print(f"| {count:,} | {library:.1f} | {times} | {ess.count():,} | {ess.median():,.0f} |", flush=True)

    # The peer's compiling, resampling and diagnostics are not timed.
    results, random = fj.read_results(path), np.random.default_rng(0)
    setup = peer_setup(fj.triathlon.fit(results, model="thesis").summary())
    sampler, draws = peers.nutpie_sampler(peers.by_leg(results, setup)[0], DEPTHS["nutpie"]), 1000
    for repeats in (5, 5, PEER_FITS):
        timed = []
        for seed in range(repeats):
            legs, start = peers.by_leg(within_races(results, random), setup), time.perf_counter()
            samples = [sampler(leg, draws, seed) for leg in legs]
            timed.append((time.perf_counter() - start, min(map(peers.smallest_ess, samples))))
        taken, reached = np.median(timed, axis=0)
        draws = round(draws * ess.median() / reached)
    print(f"\nnutpie: {taken:.2f} s a fit for an ESS of {reached:,.0f}.", end=" ")
    print(f"At the same ESS the batch of 1,000 is {rate * taken * ess.median() / reached:.0f} times as fast.")


if __name__ == "__main__":
    run_parts({"batch": main})
