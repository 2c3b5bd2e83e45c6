"""The files that we put beside a dataset that we write."""

import json
import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.runtime.errors import check_format

MANIFEST_FILE = "manifest.json"
MANIFEST_FORMAT = 1
# Its assignment.csv has rows with no split. A manifest takes this format only then, so earlier releases open the rest.
LEFT_OUT_FORMAT = 2
FILES_FILE = "files.csv"
ASSIGNMENT_FILE = "assignment.csv"
LEFT_OUT_FILE = "left_out.csv"
LOADING_FILE = "LOADING.md"
EXTRA_FILE = "extra.npz"
# For our index files, where readers would take them for data at the top. Hugging Face skips such a name.
INDEX_FOLDER = "__indices__"
_OURS = re.compile(r"manifest\.json|files\.csv|assignment\.csv|extra\.npz|[^/]+_index\.npy|__indices__/[^/]+")


def index_file(split: str) -> str:
    return f"{split}_index.npy"


def our_manifest(dataset: Dataset) -> dict[str, Any]:
    """Empty unless we wrote the dataset, and it is still as we wrote it."""
    if not dataset.origin.paths or dataset.origin.alterations:
        return {}
    path = Path(dataset.name).expanduser()
    return read_manifest(path.parent if path.is_file() else path) or {}


def read_manifest(folder: Path) -> dict[str, Any] | None:
    """None if there is no manifest.json, or it is somebody else's."""
    file = folder / MANIFEST_FILE
    try:
        stored = json.loads(file.read_bytes()) if file.is_file() else None
    except (ValueError, PermissionError):
        return None
    if not isinstance(stored, dict) or not {"format", "stored_as", "source"} <= stored.keys():
        return None
    check_format(file, stored["format"], LEFT_OUT_FORMAT)
    return stored


def record_files(folder: Path, paths: Sequence[str]) -> set[str]:
    """Those of these paths below the folder that are our records of a dataset."""
    homes = [path.removesuffix(MANIFEST_FILE) for path in paths if path.rpartition("/")[2] == MANIFEST_FILE]
    found = set()
    for home in homes:
        if (stored := read_manifest(folder / home)) is None:
            continue
        names = {path.removeprefix(home) for path in paths if path.startswith(home)}
        ours = set(filter(_OURS.fullmatch, names))
        if f"{INDEX_FOLDER}/{FILES_FILE}" in ours:  # the one at the top is then the user's
            ours.discard(FILES_FILE)
        if "written" in stored:  # release 0.1.0 wrote no guide
            ours |= names & {LOADING_FILE}
        if "left_out" in stored:
            ours |= names & {stored["left_out"]["file"]}
        found |= {home + name for name in ours}
    return found
