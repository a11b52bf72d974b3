"""Answers by sex and age group: their measurement, their mixtures, and their use by the reference and the audit."""

import json

import numpy as np
import pandas as pd
import pytest

import fairjax as fj
from fairjax.triathlon.hierarchical import demographics
from fairjax.triathlon.hierarchical.cleaning import Field
from fairjax.triathlon.hierarchical.reference import GROUPS_PATH, nearest

LEGS, HALF = ["swim", "bike", "run"], np.array([1.9, 90, 21.1])


def simulated(events, size, women_sd, seed=0, years=1):
    """Races at two lengths, of 30% women. Their mean is 1.1 times the men's, and their SD `women_sd(ratio, event)`."""
    random, frames, fields = np.random.default_rng(seed), [], []
    for index in range(events * years):
        event, woman = index % events, np.arange(size) < 0.3 * size
        ratio = 1 + 3 * (event % 2)
        spread = 0.1 * np.where(woman, women_sd(ratio, event), 1)[:, None]
        minutes = (np.where(woman, 1.1, 1)[:, None] + spread * random.standard_normal((size, 3))) * random.uniform(1, 9)
        ages = np.where(np.arange(size) >= size - 2, "70-74", "40-44")
        frames.append(pd.DataFrame({"sex": np.where(woman, "F", "M"), "age_group": ages}))
        fields.append(Field(str(index), str(event), HALF * ratio, index * size + np.arange(size), minutes))
    return pd.concat(frames, ignore_index=True), fields


def field_sd(women_sd):
    return np.sqrt(0.7 * 0.1**2 + 0.3 * (0.1 * women_sd) ** 2 + 0.7 * 0.3 * 0.1**2)


def test_a_group_is_measured_against_its_own_race_even_with_two_in_each():
    frame, fields = simulated(400, 100, lambda *_: 1.5)
    groups = json.loads(json.dumps(demographics.measure(frame, fields, LEGS)))["groups"]
    (mean, _), (sd, slope) = np.mean(groups["F"]["estimate"], axis=-1)
    assert mean == pytest.approx(np.log(1.1 / 1.03), abs=0.003)
    assert (sd, slope) == pytest.approx((np.log(0.15 / field_sd(1.5)), 0), abs=0.01)
    assert groups["F"]["share"] == pytest.approx(0.3)
    # The mean log of an SD of two times is 0.64 too low.
    assert np.mean(groups["M 70-74"]["estimate"][1][0]) == pytest.approx(np.log(0.1 / field_sd(1.5)), abs=0.05)
    assert "F 70-74" not in groups


def test_a_slope_has_its_sign_and_is_shrunk():
    frame, fields = simulated(60, 300, lambda ratio, _: ratio**0.2)
    slope = np.mean(demographics.measure(frame, fields, LEGS)["groups"]["F"]["estimate"][1][1])
    true = np.log(4**0.2 / field_sd(4**0.2) * field_sd(1)) / np.log(4)
    assert 0.3 * true < slope < 0.6 * true


def test_a_race_of_one_sex_says_nothing_of_the_difference():
    frame, fields = simulated(20, 100, lambda *_: 1.5)
    frame.loc[fields[10].rows[0] :, "sex"] = "F"
    with_them, without = (demographics.measure(frame, some, LEGS)["groups"] for some in (fields, fields[:10]))
    np.testing.assert_allclose(with_them["F"]["estimate"], without["F"]["estimate"], atol=2e-4)
    with pytest.raises(fj.InputError, match="both men and women"):
        demographics.measure(frame, fields[10:], LEGS)


def test_the_years_of_an_event_count_as_one_in_the_standard_error():
    factors = np.exp(np.linspace(-0.3, 0.3, 12))
    frame, fields = simulated(12, 400, lambda _, event: factors[event], years=9)
    error = demographics.measure(frame, fields, LEGS)["groups"]["F"]["error"][1][0]
    assert error == pytest.approx([np.log(factors / field_sd(factors)).std(ddof=1) / np.sqrt(12)] * 3, rel=0.25)


