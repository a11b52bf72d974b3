"""A table becomes the arguments of a user's own model, with or without groups."""

import sys

import pandas as pd
import pytest

import fairjax as fj
from fairjax.inference.arguments import arguments, read_table

TABLE = pd.DataFrame({"club": ["b", "a", "b"], "km": [5.0, 10.0, 21.1], "minutes": [20.5, 43.0, 95.5]})


def function(km, minutes, prior_sd=1.0):
    pass


@pytest.fixture(params=["frame", "file"])
def source(request, tmp_path):
    TABLE.to_csv(tmp_path / "runs.csv", index=False)
    return TABLE if request.param == "frame" else tmp_path / "runs.csv"


def test_a_function_takes_the_columns_that_it_names(source):
    assert read_table(function, source, None).to_dict("list") == TABLE[["km", "minutes"]].to_dict("list")
    assert read_table(function, source, "club").to_dict("list") == TABLE.to_dict("list")


def test_a_model_takes_every_column_with_labels_numbered(source):
    data, labels = arguments(fj.Model(function, function), source)
    assert {name: column.tolist() for name, column in data.items()} == TABLE.assign(club=[1, 0, 1]).to_dict("list")
    assert labels == {"club": ["a", "b"]}


def test_a_groups_labels_are_numbered_within_it(source):
    rows = read_table(lambda club: None, source, "km").iloc[[0, 2]]
    assert arguments(lambda club: None, rows).data["club"].tolist() == [0, 0]


def test_a_response_that_the_table_lacks_is_not_left_unobserved(source):
    with pytest.raises(fj.InputError, match=r"time, which would leave it unobserved\. It has club, km, minutes"):
        arguments(lambda km, time=None: None, source)


def test_a_table_with_none_of_the_arguments_is_refused(source):
    with pytest.raises(fj.InputError, match="any of the model's arguments: miles"):
        read_table(lambda miles: None, source, None)


@pytest.mark.skipif(sys.version_info < (3, 14), reason="earlier versions evaluate annotations at once")
def test_a_function_may_be_annotated_with_names_that_only_a_type_checker_imports():
    def annotated(km: Array, minutes: Array):  # noqa: F821
        pass

    assert list(read_table(annotated, TABLE, None)) == ["km", "minutes"]
    assert list(arguments(annotated, TABLE)[0]) == ["km", "minutes"]
