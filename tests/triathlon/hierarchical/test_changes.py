"""A user's priors, covariates, constants and curve. The fits have three shapes: plain, covariate and own curve."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import races

import fairjax as fj
from fairjax.triathlon import fitting

RUN = {"run": "10km"}
WETSUIT = -0.15


def power(ratio, _):
    return jnp.log(ratio)


@pytest.fixture(scope="module")
def season():
    return races.season(3, events=8, years=2, athletes=150)


@pytest.fixture(scope="module")
def plain(season):
    return fj.triathlon.fit(season, reference=False)


@pytest.fixture(scope="module")
def curved(season):
    return fj.triathlon.fit(season, curve=power, reference=False)


@pytest.fixture(scope="module")
def suited(season):
    """Half of the events allow wetsuits in their first year, and the others in their second."""
    worn = (season["race"].str[6].astype(int) < 4) == season["race"].str.endswith("2020")
    rows = season.assign(wetsuit=np.where(worn, "yes", "no"), swim_s=season["swim_s"] * np.exp(WETSUIT * worn))
    return fj.triathlon.fit(rows, reference=False, covariates=["wetsuit"], constants={"freedom": 8})


@pytest.mark.thorough
def test_a_changed_prior_gives_the_reweighted_posterior(season, plain):
    name = "swim.sd_exponent"
    values = plain.draws[name].ravel()
    centre, sd = values.mean() + 1.5 * values.std(), values.std()
    changed = fj.triathlon.fit(season, reference=False, priors={name: (centre, sd)})
    weights = np.exp(((values - 1) / 0.3) ** 2 / 2 - ((values - centre) / sd) ** 2 / 2)
    mean, found = np.average(values, weights=weights), changed.draws[name]

    assert changed.converged
    assert mean - values.mean() > 0.5 * sd
    assert found.mean() == pytest.approx(mean, abs=0.1 * sd)
    assert found.std() == pytest.approx(np.average((values - mean) ** 2, weights=weights) ** 0.5, rel=0.1)
    assert changed.spec["priors"] == {name: [centre, sd]}


@pytest.mark.thorough
def test_a_wetsuit_effect_is_recovered_in_the_swim_alone(suited):
    assert suited.converged
    assert suited.spec["covariates"] == {"wetsuit": 0.5}
    summary = suited.summary()
    for part, precision in {"mean": 0.02, "sd": 0.06}.items():
        for leg, truth in zip(races.LEGS, [WETSUIT, 0, 0], strict=True):
            row = summary.loc[f"{leg}.wetsuit.{part}_coefficient"]
            assert abs(row["mean"] - truth) < 3 * row["sd"] < 3 * precision


def test_a_coefficients_prior_is_set_under_its_name_in_the_summary(season):
    rows = season.assign(wetsuit=season["race"].str.endswith("2020"), heat=season["swim_km"] * 10)
    priors = {"heat.sd_coefficient": (7, 1), "bike.wetsuit.sd_coefficient": (8, 1), "run.mean_coefficient": (9, 1)}
    plan = fitting.plan(rows, "hierarchical", covariates=["wetsuit", "heat"], priors=priors)
    mean, sd, *_ = plan.data.design.prior_mean[:, :, 2:].tolist()
    assert (mean, sd) == ([[0, 0], [0, 0], [9, 9]], [[0, 7], [8, 7], [0, 7]])


def test_answers_follow_the_covariates_that_are_set(suited):
    without, worn = (
        np.median(suited.at({"wetsuit": answer}).course(races.OLYMPIC), axis=1) for answer in ("no", "yes")
    )
    coefficients = np.mean([suited.population.mean_coefficient, suited.population.sd_coefficient], axis=(1, 3))
    np.testing.assert_allclose((worn - without)[:2], coefficients, atol=0.005)
    np.testing.assert_allclose((worn + without) / 2, np.median(suited.course(races.OLYMPIC), axis=1), atol=0.003)
    twice = suited.at({"wetsuit": "no"}).at({"wetsuit": True})
    np.testing.assert_allclose(np.median(twice.course(races.OLYMPIC), axis=1), worn)
    beyond = suited.at({"wetsuit": 7})
    assert beyond.cautions[-1] == "wetsuit=7 lies outside the races fitted, 0 to 1."
    assert beyond.at({"wetsuit": 1}).cautions == twice.cautions == suited.cautions
    assert twice.describe().endswith("with wetsuit=True.")


def test_a_saved_fit_keeps_its_covariates_and_constants(suited, tmp_path):
    suited.save(tmp_path / "fit.nc")
    loaded = fj.load(tmp_path / "fit.nc")
    assert loaded.summary()["mean"].equals(suited.summary()["mean"])
    assert loaded.fair_distances(RUN).equals(suited.fair_distances(RUN))
    assert loaded.entrants.constants.freedom == 8
    jax.tree.map(np.testing.assert_array_equal, loaded.data, suited.data)


@pytest.mark.thorough
def test_each_athlete_has_a_log_likelihood_and_predictions(suited):
    tree = suited.to_datatree(predictive=True)
    observed, simulated = (tree[group]["minutes"].values for group in ("observed_data", "posterior_predictive"))
    assert tree["log_likelihood"]["minutes"].shape == simulated.shape[:3]
    np.testing.assert_allclose(simulated.mean(axis=(0, 1, 2)), observed.mean(axis=0), rtol=0.005)

    first, rows = suited.races().iloc[:3], slice(suited.races()["finishers"].iloc[0])
    typical = first["mean_s"] / 60, first["sd_s"] / 60, first["shape"], first["loading"]
    expected = races.log_likelihood(observed[rows], *(each.to_numpy() for each in typical))
    assert expected - 10 < tree["log_likelihood"]["minutes"].values[..., rows].sum(axis=2).mean() < expected


@pytest.mark.thorough
def test_an_own_curve_that_is_the_power_law_gives_its_answers(plain, curved):
    ours, theirs = (fit.fair_distances(RUN)[["median", "lower", "upper"]] for fit in (curved, plain))
    np.testing.assert_allclose(ours, theirs, rtol=0.02)
    bend = curved.summary().loc["swim.sd_bend"]  # The curve ignores it, so it keeps its prior.
    assert (bend["mean"], bend["sd"]) == pytest.approx((0, 1), abs=0.1)


def test_a_saved_fit_needs_its_own_curve_again(plain, curved, tmp_path):
    curved.save(tmp_path / "fit.nc")
    loaded = fj.load(tmp_path / "fit.nc")
    assert loaded.summary()["mean"].equals(curved.summary()["mean"])
    with pytest.raises(fj.InputError, match="with_curve"):
        loaded.fair_distances(RUN)
    with pytest.raises(fj.InputError, match="not the curve 'power'"):
        loaded.with_curve(lambda ratio, _: 2 * jnp.log(ratio))
    with pytest.raises(fj.InputError, match="not the curve"):
        plain.with_curve(power)
    assert loaded.with_curve(power).fair_distances(RUN).equals(curved.fair_distances(RUN))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"priors": {"swim.sd_scatter": (-1, 0.1)}}, "a positive median"),
        ({"priors": {"coupling": (1, 0)}}, "a positive SD"),
        ({"priors": {"coupling": 1}}, "a mean and a positive SD"),
        ({"priors": {"coupling": (1, (2, 3))}}, "a mean and a positive SD"),
        ({"priors": {"swim.sd_exponet": (1, 0.1)}}, "sd_exponent"),
        ({"priors": {"skate.coupling": (1, 0.1)}}, "swim"),
        ({"priors": {"swim.mean_field": (0.1, 0.1)}}, "shared by all legs"),
        ({"priors": {"sd_bend": (0, 1)}}, "power curve has no"),
        ({"priors": {"mean_coefficient": (0, 1)}}, "covariates="),
        ({"priors": [("coupling", 1, 0.1)]}, "must map names to pairs"),
        ({"covariates": ["wetsuit"]}, "wetsuit"),
        ({"covariates": ["swim_s"]}, "swim_s varies within a race"),
        ({"covariates": ["same"]}, "the same in every race"),
        ({"covariates": ["same"], "model": "thesis"}, "takes no reference, covariates"),
        ({"constants": {"freedom": 0.5}}, "between 1 and 1,000"),
        ({"constants": {"sd_drift": 2}}, "between 0 and 1"),
        ({"constants": {"freedon": 4}}, "freedom"),
        ({"curve": lambda ratio, _: ratio}, "must be 0 at the ratio 1"),
        ({"curve": lambda ratio, _: -jnp.log(ratio)}, "and rise with it"),
        ({"curve": lambda ratio: jnp.log(ratio)}, "two arguments"),
        ({"curve": lambda ratio, _: np.log(ratio)}, "jax.numpy"),
        ({"curve": power, "reference": True}, "No reference ships"),
    ],
)
def test_bad_settings_are_refused(season, settings, message):
    with pytest.raises(fj.InputError, match=message):
        fj.triathlon.fit(season.assign(same=1), **settings)
