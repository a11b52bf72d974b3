"""Each NumPyro function has the density of the fast model, up to a constant. Nothing here is sampled."""

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd
import pytest
import races
import shoes
from helpers import simulate_results
from jax.flatten_util import ravel_pytree
from numpyro import handlers
from numpyro.infer.util import log_density

import fairjax as fj
from fairjax import gallery
from fairjax.effects.columns import Columns
from fairjax.effects.design import Design
from fairjax.effects.encoded import Observations
from fairjax.effects.models import MODELS, TRENDS
from fairjax.inference import Fit
from fairjax.inference.numpyro_models import from_numpyro
from fairjax.mixed import model as mixed
from fairjax.triathlon import fitting
from fairjax.triathlon.core import Params
from fairjax.triathlon.hierarchical.summaries import PARTS
from fairjax.triathlon.thesis import fitting as thesis
from fairjax.triathlon.thesis import model as thesis_model
from fairjax.triathlon.thesis import published

POINTS = 5
SAMPLED = {"sampling": {"precision": "float64"}}


@pytest.fixture(autouse=True)
def _float64():
    with jax.enable_x64(True):
        yield


def unsampled(model, data):
    return Fit({}, {}, SAMPLED, source=lambda: (model, data))


def assert_parallel(twin, fast, tolerance):
    """The two differ by a constant, at points where they vary by far more than the tolerance."""
    assert np.ptp(fast) > 1
    assert np.ptp(np.subtract(twin, fast)) < tolerance


def test_the_thesis_model():
    frame = fj.read_results(simulate_results(per_race=40, seed=0))
    prepared = thesis.prepare(thesis.usable(frame, {}, False), {"swim": {"alpha": (10, 4), "beta": (0.5, 0.1)}})
    rows = thesis_model.Rows(prepared.times.miles, prepared.times.minutes)
    fit = unsampled(thesis_model.MODEL, thesis.plan(prepared).data._replace(rows=rows))
    arguments, random = gallery.thesis_data(fit), np.random.default_rng(0)

    @jax.jit
    def both(params):
        mean, sd = arguments["priors"]["beta"]
        sites = params._asdict() | {"beta_z": (params.beta - mean) / sd}
        del sites["beta"]
        return log_density(gallery.thesis, (), arguments, sites)[0], fit.model.log_density(params, fit.data)

    centre = np.transpose(list(published.MEANS.values()))
    points = [Params(*centre * np.exp(random.normal(0, 0.02, centre.shape))) for _ in range(POINTS)]
    assert_parallel(*zip(*map(both, points), strict=True), 1e-3)


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("part", "settings"),
    [
        ("link", {"reference": False}),
        ("sd", {"curve": "shifted", "covariates": ["heat"], "priors": {"swim.sd_exponent": (1.1, 0.05)}}),
    ],
)
def test_the_hierarchical_model(part, settings):
    """The function's normal effects are integrated out by its own gradient and Hessian."""
    season = races.season(0, events=5, years=2, athletes=40)
    season = season[season["race"] != "Event 1 2021"].assign(heat=lambda rows: pd.factorize(rows["race"])[0] ** 0.5)
    season["series"] = "" if part == "link" else season["race"].str[6].astype(int) % 3
    plan = fitting.plan(season, "hierarchical", **settings)
    arguments = gallery.hierarchical_data(unsampled(plan.target.model, plan.data), part)
    assert arguments["counts"] == (5, 1 if part == "link" else 3)
    data = jax.tree.map(lambda leaf: leaf[[PARTS.index(part)]], plan.data)
    sites = handlers.trace(handlers.seed(gallery.hierarchical, 0)).get_trace(**arguments)
    shapes = {name: site["value"].shape for name, site in sites.items() if name.endswith("_z")}
    zero, unravel = ravel_pytree({name: np.zeros(shapes[name]) for name in shapes if name[:-2] not in data.prior})

    @jax.jit
    def parts(scores):
        def joint(effects):
            given = unravel(effects) | {f"{name}_z": score for name, score in scores.items()}
            return log_density(gallery.hierarchical, (), arguments, given)[0]

        free = {name: prior[:, 0] + prior[:, 1] * scores[name] for name, prior in data.prior.items()}
        params, jacobian = plan.target.model.constraints.constrain(free, data._replace(minutes=np.full((1, 2), np.inf)))
        return (
            joint(zero),
            jax.grad(joint)(zero),
            -jax.hessian(joint)(zero),
            plan.target.model.log_density(params, data) + jacobian,
        )

    def both(scores):
        height, slope, curvature, fast = jax.device_get(parts(scores))
        return height + (slope @ np.linalg.solve(curvature, slope) - np.linalg.slogdet(curvature)[1]) / 2, fast

    random = np.random.default_rng(0)
    points = [{name: random.normal(size=shapes[f"{name}_z"]) for name in data.prior} for _ in range(POINTS)]
    assert_parallel(*zip(*map(both, points), strict=True), 1e-5)


