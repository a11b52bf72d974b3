"""Repeats, outliers, currents, and rows or distances of another race."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import races

import fairjax as fj
from fairjax.reading import outliers, screen, screening
from fairjax.reading.tables import lengths
from fairjax.triathlon.hierarchical.cleaning import clean

TWO_LENGTHS = Path(__file__).parents[2] / "reading" / "files" / "traps" / "two_lengths.csv"
SPRINT, TIMES = {"swim": "750m", "bike": "20km", "run": "5km"}, ["swim_s", "bike_s", "run_s"]


def race(seed=0, count=300, factor=1):
    return races.frame(factor * races.times(np.random.default_rng(seed), count), name=[f"A{n}" for n in range(count)])


def cleaned(frame, **options):
    return clean(fj.read_results(frame), {}, options.get("screen", True), keep_assisted=True)


def test_repeats_count_once_where_rows_are_named():
    twice = pd.concat([race(), race()], ignore_index=True)
    assert cleaned(twice).set_aside[screening.REPEAT] == screen(fj.read_results(twice))[1][screening.REPEAT] == 300
    np.testing.assert_array_equal(cleaned(twice).fields[0].minutes, cleaned(race()).fields[0].minutes)
    assert screening.REPEAT not in cleaned(twice.drop(columns="name")).set_aside
    assert screening.REPEAT not in cleaned(twice.assign(bib=range(600))).set_aside


def test_a_bootstrap_keeps_an_athlete_who_is_drawn_twice():
    drawn = fj.batch.resampling.within_races(fj.read_results(pd.concat([race(), race()])), np.random.default_rng(0))
    assert (len(drawn), screening.REPEAT in cleaned(drawn).set_aside) == (300, False)


@pytest.mark.parametrize("factor", [0.5, 1.9, 2.5])
def test_an_absurd_row_is_set_aside_and_named(factor, caplog):
    frame = race()
    frame.loc[9, TIMES] = 60 * races.MEAN * factor
    found = cleaned(frame)
    assert 9 not in found.fields[0].rows
    assert "(A9, " in caplog.text or factor < 1  # which may be too fast to be possible
    assert not screen(fj.read_results(frame))[0][9]
    assert 9 in cleaned(frame, screen=False).fields[0].rows


def test_an_absurd_row_leaves_an_audit_as_it_was():
    spoilt = pd.concat([race(), race(count=1).assign(name="Z", **dict(zip(TIMES, 150 * races.MEAN, strict=True)))])
    before, after = (fj.triathlon.audit(frame).legs["sd_s_median"] for frame in (race(), spoilt))
    np.testing.assert_allclose(after, before, rtol=0.005)


@pytest.mark.parametrize("count", [20, 300, 3000])
def test_sound_races_lose_about_one_row_and_little_of_their_sd(count):
    lost, ratios, random = [], [], np.random.default_rng(count)
    for _ in range(100):
        times = races.times(random, count)
        found = outliers.find(times, np.zeros(count, int), np.ones(count, bool), pooled=False)
        lost.append(found.sum())
        ratios.append(times[~found].std(axis=0) / times.std(axis=0))
    assert np.mean(lost) < 1.5
    assert np.all(1 - np.mean(ratios, axis=0) < 0.3 / np.sqrt(2 * count))


def test_a_current_does_not_make_the_best_swimmers_impossible():
    frame = race(count=600, factor=[0.48, 1, 1])
    frame.loc[0, "swim_s"] = 200
    assert (1.5 * 3600 / frame["swim_s"] > 7).sum() > 25
    assert cleaned(frame).set_aside["an impossible swim speed"] == 1


@pytest.mark.parametrize("header", ["Distance", "Event", "Category", None])
def test_two_lengths_are_never_pooled(header):
    frame = pd.read_csv(TWO_LENGTHS)
    frame = frame.rename(columns={"Distance": header}) if header else frame.drop(columns="Distance")
    with pytest.raises(fj.InputError, match="races of different lengths"):
        fj.triathlon.audit(frame, races.OLYMPIC)
    if header:
        chosen = clean(fj.read_results(frame, SPRINT, subset={header: "sprint"}), {header: "sprint"}, False)
        assert len(chosen.fields[0].rows) == (frame[header] == "Sprint").sum()


@pytest.mark.thorough
def test_no_real_race_is_taken_for_two(real_data):
    for name, rows in fj.read_results(real_data / "results.csv.gz").groupby("race"):
        lengths.require_one_course(rows, races.LEGS, name)


@pytest.mark.parametrize(("factor", "word"), [(0.55, "fast"), (2, "slow"), ([1, 2, 1], "slow")])
def test_the_distances_of_another_race_are_refused(factor, word):
    with pytest.raises(fj.InputError, match=f"too {word} for these distances"):
        cleaned(race(factor=factor))
    cautions = " ".join(cleaned(race(factor=factor), screen=False).cautions)
    assert f"too {word}" in cautions
    assert "elite" not in cautions
