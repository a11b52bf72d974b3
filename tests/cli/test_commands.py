import io
import json
import subprocess
import sys
from pathlib import Path

import helpers
import pandas as pd
import pytest

from fairjax.reading import format_duration

FILES = Path(__file__).parents[1] / "reading" / "files" / "legs"
OLYMPIC = "swim=1.5km,bike=40km,run=10km"


@pytest.mark.thorough
def test_the_example_runs_as_a_process_and_says_that_it_is_simulated():
    done = subprocess.run(
        [sys.executable, "-m", "fairjax", "fair", "--anchor", "run=10km", "--model", "thesis"],
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0
    assert "not real results" in done.stdout
    assert "Converged" in done.stdout
    assert "Set aside" in done.stderr


@pytest.mark.parametrize("distances", [OLYMPIC, "Swim=1,5km;bike=40km,run=10,000m"])
def test_read_prints_the_tidy_table(run, distances):
    status, output, account = run(f"read plain.csv --distances {distances}")
    expected = pd.read_csv(FILES / "expected.csv").assign(swim_km=1.5, bike_km=40, run_km=10)
    assert status == 0
    pd.testing.assert_frame_equal(pd.read_csv(io.StringIO(output))[expected.columns], expected)
    assert "'Swim' as swim_s" in account


def test_json_is_the_librarys_answer(run, fitted):
    status, output, _ = run(
        "fair results.csv --anchor run=20km --model thesis --no-screen --no-reference --json --level 0.5"
    )
    answer = json.loads(output)
    assert (status, answer["converged"]) == (0, True)
    assert answer["distances_km"] == fitted.fair_distances(anchor={"run": "20km"}, level=0.5).to_dict("index")
    assert answer["parameters"] == fitted.summary(0.5).to_dict("index")


def test_no_distance_is_null_and_said_in_words(run):
    swim = json.loads(run("fair --model published --anchor run=26.2mi --json")[1])["distances_km"]["swim"]
    assert [swim[key] for key in ("median", "lower", "upper", "p_exists")] == [None, None, None, 0]
    assert "No fair bike distance exists" in run("fair --model published --anchor run=5km")[1]


@pytest.mark.thorough
def test_a_saved_fit_gives_the_same_answer_and_its_plots(run):
    _, first, _ = run("fair results.csv --total 4h --save fit.nc --prior swim.alpha=5,2 --prior run.beta=0.05,0.01")
    status, second, _ = run("fair --fit fit.nc --total 4h --plots plots")
    assert (status, second) == (0, first)
    assert len(list(Path("plots").glob("*.png"))) == 7


def test_files_without_distances_take_them_in_order(run, results):
    command = "fair --model thesis --anchor run=20km --json results.csv"
    results[results["run_km"] > 40].to_csv("long.csv", index=False)
    split = "fair --model thesis --anchor run=20km --json long.csv"
    for race in (0, 1):
        times = results[results["run_km"] == helpers.COURSES_KM["run"][race]].filter(like="_s")
        times = times.assign(total_s=times.sum(axis=1)).rename(columns=lambda name: name[:-2].title())
        times.map(format_duration).to_csv(f"{race}.csv", index=False)
        split += f" {race}.csv --distances " + ",".join(f"{leg}={km[race]}km" for leg, km in helpers.COURSES_KM.items())
    assert json.loads(run(split)[1])["distances_km"] == json.loads(run(command)[1])["distances_km"]


def test_an_unconverged_fit_exits_3_with_no_answer(run):
    status, output, errors = run("fair results.csv --anchor run=10km --model thesis --draws 8 --report page.html")
    assert (status, output) == (3, "")
    assert "There is no answer." in Path("page.html").read_text(encoding="utf-8")
    assert "did not converge" in errors
    status, output, _ = run("fair results.csv --anchor run=10km --model thesis --draws 8 --json")
    answer = json.loads(output)
    assert (status, answer["converged"], answer["distances_km"]["swim"]["median"]) == (3, False, None)


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("fair results.csv", "exactly one of --anchor"),
        ("fair results.csv --anchor 10km", "NAME=VALUE"),
        ("fair results.csv --anchor run=10", "not a distance"),
        ("fair results.csv --total 2:30", "not a duration"),
        ("fair results.csv --sd 8min --level 90", "between 0 and 1"),
        ("fair results.csv --sd 8min --prior swim.alpha=big", "a mean and an SD"),
        ("fair results.csv --sd 8min --model published", "takes no results"),
        ("fair results.csv --sd 8min --save results.csv", "is an input"),
        ("fair plain.csv --sd 8min --save results.csv", "named like results"),
        ("fair results.csv --sd 8min --save nowhere/fit.nc", "no folder nowhere"),
        ("fair --sd 8min --plots plain.csv", "Cannot make the folder"),
        ("fair results.csv ./results.csv --sd 8min", "named twice"),
        ("fair results.csv plain.csv --sd 8min", "plain.csv gives no distance"),
        (f"fair plain.csv --sd 8min --distances {OLYMPIC} --model thesis", "Too few distances"),
        (f"fair plain.csv --sd 8min --distances {OLYMPIC} --distances {OLYMPIC}", "given 2 times"),
        ("fair --fit results.csv --sd 8min", "not a fit"),
        ("fair --fit fit.nc --sd 8min --seed 0", "no options for fitting"),
        ("read absent.csv", "No such file"),
        ("read .", "Cannot read"),
    ],
)
def test_bad_input_exits_2_with_the_cause(run, command, cause):
    before = Path("results.csv").read_bytes()
    status, output, errors = run(command)
    assert (status, output) == (2, "")
    assert cause in errors
    assert Path("results.csv").read_bytes() == before
