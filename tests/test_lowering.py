"""Every program lowers for CUDA and TPU. That shows nothing about accuracy or speed there."""

import functools

import jax
import numpy as np
import pytest
import races
from shoes import COLUMNS

import fairjax as fj
from fairjax.batch import resampling
from fairjax.inference import compilation, ensemble, kernels
from fairjax.mixed.core import centred
from fairjax.mixed.evaluation import Evaluator
from fairjax.pacing import neighbours
from fairjax.triathlon import core


@pytest.fixture(scope="module")
def calls(results, trial):
    """The functions and arguments that a fit and its answers compile."""
    seen, compiled = {}, compilation.compiled

    def record(function, statics, precision, *like, **split):
        seen[function, statics] = like
        return compiled(function, statics, precision, *like, **split)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compilation, "compiled", record)
        fit = fj.triathlon.fit(results, model="thesis")
        for target in ({"anchor": {"run": "10km"}}, {"sd": "9min"}, {"total": "3h"}):
            fit.fair_distances(**target)
        one = races.frame(races.times(np.random.default_rng(0), 300))
        fj.triathlon.audit(one, criterion="share").fit.design(total="3h", laps={"run": "2km"})
        shoes = fj.effects.fit(trial, **COLUMNS, backend="blackjax")
        shoes.effect_by("athlete"), shoes.leave_one_out()
        for method in ("default", "knn", "rescaled-knn", "linear"):
            fj.pacing.fit(fj.pacing.example_splits(250), method).project(fj.pacing.example_splits(9, stopped="3h"))

    ((advance, (density, _)), like), *_ = (item for item in seen.items() if item[0][0].__name__ == "advance")
    seen |= {(advance, (density, kernel)): like for kernel in (kernels.blackjax_nuts, kernels.numpyro_nuts)}
    data, params = jax.tree.map(lambda leaf: leaf[0], (like[1].data, fit.curves.params))
    params = jax.tree.map(lambda leaf: leaf[0], params)
    seen[jax.grad(core.log_density), ()] = params, data
    seen[core.simulate, ()] = jax.random.PRNGKey(0), core.Leg(params, data.priors.knots), data.distance
    seen[neighbours.nearest_200, ()] = np.ones((400, 6)), np.ones(400), np.ones((6, 16))
    seen[ensemble.tune, (density,)] = like
    seen[resampling._simulate, ()] = np.zeros(2, np.uint32), data.distance, data.priors, None
    design = shoes.design
    effects = fj.effects.core.Params(np.ones(6), np.zeros(design.columns), np.zeros((50, 2)))
    seen[jax.grad(fj.effects.core.log_density), ()] = effects, design.data, design.priors
    seen[fj.effects.core.collapsed_log_density, ()] = effects.sd, design.sums, design.priors
    around = Evaluator(design, "float32").problem
    seen[jax.grad(centred.log_density), ()] = effects.sd, *around
    seen[centred.draw_shared, ()] = effects.sd, np.zeros(design.columns), *around
    return seen


@pytest.mark.parametrize(("platform", "precision"), [("tpu", "float32"), ("cuda", "float64")])
def test_programs_lower(calls, platform, precision):
    assert len(calls) == 39
    for (function, statics), like in calls.items():
        # The projections' network always works in float32.
        kind = "float32" if function.__module__.endswith(("network", "forecast")) else precision
        arguments = jax.tree.map(functools.partial(compilation._cast, kind), like)
        with jax.enable_x64(kind == "float64"):
            export = jax.export.export(jax.jit(functools.partial(function, *statics)), platforms=[platform])
            exported = export(*arguments)
        assert exported.platforms == (platform,)
        assert ("f64" in exported.mlir_module()) == (kind == "float64")
