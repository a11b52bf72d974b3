"""Score the live answers on the real races under FAIRJAX_DATA. Needs scikit-learn for the logistic regression.

python -m experiments.validation.live [STUDY ...] [--earlier]

Each race is projected from earlier ones. With --earlier, the years scored are those on which the model was chosen.
"""

import dataclasses
import functools
import logging
import sys

import numpy as np
import pandas as pd

import fairjax as fj
from experiments import real_data
from experiments.common import ironman
from fairjax.pacing import fitting, intake, replay
from fairjax.pacing.field import interpolation
from fairjax.pacing.intake import Intake
from fairjax.reading.cells import statuses
from fairjax.reading.tables.splits import Splits

EARLIER = "--earlier" in sys.argv
MARATHONS = ("boston", "berlin", "london")
HISTORY, YEARS = ((2017, 2021), (2022, 2022)) if EARLIER else ((2017, 2022), (2023, 2024))
BIKE = 2


@functools.cache
def held_out(event: str) -> tuple[fj.pacing.PacingFit, Intake, list[Intake]]:
    """Return a fit to an event's earlier years, the year to score, and those earlier years."""
    files = sorted((real_data() / "splits").glob(f"{event}_*.csv.gz"))
    *earlier, race = fitting.read_history(files[: -1 if EARLIER and len(files) > 2 else None], None, fj.Hints())
    return fj.pacing.fit([each.splits for each in earlier]), race, earlier


@functools.cache
def triathlon_fit(kind: str) -> fj.pacing.PacingFit:
    return fj.pacing.fit([splits for _, splits in ironman.races(kind, *HISTORY)], careers=ironman.careers())


def until(race: Intake, mats: np.ndarray | int) -> Splits:
    """Return a race's splits up to each runner's mat, with no statuses."""
    splits = race.splits
    seconds = np.where(np.arange(len(splits.km))[:, None] <= mats, splits.seconds, np.nan)
    unstated = np.full(len(race.field), statuses.UNSTATED)
    return dataclasses.replace(splits, seconds=seconds, status=unstated, length=race.km[-1])


def covered(table: pd.DataFrame, real: np.ndarray) -> pd.Series:
    """Say whether each projected finisher's `real` time is inside their interval."""
    return ((table["lower_s"] <= real) & (real <= table["upper_s"]))[table["projected"] & ~np.isnan(real)]


def after_the_bike(race: Intake, shown: np.ndarray) -> pd.DataFrame:
    """Give each athlete's log splits against the day's medians. The rest's is among the finishers who are `shown`."""
    field, finish = race.field, np.where(race.marked_out, np.nan, race.field.seconds[-1])
    logs = np.log(np.vstack([np.diff(field.seconds[: BIKE + 1], axis=0, prepend=0), finish - field.seconds[BIKE]]))
    medians = np.r_[np.nanmedian(logs[:3], axis=1), np.nanmedian(logs[3, shown])]
    table = pd.DataFrame((logs - medians[:, None]).T, columns=["swim", "t1", "bike", "rest"])
    age = np.where(field.age > 0, field.age, 40) / 10
    return table.assign(sex=field.sex, age=age, usual=np.exp(medians[3]), elapsed=field.seconds[BIKE], real=finish)


