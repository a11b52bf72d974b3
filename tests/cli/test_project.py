"""`project`, `validate` and `handicap`."""

import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import fairjax as fj

SPLITS = Path(__file__).parents[1] / "reading" / "files" / "splits"


@pytest.fixture
def table(run):
    """Run a command beside today.csv, past.csv and club.csv, and read what it prints."""
    fj.pacing.example_splits(300, stopped="3:40:00").to_csv("today.csv", index=False)
    fj.pacing.example_splits(500, seed=1).to_csv("past.csv", index=False)
    fj.handicap.example_times(30, 5).to_csv("club.csv", index=False)

    def table(command):
        status, output, errors = run(command)
        assert status == 0, errors
        return pd.read_csv(io.StringIO(output))

    return table


def test_every_export_of_a_race_gets_the_same_projection(table):
    first, *others = (table(f"project {file}") for file in sorted(SPLITS.iterdir()))
    assert first["projected"].sum() == 4
    for other in others:
        np.testing.assert_allclose(
            other[["finish_s", "lower_s", "upper_s"]], first[["finish_s", "lower_s", "upper_s"]], atol=20
        )


def test_the_command_gives_what_the_library_does_and_so_does_its_saved_fit(table):
    found = table("project today.csv --history past.csv --method knn --save fit.nc")
    np.testing.assert_allclose(found["upper_s"], fj.pacing.fit("past.csv", "knn").project("today.csv")["upper_s"])
    pd.testing.assert_frame_equal(table("project today.csv --fit fit.nc"), found)


@pytest.mark.thorough
def test_standards_reviews_and_plots_are_written(table):
    found = table("project today.csv --standards boston-2014 --qualifiers q.csv --review r.csv --plots plots --fan 7")
    assert pd.read_csv("q.csv").iloc[-1]["projected"] == found["projected"].sum()
    assert "reason" in pd.read_csv("r.csv")
    assert {file.name for file in Path("plots").iterdir()} == {"fan.png", "finishes.png", "flow.png"}


def test_the_tables_are_announced_in_order_and_one_row_is_singular(table, run, monkeypatch):
    monkeypatch.setattr(fj.pacing, "review", lambda splits: pd.DataFrame({"reason": ["too fast"]}))
    errors = run("project today.csv --review r.csv --flow f.csv --output o.csv")[2]
    assert [line for line in errors.splitlines() if line.startswith("Wrote")] == [
        "Wrote the projections to o.csv.",
        "Wrote the flow at each mat to f.csv.",
        "Wrote 1 segment to check to r.csv.",
    ]


def test_a_fan_chart_says_that_a_bare_number_is_a_bib():
    splits = fj.pacing.example_splits(300, stopped="3:40:00").assign(bib=range(1, 301))
    figure = fj.pacing.fit(method="constant-pace").plot_runner(splits, 1)
    assert figure.get_suptitle() == "Bib 2"


def test_validate(table, run):
    status, output, _ = run("validate past.csv --design paper --method linear,constant-pace --json --plots plots")
    linear, constant = (row for row in json.loads(output)["errors"] if row["by"] == "all")
    assert (status, linear["mae_s"] < constant["mae_s"], constant["coverage"]) == (0, True, None)
    assert Path("plots/errors.png").is_file()
    assert "over 4:25" in run("validate past.csv --design paper --method linear")[1]


def test_handicap_prints_each_table(table):
    found = table("handicap club.csv --save club.nc")
    runners = found["runner"].nunique()
    assert list(found)[:6] == ["runner", "race", "time_s", "predicted_s", "lower_s", "upper_s"]
    assert len(found) == 5 * runners
    lengths = [
        len(table(f"handicap --fit club.nc {option}")) for option in ("--show sheet", "--show races", "--typical 40min")
    ]
    assert lengths == [runners, 5, runners]


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("project today.csv --review today.csv", "will not be overwritten"),
        ("project today.csv --report past.csv", "report.html"),
        ("project today.csv --fit past.csv", "not a fit saved by fairjax"),
        ("project today.csv --fan nobody --plots plots", "needs one runner's"),
        ("project club.csv", "checkpoint's distance"),
        ("validate past.csv", "two or more"),
        ("handicap club.csv --start-list Nowhere", "no race 'Nowhere'"),
        ("handicap club.csv --save club.csv", "will not be overwritten"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(table, run, command, cause):
    before = {file: file.read_bytes() for file in Path().iterdir()}
    status, output, errors = run(command)
    assert (status, output) == (2, "")
    assert cause in errors
    assert {file: file.read_bytes() for file in Path().iterdir()} == before
