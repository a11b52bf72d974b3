"""Recent runs far slower than form, which a start list flags and does not count, so that holding back gains little."""

import dataclasses

import numpy as np

from fairjax.arrays import Integers
from fairjax.handicap.form import Form
from fairjax.handicap.tables import Tables

RECENT = 3
# A run is far slower than form if it is so by this many SDs of the form and of a usual day, and this much in logs.
_SDS, _LEAST = 1.64, 0.04


def find(tables: Tables, runner: Integers) -> Integers:
    """Return the numbers of those of the runners' last results that were far slower than their form.

    Several slow runs would drag form towards them, so each is also judged by the form that the runner had before.
    """
    recent = np.flatnonzero(np.isin(tables.design.runner, runner) & (tables.later < RECENT))
    if not (tables.drifts and len(recent)):
        return recent[:0]
    slow = np.zeros(len(recent), bool)
    for judge in (tables, without(tables, recent)):
        residuals, fitted = judge.residuals(recent)
        sd = np.sqrt(fitted.variance + (tables.estimates.scale * fitted.spread) ** 2)
        slow |= residuals > np.maximum(_SDS * sd, _LEAST)
    return recent[slow & (tables.design.counts[tables.design.runner[recent]] > 1)]


def without(tables: Tables, results: Integers) -> Tables:
    """Return the tables in which these results say nothing of their runners' form."""
    if not isinstance(form := tables.estimates, Form):
        return tables
    return dataclasses.replace(tables, estimates=form.without(results))