def assert_collapses(function, arguments, fit, site_of, scale):
    """Integrate a function's Gaussian effects out, and compare it with the fit's density of the SDs near `scale`.

    `site_of` takes an SD's name and value to the function's site, its value, and the log Jacobian.
    """
    twin, random = from_numpyro(function), np.random.default_rng(0)
    shapes = jax.eval_shape(lambda key: twin.init(key, arguments), jax.random.key(0))
    names = list(jax.eval_shape(lambda key: fit.model.init(key, fit.data), jax.random.key(0)))
    given = {site_of(name, 1.0)[0] for name in names}
    zero, unravel = ravel_pytree({name: np.zeros(each.shape) for name, each in shapes.items() if name not in given})

    @jax.jit
    def parts(sds):
        sites, values, jacobians = zip(*(site_of(*item) for item in sds.items()), strict=True)

        def joint(effects):
            return twin.log_density(unravel(effects) | dict(zip(sites, values, strict=True)), arguments)

        quadratic = joint(zero) + sum(jacobians), jax.grad(joint)(zero), -jax.hessian(joint)(zero)
        return quadratic, fit.model.log_density(sds, fit.data)

    def both(sds):
        (height, slope, curvature), fast = jax.device_get(parts(sds))
        return height + (slope @ np.linalg.solve(curvature, slope) - np.linalg.slogdet(curvature)[1]) / 2, fast

    points = [{name: scale * random.lognormal(0, 0.7) for name in names} for _ in range(POINTS)]
    assert_parallel(*zip(*map(both, points), strict=True), 1e-5)


def effects_fit(model, covariates=(), prior_scale=1.0, without=()):
    rows, random = shoes.trial(0, rows=40, athletes=10, courses=3), np.random.default_rng(0)
    codes = {name: pd.factorize(rows[name])[0] for name in ("athlete", "course")}
    codes["race"] = rows.groupby(["course", "year"]).ngroup().to_numpy()
    labels = {name: list(map(str, np.unique(each))) for name, each in codes.items()} | {"covariate": list(covariates)}
    values = random.normal(30, 5, (len(rows), len(covariates)))
    treated, years = rows[["shoe"]].to_numpy(float), rows["year"].to_numpy() + random.random(len(rows))
    observed = Observations(rows["time_s"].to_numpy(), treated, codes, values, labels | {"treatment": ["shoe"]}, years)
    terms = [term for term in MODELS[model].terms if term not in without]
    fit = fj.effects.EffectsFit({}, {}, SAMPLED | {"model": model})
    columns = Columns(*shoes.COLUMNS.values(), covariates, None, None)
    fit.design = Design(
        MODELS[model], observed, columns, terms, prior_scale=prior_scale, spread=0.8 if model == "log" else None
    )
    fit.source = lambda: exact_model(fit.design.mixed)
    return fit


def exact_model(design):
    return mixed.mixed_model(design.names), mixed.Data(design.priors, np.ones((1, len(design.names))), design.sums())


@pytest.mark.thorough
@pytest.mark.parametrize(
    ("model", "scale", "changes"),
    [
        ("additive", 150, {"without": TRENDS}),
        ("log", 0.02, {"covariates": ["age", "heat"], "prior_scale": 0.5, "without": ["race"]}),
    ],
)
def test_the_default_shoe_models(model, scale, changes):
    fit = effects_fit(model, **changes)
    assert_collapses(
        gallery.shoes, gallery.shoes_data(fit), fit, lambda name, sd: (name.removesuffix("_s"), sd, 0), scale
    )


@pytest.mark.thorough
@pytest.mark.parametrize("model", ["m1", "m2", "m3", "m4", "m5"])
def test_the_published_shoe_models(model):
    def precision(name, sd):
        return name.replace("sd_", "tau_"), sd**-2, jnp.log(2 / sd**3)

    fit = effects_fit(model)
    assert_collapses(gallery.published_shoes, gallery.published_shoes_data(fit), fit, precision, 3)


@pytest.mark.parametrize(
    ("function", "model", "changes", "message"),
    [
        (gallery.thesis_data, "default", {}, 'model="thesis"'),
        (gallery.hierarchical_data, "default", {}, "a hierarchical fit"),
        (gallery.handicap_data, "default", {}, "a handicap fit"),
        (gallery.shoes_data, "m4", {}, 'model="default"'),
        (gallery.published_shoes_data, "log", {}, 'model="m1"'),
        (gallery.published_shoes_data, "m4", {"prior_scale": 2.0}, "as it was published"),
    ],
)
def test_a_fit_of_another_model_is_refused(function, model, changes, message):
    with pytest.raises(fj.InputError, match=message):
        function(effects_fit(model, **changes))
