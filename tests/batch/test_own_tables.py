"""A table becomes the arguments of a user's own model, with or without groups."""

import pandas as pd
import pytest

import fairjax as fj
from fairjax.batch import custom

TABLE = pd.DataFrame({"club": ["b", "a", "b"], "km": [5.0, 10.0, 21.1], "minutes": [20.5, 43.0, 95.5]})


def function(km, minutes, prior_sd=1.0):
    pass


@pytest.fixture(params=["frame", "file"])
def source(request, tmp_path):
    TABLE.to_csv(tmp_path / "runs.csv", index=False)
    return TABLE if request.param == "frame" else tmp_path / "runs.csv"


def test_a_function_takes_the_columns_that_it_names(source):
    assert custom.read_table(function, source, None).to_dict("list") == TABLE[["km", "minutes"]].to_dict("list")
    assert custom.read_table(function, source, "club").to_dict("list") == TABLE.to_dict("list")


def test_a_model_takes_every_column_with_labels_numbered(source):
    table = custom.read_table(fj.Model(function, function), source, None)
    assert table.to_dict("list") == TABLE.assign(club=[1, 0, 1]).to_dict("list")


def test_a_table_with_none_of_the_arguments_is_refused(source):
    with pytest.raises(fj.InputError, match="any of the model's arguments: miles"):
        custom.read_table(lambda miles: None, source, None)
