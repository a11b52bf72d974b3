"""The hierarchical model on real results, as whole commands."""

import statistics
from pathlib import Path

from experiments import real_data
from experiments.common.real_races import real_results
from experiments.common.timing import REPEATS, launch, run_parts, whole_command


def commands(folder: Path) -> None:
    """Time `fair` on some of the real races, and on all."""
    some, ironman = real_data() / "triathlon" / "results.csv.gz", real_data() / "careers" / "ironman.parquet"
    print("| results | s, empty caches | s, warm caches | peak MB |\n" + "| --- " * 4 + "|")
    for label, files in {"193 races": [some], "1,159 races": [ironman, some]}.items():
        measured = whole_command(["-m", "fairjax", "fair", "--anchor", "run=10km", *files], folder, REPEATS)
        print("| {} | {:.1f} | {:.1f} | {:,.0f} |".format(label, *measured), flush=True)


def first_audit(folder: Path) -> None:
    """Time an audit of the largest race with empty caches, beside importing JAX and pandas."""
    results = real_results()
    race = results[results["race"] == results["race"].mode()[0]]
    race.to_csv(folder / "race.csv", index=False)
    imports = statistics.median(launch(["-c", "import jax, pandas"], folder)[0] for _ in range(5))
    cold = whole_command(["-m", "fairjax", "audit", folder / "race.csv"], folder, 5)[0]
    print(f"{len(race):,} rows: {cold:.2f} s, which is {cold / imports:.1f} times the {imports:.2f} s of the imports.")


if __name__ == "__main__":
    run_parts({"races": commands, "first_audit": first_audit})
