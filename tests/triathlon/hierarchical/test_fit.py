import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import races

import fairjax as fj
from fairjax.inference import compilation

FILES = Path(__file__).parents[1] / "files"
ANCHOR = {"run": "10km"}


@pytest.fixture(scope="module")
def season():
    return races.season(0)


@pytest.fixture(scope="module")
def fitted(season):
    return fj.triathlon.fit(season, reference=False)


@pytest.mark.thorough
def test_many_races_are_fitted_alone_and_the_truth_is_recovered(fitted):
    assert (fitted.converged, fitted.spec["reference"], fitted.own) == (True, None, False)
    assert "curves of who enters" in fitted.cautions[0]
    truth = {"mean_exponent": races.MEAN_EXPONENT, "sd_exponent": races.SD_EXPONENT}
    for name, values in (truth | {"shape": races.SHAPE, "link": np.arctanh(races.LOADING)}).items():
        found = fitted.summary().loc[[f"{leg}.{name}" for leg in races.LEGS]]
        assert (np.abs(found["mean"] - values) < 3.5 * found["sd"]).all(), name
    fair, expected = (
        fitted.fair_distances(ANCHOR, level=0.999),
        races.COURSES[1] * (9 / races.SD) ** (1 / races.SD_EXPONENT),
    )
    assert ((fair["lower"] <= expected) & (expected <= fair["upper"])).all()
    assert (fair["upper"] < 2 * fair["lower"]).all()


@pytest.mark.thorough
def test_other_numbers_of_races_share_a_program_and_take_the_references_growth(fitted, monkeypatch):
    monkeypatch.setattr(compilation._Program, "_find", lambda _: pytest.fail("A program was compiled or loaded."))
    other = fj.triathlon.fit(races.season(1, events=45, years=3, athletes=40))
    assert (other.converged, other.spec["reference"], other.cautions) == (True, None, [])
    ours, shipped = (fit.population.sd_growth.mean(axis=0) for fit in (other, fj.triathlon.reference()))
    np.testing.assert_allclose(ours, shipped, atol=0.003)


@pytest.mark.thorough
def test_a_large_series_speaks_neither_for_other_lengths_nor_for_a_small_ones_certainty():
    """Sixty events of one series at the long lengths spread a third more than the others, whose short races vary."""
    random, frames = np.random.default_rng(0), []
    plan = [
        ("big", 2, 30, 1.33),
        ("big", 3, 30, 1.33),
        ("a", 1, 6, 0.9),
        ("b", 1, 6, 1.1),
        ("c", 0, 6, 1),
        ("a", 0, 3, 0.9),
    ]
    for series, length, events, factor in plan:
        ratio = races.COURSES[length] / races.COURSES[1]
        for event in range(events):
            sd = 0.8 * factor * races.SD * ratio * random.lognormal(0, 0.04, 3)
            minutes = races.times(random, 200, races.MEAN * ratio, sd)
            frames.append(races.frame(minutes, races.COURSES[length], race=f"{series}/{length} {event}"))
    fit = fj.triathlon.fit(pd.concat(frames, ignore_index=True), screen=False)
    widths = []
    for length, factor in ((1, 1), (2, 1.33)):
        course = {leg: f"{km}km" for leg, km in zip(races.LEGS, races.COURSES[length], strict=True)}
        expected = np.log(0.8 * factor * races.SD * races.COURSES[length] / races.COURSES[1])
        np.testing.assert_allclose(np.median(fit.course(course).log_sd, axis=0), expected, atol=0.06)
        widths.append([race.log_sd.std(axis=0) for race in (fit.course(course), fit.new_races(course))])
    assert (np.divide(*widths) > 1.2).all()


