"""Results simulated from the thesis: the races of its Table 3.1, with times drawn from the means of its Table 4.5."""

from pathlib import Path

import jax
import numpy as np
import pandas as pd

from fairjax.results import KM_PER_MILE
from fairjax.triathlon import core, published

DESIGN = Path(__file__).parents[1] / "data" / "thesis_table_3_1.csv"


def simulated_results(seed: int, scale: float = 1.0) -> pd.DataFrame:
    """A tidy frame with `scale` times the thesis's athletes, timed to the second."""
    design = pd.read_csv(DESIGN)
    rows = design.loc[design.index.repeat(np.ceil(design["athletes"] * scale).astype(int))]
    frame = pd.DataFrame({"race": [f"simulated-{index + 1}" for index in rows.index]})
    keys = jax.random.split(jax.random.key(seed), len(published.MEANS))
    for key, (leg, params) in zip(keys, published.MEANS.items(), strict=True):
        miles = rows[f"{leg}_mi"].to_numpy()
        minutes = jax.jit(core.simulate)(key, core.Leg(params, core.THESIS_PRIORS[leg].knots), miles)
        frame[f"{leg}_km"] = (miles * KM_PER_MILE).round(4)
        frame[f"{leg}_s"] = np.rint(60 * np.asarray(minutes)).astype(int)
    return frame
