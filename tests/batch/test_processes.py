"""Real processes: one that is killed, several devices in one, and two on loopback."""

import json
import os
import socket
import subprocess
import sys
import time
from pathlib import Path
from unittest import mock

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
# JAX's time limits are cut to seconds.
JOINED = """
import os, sys, time, fairjax as fj
from fairjax import cluster
cluster.HEARTBEAT_TIMEOUT_S, cluster.SHUTDOWN_TIMEOUT_S = 5, 2
fj.devices.join(sys.argv[1], 2, rank := int(sys.argv[2]))
"""
TWO_DEVICES = {"JAX_NUM_CPU_DEVICES": "2", "JAX_PLATFORMS": "cpu"}


@pytest.fixture
def study(results, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    results.to_csv("results.csv", index=False)
    Path("study.toml").write_text(STUDY)
    return "study.toml"


def two_processes(command, **variables):
    """Run `command(address, rank)` for each, with no proxy between them, and return their exit statuses."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    environment = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")} | variables
    started = [subprocess.Popen(command(address, str(rank)), env=environment) for rank in (0, 1)]
    try:
        return [process.wait(300) for process in started]
    finally:
        for process in started:
            process.kill()


def assert_same(table, expected):
    columns = ["fit", "quantity", "mean", "lower", "upper", "converged"]
    pd.testing.assert_frame_equal(table[columns], expected[columns], rtol=1e-4)


@pytest.mark.thorough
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


@pytest.mark.slow
def test_a_batch_on_two_hosts_of_two_devices_is_that_of_one(study):
    simulate_results(3000, seed=1).to_csv("results.csv", index=False)  # which need no second stage, nor its compiling
    Path(study).write_text(STUDY.replace("80", "24"))
    statuses = two_processes(
        lambda address, rank: [*BATCH, "--coordinator", address, "--processes", "2", "--rank", rank], **TWO_DEVICES
    )
    assert statuses == [0, 0]
    assert_same(pd.read_csv("out/results.csv"), fj.batch.run(study))


@pytest.mark.thorough
def test_chains_on_two_hosts_of_two_devices_give_the_posterior_of_one(study, fitted):
    assert two_processes(lambda *place: [sys.executable, "-c", ONE_FIT, *place], **TWO_DEVICES) == [0, 0]
    (first, second), alone = (pd.read_csv(f"{rank}.csv", index_col=0) for rank in (0, 1)), fitted.summary()
    pd.testing.assert_frame_equal(first, second)
    assert (first["devices"] == 4).all()
    assert ((first["mean"] - alone["mean"]).abs() < alone["sd"] / alone["ess"] ** 0.5).all()


def two_joined(script):
    return two_processes(lambda *place: [sys.executable, "-c", JOINED + script, *place], JAX_PLATFORMS="cpu")


def test_hosts_wait_outside_collectives_and_exit_together():
    """A collective has a time limit, so the early host must not enter one until the late host has arrived."""
    script = """
from jax.experimental import multihost_utils
collective, start = multihost_utils.process_allgather, time.monotonic()
def only_when_both_are_here(value):
    assert time.monotonic() - start > 2
    return collective(value)
multihost_utils.process_allgather = only_when_both_are_here
time.sleep(3 * rank)
assert cluster.all_gather(b"rows" * rank) == [b"", b"rows"]
time.sleep(4 * (1 - rank))
"""
    assert two_joined(script) == [0, 0]


def test_a_host_that_exits_early_is_named(capfd):
    assert two_joined("sys.exit(2) if rank else cluster.all_gather(b'rows')") == [1, 2]
    assert "Process 1 ended before the work was finished" in capfd.readouterr().err


@pytest.mark.parametrize("failure", ["os._exit(9)", "cluster.shared_work()(sys.exit)(2)"], ids=["killed", "error"])
def test_a_host_that_fails_ends_the_other(failure):
    assert all(two_joined(f"{failure} if rank else cluster.all_gather(b'rows')"))


@pytest.mark.parametrize(
    ("coordinator", "resolved", "listens"),
    [
        ("127.0.0.1:7000", None, "127.0.0.1:7000"),
        ("[::1]:7000", None, "[::1]:7000"),
        ("localhost:7000", None, "localhost:7000"),
        ("node:7000", "192.0.2.1", "node:7000"),
        ("node:7000", "127.0.1.1", "[::]:7000"),
    ],
)
def test_explicit_arguments_probe_no_cluster_and_let_other_hosts_in(coordinator, resolved, listens, monkeypatch):
    initialize = mock.Mock(side_effect=RuntimeError("stopped before connecting"))
    monkeypatch.setattr("jax.distributed.initialize", initialize)
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_: [(None, None, None, "", (resolved, 0))])
    with pytest.raises(fj.InputError, match="stopped before connecting"):
        fj.devices.join(coordinator, 2, 0)
    assert initialize.call_args.kwargs["cluster_detection_method"] == "deactivate"
    assert initialize.call_args.kwargs["coordinator_bind_address"] == listens


def test_devices_says_what_will_be_used():
    command = [sys.executable, "-m", "fairjax", "devices", "--json"]
    facts = json.loads(subprocess.run(command, env=os.environ | TWO_DEVICES, capture_output=True, check=True).stdout)
    assert (facts["devices"], facts["precision"], facts["chains"]) == (["cpu", "cpu"], "float64", 16)
