"""Every feature on simulated inputs of three sizes, through the library and as a whole command."""

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import fairjax as fj
from experiments.common.simulation import SHOE_COLUMNS, simulated_marathons, simulated_races, simulated_results
from experiments.common.timing import run_parts, seconds, whole_command
from fairjax.reading import format_duration
from fairjax.reading.cells.units import MARATHON_KM

SEED, ANCHOR = 2028, {"anchor": {"run": "10km"}}


class Feature(NamedTuple):
    """`make` gives an input for each of the `sizes`. `call`, if any, takes its file, and so does `command` at FILE."""

    sizes: tuple[float, ...]
    make: Callable[[Any], pd.DataFrame]
    call: Callable[[Path], object] | None
    command: str


def splits(runners: int, stopped: str | None = "4:00:00", **course: Any) -> pd.DataFrame:
    frame = fj.pacing.example_splits(runners, stopped=stopped, seed=SEED, **course)
    mats = frame.filter(regex="km$")
    return frame.assign(**mats.map(format_duration, na_action="ignore"))


def triathlon(**options: Any) -> Callable[[Path], object]:
    return lambda file: fj.triathlon.fit(fj.read_results(file), **options).fair_distances(**ANCHOR)


RUNNERS, SHOE_OPTIONS = (1_000, 30_000, 300_000), " ".join(f"--{role} {name}" for role, name in SHOE_COLUMNS.items())
FEATURES = {
    "read": Feature(RUNNERS, splits, fj.read_results, "read FILE"),
    "fair, from the reference": Feature(
        (0,), lambda _: pd.DataFrame(), lambda _: fj.triathlon.fit().fair_distances(**ANCHOR), "fair --anchor run=10km"
    ),
    "fair": Feature((4, 20, 200), lambda n: simulated_races(SEED, n)[0], triathlon(), "fair FILE --anchor run=10km"),
    "fair, with plots": Feature(
        (4,), lambda n: simulated_races(SEED, n)[0], None, "fair FILE --anchor run=10km --plots FILE-plots"
    ),
    "fair, thesis model": Feature(
        (0.04, 1, 10),
        lambda scale: simulated_results(SEED, scale),
        triathlon(model="thesis"),
        "fair FILE --anchor run=10km --model thesis",
    ),
    "audit": Feature(
        (200, 2_000, 20_000),
        lambda n: simulated_races(SEED, 1, n)[0],
        lambda file: fj.triathlon.audit(fj.read_results(file)),
        "audit FILE",
    ),
    "effect": Feature(
        (200, 2_000, 20_000),
        lambda n: simulated_marathons(SEED, n, n // 3, 10, 4),
        lambda file: fj.effects.fit(file, **SHOE_COLUMNS).effect(),
        f"effect FILE {SHOE_OPTIONS}",
    ),
    "project": Feature((*RUNNERS, 1_000_000), splits, lambda file: fj.pacing.fit().project(file), "project FILE"),
    **{
        f"project, {mats} mats": Feature(
            (10_000,),
            functools.partial(splits, km=np.linspace(0, MARATHON_KM, mats + 1)[1:]),
            lambda file: fj.pacing.fit().project(file),
            "project FILE",
        )
        for mats in (20, 200)
    },
    "project, with a report": Feature((30_000,), splits, None, "project FILE --report FILE.html"),
    "project, fitting a history": Feature(
        RUNNERS, lambda n: splits(n, None), lambda file: fj.pacing.fit(file), "project --history FILE"
    ),
    "validate": Feature(
        RUNNERS,
        lambda n: splits(n, None),
        lambda file: fj.pacing.validate(file, design="paper"),
        "validate FILE --design paper",
    ),
    "handicap": Feature(
        (50, 1_000, 10_000),
        lambda n: fj.handicap.example_times(n, 25, turnout=0.15, seed=SEED),
        lambda file: fj.handicap.fit(file).predict(),
        "handicap FILE",
    ),
}


def main(folder: Path) -> None:
    print(
        "| feature | rows | library s | command s, empty cache | warm cache | peak MB |", "| --- " * 6 + "|", sep="\n"
    )
    floor = whole_command(["-c", "import jax, pandas"], folder, 3)
    print("| importing JAX and pandas | | | {:.2f} | {:.2f} | {:,.0f} |".format(*floor))
    file = folder / "input.csv"
    for name, feature in FEATURES.items():
        for size in feature.sizes:
            (frame := feature.make(size)).to_csv(file, index=False)
            library = f"{seconds(functools.partial(feature.call, file), 1):.3g}" if feature.call else ""
            command = [part.replace("FILE", os.fspath(file)) for part in feature.command.split()]
            cells = "{:.2f} | {:.2f} | {:,.0f}".format(*whole_command(["-m", "fairjax", *command], folder, 1))
            print(f"| {name} | {len(frame):,} | {library} | {cells} |", flush=True)


if __name__ == "__main__":
    run_parts({"features": main})
