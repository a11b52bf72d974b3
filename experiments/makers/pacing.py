"""Make the projection fits that ship in the package, from the real results under FAIRJAX_DATA.

Each holds networks' weights, median pacing and a count of its finishers, and no runner's times. Name some to make only
those.
"""

import json
import logging
import sys

import numpy as np

import fairjax as fj
from experiments import real_data
from experiments.common import ironman
from fairjax.pacing import record, shipped

RUNS = {
    "marathon": (("boston", "berlin", "london"), "Boston, Berlin and London, 2011 to 2019"),
    "half_marathon": (("wroclaw_half",), "Wrocław, 2023 and 2024"),
    "hundred_miles": (("mauerweg",), "Mauerweg, 2015 to 2018"),
}
# Slow athletes have finished a half far more often since 2023, so its history is short.
YEARS = {"half_triathlon": (2022, 2024), "full_triathlon": (2019, 2024)}


def write(name: str, fit: fj.pacing.PacingFit, source: str) -> None:
    spec = json.dumps(fit.spec | {"source": source})
    np.savez_compressed(shipped.path(name), spec=spec, **record.arrays(fit.method))
    print(f"{name}: {fit.describe()}", flush=True)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    wanted, folder = sys.argv[1:] or [*RUNS, *shipped.TRIATHLONS], real_data() / "splits"
    for name, (events, source) in RUNS.items():
        if name in wanted:
            files = [file for event in events for file in sorted(folder.glob(f"{event}_*.csv.gz"))]
            write(name, fj.pacing.fit(files), source)
    for name in shipped.TRIATHLONS:
        if name in wanted:
            races = ironman.races(name.removesuffix("_triathlon"), *YEARS[name])
            fit = fj.pacing.fit([splits for _, splits in races], careers=ironman.careers())
            years = " to ".join(map(str, YEARS[name]))
            write(name, fit, f"{len(races)} Ironman races, {years}")
