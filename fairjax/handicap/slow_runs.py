"""Recent runs far slower than form, which a start list flags and does not count, so that holding back gains little."""

import dataclasses

import numpy as np
import pandas as pd

from fairjax.arrays import Integers
from fairjax.handicap.form import Form
from fairjax.handicap.tables import Tables

RECENT = 3
# A run is far slower than form if it is so by this many SDs of the form and of a usual day, and this much in logs.
_SDS, _LEAST = 1.64, 0.04


def can_tell(tables: Tables) -> bool:
    """Return whether the fit follows form through time, without which no run is recent."""
    return isinstance(tables.estimates, Form) and tables.design.dated


def find(tables: Tables, runner: Integers) -> Integers:
    """Return the numbers of those of the runners' last results that were far slower than their form.

    Several slow runs would drag form towards them, so with enough earlier results each is also judged by the form that
    those alone give. A run must also be far slower than one of the runner's own, so being slow is never enough.
    """
    design, form = tables.design, tables.estimates
    compared = np.flatnonzero(np.isin(design.runner, runner) & (tables.later < 2 * RECENT))
    if not (isinstance(form, Form) and can_tell(tables) and len(compared)):
        return compared[:0]
    who, is_recent = design.runner[compared], tables.later[compared] < RECENT
    adjusted = pd.Series(design.log_times[compared] - form.race_means[design.race[compared]])
    behind = (adjusted - adjusted.groupby(who).transform("min")).to_numpy()[is_recent]
    recent = compared[is_recent]
    slow = np.zeros(len(recent), bool)
    for judge in (tables, without(tables, recent[design.counts[who[is_recent]] >= 2 * RECENT])):
        residuals, fitted = judge.residuals(recent)
        slow |= residuals > np.maximum(_SDS * np.sqrt(fitted.variance + (form.scale * fitted.spread) ** 2), _LEAST)
    return recent[slow & (behind > _LEAST)]


def without(tables: Tables, results: Integers) -> Tables:
    """Return the tables in which these results say nothing of their runners' form."""
    if not isinstance(form := tables.estimates, Form):
        return tables
    return dataclasses.replace(tables, estimates=form.without(results))
