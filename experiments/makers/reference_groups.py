"""Rebuild the reference's differences by sex and age group, from the real results in FAIRJAX_DATA. It fits no model.

FAIRJAX_DATA=folder python -m experiments.makers.reference_groups
"""

import json

import pandas as pd

from experiments.common.real_races import all_results
from fairjax.triathlon.hierarchical import demographics
from fairjax.triathlon.hierarchical.cleaning import clean
from fairjax.triathlon.hierarchical.reference import GROUPS_PATH


def store(results: pd.DataFrame) -> None:
    """Measure the groups in these tidy results, and write them beside the reference fits, a group to a line."""
    cleaned = clean(results, {}, True)
    measured = demographics.measure(results, cleaned.fields, cleaned.legs)
    GROUPS_PATH.write_text(json.dumps(measured).replace('"groups": {', '"groups": {\n').replace("}, ", "},\n") + "\n")


if __name__ == "__main__":
    store(all_results())
