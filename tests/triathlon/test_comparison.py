"""Audits of several races, their titles, and races with many legs."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import races

import fairjax as fj
from fairjax.report.text import Table
from fairjax.triathlon import audit_file, audit_measures, audit_report, auditing, changes, comparison_report, editions

NAME = "<i>Bay</i> $\\bad{$"


def year(number, count=300, **changed):
    return races.frame(races.times(np.random.default_rng(number), count, **changed), race=NAME, year=number, sex="F")


@pytest.fixture(scope="module")
def compared(_cache):
    frames = [year(2026, sd=races.SD * [1.6, 1, 1]), year(2025), year(2024).assign(run_s=3000.0)]
    return fj.triathlon.audit(pd.concat(frames, ignore_index=True), subset={"sex": "women"}, cutoff={"swim": "40min"})


def test_each_year_has_its_own_audit_and_only_a_real_change_is_marked(compared):
    assert list(compared.audits) == [f"{NAME} 2025", f"{NAME} 2026"]
    assert "2024 could not be used" in compared.notes[0]
    alone = fj.triathlon.audit(year(2025), subset={"sex": "F"})
    pd.testing.assert_frame_equal(compared.legs.loc[f"{NAME} 2025"], alone.legs)
    table = compared.changes.set_index(["measure", "leg"])
    assert table.loc["sd_s", "beyond_chance"].tolist() == [True, False, False]
    assert not table.loc["mean_s", "beyond_chance"].any()
    assert (
        table.loc[("sd_s", "swim"), "lower"]
        < year(2026, sd=1.6 * races.SD)["swim_s"].std() - year(2025)["swim_s"].std()
    )
    assert "the SD of the swim rose" in "".join(comparison_report.as_lines(compared))


def test_an_audit_shows_one_sd_a_leg(compared):
    audit = compared.audits[f"{NAME} 2025"]
    lines = audit_report.details(audit)
    headers = [line.cells[0] for line in lines if isinstance(line, Table)]
    assert [header[:2] for header in headers if "SD" in header] == [["leg", "km"]] * 2  # as raced, and the fair version


def test_cutoffs_are_applied_on_both_courses(compared):
    audit = compared.audits[f"{NAME} 2025"]
    swims = audit.standings.dropna(subset="place")["swim_s"]
    assert audit.cutoffs["present"].attrs["missed"]["median"] == pytest.approx((swims > 2400).mean())
    moved = audit.fair.loc["swim", "mean_s"] + (swims - swims.mean()) / swims.std() * audit.fair.loc["swim", "sd_s"]
    assert audit.cutoffs["fair"].attrs["missed"]["median"] == pytest.approx((moved > 2400).mean(), abs=0.03)


@pytest.mark.thorough
def test_a_comparison_is_saved_and_reported(compared, tmp_path):
    compared.save(tmp_path / "years.nc")
    loaded = fj.load(tmp_path / "years.nc")
    assert json.dumps(loaded.to_dict(), allow_nan=False) == json.dumps(compared.to_dict())
    loaded.report(tmp_path / "page.html")
    page = (tmp_path / "page.html").read_text(encoding="utf-8")
    assert "<h1>&lt;i&gt;Bay&lt;/i&gt; $\\bad{$ 2025 and 2026, women: which leg decides" in page
    assert not any(text in page for text in ("<i>", "<details open"))


def test_an_audit_saved_before_titles_and_cutoffs_still_opens(compared):
    audit = compared.audits[f"{NAME} 2025"]
    tables = audit_file.to_variables({"legs": audit.legs})
    rest = {"finishers": 299, "notes": [], "level": 0.9, "miles": False}
    old = fj.triathlon.Audit.restore(
        {**audit.fit.groups, "audit": tables}, audit.fit.coords, audit.fit.spec | {"audit": rest}
    )
    assert audit_report.as_lines(old)[0] == "Which leg decides this race"


def test_races_that_differ_by_chance_alone_seldom_show_a_change():
    random, legs = np.random.default_rng(0), dict.fromkeys("abc", races.LEGS)

    def race():
        return {name: random.normal(size=3) + random.normal(size=(1000, 3)) for name in ("share", "sd_s", "mean_s")}

    tables = [changes.between({name: race() for name in legs}, legs, 0.9) for _ in range(30)]
    assert sum(table["beyond_chance"].any() for table in tables) <= 6
    assert np.mean([table["lower"] * table["upper"] > 0 for table in tables]) == pytest.approx(0.1, abs=0.04)


def test_too_many_races_are_refused_before_any_is_cleaned(monkeypatch):
    monkeypatch.setattr(auditing, "clean", None)
    with pytest.raises(fj.InputError, match=r"up to 25, and these results hold 26.*subset="):
        fj.triathlon.audit(pd.concat([year(2000 + number, 12) for number in range(26)], ignore_index=True))


@pytest.mark.parametrize(
    ("columns", "subset", "expected"),
    [
        ({}, {}, "bay"),
        ({"race": "Bay 2025", "sex": "F"}, {"Gender": "female", "race": "Bay 2025"}, "Bay 2025, women"),
        ({"date": "2025-06-01", "age_group": "30-34"}, {"age_group": ["30-34"]}, "bay 2025, age group 30-34"),
        ({"year": np.repeat([2024, 2021, 2022, 2023], 10)}, {}, "bay 2021 to 2024"),
        ({"race": np.repeat(["Bay", "Lake"], 20), "year": 2025}, {}, "Bay 2025 and Lake 2025"),
    ],
)
def test_a_title_has_the_race_the_year_and_the_subset(columns, subset, expected):
    frame = races.frame(races.times(np.random.default_rng(0), 40), status="finished", **columns)
    frame.attrs["source"] = "folder/bay.csv.gz"
    assert editions.title(editions.split(frame, subset), subset) == expected


@pytest.mark.parametrize(
    ("legs", "like"),
    [("swim bike run", "swim bike run"), ("run1 bike run2", ""), ("kayak bike run", "bike run"), ("swim run", "swim")],
)
def test_only_like_legs_are_compared(legs, like):
    assert audit_measures.like_legs(pd.Series(5.0, legs.split()), fj.triathlon.reference()) == like.split()


def two_factors(random, count, legs=17):
    """Times whose odd and even legs go with different abilities, and their covariance."""
    same = np.add.outer(range(legs), range(legs)) % 2 == 0
    sd = np.linspace(20, 60, legs)
    covariance = (
        np.where(same, np.where(np.arange(legs) % 2, 0.7, 0.2), 0) * (1 - np.eye(legs)) + np.eye(legs)
    ) * np.outer(sd, sd)
    return random.multivariate_normal(np.full(legs, 400), covariance, count), covariance


def test_intervals_from_the_observed_correlations_cover_the_true_shares(monkeypatch):
    monkeypatch.setattr(audit_measures, "_RESAMPLES", 200)
    random, covered = np.random.default_rng(0), []
    for _ in range(40):
        times, covariance = two_factors(random, 200)
        table = audit_measures.summarise(audit_measures.of_times(times, 0), range(17), 0.9)
        true = covariance.sum(axis=0) / covariance.sum()
        covered.append((table["share_lower"] < true) & (true < table["share_upper"]))
    assert np.mean(covered) == pytest.approx(0.9, abs=0.04)


def test_stations_get_their_shares_and_no_kilometres():
    """Their correlations have two factors, so the model's one factor would give other shares."""
    seconds, _ = two_factors(np.random.default_rng(1), 300)
    legs = [f"station_{letter}" for letter in "abcdefghijklmnopq"]
    audit = fj.triathlon.audit(races.frame(seconds / 60, np.full(17, np.nan), legs), screen=False)
    covariance = np.cov(seconds.T)
    np.testing.assert_allclose(audit.legs["share_median"], covariance.sum(axis=0) / covariance.sum(), atol=0.001)
    found = json.loads(json.dumps(audit.to_dict(), allow_nan=False))
    assert [found["distances_km"], *map(found["legs"]["station_a"].get, ("km", "typical_sd_s"))] == [None] * 3
    assert not {"km", "nan", "Against"} & set(" ".join(audit_report.as_lines(audit)).split())
    assert "_" not in "".join(audit_report.opening(audit))


