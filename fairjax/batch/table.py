"""Fits as rows of a tidy table: one for each quantity, or a single one that says why a fit failed."""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from fairjax.arrays import Floats
from fairjax.batch.fitting import Fitter
from fairjax.batch.planning import Outcome
from fairjax.batch.study import Study
from fairjax.errors import InputError
from fairjax.inference.intervals import interval

_NUMBERS = ("mean", "sd", "median", "lower", "upper", "p_exists", "truth", "rank", "ess", "rhat", "used", "set_aside")


def rows(first: int, outcomes: Sequence[Outcome], study: Study) -> pd.DataFrame:
    """The rows of some fits, numbered from `first`."""
    parts: list[dict[str, Any]] = []
    found: list[dict[str, Any]]
    for number, (fit, truth, _) in enumerate(outcomes, first):
        try:
            note = str(fit) if isinstance(fit, Exception) else "" if fit.converged else fit.verdict()
            found = [{"quantity": [""]}] if note else _measured(fit, truth, study)
        except InputError as error:
            note, found = str(error), [{"quantity": [""]}]
        parts += [part | {"fit": number, "converged": not note, "note": note} for part in found]

    def column(name: str) -> Any:
        return np.concatenate([np.full(len(part["quantity"]), part.get(name, np.nan)) for part in parts])

    return pd.DataFrame({name: column(name) for name in ("fit", "quantity", *_NUMBERS, "converged", "note")})


def labelled(table: pd.DataFrame, fitter: Fitter) -> pd.DataFrame:
    """In order, with what tells the fits apart. With no true values, their columns are left out."""
    table = table.sort_values("fit", kind="stable", ignore_index=True)
    group, cell, replicate = np.array(fitter.jobs)[table["fit"]].T
    cells = [{name: _plain(value) for name, value in each.items()} for each in fitter.cells]
    labels = [
        pd.DataFrame(each).iloc[at].reset_index(drop=True) for each, at in ((fitter.labels, group), (cells, cell))
    ]
    table = pd.concat([table.pop("fit"), *labels, pd.Series(replicate, name="replicate"), table], axis=1)
    table = table.astype({"used": "Int64", "set_aside": "Int64"})
    return table.drop(columns=["truth", "rank"] if table["truth"].isna().all() else [])


def _plain(value: Any) -> Any:
    return value if np.isscalar(value) else json.dumps(value, default=str)


def _measured(fit: Any, truth: Mapping[str, float], study: Study) -> list[dict[str, Any]]:
    parameters = _summary(fit.draws, truth, study.level)
    parts = [parameters | ({"ess": fit.diagnostics.ess, "rhat": fit.diagnostics.rhat} if fit.sampled else {})]
    if study.answer:
        km = fit.fair_draws(**study.answer).distance
        parts.append(
            _summary(
                {f"{leg}.fair_km": draws for leg, draws in zip(fit.legs, km, strict=True)}, truth, study.level, True
            )
        )
    if study.question == "effects":
        average = zip(
            ("average_effect_s", "average_effect_percent"), next(iter(fit.average_draws().values())), strict=True
        )
        parts.append(_summary(dict(average), truth, study.level))
    if (counts := fit.spec.get("rows")) is None:
        return parts
    return [part | {"used": counts["used"], "set_aside": counts["read"] - counts["used"]} for part in parts]


def _summary(
    named: Mapping[str, Floats], truth: Mapping[str, float], level: float, fair: bool = False
) -> dict[str, Any]:
    """A fair distance of 0 or infinity does not exist, and a figure that rests on one is NaN."""
    draws, true = np.array([each.ravel() for each in named.values()]), np.array([truth.get(n, np.nan) for n in named])

    def existing(values: Floats) -> Floats:
        return np.where((values > 0) & (values < np.inf), values, np.nan) if fair else values

    known, limits = existing(draws), {name: existing(values) for name, values in interval(draws, level).items()}
    # An estimate with no draws of its own, such as REML's of an SD, has no interval.
    varies = np.where((draws != draws[:, :1]).any(axis=1), 1, np.nan)
    spread = {"sd": known.std(axis=1, ddof=1), "lower": limits["lower"], "upper": limits["upper"]}
    spread["rank"] = np.where(np.isnan(true), np.nan, np.mean(draws < true[:, None], axis=1))
    found = {"quantity": list(named), "mean": known.mean(axis=1), "median": limits["median"], "truth": true}
    return found | {"p_exists": np.mean(~np.isnan(known), axis=1)} | {k: v * varies for k, v in spread.items()}
