"""The real models run with an accelerator's defaults, and every program lowers for CUDA and TPU.

All of it runs on a CPU, so it shows nothing about accuracy or speed there.
"""

import functools

import jax
import numpy as np
import pytest
import races
from shoes import COLUMNS

import fairjax as fj
from fairjax.batch import resampling
from fairjax.handicap.core import propagation
from fairjax.handicap.design import Design as HandicapDesign
from fairjax.handicap.likelihood import blank_state
from fairjax.handicap.records.history import read_history
from fairjax.inference import compilation, hamiltonian, kernels
from fairjax.mixed import model as mixed
from fairjax.mixed import sums
from fairjax.triathlon import core, fitting


@pytest.fixture(scope="module")
def accelerated(results, trial):
    """The results made as on a GPU, and the programs that they and their answers compile."""
    programs, find = {}, compilation._program

    def record(*arguments):
        return programs.setdefault(arguments, find(*arguments))

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(compilation, "_program", record)
        patch.setattr(fj.devices, "on_cpu", lambda: False)
        thesis = fj.triathlon.fit(results, model="thesis", screen=False)
        for target in ({"anchor": {"run": "10km"}}, {"sd": "9min"}, {"total": "3h"}):
            thesis.fair_distances(**target)
        times = races.times(np.random.default_rng(0), 300)
        audit = fj.triathlon.audit(races.frame(times), criterion="share")
        audit.fit.design(total="3h", laps={"run": "2km"})
        shoes = fj.effects.fit(trial, **COLUMNS)
        shoes.effect_by("athlete"), shoes.leave_one_out()
        patch.setattr(fj.devices, "on_cpu", lambda: True)
        for method in ("default", "knn", "rescaled-knn", "linear"):
            fj.pacing.fit(fj.pacing.example_splits(250), method).project(fj.pacing.example_splits(9, stopped="3h"))
        legs, (today, earlier) = {"swim": "1.9km", "bike": "90km", "run": "21.1km"}, fj.pacing.example_triathlon(300)
        triathlon = fj.pacing.fit(today, distances=legs)
        triathlon.project(fj.pacing.example_triathlon(300, stopped="4h")[0], careers=earlier)
    return {"thesis": thesis, "audit": audit, "times": times, "shoes": shoes, "programs": list(programs.values())}


@pytest.mark.thorough
def test_an_accelerators_defaults_give_the_posteriors_of_a_cpu(accelerated, fitted, shoe_fit):
    for fit, expected, chains in ((accelerated["thesis"], fitted, 256), (accelerated["shoes"], shoe_fit, 16)):
        assert (fit.converged, fit.spec["sampling"]["chains"]) == (True, chains)
        found, expected = fit.summary(), expected.summary()
        error = expected["sd"] * np.sqrt(1 / found["ess"] + 1 / expected["ess"])
        np.testing.assert_array_less((found["mean"] - expected["mean"]).abs(), 4 * error)


@pytest.mark.thorough
def test_an_accelerators_defaults_audit_a_race(accelerated):
    audit, sampling = accelerated["audit"], accelerated["audit"].fit.spec["sampling"]
    assert (audit.fit.converged, sampling["chains"], sampling["superchains"]) == (True, 8, 0)
    np.testing.assert_allclose(audit.legs["sd_s_median"], audit.legs["observed_sd_s"], rtol=0.06)