def test_the_range_of_a_given_race_holds_new_races_own_fair_distances():
    fit, random = fj.triathlon.reference(), np.random.default_rng(0)
    table, new = fit.fair_distances(ANCHOR), fit.new_races(races.OLYMPIC)
    assert table.attrs["field_km"] == {"swim": 1.5, "bike": 40, "run": 10}
    growth = random.choice(fit.population.sd_growth[:, 0], 8192)
    swims = 1.5 * np.exp((new.log_sd[:, 2] - new.log_sd[:, 0]) / growth)
    assert np.mean((table["race_lower"]["swim"] < swims) & (swims < table["race_upper"]["swim"])) == pytest.approx(
        0.9, abs=0.03
    )
    assert table["race_lower"]["swim"] < table["lower"]["swim"] < table["upper"]["swim"] < table["race_upper"]["swim"]


def test_every_way_to_set_the_size_finds_the_same_field():
    fit = fj.triathlon.reference()
    table = fit.fair_distances({"run": "14km"})
    targets = {"sd": f"{table['sd_s'].mean():.0f}s", "total": f"{table['mean_s'].sum():.0f}s"}
    for name, value in (targets | {"anchor": {"bike": f"{table['median']['bike']}km"}}).items():
        np.testing.assert_allclose(fit.fair_distances(**{name: value})["median"], table["median"], rtol=0.01)


def test_each_race_keeps_its_own_spread(fitted, season):
    seen = season.groupby("race")["run_s"].std()
    assert (fitted.races().xs("run", level="leg")["sd_s"] / seen).between(0.88, 1.12).all()


@pytest.mark.parametrize("options", [{"backend": "numpyro", "chains": 4}, {"precision": "float32"}])
@pytest.mark.slow
def test_back_ends_and_precisions_agree(fitted, season, options):
    other = fj.triathlon.fit(season, reference=False, seed=1, **options)
    left, right = fitted.summary(), other.summary()
    assert other.converged
    assert (
        (left["mean"] - right["mean"]).abs() < 4.5 * left["sd"] * np.hypot(left["ess"] ** -0.5, right["ess"] ** -0.5)
    ).all()


def test_a_saved_fit_answers_and_plots_as_before(fitted, tmp_path):
    fitted.save(tmp_path / "fit.nc")
    loaded = fj.load(tmp_path / "fit.nc")
    for ask in (lambda fit: fit.fair_distances({"run": "100km"}, criterion="share"), lambda fit: fit.races()):
        pd.testing.assert_frame_equal(ask(loaded), ask(fitted))
    assert repr(loaded) == repr(fitted)
    assert (
        len(loaded.plot_curves().axes[0].lines[1].get_xdata())
        == len(loaded.plot_residuals("run").axes[0].lines) - 1
        == 32
    )


@pytest.mark.parametrize("version", [1, 3])
def test_every_format_still_opens(version, one_race):
    """These files were written once, by the release that introduced each format. Never regenerate them."""
    fit, expected = (
        fj.load(FILES / f"hierarchical_format_{version}.nc"),
        json.loads((FILES / f"hierarchical_format_{version}.json").read_text()),
    )
    assert fit.summary()["mean"].to_dict() == pytest.approx(
        {key: row["mean"] for key, row in expected["parameters"].items()}
    )
    np.testing.assert_allclose(
        fit.fair_distances(ANCHOR)["median"], [row["median"] for row in expected["distances_km"].values()], 0.01
    )
    assert len(fit.races()) == 9
    typical = {1: [343, 559, 614], 3: [330, 490, 549]}[version]
    np.testing.assert_allclose(60 * np.exp(fit.new_races(races.OLYMPIC).log_sd.mean(axis=0)), typical, rtol=0.06)
    assert fj.triathlon.audit(one_race, population=fit).fair["median"].notna().all()


@pytest.mark.thorough
@pytest.mark.parametrize("curve", ["power", "shifted", "thesis"])
def test_a_reference_ships_for_each_curve(curve):
    fit = fj.triathlon.fit(curve=curve)
    assert (fit.converged, fit.spec["curve"], set(fit.groups)) == (
        True,
        curve,
        {"posterior", "sample_stats", "effects"},
    )
    assert 2 < fit.fair_distances(ANCHOR).loc["swim", "median"] < 3.5


