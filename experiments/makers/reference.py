"""Rebuild the reference fits that ship in the package, from the real results in FAIRJAX_DATA.

Only draws of the population are kept. `docs/guides/data.md` credits the sources.
"""

import json

import numpy as np

import fairjax as fj
from experiments.common.real_races import all_results
from experiments.makers import reference_groups
from fairjax.triathlon.core.scaling import CURVES
from fairjax.triathlon.hierarchical.reference import path

CHAINS, DRAWS, THINNING = 8, 4096, 16

if __name__ == "__main__":
    results = all_results()
    reference_groups.store(results)
    for curve in CURVES:
        fit = fj.triathlon.fit(results, curve=curve, reference=False, chains=CHAINS, draws=DRAWS)
        fit.require_converged()
        kept = {name: values[:, ::THINNING].astype("float32") for name, (_, values) in fit.groups["posterior"].items()}
        # A departure is a small log, so half precision holds it far more finely than it is known.
        kept |= {name: values[:, ::THINNING].astype("float16") for name, (_, values) in fit.groups["effects"].items()}
        kept["diverging"] = fit.groups["sample_stats"]["diverging"].values[:, ::THINNING]
        spec = {name: value for name, value in fit.spec.items() if name not in ("races_set_aside", "own_pairs")}
        np.savez_compressed(path(curve), spec=json.dumps(spec), **kept)
        print(curve, fit.verdict(), "Thinned:", fj.triathlon.reference(curve).verdict(), flush=True)
