"""Score the projection methods on the real splits under FAIRJAX_DATA. Needs scikit-learn for the boosted trees.

python -m experiments.validation.pacing [paper] [years] [others] [flags]
"""

import logging
import sys
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import fairjax as fj
from experiments import ROOT, real_data
from fairjax.pacing import fitting, intake, projection, validation
from fairjax.pacing.field import Field, interpolation
from fairjax.reading.hints import NO_HINTS

FOLDER = real_data() / "splits"
PRINTED = ROOT / "data" / "hammerling_mae.csv"
CHANCES = projection.chances(0.9, ())


def files(event: str) -> list[Path]:
    return sorted(FOLDER.glob(f"{event}_*.csv.gz"))


def fields(event: str) -> list[Field]:
    return [intake.finishers(race)[0] for race in fitting.read_history(files(event), None, NO_HINTS)]


def trees(history: Sequence[Field]) -> validation.Projector:
    """Boosted trees for each mat, on relative log paces, sex and age, under the absolute error that is scored."""
    from sklearn.ensemble import HistGradientBoostingRegressor

    models = {}

    def features(km: np.ndarray, elapsed: np.ndarray, who: np.ndarray) -> np.ndarray:
        paces = np.log(np.diff(elapsed, axis=0, prepend=0) / np.diff(km, prepend=0)[:, None])
        return np.vstack([paces - np.log(elapsed[-1] / km[-1]), np.log(elapsed[-1]), who]).T

    def project(field: Field) -> np.ndarray:
        past = np.hstack([interpolation(race.km, field.km) @ race.filled for race in history])
        # Sex and age are used if today's file has them.
        told = np.array([field.sex.any(), field.age.any()])
        who, times = np.hstack([[race.sex, race.age] for race in history])[told], np.full((3, len(field)), np.nan)
        for mat in np.unique(field.last[(field.last >= 0) & ~field.seen[-1]]):
            km, runners = field.km[: mat + 1], field.last == mat
            if mat not in models:
                model = HistGradientBoostingRegressor(loss="absolute_error", max_iter=400, random_state=0)
                models[mat] = model.fit(features(km, past[: mat + 1], who), np.log(past[-1] / past[mat] - 1))
            today = features(km, field.filled[: mat + 1, runners], np.array([field.sex, field.age])[told][:, runners])
            times[0, runners] = field.seconds[mat, runners] * (1 + np.exp(models[mat].predict(today)))
        return times

    return project


def held_out(event: str, names: Sequence[str], stops: Sequence[float | None]) -> pd.DataFrame:
    """The last year, cut at random mats and stopped at each time; None stands for its median finish."""
    races, random = fields(event), np.random.default_rng(0)
    designs = {"cut": ("cut", None)} | {
        f"stop {'median' if at is None else f'{at:g} h'}": ("stop", at and 3600 * at) for at in stops
    }
    fitted = {
        name: (trees if name == "trees" else partial(validation.projector, name, CHANCES, 0))(races[:-1])
        for name in names
    }
    methods = {name: lambda _, project=project: project for name, project in fitted.items()}
    masks, tables = 1 + 5000 // len(races[-1]), []
    for name, (design, at) in designs.items():
        found = validation.errors(validation.trials(races, design, at, 1, masks, random), methods)
        tables.append(validation.summarise(found).assign(event=event, design=name))
    return pd.concat(tables)


def paper() -> None:
    printed = pd.read_csv(PRINTED, index_col=0)
    table = fj.pacing.validate(files("boston")[:2], fj.pacing.METHODS, design="paper", masks=30)
    ours = table.pivot(index="group", columns="method", values="mae_s").loc[printed.index] / 60
    print("The paper's design, Boston 2011 and 2013, 30 masks. MAE in minutes:", ours.T.round(2), sep="\n")
    print("Over the printed MAE:", (ours / printed).T.dropna(how="all").round(2), sep="\n")
    print(table[table["by"] == "all"].set_index("method")[["runners", "coverage"]].round(3), end="\n\n")


def years() -> None:
    names = ("default", "knn", "trees", "constant-pace")
    table = pd.concat(held_out(event, names, (4, 3, 3.5, 4.5)) for event in ("boston", "berlin", "london"))
    # A checkpoint with few runners, who mostly missed a mat, says little by itself.
    mats = table[(table["by"] == "checkpoint") & (table["runners"] >= 200)]
    mae = mats.pivot(index=["design", "event", "group"], columns="method", values="mae_s") / 60
    ours = mats[mats["method"] == "default"].set_index(["design", "event", "group"])
    mae = mae.assign(runners=ours["runners"], coverage=ours["coverage"], over_knn=mae["default"] / mae["knn"])
    print("The last year held out. MAE in minutes:", mae.round(3).to_string(), sep="\n")
    whole = table[(table["by"] == "all") & (table["method"] == "default")]
    print(
        "Coverage of all runners:", whole.pivot(index="design", columns="event", values="coverage").round(3), sep="\n"
    )
    means = mae.groupby("design")[list(names)].mean()
    means = means.assign(over_knn=means["default"] / means["knn"], over_trees=means["default"] / means["trees"])
    extremes = mae.groupby("design").agg(worst=("over_knn", "max"), least=("coverage", "min"), most=("coverage", "max"))
    print("Averaged over checkpoints and races:", means.join(extremes).round(3).to_string(), sep="\n", end="\n\n")


def others() -> None:
    table = pd.concat(
        held_out(event, ("default", "knn", "constant-pace"), (None,)) for event in ("wroclaw_half", "mauerweg")
    )
    table = table[table["by"] == "all"].assign(mae_min=lambda table: table["mae_s"] / 60)
    print(
        table[["event", "design", "method", "runners", "mae_min", "coverage"]].round(3).to_string(index=False),
        end="\n\n",
    )


def flags() -> None:
    """Real finishers who are flagged, which bounds the false alarms; and how many planted short cuts are found."""
    random = np.random.default_rng(0)
    for event in ("boston", "berlin", "london", "wroclaw_half", "mauerweg"):
        frame = fj.read_results(files(event)[-1]).filter(regex="km$").dropna(subset=None, how="all")
        frame = frame[frame.iloc[:, -1].notna()].reset_index(drop=True)
        line = f"{event}: {fj.pacing.review(frame)['row'].nunique()} of {len(frame):,} finishers flagged"
        km = frame.columns.str.removesuffix("km").astype(float).to_numpy()
        long = np.flatnonzero(np.diff(km) > 3) + 1
        for share in (0.3, 0.5):
            # One runner in twenty saves this share of one segment.
            rows = random.choice(np.flatnonzero(frame.notna().all(axis=1)), len(frame) // 20, replace=False)
            times, mats = frame.to_numpy(copy=True), random.choice(long, len(rows))
            times[rows] -= (
                (np.arange(len(km)) >= mats[:, None]) * share * (times[rows, mats] - times[rows, mats - 1])[:, None]
            )
            found = np.isin(rows, fj.pacing.review(pd.DataFrame(times, columns=frame.columns))["row"]).mean()
            line += f"; {found:.0%} of cuts of {share:.0%} of a segment found"
        print(line)


if __name__ == "__main__":
    logging.disable(logging.WARNING)
    for study in (paper, years, others, flags):
        if study.__name__ in sys.argv or len(sys.argv) == 1:
            study()
