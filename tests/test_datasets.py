"""Downloads, against a server on loopback."""

import functools
import hashlib
import http.server
import threading
from pathlib import Path

import pandas as pd
import pytest

import fairjax as fj
from fairjax import datasets

NAME = "vaporfly/men_sampled_shoe.csv"
CONTENT = b"match_name,vaporfly\nA,TRUE\nB,NA\n"


@pytest.fixture
def server(tmp_path, monkeypatch):
    (tmp_path / "served").mkdir()
    (tmp_path / "served" / "men.csv").write_bytes(CONTENT)
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        remote = datasets.Remote(f"http://127.0.0.1:{running.server_port}/men.csv", hashlib.sha256(CONTENT).hexdigest())
        monkeypatch.setattr(datasets, "FILES", {NAME: remote})
        monkeypatch.setenv("FAIRJAX_CACHE", str(tmp_path / "cache"))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.delenv("FAIRJAX_DATA", raising=False)
        yield running
        running.shutdown()


def go_offline(server):
    server.shutdown()
    server.server_close()


def test_a_file_is_downloaded_once(server, tmp_path):
    assert datasets.vaporfly("men")["vaporfly"].isna().tolist() == [False, True]
    go_offline(server)
    assert datasets.fetch(NAME) == tmp_path / "cache" / "data" / NAME


def test_a_damaged_copy_is_downloaded_again(server):
    datasets.fetch(NAME).write_bytes(b"half")
    assert datasets.fetch(NAME).read_bytes() == CONTENT


def test_a_changed_file_is_refused_and_not_kept(server, tmp_path):
    (tmp_path / "served" / "men.csv").write_bytes(CONTENT + b"C,TRUE\n")
    with pytest.raises(fj.InputError, match="not the published file"):
        datasets.fetch(NAME)
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]


def test_offline_the_error_says_where_to_put_the_file(server, tmp_path):
    go_offline(server)
    with pytest.raises(fj.InputError, match="FAIRJAX_DATA") as error:
        datasets.fetch(NAME)
    place = tmp_path / "cache" / "data" / NAME
    assert str(place) in str(error.value)
    place.write_bytes(CONTENT)
    assert datasets.fetch(NAME) == place


def test_a_local_folder_comes_first_and_is_checked(server, tmp_path, monkeypatch):
    monkeypatch.setenv("FAIRJAX_DATA", str(tmp_path))
    (tmp_path / "vaporfly").mkdir()
    (tmp_path / NAME).write_bytes(CONTENT)
    assert datasets.fetch(NAME) == tmp_path / NAME
    (tmp_path / NAME).write_bytes(b"edited")
    with pytest.raises(fj.InputError, match="SHA-256 differs"):
        datasets.fetch(NAME)


def test_a_boston_year_is_fetched_and_tidied(server, tmp_path):
    files = Path(__file__).parent / "reading" / "files" / "splits"
    (tmp_path / "served" / "boston.csv").write_bytes(content := (files / "organiser_export.csv").read_bytes())
    address = f"http://127.0.0.1:{server.server_port}/boston.csv"
    datasets.FILES["boston/marathon_results_2019.csv"] = datasets.Remote(address, hashlib.sha256(content).hexdigest())
    pd.testing.assert_frame_equal(datasets.boston(2019), pd.read_csv(files / "expected.csv"), check_dtype=False)
