"""The same athletes' growth, where only the fittest enter the longer race."""

import numpy as np
import pandas as pd
import pytest
import races

import fairjax as fj
from fairjax.triathlon.hierarchical import same_athletes
from fairjax.triathlon.hierarchical.cleaning import clean

HALF, FULL = ({leg: f"{km}km" for leg, km in zip(races.LEGS, course, strict=True)} for course in races.COURSES[2:])
GROWTH = np.array([1.3, 1.0, 1.45])


@pytest.fixture(scope="module")
def careers():
    """In each of five years, 1,600 athletes race one of four halves, and about the faster half one of two fulls."""
    random, frames = np.random.default_rng(0), []
    mean, sd = np.array([42.0, 190, 135]), np.array([5.0, 16, 16])
    for year in range(2020, 2025):
        half, names = races.times(random, 1600, mean, sd), np.array([f"A{number}" for number in range(1600)])
        scores = (half - mean) / sd
        enters = scores.sum(axis=1) + random.normal(0, 1, 1600) < 0
        full = 2.1 * mean + 2**GROWTH * sd * scores
        for minutes, km, chosen, count in ((half, races.COURSES[2], True, 4), (full, races.COURSES[3], enters, 2)):
            for event in range(count):
                rows = chosen & (np.arange(1600) // count % count == event)
                hills = mean * random.normal(0, 0.03, 3)
                frames.append(
                    races.frame(minutes[rows] + hills, km, race=f"Run {km[2]} at {event} {year}", name=names[rows])
                )
    return fj.read_results(pd.concat(frames, ignore_index=True))


@pytest.fixture(scope="module")
def fitted(careers):
    return fj.triathlon.fit(careers, screen=False)


def exponent(short, long):
    return np.median(long.log_sd - short.log_sd, axis=0) / np.log(2)


@pytest.mark.thorough
def test_resizing_takes_the_same_athletes_and_a_new_race_who_enters(fitted):
    assert fitted.converged
    np.testing.assert_allclose(exponent(fitted.course(HALF), fitted.course(FULL, present=HALF)), GROWTH, atol=0.02)
    assert (exponent(fitted.new_races(HALF), fitted.new_races(FULL)) < GROWTH - 0.15).all()
    assert fitted.cautions == []


def test_one_race_is_resized_by_its_references_pairs(fitted, careers):
    own = fj.triathlon.fit(careers[careers["race"] == careers["race"][0]], reference=fitted)
    np.testing.assert_allclose(exponent(own.course(), own.course(FULL)), GROWTH, atol=0.02)
    assert own.spec["pairs"] == fitted.spec["pairs"] > 2000


def test_doubt_grows_outside_the_paired_lengths_and_when_legs_change_apart(fitted):
    def doubt(*factors):
        course = {leg: f"{km}km" for leg, km in zip(races.LEGS, races.COURSES[2] * factors, strict=True)}
        return (fitted.course(course, present=HALF).log_sd - fitted.course(HALF).log_sd).std(axis=0)[2]

    assert doubt(1, 1, 1) < 1e-9
    assert min(doubt(0.5, 0.5, 0.5), doubt(4, 4, 4), doubt(2, 2, 1)) > 3 * doubt(2, 2, 2)


@pytest.mark.parametrize("change", ["no names", "shuffled names", "other years", "one year"])
def test_too_little_linking_measures_nothing(careers, change):
    random, long = np.random.default_rng(0), careers["run_km"] > 30
    frame = {
        "no names": lambda: careers.drop(columns="name"),
        "shuffled names": lambda: careers.assign(name=random.permutation(careers["name"])),
        "other years": lambda: careers.assign(
            race=careers["race"].where(long, careers["race"].str.replace("202", "201"))
        ),
        "one year": lambda: careers[careers["race"].str.endswith("2020")].reset_index(drop=True),
    }[change]()
    assert same_athletes.measure(frame, clean(frame, {}, False).fields) is None


def test_a_prior_replaces_the_growth_of_its_leg(one_race, race_fit):
    changed = fj.triathlon.fit(one_race, priors={"swim.sd_growth": (1.4, 0.01)}).population.sd_growth
    np.testing.assert_allclose(changed.mean(axis=0), [1.4, *race_fit.population.sd_growth.mean(axis=0)[1:]], atol=0.002)
