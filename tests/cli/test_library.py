"""Every result's `to_dict` and `report` give what the commands' `--json` and `--report` give."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import fairjax as fj
from fairjax.cli.wording import for_command
from fairjax.report import advice

COURSE = {"swim": "1.5km", "bike": "40km", "run": "10km"}
AUDIT = "audit plain.csv --distances swim=1.5km,bike=40km,run=10km"


def answer_of(path):
    """A page's answer, tables, plots and lists, which come before the account of the reading."""
    return Path(path).read_text(encoding="utf-8").partition("<h2>What was read")[0]


@pytest.fixture
def same(run):
    """Check that a command and a result, asked this question, give the same page and the same data."""

    def same(command, result, *race, as_json=True, **question):
        status, output, errors = run(f"{command} --report command.html {'--json' * as_json}")
        assert status == 0, errors
        result.report("library.html", *race, **question)
        assert answer_of("library.html") == answer_of("command.html")
        assert not re.search(r" --[a-z]", Path("library.html").read_text(encoding="utf-8"))
        found = result.to_dict(*race, **question)
        assert json.loads(json.dumps(found, allow_nan=False)) == found
        if as_json:
            assert found == json.loads(output)
        return found

    return same


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("options", "question"),
    [
        ("--anchor run=10km", {}),
        ("--anchor run=5mi --level 0.5", {"anchor": {"run": "5mi"}, "level": 0.5}),
        (
            "--total 2h --max swim=1km --distances swim=1.5km,bike=40km,run=10km",
            {"total": "2h", "longest": {"swim": "1km"}, "present": COURSE},
        ),
    ],
)
def test_fair_distances(same, options, question):
    same(f"fair {options}", fj.triathlon.reference(), **question)


def test_a_triathlon_question_is_checked_and_need_not_be_given():
    reference, published = fj.triathlon.reference(), fj.triathlon.fit(model="published")
    with pytest.raises(TypeError, match="'anchr'"):
        published.to_dict(anchr={"run": "5km"})
    with pytest.raises(fj.InputError, match='model="hierarchical"'):
        published.to_dict(total="2h", longest={"swim": "1km"})
    bike = reference.for_legs(["swim", "bike"]).to_dict()["distances_km"]["bike"]
    assert reference.range_km[1, 0] < bike["lower"] == bike["upper"] < reference.range_km[1, 1]

    reference.spec["legs"]["swim"]["resizable"] = False
    swim = reference.to_dict()["distances_km"]["swim"]
    assert swim["median"] is None
    assert "cannot be resized" in swim["note"]


def test_a_report_does_not_write_over_results(run):
    with pytest.raises(fj.InputError, match="web page"):
        fj.triathlon.fit(model="published").report("plain.csv")


@pytest.mark.thorough
def test_an_audit_of_a_file_and_its_saved_form(same, run):
    audit = fj.triathlon.audit("plain.csv", COURSE)
    assert "from plain.csv" in same(AUDIT, audit)["description"]
    assert "rows from plain.csv" in Path("library.html").read_text(encoding="utf-8").partition("<h2>What was read")[2]
    assert list(audit.summary().index) == list(COURSE)

    for one in (fj.triathlon.audit(distances={"swim": "1mi", "run": "5mi"}, level=0.5), audit):
        one.save("audit.nc")
        loaded = fj.load("audit.nc")
        assert (loaded.to_dict(), loaded.miles, loaded.fit.spec) == (one.to_dict(), one is not audit, one.fit.spec)
    pd.testing.assert_frame_equal(loaded.standings, audit.standings)
    assert run("fair --fit audit.nc --anchor run=10km")[0] == 0


@pytest.mark.thorough
def test_an_effect(same, shoe_fit):
    shoe_fit.save("fit.nc")
    same("effect --fit fit.nc", shoe_fit)
    groups = fj.effects.GroupFits({"a": shoe_fit, "b": shoe_fit}, "squad")
    groups.save("groups.nc")
    assert same("effect --fit groups.nc --level 0.5", groups, level=0.5)["groups"]["b"]["level"] == 0.5


@pytest.mark.thorough
def test_projections(same):
    fj.pacing.example_splits(80, stopped="3:30:00").assign(day=pd.Timestamp("2025-04-27")).to_parquet("today.parquet")
    fit = fj.pacing.fit()
    found = same("project today.parquet --target 4:00:00", fit, "today.parquet", target="4:00:00", as_json=False)
    assert sum(found["states"].values()) == len(found["runners"]) == 80
    assert all(0 <= row["p_target"] <= 1 for row in found["runners"] if row["projected"])
    with pytest.raises(fj.InputError, match="needs one runner's"):
        fit.report("page.html", "today.parquet", fan="nobody")


@pytest.mark.parametrize(("method", "km"), [("default", 42.195), ("constant-pace", float("nan"))])
def test_a_pacing_fit_with_no_race_describes_itself(tmp_path, method, km):
    fit = fj.pacing.fit(method=method)
    assert fit.summary().loc[method, "length_km"] == pytest.approx(km, nan_ok=True)
    assert json.loads(json.dumps(fit.to_dict(), allow_nan=False))["model"] == method
    fit.report(tmp_path / "page.html")
    assert f"The {method} method" in answer_of(tmp_path / "page.html")
    with pytest.raises(fj.InputError, match="give its splits"):
        fit.to_dict(target="4:00:00")


def test_handicaps(same):
    fit = fj.handicap.fit(fj.handicap.example_times(30, 5), model="published")
    fit.save("club.nc")
    found = same("handicap --fit club.nc", fit, as_json=False)
    assert [row["rating"] for row in found["runners"]] == fit.runners()["rating"].tolist()
    starts = fit.start_list(typical="40min")
    found = same("handicap --fit club.nc --typical 40min", fit, starts=starts, as_json=False)
    assert [row["start_s"] for row in found["start_list"]] == starts["start_s"].tolist()


def test_handicaps_that_did_not_converge_give_no_answer(tmp_path):
    with pytest.warns(fj.ConvergenceWarning):
        fit = fj.handicap.fit(fj.handicap.example_times(30, 5), draws=8)
    found = fit.to_dict()
    assert (found["converged"], found["runners"], bool(found["parameters"])) == (False, [], True)
    fit.report(tmp_path / "page.html")
    assert "There is no answer." in answer_of(tmp_path / "page.html")


def test_the_command_line_has_its_own_words_for_all_advice():
    sentences = [text for name, text in vars(advice).items() if name.isupper()]
    assert not set(for_command(sentences)) & set(sentences)
