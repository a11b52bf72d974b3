import json
from pathlib import Path

import arviz_stats
import h5py
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import fairjax as fj
from fairjax.inference import Fit
from fairjax.inference.groups import DRAW, Variable

FORMATS = Path(__file__).parent / "files"


@pytest.fixture
def saved(fitted, tmp_path):
    fitted.save(tmp_path / "fit.nc")
    return tmp_path / "fit.nc"


def test_a_saved_fit_comes_back_whole(fitted, saved):
    loaded = fj.load(saved)
    assert loaded.to_datatree().identical(fitted.to_datatree())
    assert (loaded.spec, loaded.seed, loaded.versions["fairjax"]) == (fitted.spec, 0, fj.__version__)
    pd.testing.assert_frame_equal(loaded.summary(), fitted.summary())
    pd.testing.assert_frame_equal(loaded.fair_distances(sd="9min"), fitted.fair_distances(sd="9min"))
    np.testing.assert_array_equal(loaded.observed("run"), fitted.observed("run"))


def test_the_published_model_saves_too(tmp_path):
    fit = fj.triathlon.fit(model="published")
    fit.save(tmp_path / "fit.nc")
    pd.testing.assert_frame_equal(fj.load(tmp_path / "fit.nc").fair_distances(sd="9min"), fit.fair_distances(sd="9min"))


def plain_fit(superchains):
    """Short chains, in which each of 8 superchains has an offset of its own."""
    random = np.random.default_rng(0)
    x = random.normal(size=(128, 20)) + random.normal(size=(128, 1)) / 2 + np.tile(np.arange(8), 16)[:, None] / 20
    groups = {
        "posterior": {"x": Variable(DRAW, x)},
        "sample_stats": {"diverging": Variable(DRAW, np.zeros(x.shape, bool))},
        "constant_data": {"scale": Variable((), np.array(2.0))},
    }
    return Fit(groups, {}, {"model": "own", "sampling": {"superchains": superchains, "draws": 20}})


def test_arviz_gives_our_nested_rhat(tmp_path):
    fit = plain_fit(superchains=8)
    fit.save(tmp_path / "fit.nc")
    with xr.open_datatree(tmp_path / "fit.nc") as tree:
        nested = arviz_stats.rhat_nested(tree, superchain_ids=tree["posterior"]["superchain"].values)["x"].item()
        assert arviz_stats.rhat(tree)["x"].item() > nested + 0.05
    assert nested == pytest.approx(fit.summary().loc["x", "rhat"], rel=1e-9)
    assert "superchain" not in plain_fit(superchains=0).posterior.coords


def test_a_fit_of_no_study_comes_back_plain(tmp_path):
    fit = plain_fit(superchains=8)
    fit.save(tmp_path / "fit.nc")
    loaded = fj.load(tmp_path / "fit.nc")
    assert type(loaded) is Fit
    assert loaded.to_datatree().identical(fit.to_datatree())
    assert loaded.to_datatree().attrs["fairjax_format"] == 6


def test_arviz_reads_the_file(fitted, saved):
    with xr.open_datatree(saved) as tree:
        rhat = arviz_stats.rhat(tree)["alpha"].sel(leg="bike").item()
    assert rhat == pytest.approx(fitted.summary().loc["bike.alpha", "rhat"])


@pytest.mark.parametrize("version", [1, 2])
def test_every_format_still_opens(version):
    """These files were written once, by the release that introduced each format. Never regenerate them."""
    fit = fj.load(FORMATS / f"format_{version}.nc")
    expected = json.loads((FORMATS / f"format_{version}.json").read_text())
    assert fit.converged
    assert (fit.seed, fit.spec["rows"]) == (expected["seed"], expected["rows"])
    assert fit.observed("swim").weight.sum() == expected["rows"]["used"]
    np.testing.assert_allclose(fit.summary()["mean"], [row["mean"] for row in expected["parameters"].values()])
    medians = [row["median"] for row in expected["distances_km"].values()]
    np.testing.assert_allclose(fit.fair_distances(anchor={"run": "10km"})["median"], medians)


def test_a_failed_save_leaves_the_old_file(fitted, saved, monkeypatch):
    def full(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    before = saved.read_bytes()
    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(fj.InputError, match="No space left"):
        fitted.save(saved)
    assert saved.read_bytes() == before
    assert list(saved.parent.iterdir()) == [saved]


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"",
        lambda content: b"swim,bike,run\n",
        lambda content: content[: len(content) // 2],
        lambda content: content[:300_000] + b"damage" + content[300_006:],
        lambda content: bytes(xr.Dataset({"x": ("i", [1.0])}).to_netcdf(engine="h5netcdf")),
    ],
)
def test_a_damaged_or_foreign_file_is_refused(saved, damage):
    saved.write_bytes(damage(saved.read_bytes()))
    with pytest.raises(fj.InputError, match="not a fit saved by fairjax, or it is damaged"):
        fj.load(saved)


def test_a_later_format_asks_for_an_upgrade(saved):
    with h5py.File(saved, "r+") as file:
        file.attrs["fairjax_format"] = 99
    with pytest.raises(fj.InputError, match=r"format 99.*Upgrade"):
        fj.load(saved)
