"""A result's lists, such as its pairs or classes, as DataFrames."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import pandas as pd

from mismatch_audit.runtime.errors import AuditError, listing

_SECTIONS = ("fid", "explain", "leaks")  # of a report
_CONTEXT = ("samples", "model", "dataset", "reference", "query")
_PICTURES = {"thumbnail", "picture"}


def frame_of(results: Sequence[Mapping[str, Any]], name: str) -> pd.DataFrame:
    """One row for each item of the lists of that name, after the keys that say which result it belongs to."""
    entries = [entry for result in results for entry in _entries(result)]
    lists = {key for entry in entries for key, value in entry.items() if _is_table(value) and key != "others"}
    if name not in lists:
        raise AuditError(
            f"This result has no table '{name}'. It has: {listing(sorted(lists), 30) or 'none'}."
        )
    rows = [
        {key: entry[key] for key in _CONTEXT if isinstance(entry.get(key), str)} | _cells(item)
        for entry in entries
        if _is_table(entry.get(name))
        for item in entry[name]
    ]
    return pd.json_normalize(rows)


def _entries(result: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    sections = [result[key] for key in _SECTIONS if isinstance(result.get(key), Mapping)]
    for entry in (result, *sections, *result.get("details", {}).values()):
        yield entry
        yield from entry.get("others", [])


def _is_table(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(item, Mapping) for item in value)


def _cells(item: Mapping[str, Any]) -> dict[str, Any]:
    """Without pictures and inner tables. The main pair's `test_` and `train_` keys are named as other pairs' are."""
    roles = {"test": "query", "train": "reference"} if "test_index" in item else {}
    found = {}
    for key, value in item.items():
        if key in _PICTURES or (value and _is_table(value)):
            continue
        side, _, rest = key.partition("_")
        name = f"{roles[side]}_{rest}" if side in roles else key
        found[name] = _cells(value) if isinstance(value, Mapping) else value
    return found