def test_the_reference_has_a_fair_ironman_and_widens_past_its_data():
    fit = fj.triathlon.reference()
    swims = pd.DataFrame([fit.fair_distances({"run": run}).loc["swim"] for run in ("10km", "42.2km", "100km")])
    assert swims["p_exists"].tolist() == [1, 1, 1]
    assert 10 < swims["median"].iloc[1] < 19
    assert (swims["upper"] / swims["lower"]).is_monotonic_increasing


@pytest.mark.parametrize("criterion", ["sd", "share", "mean"])
def test_a_fair_course_is_fair_for_simulated_athletes(criterion):
    fit = fj.triathlon.reference()
    table = fit.fair_distances(total="3h", criterion=criterion)
    race = np.median(fit.course({leg: f"{km}km" for leg, km in table["median"].items()}), axis=1)
    minutes = races.times(
        np.random.default_rng(0), 400_000, np.exp(race[0]), np.exp(race[1]), race[2], np.tanh(race[3])
    )
    measure = {"sd": minutes.std(axis=0), "share": np.cov(minutes.T).sum(axis=0), "mean": minutes.mean(axis=0)}[
        criterion
    ]
    assert measure.max() / measure.min() < 1.01
    # Every draw's course takes the total exactly. The medians of so wide a posterior add up to nearly that.
    np.testing.assert_allclose(fit.fair_draws(total="3h", criterion=criterion).mean.sum(axis=0), 180, rtol=1e-6)
    assert minutes.sum(axis=1).mean() == pytest.approx(180, rel=0.01)


def test_one_race_borrows_its_growth_and_keeps_its_own_spread():
    minutes = races.times(np.random.default_rng(1), 2000, sd=np.array([9.0, 9, 9]))
    fit = fj.triathlon.fit(races.frame(minutes))
    assert (fit.own, "combined with the reference" in fit.describe()) == (True, True)
    np.testing.assert_allclose(fit.fair_distances(ANCHOR)["median"], [1.5, 40, 10], rtol=0.06)
    ours, prior = (one.summary().filter(like="exponent", axis="index") for one in (fit, fj.triathlon.reference()))
    assert ((ours["mean"] - prior["mean"]).abs() < prior["sd"]).all()
    np.testing.assert_allclose(ours["sd"], prior["sd"], rtol=0.1)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"reference": False}, "Too few distances"),
        ({"chains": 16_000, "draws": 300}, "fit in memory"),
        ({"reference": "fit.nc"}, "such as `fairjax.load` opens"),
        ({"curve": "cubic"}, "must be one of"),
        ({"model": "thesis", "curve": "power"}, "no choice of curve"),
        ({"model": "hierarchical", "priors": {"swim": {"alpha": (1, 1)}}}, "parameter must be one of"),
    ],
)
def test_what_cannot_be_fitted_says_why(season, options, message):
    with pytest.raises(fj.InputError, match=message):
        fj.triathlon.fit(season[:300], **options)


def test_too_few_draws_give_no_answer(season):
    with pytest.warns(fj.ConvergenceWarning):
        fit = fj.triathlon.fit(season[:300], draws=20)
    for ask in (lambda: fit.fair_distances(ANCHOR), lambda: fj.triathlon.audit(season[:300], draws=20)):
        with pytest.raises(fj.ConvergenceError):
            ask()


@pytest.mark.slow
def test_all_real_results_fit_and_agree_with_the_reference(real_data):
    fit = fj.triathlon.fit(fj.read_results(real_data / "results.csv.gz"))
    rows = fit.spec["rows"]
    assert (fit.converged, rows["used"] + sum(rows["set_aside"].values())) == (True, 265_016)
    np.testing.assert_allclose(
        *(one.fair_distances(ANCHOR)["median"] for one in (fit, fj.triathlon.reference())), rtol=0.05
    )
