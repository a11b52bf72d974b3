"""A model of the gallery in NumPyro's NUTS, compiled whole, with a chain on each core. The benchmark runs this module.

    python -m experiments.benchmarks.peers.gallery JOB.pickle

The pickle holds the model, its arguments, the names of the sites to check, the settings and the number of draws. The
output is JSON: each seed's seconds of warm-up and sampling and its smallest ESS, and the last seed's posterior means.
"""

import json
import pickle
import sys
import time
from pathlib import Path

from experiments.benchmarks.peers import nuts
from experiments.common.timing import REPEATS


def main(job: str) -> None:
    nuts.use_two_devices()
    model, data, names, settings, draws = pickle.loads(Path(job).read_bytes())
    sample, runs = nuts.sampler(model, data, settings, draws), []
    for seed in range(1, REPEATS + 1):
        start = time.perf_counter()
        sites = sample(seed)
        seconds, drawn = time.perf_counter() - start, {name: sites[name] for name in names if name in sites}
        runs.append((seconds, nuts.smallest_ess(drawn.values())))
    print(json.dumps({"runs": runs, "means": {name: each.mean(axis=(0, 1)).tolist() for name, each in drawn.items()}}))


if __name__ == "__main__":
    main(*sys.argv[1:])
