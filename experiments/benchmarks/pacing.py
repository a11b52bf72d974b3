"""Projection and reading, beside LightGBM, SciPy's k-d tree and pandas."""

import functools
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.spatial import KDTree

import fairjax as fj
from experiments.benchmarks.peers import trees
from experiments.common.timing import launch, run_parts, seconds
from fairjax.cli import projecting
from fairjax.reading import format_duration

HISTORY = 100_000


def cut(frame: pd.DataFrame, count: int) -> pd.DataFrame:
    """This many of the runners, each a little faster or slower, and seen up to a random mat from 10 to 40 km."""
    random, mats = np.random.default_rng(count), frame.filter(regex="km$").columns
    rows = frame.sample(count, replace=count > len(frame), random_state=0).reset_index(drop=True)
    times = (rows[mats] * random.uniform(0.99, 1.01, (count, 1))).round()
    rows[mats] = times.where(np.arange(len(mats)) <= random.integers(1, len(mats) - 1, (count, 1)))
    return rows


def scipy_knn(history: pd.DataFrame) -> Callable[[pd.DataFrame], np.ndarray]:
    """The paper's knn on bare arrays: trees built beforehand, all cores, the best leaf size, and batched solves."""
    elapsed = history.filter(regex="km$").to_numpy()
    segments = np.diff(elapsed, axis=1, prepend=0)
    lookups = {mat: KDTree(segments[:, : mat + 1], leafsize=64, balanced_tree=False) for mat in range(1, 9)}

    def project(frame: pd.DataFrame) -> np.ndarray:
        today = frame.filter(regex="km$").to_numpy()
        last, finish = np.sum(~np.isnan(today), axis=1) - 1, np.empty(len(today))
        for mat in np.unique(last):
            remaining = elapsed[:, -1] - elapsed[:, mat]
            for rows in np.array_split(np.flatnonzero(last == mat), 1 + np.sum(last == mat) // 1000):
                own = np.diff(today[rows, : mat + 1], axis=1, prepend=0)
                near = lookups[mat].query(own, 200, workers=-1)[1]
                design = np.concatenate([np.ones((*near.shape, 1)), lookups[mat].data[near] - own[:, None]], axis=2)
                fitted = np.linalg.solve(design.mT @ design, design.mT @ remaining[near][..., None])
                finish[rows] = today[rows, mat] + fitted[:, 0, 0]
        return finish

    return project


def projection(folder: Path) -> None:
    years = [fj.datasets.boston(year).dropna() for year in fj.datasets.BOSTON_YEARS]
    years = [year[(year.filter(regex="km$").diff(axis=1).iloc[:, 1:] > 150).all(axis=1)] for year in years]
    history, today = pd.concat(years[:-1]).tail(HISTORY), years[-1]
    fits = {method: fj.pacing.fit(history, method) for method in ("default", "knn")}
    boosted: list[Callable[[pd.DataFrame], np.ndarray]] = []
    fitting = seconds(lambda: fj.pacing.fit(history)), seconds(lambda: boosted.append(trees.fit(history)))
    print("Fitting {:,} finishers: the default {:.1f} s, LightGBM {:.1f} s\n".format(len(history), *fitting))
    live = fits["default"].adapt(cut(today, 20_000))
    projectors = {"default": fits["default"].project, "adapted": live.project, "LightGBM": boosted[-1]}
    projectors |= {"knn": fits["knn"].project, "SciPy": scipy_knn(history)}
    print(f"| runners | {' | '.join(projectors)} |", "| --- " * 6 + "|", sep="\n")
    for count in (1_000, 30_000, 300_000):
        frame = cut(today, count)
        rates = [count / seconds(lambda p=p, frame=frame: p(frame)) for p in projectors.values()]
        print(f"| {count:,} | {' | '.join(f'{rate:,.0f}' for rate in rates)} |", flush=True)

    row = cut(today, 1)
    one = row.filter(regex="km$").iloc[0].dropna().to_dict()
    calls = {"project_one": lambda: live.project_one(one, sex="F", age=40), "project": lambda: live.project(row)}
    calls |= {peer: functools.partial(projectors[peer], row) for peer in ("LightGBM", "SciPy")}
    print("\nOne runner:", ", ".join(f"{name} {1000 * seconds(call, 200):.2f} ms" for name, call in calls.items()))


def live(folder: Path) -> None:
    """Time one update of a race in progress with every output, as `--watch` makes it: from the file to the files."""
    print(
        "\n| race | athletes | answers, s | with reading and writing, s | a command, s |", "| --- " * 5 + "|", sep="\n"
    )
    for count in (2_000, 50_000):
        marathon = fj.pacing.example_splits(count, stopped="3:30:00").assign(start="09:00:00")
        triathlon, earlier = fj.pacing.example_triathlon(count, stopped="4:30:00")
        earlier.to_csv(folder / "earlier.csv", index=False)
        legs = {"swim": "1.9km", "bike": "90km", "run": "21.1km"}
        for name, frame, distances in (("marathon", marathon, None), ("triathlon, with careers", triathlon, legs)):
            frame.to_csv(folder / "today.csv", index=False)
            print(f"| {name} | {count:,} | {' | '.join(f'{each:.2f}' for each in update(folder, distances))} |")


def update(folder: Path, distances: dict[str, str] | None) -> tuple[float, float, float]:
    """Return the seconds for the answers, for a whole update, and for a new process with a warm cache."""
    fit, today, earlier = fj.pacing.fit(distances=distances), folder / "today.csv", folder / "earlier.csv"
    question = {"careers": fj.pacing.read_careers(earlier) if distances else None, "cutoffs": {"finish": "6:00:00"}}
    race, files = fit.read(today), {name: folder / f"{name}.csv" for name in ("output", "arrivals", "overdue", "flow")}

    def answers() -> object:
        found = fit.live(race, **question)
        return found.arrivals(), found.overdue(), found.flow()

    job = projecting.Job(fit, {}, {}, question, projecting.Outputs(*files.values(), *[None] * 7), [])
    flags = [each for name, file in files.items() for each in (f"--{name}", file)] + ["--cutoff", "finish=6:00:00"]
    if distances:
        flags += ["--careers", earlier, "--distances", ",".join(map("=".join, distances.items()))]
    command = [launch(["-m", "fairjax", "project", today, *flags], folder)[0] for _ in range(2)][-1]
    return seconds(answers, 9), seconds(lambda: job.update(today), 9), command


READERS = {
    "fairjax": "import fairjax.reading as r; t = time.perf_counter(); r.read_results(sys.argv[1])",
    "pandas": "import pandas as pd; t = time.perf_counter(); f = pd.read_csv(sys.argv[1]); "
    "[pd.to_timedelta(f[c]) for c in f if c.endswith('km')]",
}


def reading(folder: Path) -> None:
    print("\n| rows | fairjax s | peak MB | pandas s | peak MB |", "| --- " * 5 + "|", sep="\n")
    for count, decimals in ((100_000, False), (1_000_000, False), (3_000_000, False), (1_000_000, True)):
        frame = fj.pacing.example_splits(count)
        clock = np.array([format_duration(second) for second in range(80_000)], object)
        for mat in frame.filter(regex="km$"):
            hundredths = np.random.default_rng(0).choice(np.array([f".{n:02}" for n in range(100)], object), count)
            frame[mat] = clock[frame[mat].to_numpy(int)] + (hundredths if decimals else "")
        frame.to_csv(folder / "clock.csv", index=False)
        scripts = (f"import sys, time; {code}; print(time.perf_counter() - t)" for code in READERS.values())
        runs = [launch(["-c", script, folder / "clock.csv"], folder) for script in scripts]
        cells = " | ".join(f"{float(output[-1]):.2f} | {peak:,.0f}" for _, peak, output in runs)
        print(f"| {count:,}{', with hundredths' * decimals} | {cells} |", flush=True)


if __name__ == "__main__":
    run_parts({"projection": projection, "live": live, "reading": reading})
