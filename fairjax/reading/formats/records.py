"""JSON records, in one document or one to a line, to a table of cells."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from fairjax.errors import InputError
from fairjax.reading import limits
from fairjax.reading.cells import vocabulary
from fairjax.reading.formats import sheets, text
from fairjax.reading.formats.header import Header


def read(path: Path, header: Header, encoding: str | None, wanted: str | None) -> pd.DataFrame:
    """Return a row for each record of the one list whose keys make such a header. Lists are named by their keys."""
    content = text.read(path, encoding)
    with text.opening(path, "JSON"):
        lines = {".jsonl", ".ndjson"}.intersection(map(str.lower, path.suffixes))
        document = [json.loads(line) for line in content.split("\n") if line.strip()] if lines else json.loads(content)
        lists = {name: _rows(records, path) for name, records in _lists(document, "")}
    if not lists:
        raise InputError(f'{path} has no list of records, such as [{{"name": "Ann", "swim": "25:10"}}].')
    table = sheets.choose(path, lists, header._replace(numbered=()), wanted)[1]
    return table.set_axis(table.index - 1)


def _lists(value: Any, name: str) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    """Return each outermost list of records, under the keys that lead to it."""
    if isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
        yield name or "records", value
    elif isinstance(value, dict):
        for key, item in value.items():
            yield from _lists(item, f"{name}.{key}".removeprefix("."))


def _rows(records: list[dict[str, Any]], path: Path) -> sheets.Rows:
    """Return the keys of all records, and then each record's values under them."""
    flat = [dict(_cells(record, "")) for record in records]
    keys = list(dict.fromkeys(key for record in flat for key in record))
    limits.require_shape(path, len(flat), len(keys))
    return [keys, *([record.get(key, "") for key in keys] for record in flat)]


def _cells(value: Any, name: str) -> Iterator[tuple[str, str]]:
    """Return the values inside a record, each under the keys that lead to it. A key such as `splits` adds nothing."""
    if isinstance(value, list) and all(isinstance(item, dict) and item for item in value):
        # Each of a list of splits is named by its label, or else by its first value.
        labels = [next((key for key in item if _names_a_split(key)), next(iter(item))) for item in value]
        value = {
            str(item[label]): {key: inner for key, inner in item.items() if key != label}
            for item, label in zip(value, labels, strict=True)
        }
    if isinstance(value, dict):
        prefix = "" if vocabulary.plain(name) in vocabulary.GROUPS else name
        for key, item in value.items():
            yield from _cells(item, f"{prefix} {key}".strip())
    else:
        yield name, "" if value is None else str(value).strip()


def _names_a_split(key: str) -> bool:
    return vocabulary.heading(key) in vocabulary.SPLIT_NAMES | {"name", "label"}
