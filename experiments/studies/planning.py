"""Two studies, each one batch: what the priors do, and how large a shoe study must be.

    FAIRJAX_DATA=folder python -m experiments.studies.planning OUT [priors] [shoes]

Each goes to a folder under OUT, and a run that was stopped goes on. Only `priors` needs real results.
"""

import sys
from pathlib import Path

import fairjax as fj
from experiments import real_data
from experiments.common.careers import COLUMNS, simulated_study
from fairjax.batch import Study


def priors(out: Path) -> None:
    """The thesis's fair Olympic distances, with its priors on alpha and beta moved and loosened in all combinations."""
    sample = fj.read_results(real_data() / "triathlon" / "sample.csv.gz")
    grid = {}
    for leg, prior in fj.triathlon.core.THESIS_PRIORS.items():
        grid[f"priors.{leg}.alpha"] = [(5, 2.5), (20, 10), (60, 30)]
        grid[f"priors.{leg}.beta"] = [tuple(prior.beta), (prior.beta.mean, 4 * prior.beta.sd)]
    data = {"26,105 rows": sample, "1,000 rows": sample.sample(1000, random_state=0)}
    table = fj.batch.run(Study(data, grid=grid, answer={"anchor": {"run": "10km"}}), out)
    fair = table[table["quantity"].isin(["swim.fair_km", "bike.fair_km"])].eval("width = upper - lower")
    measures = {"fits": ("fit", "size"), "least": ("median", "min"), "most": ("median", "max")}
    print(fair.groupby(["data", "quantity"]).agg(**measures, interval_width=("width", "median")).round(2))


def shoes(out: Path) -> None:
    """How often the 90% interval excludes zero, for a gain of 1%, when athletes keep the shoe."""
    grid = {"data.athletes": [150, 300, 600], "data.gain": [0.01]}
    table = fj.batch.run(Study(simulated_study, question="effects", fit=COLUMNS, grid=grid, replicates=100), out)
    effects = table.query("quantity == 'average_effect_s'").eval("seen = upper < 0")
    print(effects.pivot_table("seen", "data.athletes", "data.gain", ["mean", "size"]).round(2))


if __name__ == "__main__":
    folder, *names = sys.argv[1:] or sys.exit(__doc__)
    for study in (priors, shoes):
        if study.__name__ in names or not names:
            study(Path(folder) / study.__name__)
