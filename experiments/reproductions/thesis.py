"""The thesis's fair distances (its Table 4.6) beside what its own estimates (Table 4.5) give, in miles."""

import pandas as pd

import fairjax as fj
from experiments import ROOT
from fairjax.reading import KM_PER_MILE

PRINTED = ROOT / "data" / "thesis_table_4_6.csv"


def main() -> None:
    published = fj.triathlon.fit(model="published")
    print("| run | printed swim | recomputed | printed bike | recomputed | printed ratios | recomputed |")
    print("| --- " * 7 + "|")
    for row in pd.read_csv(PRINTED).itertuples():
        swim, bike, run = published.fair_distances(anchor={"run": row.run})["median"] / KM_PER_MILE
        cells = [row.run, row.swim_mi, "none" if pd.isna(swim) else f"{swim:.3f}", row.bike_mi, f"{bike:.2f}", "", ""]
        if pd.notna(row.bike_to_swim):
            cells[-2:] = f"{row.bike_to_swim}, {row.run_to_swim}", f"{bike / swim:.1f}, {run / swim:.1f}"
        print("| " + " | ".join(map(str, cells)) + " |")
    print(f"\nFor a 5 km run: {published.fair_distances(anchor={'run': '5km'}).loc['bike', 'note']}")


if __name__ == "__main__":
    main()
