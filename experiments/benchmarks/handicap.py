"""The default handicaps of a club and of whole sports, and the same model of a club by NumPyro's NUTS."""

import time
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from numpyro.infer import MCMC, NUTS

import fairjax as fj
from experiments import real_data
from experiments.common.timing import run_parts, seconds, whole_command
from fairjax.inference.diagnostics import statistics

SEED = 2027


def row(name: str, times: pd.DataFrame, folder: Path, repeats: int) -> None:
    """Print the times of a fit, and of adding the last race to it, each with the prediction of that race."""
    last = times["race"] == times["race"][times["date"].idxmax()]
    earlier, race, fits = times[~last], times[last], []
    entries = race.drop(columns=["time_s", "total_s", "status"], errors="ignore")
    earlier.to_parquet(folder / "results.parquet")
    entries.to_csv(folder / "entries.csv", index=False)
    command = ["-m", "fairjax", "handicap", folder / "results.parquet", "--predict", folder / "entries.csv"]
    cold, warm, peak = whole_command(command, folder, repeats)

    def fit() -> None:
        fits[:] = [fj.handicap.fit(earlier, progress=False)]

    fitting = seconds(fit, repeats)
    adding = seconds(lambda: fits[0].update(race), repeats)
    predicting = seconds(lambda: fits[0].update(race).predict(entries), repeats) - adding
    cells = f"{fitting:.2f} | {adding:.2f} | {predicting:.2f} | {cold:.1f} | {warm:.1f} | {peak:,.0f}"
    print(f"| {name} | {len(times):,} | {cells} |", flush=True)


def heading() -> None:
    columns = "results | rows | fit s | adding a race | first prediction | command, empty cache | warm cache | peak MB"
    print(f"| {columns} |", "| --- " * 8 + "|", sep="\n")


def main(folder: Path) -> None:
    heading()
    row("a weekly 5 km, simulated", fj.handicap.example_series(seed=SEED).drop(columns=["true_s", "kind"]), folder, 3)
    row("fell", pd.read_csv(real_data() / "careers" / "fell.csv.gz", parse_dates=["date"]), folder, 1)


def ironman(folder: Path) -> None:
    heading()
    columns = ["athlete", "race", "event", "date", "sex", "age_from", "status", "total_s"]
    times = pd.read_parquet(real_data() / "careers" / "ironman.parquet", columns=columns)
    row("Ironman", times.assign(date=pd.to_datetime(times["date"])), folder, 1)


def peer(_: Path) -> None:
    """Sample the gallery's twin of a small club's model, for its speed and as a check of the approximations."""
    times = fj.handicap.example_series(45, 22, turnout=0.5, seed=SEED).drop(columns=["true_s", "kind"])
    taken, fit = seconds(lambda: fj.handicap.fit(times)), fj.handicap.fit(times)
    names, arguments, ours = list(fit.design.names), fj.gallery.handicap_data(fit), fit.summary()
    with jax.enable_x64(True):
        chain = MCMC(
            NUTS(lambda: fj.gallery.handicap(**arguments)), num_warmup=500, num_samples=1500, progress_bar=False
        )
        start = time.perf_counter()
        chain.run(jax.random.key(0))
        drawn = jax.device_get(chain.get_samples())
    theirs = time.perf_counter() - start
    draws = np.array([drawn[name] for name in names])
    ess = np.minimum(*statistics(draws[:, None], 0)[1:])
    print(
        f"{len(times):,} times. ESS a second: fairjax {ours['ess'].min() / taken:,.0f};",
        f"NUTS on one core {ess.min() / theirs:.2f}.",
    )
    table = ours.loc[names, ["mean", "sd"]].assign(
        nuts_mean=draws.mean(axis=1), nuts_sd=draws.std(axis=1), nuts_ess=ess
    )
    print(table.round(4).to_string())
    found = fit._tables.residuals(np.lexsort((fit.design.order[0], fit.design.runner)))[1]
    gaps = np.abs(found.mean - drawn["expected"].mean(axis=0)) / drawn["expected"].std(axis=0)
    ratio = np.median(np.sqrt(found.variance) / drawn["expected"].std(axis=0))
    print(f"Expected times differ by a median of {np.median(gaps):.2f} SDs, and their SDs by a factor of {ratio:.2f}.")


if __name__ == "__main__":
    run_parts({"handicap": main, "handicap_ironman": ironman, "handicap_peer": peer})
