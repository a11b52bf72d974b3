"""What the screens catch on real results, and what they cost on sound ones.

FAIRJAX_DATA=folder python -m experiments.validation.screening [effects] [audits] [lengths] [overdue] [spoilt]
"""

import contextlib
import logging
import os
import sys
from pathlib import Path

import numpy as np
import pandas as pd

import fairjax as fj
from experiments.common.real_races import real_results
from experiments.validation.races import corrupted
from fairjax.reading import format_duration, outliers
from fairjax.reading.tables import lengths
from fairjax.triathlon.hierarchical.cleaning import clean

DATA = Path(os.environ.get("FAIRJAX_DATA", ""))
VAPORFLY = {"time": "time", "treatment": "vaporfly", "athlete": "match_name", "course": "marathon", "race": "year"}
LEGS, TIMES = ["swim", "bike", "run"], ["swim_s", "bike_s", "run_s"]


def effects(random: np.random.Generator) -> None:
    """Change one time of the Vaporfly study's, and see how far the effect moves."""
    men = fj.datasets.vaporfly("men")
    before, rows = fj.effects.fit(men, **VAPORFLY).summary().loc["effect_s"], []
    for row in random.choice(men.index[men["vaporfly"].notna()], 20, replace=False):
        for minutes in (-60, -20, 20, 60):
            changed = men.copy()
            changed.loc[row, "time"] = format_duration(60 * (men["time_minutes"][row] + minutes))
            fit = fj.effects.fit(changed, **VAPORFLY)
            named = any(name.startswith(f"row {row} ") for name in fit.spec["rows"].get("outliers", []))
            rows.append((minutes, named, abs(fit.summary().loc["effect_s", "mean"] - before["mean"]) / before["sd"]))
    moves = pd.DataFrame(rows, columns=["minutes added", "set aside", "move"]).assign(over=lambda t: t["move"] > 0.25)
    print(moves.groupby("minutes added").agg({"set aside": "sum", "move": "max", "over": "sum"}).round(2), "\n")


def finishers() -> dict[str, pd.DataFrame]:
    results = fj.read_results(DATA / "triathlon" / "results.csv.gz").query("status == 'finished' and field != 'elite'")
    return dict(iter(results.dropna(subset=TIMES).drop(columns=["total_s", "t1_s", "t2_s"]).groupby("race")))


def audits(random: np.random.Generator) -> None:
    """Add one athlete, slower or faster in every leg, to 300 finishers of real races."""
    races, rows, lost = [race for race in finishers().values() if len(race) >= 300], [], []
    for index in random.choice(len(races), 12, replace=False):
        field = races[index].sample(300, random_state=random)
        before = fj.triathlon.audit(field, draws=1000)
        lost.append(before.fit.spec["rows"]["set_aside"].get(outliers.REASON, 0))
        sd = (before.legs["sd_s_upper"] - before.legs["sd_s_lower"]) / 3.29
        for factor in (0.5, 0.7, 1.3, 1.5, 1.75, 2, 3):
            added = field[:1].assign(**(factor * field[TIMES].median()))
            after = fj.triathlon.audit(pd.concat([field, added]), draws=1000)
            move = ((after.legs["sd_s_median"] - before.legs["sd_s_median"]) / sd).abs().max()
            rows.append((factor, after.finishers <= before.finishers, move))
    moves = pd.DataFrame(rows, columns=["times the median", "set aside", "move"]).assign(
        over=lambda t: t["move"] > 0.25
    )
    print(moves.groupby("times the median").agg({"set aside": "sum", "move": "max", "over": "sum"}).round(2))
    print(f"Real outliers a race: {np.mean(lost):.1f}.")

    # The rule that would keep every row's influence under a quarter of a standard error, on lognormal times.
    times = np.exp(0.14 * random.standard_normal((2000, 300)))
    squares = ((times - times.mean(axis=1, keepdims=True)) / times.std(axis=1, keepdims=True)) ** 2
    influence = (squares - 1) / np.sqrt(300 * squares.var(axis=1, keepdims=True))
    for name, kept in {"every influential row": influence < 0.25, "outliers": _kept(times)}.items():
        shift = (times.std(axis=1, where=kept) - times.std(axis=1)).mean() / times.std(axis=1).std()
        print(f"Setting aside {name} loses {(~kept).sum(axis=1).mean():.1f} a leg, and moves SDs by {shift:.2f} SE.")
    print()


def _kept(times: np.ndarray) -> np.ndarray:
    """For times [leg, row], in races of three legs, the rows that are no outliers."""
    race, everyone = np.zeros(times.shape[1], int), np.ones(times.shape[1], bool)
    return np.array([~outliers.find(np.repeat(leg[:, None], 3, axis=1), race, everyone, False) for leg in times])


