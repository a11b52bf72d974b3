"""Score the handicaps on races that they have not seen. The real results are under FAIRJAX_DATA.

Errors are mean absolute errors of log time, in percent. Except in Fife, which has no dates, every prediction is forward
in time, and each race's median error is taken away, since a start list needs only the gaps. The model's terms were
chosen on fell races up to 2014, trail races up to 7 August 2024, and simulated series with seeds from 100.
"""

import logging
import sys

import numpy as np
import pandas as pd

import fairjax as fj
from experiments import real_data
from experiments.common.form import simulated_form
from fairjax.handicap import backtest

FOLDS, SEEDS, FEWEST = 10, range(1, 11), 10
MODEL = backtest.MODEL


def fixed_ability(known: pd.DataFrame) -> pd.Series:
    """Return each runner's effect in a Student-t model of runners and races."""
    fit = fj.mixed.fit("log_time ~ 1 + (1 | runner) + (1 | race)", known, residuals="student", progress=False)
    effects = fit.random_effects("runner")
    return effects["mean"].droplevel("column")


def forward(times: pd.DataFrame, cut: str, months: int, fixed: bool) -> pd.DataFrame:
    """Fit the results before a `cut`, and return the errors [result, method] of those in the next `months`."""
    dates, times = pd.to_datetime(times["date"]), times.assign(log_time=np.log(times["time_s"]))
    known, later = (
        times[dates < cut],
        times[(dates >= cut) & (dates < pd.Timestamp(cut) + pd.DateOffset(months=months))],
    )
    # As the fit does, the other methods leave out times over four times their race's median, or under a quarter of it.
    ratio = known["time_s"] / known.groupby("race")["time_s"].transform("median")
    screened = known[ratio.between(0.25, 4)].sort_values("date", kind="stable")
    later = later[later["runner"].isin(screened["runner"])].reset_index(drop=True)
    hidden = ["log_time", "utmb_index"]
    fit = fj.handicap.fit(known.drop(columns=hidden, errors="ignore"), progress=False)
    found = fit.predict(later.drop(columns=[*hidden, "time_s", "status"], errors="ignore"))

    predicted = {MODEL: np.log(found["predicted_s"])}
    predicted["mean of last three"] = later["runner"].map(backtest.by_rules(screened, False)["mean of last three"])
    if fixed:
        predicted["fixed ability, Student t"] = later["runner"].map(fixed_ability(screened))
    if "utmb_index" in later:
        predicted["UTMB index"] = -np.log(later["utmb_index"].where(later["utmb_index"] > 0))
    errors = pd.DataFrame(predicted).rsub(later["log_time"], axis=0).dropna()
    errors = errors[later["race"][errors.index].pipe(lambda race: race.map(race.value_counts()) >= FEWEST)]
    errors -= errors.groupby(later["race"]).transform("median")
    below, above = (np.log(found[end] / found["predicted_s"])[errors.index] for end in ("lower_s", "upper_s"))
    return errors.assign(coverage=errors[MODEL].between(below, above), earlier=found["races"])


def by_history(errors: pd.DataFrame) -> pd.DataFrame:
    """Give the mean errors and the coverage, for all runners and by their number of earlier results."""
    earlier = errors.pop("earlier")
    parts = {"all": errors, "one result": errors[earlier == 1], "three or more": errors[earlier >= 3]}
    rows = {name: {"results": len(part), **(100 * part.astype(float).abs().mean())} for name, part in parts.items()}
    return pd.DataFrame(rows).T.round(2)


def fell() -> pd.DataFrame:
    """Score two months of fell races after each of two cuts in 2015."""
    times = pd.read_csv(real_data() / "careers" / "fell.csv.gz")
    return by_history(pd.concat([forward(times, cut, 2, True) for cut in ("2015-04-01", "2015-07-01")]))


def trail() -> pd.DataFrame:
    """Score three months of trail races, for the runners who have an index."""
    times = pd.read_csv(real_data() / "careers" / "trail.csv.gz").query("status == 'finished'")
    return by_history(forward(times.dropna(subset="time_s"), "2024-08-15", 3, False))


