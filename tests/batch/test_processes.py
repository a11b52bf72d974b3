"""Real processes: one that is killed, several devices in one, and two on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import pandas as pd
import pytest
from helpers import simulate_results

import fairjax as fj

STUDY = """
data = "results.csv"
resample = "bootstrap"
replicates = 80

[fit]
model = "thesis"
"""
BATCH = [sys.executable, "-m", "fairjax", "batch", "study.toml", "--out", "out"]
ONE_FIT = """
import sys, fairjax as fj
fj.devices.join(sys.argv[1], 2, int(sys.argv[2]))
fit = fj.triathlon.fit(fj.read_results("results.csv"), model="thesis", screen=False)
fit.summary().assign(devices=len(fj.devices.in_use())).to_csv(f"{sys.argv[2]}.csv")
"""
TWO_DEVICES = {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}


@pytest.fixture
def study(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results.to_csv("results.csv", index=False)
    Path("study.toml").write_text(STUDY)
    return "study.toml"


def two_processes(command, **variables):
    """`command(address, rank)` for each, with no proxy between them."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")} | variables
    started = [subprocess.Popen(command(address, str(rank)), env=environment) for rank in (0, 1)]
    try:
        assert [process.wait(300) for process in started] == [0, 0]
    finally:
        for process in started:
            process.kill()


def assert_same(table, expected):
    columns = ["fit", "quantity", "mean", "lower", "upper", "converged"]
    pd.testing.assert_frame_equal(table[columns], expected[columns], rtol=1e-4)


def test_a_killed_run_goes_on_to_the_same_table(study):
    with subprocess.Popen(BATCH) as process:
        while process.poll() is None and not list(Path("out").glob("*/[0-9]*.parquet")):
            time.sleep(0.005)
        process.kill()
    kept = {file: file.stat().st_mtime_ns for file in Path("out").glob("*/[0-9]*.parquet")}
    assert kept

    resumed = fj.batch.run(study, "out")
    assert {file: file.stat().st_mtime_ns for file in kept} == kept
    pd.testing.assert_frame_equal(resumed, fj.batch.run(study), check_exact=True)
    next(iter(kept)).write_bytes(b"damaged")
    pd.testing.assert_frame_equal(fj.batch.run(study, "out"), resumed, check_exact=True)
    assert_same(pd.read_csv("out/results.csv"), resumed)


@pytest.mark.parametrize(
    ("file", "change", "cause"),
    [
        ("study.toml", "screen = false\n", "differs in fit"),
        ("results.csv", "1.5,1500,40,4000,10,3000\n", "differs in data"),
    ],
)
def test_a_changed_study_is_not_mixed_into_old_output(study, file, change, cause):
    Path(study).write_text(STUDY.replace("80", "2"))
    fj.batch.run(study, "out")
    before = Path("out/results.csv").read_bytes()
    Path(file).write_text(Path(file).read_text() + change)
    with pytest.raises(fj.InputError, match=cause):
        fj.batch.run(study, "out")
    assert Path("out/results.csv").read_bytes() == before


def test_an_input_is_not_overwritten(study):
    with pytest.raises(fj.InputError, match=r"results\.csv or study\.json of its own"):
        fj.batch.run(study, ".")


def test_a_batch_on_two_hosts_of_two_devices_is_that_of_one(study):
    simulate_results(3000, seed=1).to_csv("results.csv", index=False)  # which need no second stage, nor its compiling
    Path(study).write_text(STUDY.replace("80", "24"))
    two_processes(
        lambda address, rank: [*BATCH, "--coordinator", address, "--processes", "2", "--rank", rank], **TWO_DEVICES
    )
    assert_same(pd.read_csv("out/results.csv"), fj.batch.run(study))


def test_chains_on_two_hosts_of_two_devices_give_the_posterior_of_one(study, fitted):
    two_processes(lambda *place: [sys.executable, "-c", ONE_FIT, *place], **TWO_DEVICES)
    (first, second), alone = (pd.read_csv(f"{rank}.csv", index_col=0) for rank in (0, 1)), fitted.summary()
    pd.testing.assert_frame_equal(first, second)
    assert (first["devices"] == 4).all()
    assert ((first["mean"] - alone["mean"]).abs() < alone["sd"] / alone["ess"] ** 0.5).all()


def test_devices_says_what_will_be_used():
    command = [sys.executable, "-m", "fairjax", "devices", "--json"]
    facts = json.loads(subprocess.run(command, env=os.environ | TWO_DEVICES, capture_output=True, check=True).stdout)
    assert (facts["devices"], facts["precision"], facts["chains"]) == (["cpu", "cpu"], "float64", 16)
