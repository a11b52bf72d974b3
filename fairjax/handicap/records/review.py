"""The names that a handicapper should look over."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from fairjax.handicap.records import unsettled
from fairjax.handicap.records.namesakes import FAR_YEARS
from fairjax.handicap.records.near_names import near_pairs
from fairjax.handicap.records.numbered import Numbered
from fairjax.strings import TEXT

COLUMNS = ("name", "same_as", "same", "kind", "note")
NEAR, TOLD_APART, SET_ASIDE = "near match", "namesakes told apart", "namesakes set aside"
_MOST_LISTED = 10


def near_matches(history: Numbered) -> pd.DataFrame:
    """Return a row of `COLUMNS` for each pair of runners who may be one. The one with fewer results is the `name`.

    Two are not listed if they ran the same race, have their own ids, conflict in sex or age, or are known to differ.
    """
    runners, results = history.runners, history.results
    one, other = near_pairs(runners["key"].array)
    if not len(one):
        return _rows([], [], NEAR, [])
    ran = sparse.csr_array((np.ones(len(results), np.int32), (results["runner"], results["race"])))
    votes, start, end = (runners[column].to_numpy() for column in ("sex_votes", "born_from", "born_to"))
    has_id, keys = (runners["id"] != "").to_numpy(), runners["key"].array
    apart = (ran[one].multiply(ran[other]).sum(axis=1) > 0) | (has_id[one] & has_id[other])
    apart |= (votes[one] * votes[other] < 0) | (
        np.maximum(start[one] - end[other], start[other] - end[one]) > FAR_YEARS
    )
    if different := history.memory.aliases.different:
        apart |= [frozenset(each) in different for each in zip(keys[one], keys[other], strict=True)]
    one, other, counts = one[~apart], other[~apart], ran.sum(axis=1)
    rare, usual = np.where(counts[one] < counts[other], [one, other], [other, one])
    notes = [f"results: {few} and {many}" for few, many in zip(counts[rare], counts[usual], strict=True)]
    return _rows(runners["name"].array[rare], runners["name"].array[usual], NEAR, notes)


def namesakes(history: Numbered) -> pd.DataFrame:
    """Return a row of `COLUMNS` for each runner who shares a name, and for each name whose results were set aside."""
    runners, aside = history.runners, unsettled.by_name(history.memory.set_aside, history.memory.aliases)
    shared = runners[runners["key"].duplicated(keep=False) & (runners["key"] != "")].sort_values("key", kind="stable")
    counts = np.bincount(history.results["runner"])[shared.index]
    notes = [f"could not be told apart in {_listed(races)}" for races in aside.values()]
    return pd.concat(
        [
            _rows(list(aside), "", SET_ASIDE, notes),
            _rows(shared["name"].array, "", TOLD_APART, [f"results: {count}" for count in counts]),
        ]
    )


def cautions(history: Numbered, near: int) -> list[str]:
    """Return what limits the use of these results, in plain words, given the number of `near` matches."""
    found, races = list(history.memory.cautions), history.races
    if aside := list(unsettled.by_name(history.memory.set_aside, history.memory.aliases)):
        found.append(
            f"Some results of namesakes who cannot be told apart were set aside: {_listed(aside)}. Give each runner an "
            "id, a club or a name of their own, and each running of a race its own name or date."
        )
    if races["dated"].any() and len(undated := races["name"][~races["dated"]].tolist()):
        found.append(f"Some races have no date, and were given a year from the others: {_listed(undated)}.")
    if near:
        pairs = "1 pair of names is" if near == 1 else f"{near:,} pairs of names are"
        found.append(f"{pairs} nearly the same, and kept apart. Review the names, and settle them with `aliases=...`.")
    return found


def _rows(name: Any, same_as: Any, kind: str, note: Any) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(COLUMNS, (name, same_as, "", kind, note), strict=True)), dtype=TEXT)


def _listed(names: list[str]) -> str:
    more = f" and {len(names) - _MOST_LISTED:,} more" * (len(names) > _MOST_LISTED)
    return ", ".join(map(repr, names[:_MOST_LISTED])) + more
