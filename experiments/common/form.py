"""Results simulated from the default handicap model itself, with known parameters."""

import numpy as np
import pandas as pd

from fairjax.handicap import terms

TRUTH = pd.Series(
    {"sd_runner": 0.13, "sd_slow": 0.09, "sd_quick": 0.025, "sd_distance": 0.03, "sd_climb": 0.015}
    | {"sd_event": 0.1, "sd_race": 0.03, "scale_day": 0.018, "nu": 2.5, "skew": 1.2}
)


def simulated_form(runners: int, races: int, rows: int, seed: int) -> tuple[pd.DataFrame, pd.Series]:
    """Return about this many results over five years, in events that are each run about five times; and `TRUTH`."""
    random, events = np.random.default_rng(seed), max(races // 5, 2)
    event, day = random.integers(events, size=races), np.sort(random.integers(5 * 365, size=races))
    km = (10 * random.lognormal(0, 0.5, events)).round(1)[event]
    climb = (km * random.uniform(5, 80, events)[event]).round()
    course = terms.Course.of(km, climb)
    typical = terms.Course(*np.mean(course, axis=1))
    level = np.log(3300) + terms.course_columns(course, typical) @ terms.COURSE_MEANS
    level += random.normal(0, TRUTH["sd_event"], events)[event] + random.normal(0, TRUTH["sd_race"], races)

    leanings, keenness = terms.leanings(course, typical), random.exponential(size=runners)
    own, earlier, parts = (
        {name: random.normal(0, TRUTH[name], runners) for name in TRUTH.index[:5]},
        np.zeros(runners),
        [],
    )
    for race in range(races):
        for name, years in (("sd_slow", terms.SLOW_YEARS), ("sd_quick", terms.QUICK_YEARS)):
            kept = np.exp((day[max(race - 1, 0)] - day[race]) / 365.25 / years)
            own[name] = kept * own[name] + np.sqrt(1 - kept**2) * random.normal(0, TRUTH[name], runners)
        who = np.flatnonzero(random.random(runners) < keenness * rows / runners / races)
        form = sum(values[who] * (leanings[name][race] if name in leanings else 1) for name, values in own.items())
        spread = terms.day_spread(terms.Starts(None, None, earlier[who], course.take([race]), None), typical)
        nu, skew = TRUTH["nu"], TRUTH["skew"]
        luck = (random.normal(skew, 1, len(who)) / np.sqrt(random.chisquare(nu, len(who)) / nu) - skew) / np.sqrt(
            1 + skew**2 / (2 * nu)
        )
        seconds = np.exp(level[race] + form + spread * TRUTH["scale_day"] * luck.clip(-40, 50))
        earlier[who] += 1
        parts.append(pd.DataFrame({"runner": who, "race": race, "time_s": seconds.round()}))
    table = pd.concat(parts, ignore_index=True)
    dates = pd.Timestamp("2020-01-01") + pd.to_timedelta(day, "D")
    described = pd.DataFrame({"event": [f"Event {each}" for each in event], "date": dates, "km": km, "climb_m": climb})
    return table.join(described, "race").assign(race="Race " + table["race"].astype(str)), TRUTH