def weekly() -> pd.DataFrame:
    """Replay simulated weekly series, with a last column for one who knew each runner's true form."""
    parts = []
    for seed in SEEDS:
        times = fj.handicap.example_series(seed=seed)
        replayed = backtest.replay(fj.handicap.fit(times, "published").history, 0.9)
        numbered = times.assign(**{name: pd.factorize(times[name])[0] for name in ("runner", "race")})
        replayed["true form"] = np.log(replayed.merge(numbered)["true_s"].to_numpy())
        errors = replayed.loc[:, MODEL:].rsub(replayed["log_time"], axis=0)
        covered = replayed["log_time"].between(replayed["lower"], replayed["upper"])
        errors -= errors.groupby(replayed["race"]).transform("median")
        parts.append(errors.assign(coverage=covered, earlier=replayed["earlier"]))
    return by_history(pd.concat(parts)).T


def sandbaggers() -> pd.DataFrame:
    """Give how much slower than true form a start list takes a runner to be, in the race that they held back for."""
    rows = []
    for seed in SEEDS:
        times = fj.handicap.example_series(seed=seed)
        after = (times.groupby("runner")["kind"].shift() == "held back") & (times["kind"] == "raced")
        fit = None
        for date in times["date"][after & (times["date"] > times["date"].quantile(0.2))].unique():
            known, race = times[times["date"] < date], times[times["date"] == date].set_index("runner")
            fit = fit.update(known) if fit else fj.handicap.fit(known)
            starts = fit.start_list(entrants=race[["event", "date"]].reset_index()).set_index("runner")
            rules = backtest.by_rules(known, True).filter(like="three, as timed")
            slower = (
                rules.assign(**{"start list": np.log(starts["predicted_s"])})
                .sub(np.log(race["true_s"]), axis=0)
                .dropna()
            )
            slower = 100 * (slower - slower.median())
            slower["flagged, percent"] = 100.0 * (starts["slow_runs"] > 0)
            rows.append(slower.assign(held_back=slower.index.isin(times["runner"][after & (times["date"] == date)])))
    return pd.concat(rows).groupby("held_back").agg(["mean", "size"]).round(1).T


def fife() -> pd.DataFrame:
    """Give the errors and coverage in ten folds and three shuffles, over runners with another result to go by."""
    times = pd.read_csv(real_data() / "handicap" / "fife_2023_2026.csv")
    times, parts = times[times.groupby("runner")["race"].transform("size") > 1].astype({"runner": str}), []
    for seed, index in np.ndindex(3, FOLDS):
        fold = np.random.default_rng(seed).permutation(len(times)) % FOLDS
        known = times[fold != index]
        held = times[(fold == index) & times["runner"].isin(known["runner"])][["runner", "race", "time_s"]]
        medians = known.groupby("race")["time_s"].median()
        ratios = (known["time_s"] / known["race"].map(medians)).groupby(known["runner"]).mean()
        parts.append(
            held.assign(model="race medians", predicted_s=held["runner"].map(ratios) * held["race"].map(medians))
        )
        for model in ("published", "default"):
            predicted = fj.handicap.fit(known, model).predict().drop(columns="time_s")
            parts.append(held.merge(predicted).assign(model=model))
    rows = pd.concat(parts, ignore_index=True)
    rows["error"] = 100 * (rows["predicted_s"] / rows["time_s"] - 1).abs()
    rows["coverage"] = (100.0 * rows["time_s"].between(rows["lower_s"], rows["upper_s"])).where(rows["lower_s"].notna())
    return rows.groupby("model", sort=False)[["error", "coverage"]].mean().round(2)


def recovery() -> pd.DataFrame:
    """Give each parameter's mean error in posterior SDs, and how often it is covered, in 40 simulated clubs."""
    rows = []
    for seed in range(40):
        times, truth = simulated_form(300, 80, 3000, seed)
        table = fj.handicap.fit(times).summary().loc[truth.index]
        rows.append(
            pd.DataFrame(
                {"SDs": (table["mean"] - truth) / table["sd"], "covered": truth.between(table["lower"], table["upper"])}
            )
        )
    return pd.concat(rows).groupby(level=0, sort=False).mean().round(2)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in (fell, trail, weekly, sandbaggers, fife, recovery):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            print(part.__name__, part().to_string(), "", sep="\n", flush=True)