def mixed_lengths(random: np.random.Generator) -> None:
    """Pool two real races of neighbouring lengths, with nothing to label them."""

    def refused(rows: pd.DataFrame) -> bool:
        try:
            lengths.require_one_course(rows[["status", *TIMES]].astype(dict.fromkeys(TIMES, float)), LEGS, "")
        except fj.InputError:
            return True
        return False

    races = [race for race in finishers().values() if len(race) >= 200]
    ironman = [rows for _, rows in pd.read_parquet(DATA / "careers" / "ironman.parquet").groupby("race", observed=True)]
    print(f"Single Ironman races refused: {sum(map(refused, ironman))} of {len(ironman):,}.")
    for pair in (("sprint", "olympic"), ("olympic", "half"), ("half", "full")):
        kinds, found = [[race for race in races if race["format"].iloc[0] == name] for name in pair], []
        for sizes in 40 * ((100, 100), (30, 200), (200, 30)):
            parts = [
                kind[random.integers(len(kind))].sample(n, random_state=random)
                for kind, n in zip(kinds, sizes, strict=True)
            ]
            found.append(refused(pd.concat(parts)))
        print(f"{' with '.join(pair)}: {np.mean(found):.0%} refused.")
    print()


def overdue(_: np.random.Generator) -> None:
    """Stop real races, hide their statuses, and see who is called overdue."""
    cases = [("london_2018", hours, None) for hours in (3, 4, 5, 99)] + [("boston_2018", 4, None)]
    cases += [("mauerweg_100mi_2018", hours, "mauerweg_100mi_2017") for hours in (20, 99)]
    for name, hours, past in cases:
        race = pd.read_csv(DATA / "splits" / f"{name}.csv.gz").filter(regex="km$")
        fit = fj.pacing.fit(past and DATA / "splits" / f"{past}.csv.gz")
        table = fit.project(race.where(race <= 3600 * hours), distance=race.columns[-1])
        finisher, late = race.iloc[:, -1].notna(), table["state"] == "overdue"
        gone = ~finisher & (race.max(axis=1) < 3600 * (hours - 2))
        fastest = table[table["projected"]].nsmallest(100, "finish_s").index
        print(
            f"{name} at {hours} h: overdue are {late[gone].sum()} of {gone.sum()} drop-outs last seen two hours "
            f"before, and {late[finisher].sum()} of {finisher.sum():,} finishers. "
            f"Of the {len(fastest)} fastest projected, {(~finisher[fastest]).sum()} dropped out."
        )


def spoilt(_: np.random.Generator) -> None:
    """Spoil 1% of times, and see how far the swim's and the bike's plain SD move against the run's, in %."""

    def measured(rows: pd.DataFrame, alone: bool) -> pd.DataFrame:
        rows = fj.read_results(rows)
        parts = [race for _, race in rows[rows["race"].isin(usable)].groupby("race")] if alone else [rows]
        fields = []
        for part in parts:
            with contextlib.suppress(fj.InputError):  # A race of ten finishers may lose one.
                fields += clean(part, {}, True).fields
        sds = pd.DataFrame([field.minutes.std(axis=0) for field in fields], [field.name for field in fields], LEGS)
        ratios = 100 * np.log(sds[["swim", "bike"]].div(sds["run"], axis=0))
        return ratios.assign(run_km=[field.km[2] for field in fields], size=[len(field.rows) for field in fields])

    results = real_results()
    usable = [field.name for field in clean(results, {}, True).fields]
    for alone in (False, True):
        before = measured(results, alone)
        after = {seed: measured(corrupted(results, seed), alone) for seed in (11, 12, 13)}
        moves = pd.concat(
            {seed: (each - before)[["swim", "bike"]] for seed, each in after.items()}, names=["seed", "race"]
        )
        moves = moves.dropna().join(before[["run_km", "size"]], on="race")
        if alone:
            worst = moves[["swim", "bike"]].abs().max(axis=1)
            sizes = worst.groupby(pd.cut(moves["size"], [0, 100, 1000, np.inf]))
            print("Each race alone, by finishers:", sizes.quantile([0.5, 0.9]).unstack().round(1), sep="\n")
            print("Share over 2%:", sizes.agg(lambda each: (each > 2).mean()).round(2).tolist())
        else:
            means = moves.groupby(["run_km", "seed"])[["swim", "bike"]].mean().abs().max(axis=1)
            print("All races together, the mean move at each length:", means.unstack().round(1), sep="\n")


PARTS = {"effects": effects, "audits": audits, "lengths": mixed_lengths, "overdue": overdue, "spoilt": spoilt}

if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for part in sys.argv[1:] or PARTS:
        PARTS[part](np.random.default_rng(2027))