@pytest.fixture(scope="module")
def calls(accelerated):
    """Each function with the shapes of its arguments, and the programs that these fits did not need."""
    found = [(each.flat, [jax.ShapeDtypeStruct(*shape) for shape in each.shapes]) for each in accelerated["programs"]]
    advance = next(each for each in accelerated["programs"] if hamiltonian.advance in each.statics)
    for kernel in (kernels.blackjax_nuts, kernels.numpyro_nuts):
        statics = (*advance.statics[:2], (kernel, 1), ())
        other = compilation._Program(advance.function, statics, "", advance.structure, advance.shapes, ())
        found.append((other.flat, [jax.ShapeDtypeStruct(*shape) for shape in advance.shapes]))

    thesis, design = accelerated["thesis"].data, accelerated["shoes"].design
    priors = jax.tree.map(lambda leaf: leaf[0], thesis.times.priors)
    found.append((functools.partial(resampling._simulate, fixed=None), (np.zeros(2, np.uint32), np.ones(8), priors)))
    tiles = fj.batch.bootstrap.Tiles(
        *np.ones((2, 4), np.uint32),
        np.ones((4, 64), bool),
        np.ones((3, 4), np.uint32),
        np.ones((3, 8)),
        np.ones((3, 4, 64)),
    )
    found.append((functools.partial(fj.batch.bootstrap.resample, 6), (tiles, np.zeros((2, 2), np.uint32))))
    found.append(
        (jax.grad(core.log_density), (core.Params(*np.ones(5)), jax.tree.map(lambda leaf: leaf[0], thesis.times)))
    )
    found.append((fj.pacing.neighbours.nearest_200, (np.ones((400, 6)), np.ones(400), np.ones((6, 16)))))
    engine = design.mixed
    parameters = accelerated["shoes"]._posterior.parameters[0, 0]
    levels = tuple(np.zeros((len(factor.columns), factor.levels)) for factor in engine.matrices.factors)
    effects = fj.effects.core.Params(parameters, engine.priors.mean, levels)
    found.append((jax.grad(fj.effects.core.log_density), (effects, design.data, design.priors)))
    model, named = mixed.mixed_model(engine.names), dict(zip(engine.names, parameters, strict=True))
    exact = mixed.Data(engine.priors, parameters[None], design.sums)
    found.append((jax.grad(model.log_density), (named, exact)))
    found.append((functools.partial(model.log_density.draw, jax.random.key(0)), (named, exact)))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sums, "MAX_DENSE", 0)
        iterated = sums.lay_out(engine.matrices, engine.observed, exact=False).sums
    found.append((fj.mixed.core.conditional.moments, (iterated, fj.mixed.core.covariances(parameters, engine.priors))))
    target, data, _ = fitting.plan(races.season(0, events=4, athletes=40), "hierarchical", reference=False)
    part = jax.tree.map(lambda leaf: leaf[:1], data)
    found.append((jax.grad(target.model.log_density), (target.model.init(None, data), data)))
    found.append(
        (functools.partial(target.model.log_density.draw, jax.random.key(0)), (target.model.init(None, part), part))
    )
    club = read_history(fj.handicap.example_series(20, 6))
    form = HandicapDesign(club.results, club.runners, club.races)
    given = form.data(), form.priors, np.full(len(form.names), 2.0), blank_state(form)
    found.append((propagation.propagate, (*given, np.int32(1), 0.2)))
    found.append((lambda *each: propagation.draw_shared(*each, jax.random.key(0), 0.2), given))
    chunk, shared = jax.tree.map(lambda leaf: leaf[0], given[0].rows), given[3].shared
    found.append((propagation.expected, (chunk, np.ones(len(form.components)), shared, shared[None])))
    return [
        (function, jax.tree.map(lambda leaf: leaf if hasattr(leaf, "dtype") else np.asarray(leaf), like))
        for function, like in found
    ]


@pytest.mark.thorough
@pytest.mark.parametrize(("platform", "precision"), [("tpu", "float32"), ("cuda", "float64")])
def test_programs_lower(calls, platform, precision):
    assert len(calls) > 40
    for function, like in calls:
        # The projections' network always works in float32.
        kind = precision if any(leaf.dtype == np.float64 for leaf in jax.tree.leaves(like)) else "float32"
        arguments = jax.tree.map(
            lambda leaf, kind=kind: jax.ShapeDtypeStruct(leaf.shape, kind if leaf.dtype.kind == "f" else leaf.dtype),
            like,
        )
        with jax.enable_x64(kind == "float64"):
            text = jax.export.export(jax.jit(function), platforms=[platform])(*arguments).mlir_module()
        assert "@lapack_" not in text
        assert "_callback" not in text
        assert ("xf64" in text or "<f64" in text) == (kind == "float64")
