"""Published data sets, from the folder in `FAIRJAX_DATA` or else downloaded once and checked by their hash."""

import hashlib
import os
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pooch

from fairjax.errors import InputError, require_choice
from fairjax.files import cache_folder
from fairjax.reading import read_results


class Remote(NamedTuple):
    """Where a file was published, and its SHA-256."""

    url: str
    sha256: str


_VAPORFLY = "https://raw.githubusercontent.com/joeguinness/vaporfly/55dc5bce9134c08091d1c468dea39f5f3c5ad4c3"
FILES = {
    "vaporfly/men_sampled_shoe.csv": Remote(
        f"{_VAPORFLY}/men_sampled_shoe.csv", "9b4897f126ddde8e111a902ad9c4abf69a3c30d40dab751b45f258a513ca6b09"
    ),
    "vaporfly/women_sampled_shoe.csv": Remote(
        f"{_VAPORFLY}/women_sampled_shoe.csv", "8e644398f641dd0ca3fb3db3cffa291d0a94c6e27d2a4ebca7b218a3cc430e0a"
    ),
}
_BOSTON = "https://raw.githubusercontent.com/lilykoff/marathon_analysis/95401c66d973a3698bed8e051b927ea138dd7d42"
BOSTON_YEARS = {
    2011: "2f01e6041b3840c1c20ded418e61c93cace9393d608712ca8e93e91f262c48f7",
    2013: "518faa838d95201e29bca23cd75afce3629a87993bf702b4159fbaf765eb9892",
    2015: "41f4a634091fa1bd31613b0efaebbcf496885ed395f6920b0ab761425f59d8eb",
    2017: "081a6144eefeead9decea45af2985612f40049a6773e5016512544052c7dfb2e",
    2018: "bfd2df87c70992d916e2d6b822fffb32d4a8fc1f1d467fd8a8f073716e80aa03",
    2019: "e0f839178bc2845674e50276e86f3083f271a6c7dd99df58e46876bfbbaea11e",
}
FILES |= {
    f"boston/marathon_results_{year}.csv": Remote(f"{_BOSTON}/marathon_results_{year}.csv", sha256)
    for year, sha256 in BOSTON_YEARS.items()
}
# The one shoe in the women's file that was corrected after the re-analysis: line 89.
_CORRECTED_ROW = 87


def fetch(name: str) -> Path:
    """Return the local path of a published file, which is downloaded if need be and checked against its hash.

    Args:
        name: One of the keys of `fairjax.datasets.FILES`, such as `vaporfly/men_sampled_shoe.csv`.
    """
    require_choice("name", name, FILES)
    url, sha256 = FILES[name]
    if (folder := os.environ.get("FAIRJAX_DATA")) and (local := Path(folder).expanduser() / name).is_file():
        if hashlib.sha256(local.read_bytes()).hexdigest() != sha256:
            raise InputError(f"{local} is not the published file: its SHA-256 differs. Replace it with {url}.")
        return local
    cached = cache_folder() / "data" / name
    try:
        return Path(pooch.retrieve(url, f"sha256:{sha256}", cached.name, cached.parent))
    except (OSError, ValueError) as error:
        cause = "what came is not the published file" if type(error) is ValueError else type(error).__name__
        raise InputError(
            f"Cannot download {name} ({cause}). Get {url} and save it as {cached}, "
            f"or as {name} in the folder named by FAIRJAX_DATA."
        ) from error


def vaporfly(sex: str, *, corrected: bool = True) -> pd.DataFrame:
    """Return the marathon results of the Vaporfly study, with the shoes identified by Guinness et al. (2020).

    Args:
        sex: `men` or `women`.
        corrected: Whether to keep the authors' later correction of one woman's shoe. The figures of the re-analysis,
            whose models are `m1` to `m5`, predate it.
    """
    require_choice("sex", sex, ("men", "women"))
    path = fetch(f"vaporfly/{sex}_sampled_shoe.csv")
    frame = pd.read_csv(path, dtype={"vaporfly": "boolean"})
    if sex == "women" and not corrected:
        frame.loc[_CORRECTED_ROW, "vaporfly"] = False
    frame.attrs["source"] = path.name
    return frame


def boston(year: int) -> pd.DataFrame:
    """Return a row for each finisher of a Boston Marathon, with their sex, age and elapsed seconds at each mat.

    A tidy copy at `splits/boston_YEAR.csv.gz` under `FAIRJAX_DATA` is used if it is there.

    Args:
        year: 2011, 2013, 2015, 2017, 2018 or 2019.
    """
    require_choice("year", str(year), list(map(str, BOSTON_YEARS)))
    tidy = Path(os.environ.get("FAIRJAX_DATA", "")).expanduser() / "splits" / f"boston_{year}.csv.gz"
    path = tidy if os.environ.get("FAIRJAX_DATA") and tidy.is_file() else fetch(f"boston/marathon_results_{year}.csv")
    frame = read_results(path, distance="42.195km").filter(regex=r"^(sex|age|[\d.]+km)$")
    frame.attrs["source"] = path.name
    return frame
