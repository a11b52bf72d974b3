import gc
import os
from pathlib import Path

import jax
import numpy as np
import pytest
import races
import shoes
from helpers import simulate_results
from hypothesis import settings
from threadpoolctl import threadpool_limits

import fairjax as fj
from fairjax.inference import compilation

# Compiling is most of the tests' time, and this level takes a quarter less.
os.environ.setdefault("XLA_FLAGS", "--xla_backend_optimization_level=1")
# Each worker has about one core, on which BLAS's spare threads only spin. The variable reaches libraries and processes
# that start later.
os.environ["OPENBLAS_NUM_THREADS"] = "1"
threadpool_limits(1, user_api="blas")
# Imports and traced programs make most of the objects, and they stay.
gc.set_threshold(200_000)
settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _cache(tmp_path_factory):
    """Use a program cache and a signing secret that are never the user's own, and that parallel workers share.

    The cache starts empty, unless FAIRJAX_TEST_CACHE names a folder in which to keep it between runs.
    """
    base = tmp_path_factory.getbasetemp()
    shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
    cache = Path(os.environ.get("FAIRJAX_TEST_CACHE") or shared / "cache").absolute()
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("FAIRJAX_CACHE", str(cache))
        patch.setenv("XDG_STATE_HOME", str(cache.with_name(f"{cache.name}-state")))
        # The tests compile more programs than a user's disk keeps, and late tests reuse early ones.
        patch.setattr("fairjax.inference.cache.MAX_PROGRAMS", 10 * compilation._program.cache_info().maxsize)
        yield


@pytest.fixture
def x64():
    """float64, with implicit rank and dtype promotion as errors."""
    with jax.enable_x64(True), jax.numpy_rank_promotion("raise"), jax.numpy_dtype_promotion("strict"):
        yield


@pytest.fixture(scope="session")
def data_folder():
    if not os.environ.get("FAIRJAX_DATA"):
        pytest.skip("FAIRJAX_DATA does not name the folder of real results")
    return Path(os.environ["FAIRJAX_DATA"])


@pytest.fixture(scope="session")
def real_data(data_folder):
    return data_folder / "triathlon"


@pytest.fixture(scope="session")
def results():
    return simulate_results(per_race=300, seed=1)


@pytest.fixture(scope="session")
def fitted(results, _cache):
    return fj.triathlon.fit(results, model="thesis", screen=False)


@pytest.fixture(scope="session")
def trial():
    return shoes.trial(seed=1)


@pytest.fixture(scope="session")
def shoe_fit(trial, _cache):
    return fj.effects.fit(trial, **shoes.COLUMNS)


@pytest.fixture(scope="session")
def additive_fit(trial, _cache):
    """The model of `shoes.Dense`, whose exact likelihood is sampled."""
    return fj.effects.fit(trial, **shoes.COLUMNS, **shoes.ADDITIVE)


@pytest.fixture(scope="session")
def one_race():
    return races.frame(races.times(np.random.default_rng(1), 300))


@pytest.fixture(scope="session")
def race_fit(one_race, _cache):
    return fj.triathlon.fit(one_race)
