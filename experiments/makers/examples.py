"""Rebuild the simulated examples that ship in the package."""

import pandas as pd

from experiments import ROOT
from experiments.common.simulation import simulated_marathons, simulated_results
from fairjax.reading import format_duration


def write(frame: pd.DataFrame, package: str) -> None:
    path = ROOT / "fairjax" / package / "simulated_example.csv.gz"
    frame.to_csv(path, index=False, compression={"method": "gzip", "mtime": 0})


def marathons(sex: str, seed: int, **truth: float) -> pd.DataFrame:
    frame = simulated_marathons(seed, rows=600, athletes=200, courses=12, years=4, **truth)
    frame.insert(1, "sex", sex)
    times = frame.pop("time_s").map(format_duration)
    return frame.assign(athlete=sex[0].upper() + frame["athlete"].str[-3:], time=times)


if __name__ == "__main__":
    write(simulated_results(seed=2004), "triathlon")
    write(pd.concat([marathons("men", 1), marathons("women", 2, intercept_s=9600, effect_s=-120)]), "effects")
