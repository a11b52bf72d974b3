"""The default handicaps of a club and of whole sports."""

from pathlib import Path

import pandas as pd

import fairjax as fj
from experiments import real_data
from experiments.common.timing import launch, run_parts, seconds, whole_command

SEED = 2027


def small_club() -> pd.DataFrame:
    """Return a simulated club of a size that NUTS can sample."""
    return fj.handicap.example_series(45, 22, turnout=0.5, seed=SEED).drop(columns=["true_s", "kind"])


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
    """Time one whole command on every Ironman total, with an empty cache."""
    columns = ["athlete", "race", "event", "date", "sex", "age_from", "status", "total_s"]
    times = pd.read_parquet(real_data() / "careers" / "ironman.parquet", columns=columns)
    times.assign(date=pd.to_datetime(times["date"])).to_parquet(file := folder / "results.parquet")
    taken, peak, _ = launch(["-m", "fairjax", "handicap", file], folder)
    print(f"{len(times):,} rows: {taken:.0f} s, peak {peak:,.0f} MB")


if __name__ == "__main__":
    run_parts({"handicap": main, "handicap_ironman": ironman})