def test_a_change_is_told_once_and_the_rest_of_the_table_is_counted(compared):
    marked = compared.changes[compared.changes["beyond_chance"]]
    table = pd.concat([marked, marked, marked.head(1).assign(measure="mean_s")], ignore_index=True)
    told = next(line for line in comparison_report.opening(replace(compared, changes=table)) if "Beyond" in line)
    assert told.count("the SD of the swim rose") == 1
    assert told.endswith(f"has {len(table) - told.count(' from ')} more.")


def test_the_openings_keep_their_caveats_and_names_are_readable(compared):
    audit = compared.audits[f"{NAME} 2025"]
    shares = {"share_median": [0.1, 0.46, 0.44], "share_lower": [0, 0.4, 0.4], "share_upper": [0.2, 0.5, 0.5]}
    legs = audit.legs.assign(**shares, places_percent_median=[5, 20, 4]).rename({"run": "wall_balls"})
    close = replace(audit, legs=legs, fair=None)
    both = replace(compared, audits=dict.fromkeys(compared.audits, close))
    assert "most in both races. The wall balls may decide as much in each." in "".join(comparison_report.opening(both))
    assert "rank the legs differently" in "".join(audit_report.opening(close))
    assert "wall_balls" not in "".join([*audit_report.details(close), *comparison_report.as_lines(both)])
