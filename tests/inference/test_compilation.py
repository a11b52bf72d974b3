import json
import subprocess
import sys

import jax
import numpy as np
import pytest

import fairjax as fj
from fairjax.inference import compilation
from fairjax.triathlon.core import lognormal


def python(code):
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRJAX_CACHE", str(tmp_path))
    compilation._program.cache_clear()
    yield tmp_path
    compilation._program.cache_clear()


def sd():
    compilation._program.cache_clear()
    return compilation.run(lognormal.sd, (), "float64", 0.0, np.log(2))


def test_importing_the_package_loads_nothing_heavy():
    assert python("import sys, fairjax; print({'jax', 'pandas', 'numpy'} & set(sys.modules))").strip() == "set()"


def test_a_warm_process_compiles_nothing_and_changes_no_setting():
    code = """
import json, sys, jax, fairjax as fj
before = dict(jax.config.values)
table = fj.triathlon.fit(fj.triathlon.example_results(), model="thesis").fair_distances(anchor={"run": "10km"})
fj.triathlon.reference().fair_distances(anchor={"run": "10km"})
assert before.items() <= dict(jax.config.values).items()
print(json.dumps([table["median"].tolist(), sorted({"blackjax", "scipy", "xarray", "matplotlib"} & set(sys.modules))]))
"""
    first, second = json.loads(python(code)), json.loads(python(code))
    assert second == [first[0], []]


def test_the_cache_works_beside_that_of_jax(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "jax"))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    code = "import fairjax as fj; print(fj.triathlon.fit(model='published').fair_distances(sd='9min').p_exists.sum())"
    for folder in ("first", "second", "second"):
        monkeypatch.setenv("FAIRJAX_CACHE", str(tmp_path / folder))
        assert python(code).strip() == "3.0"


def test_data_of_a_similar_size_reuses_the_programs(results, fitted):
    fj.triathlon.fit(results, model="thesis")
    misses = compilation._program.cache_info().misses
    fj.triathlon.fit(results.iloc[50:900], model="thesis", seed=5, draws=300)
    assert compilation._program.cache_info().misses == misses


def test_a_damaged_program_is_compiled_again(cache):
    assert sd() == pytest.approx(np.sqrt(2))
    (stored,) = cache.rglob("*.program")
    whole = stored.read_bytes()
    stored.write_bytes(whole[: len(whole) // 2])
    assert sd() == pytest.approx(np.sqrt(2))
    assert stored.stat().st_size > len(whole) // 2


def test_changed_source_misses_the_cache(cache, monkeypatch):
    sd()
    monkeypatch.setattr(compilation, "_installation", lambda: "another")
    sd()
    assert len(list(cache.rglob("*.program"))) == 2


def test_the_cache_can_be_off_or_unwritable(cache, monkeypatch):
    monkeypatch.chdir(cache)
    (cache / "file").touch()
    for folder in ("", str(cache / "file")):
        monkeypatch.setenv("FAIRJAX_CACHE", folder)
        assert sd() == pytest.approx(np.sqrt(2))
    assert [path.name for path in cache.iterdir()] == ["file"]


def test_outside_functions_are_never_stored(cache):
    assert compilation.run(jax.numpy.add, (), "float32", 1.0, 2.0) == 3
    assert list(cache.iterdir()) == []