@pytest.mark.parametrize("curve", ["power", "thesis"])
def test_groups_pool_as_their_athletes_would(curve):
    whole, subset = fj.triathlon.reference(curve).entrants, {"sex": "M", "age_group": ["25-29", "70-74"]}
    pooled = fj.triathlon.reference(curve, subset).entrants
    stored, random = json.loads(GROUPS_PATH.read_text()), np.random.default_rng(0)
    for km in (HALF / 2, 2 * HALF):
        field, times = (whole.typical(km)[:, :2].mean(axis=0), [])
        for group in (stored["groups"][f"M {band}"] for band in subset["age_group"]):
            level, slope = np.swapaxes(group["estimate"], 0, 1)
            mean, sd = np.exp(field + level + slope * np.log(km / stored["pivot_km"]))
            times.append(random.normal(mean, sd, (int(3e6 * group["share"]), 3)))
        expected = np.log([np.concatenate(times).mean(axis=0), np.concatenate(times).std(axis=0)])
        np.testing.assert_allclose(pooled.typical(km)[:, :2].mean(axis=0), expected, atol=0.015)
    np.testing.assert_array_equal(pooled.draws["sd_growth"], whole.draws["sd_growth"])


def test_no_group_runs_away_at_sprint_or_triple():
    for group in json.loads(GROUPS_PATH.read_text())["groups"].values():
        assert np.abs(np.array(group["estimate"])[:, 1]).max() * np.log(5) < 0.1


@pytest.mark.parametrize(
    "subset",
    [
        {"sex": "F", "age_group": ["40-44", "45-49"]},
        {"Gender": "women", "Age Group": ("45 - 49", "40\u201344", "40-44")},
        {"sex": ["f"], "age_group": ["40-44,45-49", "40-44", "45-49"]},
        {"sex": "W", "age_group": "40-49"},
    ],
)
def test_a_group_has_many_spellings_and_one_name(subset):
    fit = fj.triathlon.fit(None, subset=subset)
    assert "for women aged 40-49" in fit.describe()
    assert fit.spec["subset"] == {"sex": ["F"], "age_group": ["40-44", "45-49"]}


def test_both_sexes_are_the_whole_field():
    both, whole = fj.triathlon.reference(subset={"sex": ["F", "M"]}), fj.triathlon.reference()
    np.testing.assert_allclose(both.population.sd_level, whole.population.sd_level, atol=1e-9)


@pytest.mark.parametrize(
    ("subset", "message"),
    [
        ({"race": "Bay"}, "by 'race' needs results"),
        ({"sex": "X"}, "no sex 'X'"),
        ({"sex": []}, "no value for sex"),
        ({"sex": "F", "gender": "M"}, "sex twice"),
        ({"age_group": "41-49"}, "no age group '41-49'. It has 18-24, 25-29"),
        ({"age_group": "70-99"}, "no age group '70-99'"),
        ({"age_group": 40}, "no age group '40'"),
        ({"sex": "F", "age_group": "85+"}, "of women"),
        ("F", "values of columns"),
    ],
)
def test_an_unknown_group_is_refused(subset, message):
    with pytest.raises(fj.InputError, match=message):
        fj.triathlon.reference(subset=subset)


def test_an_unknown_age_group_falls_back_on_the_sex():
    fit, notes = nearest({"age_group": "Masters", "sex": "F", "race": "Bay"})
    assert fit.spec["subset"] == {"sex": ["F"]}
    assert notes == ["Other races' figures are for women, since the reference has no such age group."]
    assert nearest({"race": "Bay"})[1] == []


def test_an_audit_of_a_group_is_compared_with_that_group():
    frame = fj.triathlon.example_results().query("race == 'simulated-6'").assign(sex="F", age_group="65-69")
    subset = {"sex": "F", "age_group": "65-69"}
    audit = fj.triathlon.audit(frame, subset=subset)
    course = {leg: f"{km}km" for leg, km in audit.legs["km"].items()}
    expected = 60 * np.exp(np.median(fj.triathlon.reference(subset=subset).new_races(course).log_sd, axis=0))
    np.testing.assert_allclose(audit.legs["typical_sd_s"], expected, rtol=1e-6)
    assert "Other races' figures are for women aged 65-69, as this race's are." in audit.notes


def test_divisions_are_compared_with_their_like_or_with_a_note():
    fit, notes = nearest({"division": ["F40-44,F45-49", "F40-44", "F45-49"]})
    assert (fit.spec["group"], notes[0].endswith("as this race's are.")) == ("women aged 40-49", True)
    for subset in ({"division": ["F40-44", "M45-49"]}, {"division": "Clydesdale"}, {"club": "Bay"}):
        assert "their whole fields, since" in nearest(subset)[1][0]
