"""Make the projection fits that ship in the package, from the real splits under FAIRJAX_DATA.

Each holds a network's weights and a count of its finishers, and no runner's times.
"""

import json

import numpy as np

import fairjax as fj
from experiments import real_data
from fairjax.pacing import record

RACES = {
    "marathon": (("boston", "berlin", "london"), "Boston, Berlin and London, 2011 to 2019"),
    "half_marathon": (("wroclaw_half",), "Wrocław, 2023 and 2024"),
}

if __name__ == "__main__":
    folder = real_data() / "splits"
    for name, (events, source) in RACES.items():
        fit = fj.pacing.fit([file for event in events for file in sorted(folder.glob(f"{event}_*.csv.gz"))])
        spec = json.dumps(fit.spec | {"source": source})
        np.savez_compressed(record.shipped_path(name), spec=spec, **record.arrays(fit.method.model))
        print(f"{name}: {fit.describe()}")