def triathlon_forecasts(kind: str) -> pd.DataFrame:
    """Hide each half of a field in turn after the bike. The other shows the day, to the model and to its rivals."""
    from sklearn.linear_model import LinearRegression, LogisticRegression

    fit, careers, rows, random = triathlon_fit(kind), ironman.careers(), [], np.random.default_rng(0)
    halves = [(date, splits, random.random(len(splits.table)) < 0.5) for date, splits in ironman.races(kind, *YEARS)]
    for date, splits, hidden in halves + [(date, splits, ~hidden) for date, splits, hidden in halves]:
        race = fit.take(splits)
        table, today = after_the_bike(race, ~hidden), until(race, np.where(hidden, BIKE, 9))
        ours = fit.project(today, careers=careers, race_date=date)
        earlier = careers.before(today, int(date[:4]) + (pd.Timestamp(date).dayofyear - 2) / 366)
        table = table.assign(ours=ours["finish_s"], p=ours["p_finish"], covered=covered(ours, table["real"]))
        table = table.assign(
            alone=fit.project(today)["finish_s"], career=np.isfinite(earlier.ability(race.field, 0).expected)
        )
        rows.append(table[hidden & np.isin(splits.status, (statuses.FINISHED, statuses.DNF))])
    regressors = ["swim", "t1", "bike", "sex", "age"]
    table = pd.concat(rows, ignore_index=True).dropna(subset=[*regressors, "ours"])

    races = [fit.take(splits) for _, splits in ironman.races(kind, *HISTORY) if len(splits.km) == 5]
    past = pd.concat(after_the_bike(race, np.ones(len(race.field), bool)) for race in races).dropna(subset=regressors)
    finishers = past.dropna(subset="real")
    regression = LinearRegression().fit(finishers[regressors], finishers["rest"])
    logistic = LogisticRegression(max_iter=500).fit(past[regressors], past["real"].notna())
    return table.assign(
        regression=table["elapsed"] + table["usual"] * np.exp(regression.predict(table[regressors])),
        percentage=table["elapsed"] + table["usual"] * np.exp(table["bike"]),
        logistic=logistic.predict_proba(table[regressors])[:, 1],
    )


def triathlons() -> None:
    """Score the finish and the chance of finishing after the bike."""
    for kind in ("half", "full"):
        table = triathlon_forecasts(kind)
        errors = table[["ours", "alone", "regression", "percentage"]].sub(table["real"], axis=0).abs() / 60
        means = errors.assign(covered=table["covered"].astype(float)).groupby(table["career"]).mean()
        for rival in ("regression", "percentage"):
            means[f"below {rival}"] = 1 - means["ours"] / means[rival]
        print(f"{kind}, {len(table):,} athletes. MAE in minutes:", means.round(3).to_string(), sep="\n")
        print_chances({"ours": table["p"], "logistic": table["logistic"]}, table["real"].notna())


def print_chances(chances: dict[str, pd.Series], finished: pd.Series) -> None:
    for name, chance in chances.items():
        skill, gap = (score(chance, finished.astype(float)) for score in (replay.brier_skill, replay.worst_decile_gap))
        print(f"  p_finish, {name}: Brier skill {skill:.3f}, worst gap by decile {100 * gap:.1f} points")


def hundred_miles() -> None:
    """Everyone is hidden after one mat, each in turn. A logistic regression is fitted for each mat."""
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler

    fit, race, earlier = held_out("mauerweg")

    def splits(each: Intake, km: float) -> tuple[np.ndarray, np.ndarray]:
        """Return the log paces so far, over its second half and over its last fifth; and who got that far."""
        field = each.field
        times = interpolation(field.km, [km / 2, 0.8 * km, km]) @ np.nan_to_num(field.filled)
        there = (field.km[field.last] >= km) & (field.last >= 0)
        return np.log([times[2, there], *(times[2, there] - times[:2, there])]).T, there

    rows = []
    for mat, km in enumerate(race.field.km[:-1]):
        past = [(*splits(each, km), each.field.seen[-1] & ~each.marked_out) for each in earlier]
        known, finished = np.vstack([x for x, _, _ in past]), np.hstack([y[there] for _, there, y in past])
        if finished.all():
            continue
        today, there = splits(race, km)
        theirs = make_pipeline(StandardScaler(), LogisticRegression()).fit(known, finished).predict_proba(today)[:, 1]
        ours = fit.project(until(race, np.searchsorted(race.splits.km, km)))["p_finish"][there]
        real = (race.field.seen[-1] & ~race.marked_out)[there]
        table = pd.DataFrame({"ours": ours, "logistic": theirs, "finished": real, "km": km})
        rows.append(table[race.field.seen[mat, there]])
    table = pd.concat(rows, ignore_index=True).dropna()
    half_way = table["km"] == table["km"][(table["km"] - race.km[-1] / 2).abs().idxmin()]
    for name, part in {"every mat": table, "half way": table[half_way]}.items():
        print(f"100 miles, {name}, {len(part):,} forecasts:")
        print_chances({rival: part[rival] for rival in ("ours", "logistic")}, part["finished"])


