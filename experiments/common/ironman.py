"""The Ironman results under FAIRJAX_DATA, as races to project and as careers."""

import functools

import pandas as pd

import fairjax as fj
from experiments import real_data
from fairjax.pacing import shipped
from fairjax.pacing.careers import Careers
from fairjax.reading import read_splits
from fairjax.reading.tables.splits import Splits

PARTS = ["swim_s", "t1_s", "bike_s", "t2_s", "run_s"]
# A race is used if it has this many finishers, nearly all with every part timed, and legs of about the usual length.
FEWEST, USUAL_S = 300, {"half": (2350, 11_000, 7900), "full": (4650, 22_700, 17_300)}


@functools.cache
def results() -> pd.DataFrame:
    return pd.read_parquet(real_data() / "careers" / "ironman.parquet")


@functools.cache
def careers() -> Careers:
    return fj.pacing.read_careers(results())


def distances(kind: str) -> dict[str, str]:
    """Return the legs of a `half` or a `full`."""
    return {
        leg: f"{km}km" for leg, km in zip(("swim", "bike", "run"), shipped.TRIATHLONS[f"{kind}_triathlon"], strict=True)
    }


def races(kind: str, first: int, last: int) -> list[tuple[str, Splits]]:
    """Return the date and the splits of each `half` or `full` in these years, in order, unless a leg was cut short."""
    table = results()
    table = table[(table["format"] == kind) & table["date"].astype(str).str[:4].astype(int).between(first, last)]
    found = []
    for (date, _), race in table.groupby(["date", "race"]):
        finishers = race[race["status"] == "finished"]
        ratios = finishers[PARTS[::2]].median() / USUAL_S[kind]
        whole = len(finishers) >= FEWEST and finishers[PARTS].notna().all(axis=1).mean() > 0.9
        if whole and ratios.between([0.5, 0.8, 0.8], 1.3).all():
            columns = race[["athlete", "sex", "age_from", "status", *PARTS, "total_s"]].reset_index(drop=True)
            found.append((str(date)[:10], read_splits(columns, None, fj.Hints(), distances=distances(kind))))
    return found
