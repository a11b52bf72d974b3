"""A simulated club, to try things on."""

import numpy as np
import pandas as pd


def example_times(runners: int = 60, races: int = 8, *, turnout: float = 0.45, seed: int = 0) -> pd.DataFrame:
    """Simulate a club's results, with the columns `runner`, `race`, `time_s` and `true_s`, which has no residual.

    Args:
        runners: The number of runners.
        races: The number of races.
        turnout: The probability that a runner enters a race.
        seed: The random seed.
    """
    random = np.random.default_rng(seed)
    usual = 2400 * np.exp(0.17 * random.standard_normal((runners, 1)) + 0.4 * random.standard_normal(races))
    runner, race = np.nonzero(random.random(usual.shape) < turnout)
    times = usual[runner, race] * np.exp(0.025 * random.standard_t(4, len(runner)))
    names = {"runner": [f"Runner {n + 1}" for n in runner], "race": [f"Race {n + 1}" for n in race]}
    return pd.DataFrame(names | {"time_s": times.round(), "true_s": usual[runner, race]})
