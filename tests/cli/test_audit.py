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


@pytest.mark.thorough
def test_with_no_file_the_reference_answers(run, monkeypatch):
    monkeypatch.setattr("fairjax.report.style.save", lambda _, path: path.touch())  # Drawing them takes far longer.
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


@pytest.mark.thorough
def test_limits_give_a_design(run):
    command = "fair --total 3h --max swim=1.5km --lap bike=8km,run=2.5km"
    found = json.loads(run(f"{command} --cutoff total=4h --json")[1])
    design, swim = found["design"], found["cutoffs"]["design"]["times"]["swim"]
    assert swim["field_mean_s"] == pytest.approx(design["legs"]["swim"]["mean_s"], rel=0.01)
    assert (
        design["legs"]["swim"]["km"] <= 1.5,
        design["legs"]["bike"]["km"] % 8,
        design["unfairness"]["lower"] > 1,
    ) == (True, 0, True)
    assert "times the smallest" in run(command)[1]


def test_the_typical_answer_names_its_field_and_gives_any_races_range(run):
    command = "fair --anchor run=10km --distances swim=1.9km,bike=90km,run=21.1km"
    swim, output = json.loads(run(f"{command} --json")[1])["distances_km"]["swim"], run(command)[1]
    assert swim["race_lower"] < swim["lower"] < swim["upper"] < swim["race_upper"]
    assert f"{swim['upper']:.3f}   {swim['race_lower']:.3f} to {swim['race_upper']:.3f}" in output
    assert all(words in output for words in ("a typical race with a swim of 1.9 km", "the same athletes"))


def test_covariates_are_fitted_and_set(run, monkeypatch):
    """The library's own tests sample such fits. Here the reference stands in for one."""
    asked, reference = {}, fj.triathlon.reference()
    monkeypatch.setattr(fj.triathlon, "fit", lambda _, **settings: asked.update(settings) or reference)
    monkeypatch.setattr(reference, "at", lambda at: reference.shifted({"sd_level": np.log([2, 1, 1])}, at=at))
    found = json.loads(run("fair results.csv --covariates wetsuit+climb --at wetsuit=no --sd 10min --json")[1])
    assert (asked, found["at"]) == ({"covariates": "wetsuit+climb"}, {"wetsuit": "no"})
    assert found["distances_km"]["swim"]["median"] < 0.7 * reference.fair_distances(sd="10min").loc["swim", "median"]


def test_an_audit_prints_and_writes_standings(run):
    status, output, _ = run(f"audit bay2025.csv {OLYMPIC} --json --standings places.csv")
    legs, places = json.loads(output)["legs"], pd.read_csv("places.csv")
    assert status == 0
    assert legs["run"]["sd_s"]["lower"] < places["run_s"].std() < legs["run"]["sd_s"]["upper"]
    assert sum(leg["share"]["median"] for leg in legs.values()) == pytest.approx(1, abs=0.01)
    assert (len(places), places["name"][0]) == (300, "'=A")
    assert "The swim decides least" in run(f"audit bay2025.csv {OLYMPIC}")[1]


@pytest.mark.thorough
def test_files_are_compared(run):
    status, output, _ = run(f"audit bay2026.csv bay2025.csv {OLYMPIC} --json --save years.nc --standings places.csv")
    found = json.loads(output)
    assert (status, found["title"], list(found["races"])) == (0, "bay 2025 and 2026", ["bay2025", "bay2026"])
    assert pd.read_csv("places.csv").query("place == 1")["race"].tolist() == ["bay2025", "bay2026"]
    assert json.loads(run("audit --fit years.nc --json")[1]) == found
    status, _, errors = run("fair --fit years.nc --total 2h")
    assert (status, "compares several races" in errors) == (2, True)


@pytest.mark.thorough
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
        ("fair --sd 9min --fit fit.nc --only sex=F --no-screen", "Leave out --only, --no-screen,"),
        ("fair --sd 9min --criterion shar", "Did you mean 'share'?"),
        ("fair --sd 9min --only race=Bay", "needs results"),
        ("fair --sd 9min --at wetsuit=yes", "needs a fit with covariates"),
        ("fair --sd 9min --cutoff kayak=1h", "no cut-off 'kayak'"),
        ("fair --sd 9min --cutoff total=3h --model published", "need --model hierarchical"),
        (f"fair --sd 9min {OLYMPIC} {OLYMPIC}", "give it once"),
        (f"fair --sd 9min {OLYMPIC} --model published", "need the hierarchical"),
        ("fair --sd 9min --criterion mean", "anchor or a total"),
        ("fair --total 3h --lap run=5km --model published", "need the hierarchical"),
    ],
)
def test_bad_input_exits_2(run, command, message):
    status, output, errors = run(command)
    assert (status, output, message in errors) == (2, "", True)


def test_the_limit_that_most_would_miss_is_named(run):
    output = run(f"audit {OLYMPIC} --cutoff swim=20min,total=9h")[1]
    assert "The hardest limit is 0:20:00 for the swim alone" in output
    assert "An audit of results uses the transitions that they record" in output


@pytest.mark.thorough
def test_a_saved_audit_is_shown_again(run):
    first = run(f"audit {OLYMPIC} --cutoff total=3h --save audit.nc")
    assert run("audit --fit audit.nc")[:2] == first[:2]
    assert "Leave out --anchor" in run("audit --fit audit.nc --anchor run=5km")[2]
    assert "--only chooses" in run(f"audit {OLYMPIC} --fit audit.nc --only sex=F")[2]
    with pytest.raises(fj.InputError, match=r"fj\.load"):
        fj.triathlon.audit("bay2025.csv", population="audit.nc")
