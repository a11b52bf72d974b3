"""A study's output folder, from which a run that was killed goes on."""

import dataclasses
import hashlib
import json
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from fairjax import devices
from fairjax.batch.fitting import Fitter
from fairjax.errors import InputError
from fairjax.files import PathLike, replacing
from fairjax.inference import Fit
from fairjax.inference.cache import versions
from fairjax.reading.writing import write_csv
from fairjax.triathlon.hierarchical import settings

RESULTS, _RECORD = "results.csv", "study.json"


class Folder:
    """`study.json` says what is being run, and `parts-HASH` holds each finished block. Every file appears whole."""

    def __init__(self, path: PathLike, fitter: Fitter) -> None:
        self.path, record = Path(path).expanduser(), _record(fitter)
        self._parts = self.path / f"parts-{hashlib.sha256(record.encode()).hexdigest()[:12]}"
        try:
            if (self.path / _RECORD).exists() or (self.path / RESULTS).exists():
                self._require_same(json.loads(record))
            self._parts.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot use the folder {path}: {error.strerror}.") from None
        with replacing(self.path / _RECORD) as scratch:
            scratch.write_text(record, encoding="utf-8")

    def _require_same(self, record: dict[str, Any]) -> None:
        try:
            before = dict(json.loads((self.path / _RECORD).read_text(encoding="utf-8")))
        except (FileNotFoundError, TypeError, ValueError):
            raise InputError(f"{self.path} has a {RESULTS} or {_RECORD} of its own. Choose another folder.") from None
        if changed := [name for name in record if before.get(name) != record[name]]:
            raise InputError(
                f"{self.path} holds another study: it differs in {', '.join(changed)}. Choose another folder, or "
                "delete that one."
            )

    def load(self, block: int) -> pd.DataFrame | None:
        """A finished block's rows. One that is missing or damaged is fitted again."""
        try:
            return pd.read_parquet(self._parts / f"{block}.parquet", page_checksum_verification=True)
        except (OSError, ValueError):
            return None

    def store(self, block: int, rows: pd.DataFrame) -> None:
        """Keep a finished block."""
        with replacing(self._parts / f"{block}.parquet") as scratch:
            rows.to_parquet(scratch, write_page_checksum=True)

    def finish(self, table: pd.DataFrame) -> None:
        """Write the whole table."""
        write_csv(table, self.path / RESULTS)


def _record(fitter: Fitter) -> str:
    """All that decides the results. A simulating function is known by its first data set in each cell."""
    study = fitter.study
    record = {field.name: getattr(study, field.name) for field in dataclasses.fields(study)}
    first = (
        [fitter.planner.replicate(job) for job in fitter.jobs if not job.replicate] if callable(study.data) else None
    )
    record |= {"data": first or [fitter.labels, fitter.sets], "grid": [[*cell.items()] for cell in fitter.cells]}
    if study.model:
        record["question"] = None
        record["model"] = [fitter.planner.target(0, cell).fingerprint for cell in range(len(fitter.cells))]
    record |= {"versions": versions(), "device": devices.default_device().platform}
    return json.dumps(record, indent=1, sort_keys=True, default=_digest)


def _digest(value: Any) -> Any:
    if isinstance(value, pd.DataFrame):
        rows = pd.util.hash_pandas_object(value, index=False).to_numpy().tobytes()
        return hashlib.sha256(repr(list(value.columns)).encode() + rows).hexdigest()
    if isinstance(value, Fit):
        return hashlib.sha256(np.stack(list(value.draws.values())).tobytes()).hexdigest()
    if hasattr(value, "__array__"):
        array = np.asarray(value)
        return array.tolist() if array.size < 100 else hashlib.sha256(repr(array.tolist()).encode()).hexdigest()
    return settings.growth(value).fingerprint if callable(value) else str(value)