def replays() -> None:
    """Stop each race at several moments, drop-outs and all, and score every live answer."""
    shares, tables = np.array([0.25, 0.4, 0.55, 0.7, 0.85, 1, 1.15, 1.3, 1.6]), {}

    def score(name: str, trials: list[tuple[fj.pacing.PacingFit, Intake, dict]]) -> None:
        parts = [
            replay.cases(fit, race, moment, **question)
            for fit, race, question in trials
            for moment in shares * np.nanmedian(race.field.seconds[-1])
        ]
        table = replay.scores({key: pd.concat([part[key] for part in parts]) for key in parts[0]})
        tables[name] = table.set_index(["question", "measure"])["value"]

    for event in (*MARATHONS, "wroclaw_half", "mauerweg"):
        score(event, [(*held_out(event)[:2], {})])
    for kind in ("half", "full"):
        fit, races, careers = triathlon_fit(kind), ironman.races(kind, *YEARS), ironman.careers()
        chosen = races[:: len(races) // 25]
        score(kind, [(fit, fit.take(each), {"careers": careers, "race_date": date}) for date, each in chosen])
    print(pd.DataFrame(tables).round(3).to_string(), end="\n\n")


def short_triathlons() -> None:
    """Stop real sprint and Olympic races, which no fit that ships has seen, and project them by the half's."""
    results = pd.read_csv(real_data() / "triathlon" / "results.csv.gz").dropna(subset=ironman.PARTS)
    for kind in ("sprint", "olympic"):
        parts = []
        for _, table in results[(results["format"] == kind) & (results["field"] == "age_group")].groupby("race"):
            if len(table) >= 100:
                (race,) = fitting.read_history(table.drop(columns="total_s"), None, fj.Hints())
                fit, usual = fitting.without_history(race.splits), np.nanmedian(race.field.seconds[-1])
                parts += [replay.cases(fit, race, share * usual)["finish"] for share in (0.3, 0.6, 0.9)]
        found = pd.concat(parts)
        share = found["real"].between(found["lower"], found["upper"]).mean()
        print(f"{kind}, {len(parts) // 3} races: {share:.1%} of finishes covered")


def before_the_start() -> None:
    """Project entry lists from careers alone, beside each athlete's last time at that distance."""
    results = ironman.results().dropna(subset="total_s").query("status == 'finished'").sort_values("date")
    for kind in ("half", "full"):
        fit, rows, own = triathlon_fit(kind), [], results[results["format"] == kind]
        for date, splits in ironman.races(kind, *YEARS)[::4]:
            race = fit.take(splits)
            table = fit.project(until(race, -1), careers=ironman.careers(), race_date=date)
            last = own[own["date"].astype(str) < date].groupby("athlete")["total_s"].last()
            real = np.where(race.marked_out, np.nan, race.field.seconds[-1])
            both = {"ours": table["finish_s"], "last time": table["athlete"].map(last)}
            rows.append((pd.DataFrame(both).sub(real, axis=0).abs() / 60).assign(covered=covered(table, real)))
        means = pd.concat(rows).dropna().astype(float).mean().round(3).to_dict()
        print(f"{kind}, before the start. MAE in minutes:", means)


def hard_cases() -> None:
    """Score the cases in which a whole field is unlike the history."""
    for event in MARATHONS:
        fit, race, _ = held_out(event)
        mat = int(np.searchsorted(race.splits.km, 30))
        for name, short in {"500 m short": 0.5, "500 m long": -0.5, "in its place": 0}.items():
            today = until(race, mat)
            today.seconds[mat] -= short * (today.seconds[mat] - today.seconds[mat - 1]) / 5
            live = fit.live(today)
            share, found = covered(live.table, race.field.seconds[-1]).mean(), live.mats()["estimated_km"]
            print(f"{event}, 30 km mat {name}: {share:.1%} covered; put at {found[live.mat('30km')]:.2f} km")

    fit, race, _ = held_out("wroclaw_half")
    if not EARLIER:
        print(f"Wrocław from 20 km: {covered(fit.project(until(race, 3)), race.field.seconds[-1]).mean():.1%} covered")

    # No public 10 km race has splits, so the first 10 km of longer races stand in, beside a simulation.
    random = np.random.default_rng(0)
    fields = {event: held_out(event)[1].field for event in ("london", "berlin")}
    times = {name: pd.DataFrame(each.seconds[:2].T, columns=["5km", "10km"]).dropna() for name, each in fields.items()}
    times["simulated"] = fj.pacing.example_splits(5000, km=[2.5, 5, 7.5, 10]).filter(regex="km$").dropna()
    for name, whole in times.items():
        shares = []
        for _ in range(20):
            small = whole.sample(200, random_state=random).reset_index(drop=True)
            today = small.where(small <= np.sort(small["10km"])[36])
            table = fj.pacing.fit(distance="10km").project(today, distance="10km")
            shares.append(covered(table, small["10km"].to_numpy()))
        print(f"10 km with 37 finishers, {name}: {pd.concat(shares).mean():.1%} covered")

    if EARLIER:
        return
    (race,) = fitting.read_history(real_data() / "splits" / "boston_2014.csv.gz", None, fj.Hints())
    fit = fj.pacing.fit([real_data() / "splits" / f"boston_{year}.csv.gz" for year in (2011, 2013)])
    real = np.where(race.apart, race.field.seconds[-1], np.nan)
    shares = [covered(fit.project(until(race, mat)), real) for mat in range(len(race.km) - 1)]
    print(f"{race.apart.sum()} wheelchair racers, covered from each mat:", *(f"{each.mean():.0%}" for each in shares))


def widths() -> None:
    """Compare the marathons' intervals with those of the same network when it has no doubt of the day or the mats."""
    rows, random = [], np.random.default_rng(0)
    for event in MARATHONS:
        fit, race, _ = held_out(event)
        sure = dataclasses.replace(fit, method=dataclasses.replace(fit.method, background=None))
        race = intake.take(race.splits, race.km[-1])
        real, mats = race.field.seconds[-1], len(race.splits.km)
        designs = {"random mats": [until(race, random.integers(1, mats - 1, len(real)))]}
        designs["all at one mat"] = [until(race, mat) for mat in range(1, mats - 1)]
        designs |= {f"stopped at {hours} h": [replay.stopped(race, 3600 * hours)] for hours in (1.5, 2, 3, 3.5, 4, 4.5)}
        for design, files in designs.items():
            for name, each in {"with doubt": fit, "without": sure}.items():
                for table in map(each.project, files):
                    inside = covered(table, real)
                    width, error = (table["upper_s"] - table["lower_s"]), (table["finish_s"] - real).abs()
                    found = {"width": width[inside.index].mean() / 60, "MAE": error[inside.index].mean() / 60}
                    rows.append({"design": design, "intervals": name, "covered": inside.mean(), **found})
    table = pd.DataFrame(rows).groupby(["design", "intervals"], sort=False).mean().unstack()
    table["width", "ratio"] = table["width", "with doubt"] / table["width", "without"]
    print(table.round(3).to_string(), end="\n\n")


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    studies = [triathlons, hundred_miles, replays, short_triathlons, before_the_start, hard_cases, widths]
    for study in [each for each in studies if each.__name__ in sys.argv] or studies:
        study()
