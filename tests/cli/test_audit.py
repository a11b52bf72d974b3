import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import races

import fairjax as fj

OLYMPIC = "--distances swim=1.5km,bike=40km,run=10km"


@pytest.fixture(autouse=True)
def _files(run):
    for year in (2025, 2026):
        frame = races.frame(races.times(np.random.default_rng(year), 300), name="=A", sex=["F", "M"] * 150)
        frame.drop(columns=frame.filter(like="_km")).to_csv(f"bay{year}.csv", index=False)


def test_with_no_file_the_reference_answers(run):
    status, output, _ = run("fair --anchor run=10km --criterion share --json --plots plots --save fit.nc")
    expected = fj.triathlon.reference().fair_distances({"run": "10km"}, criterion="share")
    assert (status, json.loads(output)["distances_km"]["swim"]["median"]) == (0, expected.loc["swim", "median"])
    assert {path.stem for path in Path("plots").iterdir()} == {"fair", "curves", "traces", "posteriors"}
    assert run(f"audit {OLYMPIC} --fit fit.nc") == run(f"audit {OLYMPIC}")
    assert "reference fit" in run("fair --total 2h")[1]


def test_files_are_races_and_are_combined_with_the_reference(run):
    status, output, _ = run(f"fair bay2025.csv bay2026.csv {OLYMPIC} --anchor run=10km --only sex=F --no-screen")
    assert status == 0
    assert "300 of 600 rows" in output
    assert "2 races, combined with the reference" in output


def test_limits_give_a_design(run):
    command = "fair --total 3h --max swim=1.5km --lap bike=8km,run=2.5km"
    design = json.loads(run(f"{command} --json")[1])["design"]
    assert (
        design["legs"]["swim"]["km"] <= 1.5,
        design["legs"]["bike"]["km"] % 8,
        design["unfairness"]["lower"] > 1,
    ) == (True, 0, True)
    assert "times the smallest" in run(command)[1]


def test_an_audit_prints_and_writes_standings(run):
    status, output, _ = run(f"audit bay2025.csv {OLYMPIC} --json --standings places.csv")
    legs, places = json.loads(output)["legs"], pd.read_csv("places.csv")
    assert status == 0
    assert legs["run"]["sd_s"]["lower"] < places["run_s"].std() < legs["run"]["sd_s"]["upper"]
    assert sum(leg["share"]["median"] for leg in legs.values()) == pytest.approx(1, abs=0.01)
    assert (len(places), places["name"][0]) == (300, "'=A")
    assert "the swim least" in run(f"audit bay2025.csv {OLYMPIC}")[1]


def test_files_are_compared(run):
    status, output, _ = run(f"audit bay2026.csv bay2025.csv {OLYMPIC} --json --save years.nc --standings places.csv")
    found = json.loads(output)
    assert (status, found["title"], list(found["races"])) == (0, "bay 2025 and 2026", ["bay2025", "bay2026"])
    assert pd.read_csv("places.csv").query("place == 1")["race"].tolist() == ["bay2025", "bay2026"]
    status, _, errors = run("fair --fit years.nc --total 2h")
    assert (status, "compares several races" in errors) == (2, True)


def test_a_planned_course_takes_cutoffs_and_a_title(run):
    found = json.loads(run(f"audit {OLYMPIC} --cutoff swim=45min,total=9h --title Bay --json")[1])
    present, fair = (found["cutoffs"][course] for course in ("present", "fair"))
    assert (found["title"], present["times"]["swim"]["limit_s"]) == ("Bay", 2700)
    assert 0 < present["missed"]["median"] < fair["missed"]["median"]  # since the fair swim is longer


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("audit", "results, or the distances"),
        ("audit bay2025.csv", "gives no distance"),
        ("audit results.csv --cutoff swim", "NAME=VALUE"),
        ("audit results.csv --cutoff swim=1:10", "not a duration"),
        (f"audit {OLYMPIC} --cutoff kayak=1h", "no cut-off 'kayak'"),
        (f"audit {OLYMPIC} {OLYMPIC}", "results, or the distances"),
        (f"audit bay2025.csv {OLYMPIC} --standings bay2025.csv", "is an input"),
        (f"audit {OLYMPIC} --standings places.csv", "needs a file"),
        (f"fair bay2025.csv {OLYMPIC} --sd 9min --no-reference", "Too few distances"),
        ("fair --sd 9min --only race=Bay", "needs results"),
        ("fair --sd 9min --criterion mean", "anchor or a total"),
        ("fair --total 3h --lap run=5km --model published", "need the hierarchical"),
    ],
)
def test_bad_input_exits_2(run, command, message):
    status, output, errors = run(command)
    assert (status, output, message in errors) == (2, "", True)
