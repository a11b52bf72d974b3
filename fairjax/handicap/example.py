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


def example_series(runners: int = 150, weeks: int = 85, *, turnout: float = 0.235, seed: int = 0) -> pd.DataFrame:
    """Simulate a weekly 5 km from what happens to runners, and not from any model that is fitted to them.

    Runners join and leave, and a few come far more often than the rest. Beginners improve by 10-25% over months.
    Fitness follows blocks of training and the seasons. An injury brings an absence, and then weeks of recovery. Some
    runners often jog with a child, 10-100% slower than they could. A few hold back 5-12% for two to four runs, and then
    race. The weather moves the whole field, and slower runners vary more.

    Args:
        runners: The number of runners, of whom a few may never turn up.
        weeks: The number of races, one each Saturday from January 2024.
        turnout: The share of all the runners in an average race. It falls short where too few are members and fit.
        seed: The random seed.

    Returns:
        One row for each finish, in order of date, with the columns `runner`, `race`, `event`, `date`, `km`, `sex`,
        `age` and `time_s`, and two that real results lack. `true_s` is the runner's form in that day's conditions, at
        full effort and with no luck. `kind` is `raced`, `social` or `held back`.
    """
    random = np.random.default_rng(seed)
    female, age = random.random(runners) < 0.45, random.triangular(14, 40, 76, runners)
    talent = 960 + random.gamma(4, 90, runners)
    # Two in five are members from the start, and about a third have left by the end.
    joins = np.where(random.random(runners) < 0.4, 0, random.integers(weeks, size=runners))
    leaves = joins + 1 + random.exponential(1.5 * weeks, runners)
    keenness = 0.03 + random.beta(0.7, 1.1, runners)
    beginner = random.random(runners) < np.where(joins > 0, 0.5, 0.1)
    untrained = beginner * (1 / (1 - random.uniform(0.1, 0.25, runners)) - 1)
    learning, hibernation = random.uniform(0.04, 0.12, runners), random.uniform(0, 0.04, runners)
    sociability = np.where(random.random(runners) < 0.12, random.uniform(0.15, 0.5, runners), 0.024)
    sandbagger = random.random(runners) < 0.04
    training, fitness = random.random(runners), random.uniform(0.25, 0.75, runners)
    weeks_off: np.ndarray = np.zeros(runners, int)
    plot: np.ndarray = np.zeros(runners, int)
    rust = np.zeros(runners)

    days = []
    for week in range(weeks):
        member, winter = (joins <= week) & (week < leaves), (1 + np.cos(2 * np.pi * (week - 2) / 52)) / 2
        untrained *= 1 - learning * member
        training = np.where(random.random(runners) < 1 / 12, random.random(runners), training)
        fitness += (training - fitness) / 6
        injured = random.random(runners) < 0.015 * training
        weeks_off = np.where(injured, random.integers(3, 16, runners), np.maximum(weeks_off - 1, 0))
        rust = np.where(weeks_off > 0, np.minimum(rust + 0.013, 0.25), 0.87 * rust)
        form = talent * np.where(female, 1.13, 1) * (1 + ((age + week / 52 - 28) / 65) ** 2)
        form *= (1 + untrained) * (1 + rust) * (1.06 - 0.12 * fitness) * (1 + hibernation * winter)

        mud, heat, wind = winter * random.random() ** 3, (1 - winter) * random.random() ** 3, random.random() ** 2
        form *= 1 + 0.06 * mud + 0.02 * wind + 0.04 * heat * form / 1550
        # The keenest come first, but anyone who is fit may, and foul weather keeps some at home.
        able = np.flatnonzero(member & (weeks_off == 0))
        field = random.binomial(runners, min(1, turnout * (1.05 - 0.4 * mud)))
        reluctance = random.exponential(size=len(able)) / keenness[able]
        here = np.sort(able[np.argsort(reluctance)[:field]])
        size = len(here)

        # A plot counts down a sandbagger's slow runs, and ends at 1 with the race that they were for.
        plot[here] = np.maximum(plot[here] - 1, 0)
        plotting = here[sandbagger[here] & (plot[here] == 0) & (random.random(size) < 0.15)]
        plot[plotting] = random.integers(3, 6, len(plotting))
        held, social = plot[here] > 1, (plot[here] == 0) & (random.random(size) < sociability[here])
        ease = held * random.uniform(0.05, 0.12, size) + social * random.triangular(0.1, 0.1, 1, size)
        legs = random.triangular(-0.04, -0.01, 0.05, size)
        mishap = (random.random(size) < 0.1) * random.uniform(0, 0.1, size)  # a stitch, a cold or too fast a start
        time = form[here] * (1 + ease) * (1 + (legs + mishap) * form[here] / 1550)
        days.append((here, np.full(size, week), time, form[here], social + 2 * held))

    who, when, time, true, kind = map(np.concatenate, zip(*days, strict=True))
    return pd.DataFrame(
        {
            "runner": pd.Index([f"Runner {n + 1}" for n in range(runners)])[who],
            "race": pd.Index([f"Week {n + 1}" for n in range(weeks)])[when],
            "event": "Park 5 km",
            "date": pd.date_range("2024-01-06", periods=weeks, freq="7D")[when],
            "km": 5.0,
            "sex": np.where(female[who], "F", "M"),
            "age": (age[who] + when / 52).astype(int),
            "time_s": time.round(),
            "true_s": true,
            "kind": pd.Index(["raced", "social", "held back"])[kind],
        }
    )
