import os
import pickle
import subprocess
import sys
from pathlib import Path

import jax
import numpy as np
import pytest

import fairjax as fj
from fairjax.inference import cache, compilation
from fairjax.triathlon.core import lognormal

PUBLISHED = ["fair", "--model", "published", "--sd", "9min", "--json"]


def python(*arguments, **variables):
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=os.environ | variables)
    assert done.returncode == 0, done.stderr
    return done


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRJAX_CACHE", str(tmp_path))
    return tmp_path


@pytest.fixture
def compilations():
    """Every compilation by XLA from now on, of a program or of a single eager operation."""
    seen = []

    def listen(event, duration, **_):
        if event.endswith("backend_compile_duration"):
            seen.append(event)

    jax.monitoring.register_event_duration_secs_listener(listen)
    yield seen
    jax.monitoring.unregister_event_duration_listener(listen)


def sd():
    """As in a new process, since a new function is not in the cache in memory."""
    return compilation.run(lambda *values: lognormal.sd(*values), (), "float64", 0.0, np.log(2))


def test_importing_the_package_loads_nothing_heavy():
    code = "import sys, fairjax; print({'jax', 'pandas', 'numpy'} & set(sys.modules))"
    assert python("-c", code).stdout.strip() == "set()"


def test_a_fit_changes_no_setting(results, fitted):
    before = dict(jax.config.values)
    fj.triathlon.fit(results, model="thesis").fair_distances(anchor={"run": "10km"})
    assert before.items() <= dict(jax.config.values).items()


def test_a_users_matrix_products_keep_all_their_digits():
    shapes, structure = (((3, 3), np.float32),) * 2, jax.tree.structure((0, 0))
    program = compilation._Program(lambda x, y: x @ y, (), "float32", structure, shapes, tuple(jax.devices()[:1]))
    assert "precision = [HIGHEST, HIGHEST]" in program._lower("product").as_text()


@pytest.mark.thorough
def test_a_warm_command_compiles_nothing_and_imports_no_sampler(results, tmp_path):
    results.to_csv(tmp_path / "results.csv", index=False)
    command = [
        "-X",
        "importtime",
        "-m",
        "fairjax",
        "fair",
        tmp_path / "results.csv",
        "--model",
        "thesis",
        "--sd",
        "9min",
    ]
    first, second = (python(*command, JAX_LOG_COMPILES="1") for _ in range(2))
    assert second.stdout == first.stdout
    # The one thing that is lowered makes JAX load LAPACK.
    assert (second.stderr.count("Finished XLA compilation"), second.stderr.count("Finished jaxpr to MLIR")) == (0, 1)
    imported = {line.rpartition("|")[2].strip() for line in second.stderr.splitlines()}
    assert imported & {"jax", "blackjax", "numpyro", "xarray", "matplotlib"} == {"jax"}


@pytest.mark.thorough
def test_a_patched_process_never_answers_for_another(folder):
    """The patch goes through the command's own entry point, which is the nearest that a script can come."""
    script = "import fairjax.cli, fairjax.triathlon.core.lognormal as l\n{}\nfairjax.cli.main()"
    patch = "sd = l.sd; l.sd = lambda *values: 1.1 * sd(*values)"
    patched = python("-c", script.format(patch), *PUBLISHED).stdout
    plain = python("-m", "fairjax", *PUBLISHED, JAX_LOG_COMPILES="1")
    assert plain.stderr.count("Finished XLA compilation") == 1
    assert (
        python("-m", "fairjax", *PUBLISHED).stdout == python("-c", script.format(""), *PUBLISHED).stdout == plain.stdout
    )
    assert python("-c", script.format(patch), *PUBLISHED).stdout == patched != plain.stdout


@pytest.mark.slow
def test_the_cache_works_beside_that_of_jax(tmp_path, monkeypatch):
    monkeypatch.setenv("JAX_COMPILATION_CACHE_DIR", str(tmp_path / "jax"))
    monkeypatch.setenv("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0")
    code = "import fairjax as fj; print(fj.triathlon.fit(model='published').fair_distances(sd='9min').p_exists.sum())"
    for name in ("first", "second", "second"):
        assert python("-c", code, FAIRJAX_CACHE=str(tmp_path / name)).stdout.strip() == "3.0"


def test_data_of_a_similar_size_compiles_nothing(results, fitted, compilations):
    fj.triathlon.fit(results, model="thesis")
    compilations.clear()
    fj.triathlon.fit(results.iloc[50:900], model="thesis", seed=5, draws=300)
    assert compilations == []


def test_a_stored_program_is_used_and_a_damaged_one_is_compiled_again(folder, compilations):
    assert (sd(), sd(), len(compilations)) == (pytest.approx(np.sqrt(2)),) * 2 + (1,)
    (stored,) = folder.rglob("*.program")
    stored.write_bytes(stored.read_bytes()[:-1])
    assert (sd(), sd(), len(compilations)) == (pytest.approx(np.sqrt(2)),) * 2 + (2,)


def test_a_file_that_this_user_did_not_sign_is_not_opened(folder, compilations):
    class Trace:
        def __reduce__(self):
            return Path.touch, (folder / "opened",)

    sd()
    (stored,) = folder.rglob("*.program")
    stored.write_bytes(stored.read_bytes()[:32] + pickle.dumps(Trace()))
    assert (sd(), len(compilations), (folder / "opened").exists()) == (pytest.approx(np.sqrt(2)), 2, False)


def test_a_program_under_anothers_name_is_not_used(folder):
    sd()
    (stored,) = folder.rglob("*.program")
    compilation.run(lambda mu, sigma2: lognormal.mean(mu, sigma2, 1.0), (), "float64", 0.0, np.log(2))
    (other,) = set(folder.rglob("*.program")) - {stored}
    other.replace(stored)
    assert sd() == pytest.approx(np.sqrt(2))


def test_another_processor_misses_the_cache(folder, monkeypatch, compilations):
    sd()
    monkeypatch.setattr(cache, "_processor", lambda: "flags: sse2")
    sd()
    assert len(compilations) == len(list(folder.rglob("*.program"))) == 2


def test_the_cache_can_be_off_or_unwritable(folder, monkeypatch):
    monkeypatch.chdir(folder)
    (folder / "file").touch()
    for name in ("", str(folder / "file")):
        monkeypatch.setenv("FAIRJAX_CACHE", name)
        assert sd() == pytest.approx(np.sqrt(2))
    assert [path.name for path in folder.iterdir()] == ["file"]
