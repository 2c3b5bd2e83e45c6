"""Which files in a folder we wrote. `-o` replaces only those, and reading a dataset ignores them.

A result, a page and an npz say themselves that they are ours. Tables and figures cannot, so a hidden record in the
folder holds their hashes: one that the user has edited or replaced since is the user's.
"""

import hashlib
import json
import re
import zipfile
from collections.abc import Collection, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

from mismatch_audit.runtime.errors import check_format, reading
from mismatch_audit.runtime.files import atomic, file_hash

RECORD_FILE = ".mismatch-audit.json"
RECORD_FORMAT = 1
NOT_COPIES_FORMAT = 1  # of the list that the page saves
RESULT_FILE, PAGE_FILE = "result.json", "report.html"

_ARRAYS = re.compile(r"(splits(_\w+)?|per_image_bpd|predictions|indices)(\.audit\d*)?\.npz")
# Release 0.1.0 kept no record. These are the names that it wrote, and how its CSV files of each name begin.
_RELEASED = {
    "labels": "class,train,test",
    "classes": "class,distance",
    "class_properties": "class,property",
    "table|geometry": ",",
    "fid": "dataset,split,size",
    "properties|traces": "property,effect",
    "copies": "copies,images",
    "pairs": "test,train",
    "leaks": "test_index,",
    r"duplicates_(train|test)|label_check_\w+": "index,",
    r"against_\d+": "split,other_split",
    "(bpd|classifier)(_curves)?|accuracies|gaps|gap_intervals": "model,",
    "trends": "gap,mean",
    "fits": "test set,slope",
    "simulation|closed_form": "q,",
    r"most_(test|train)_like|samples_[\w-]+": "",
}


class OurFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def __contains__(self, name: str) -> bool:
        file = self.folder / name
        if name == RESULT_FILE:
            return _begins(file, rb'\{\s*"format": \d+,\s*"command": "\w+",\s*"provenance"')
        if name == PAGE_FILE:
            # Pages up to 0.2.0 are known by their heading.
            mark = rb'(<meta name="generator" content="|<h1>audit \w+ <small>)mismatch-audit '
            return _begins(file, rb"(?s)<!doctype html>.*" + mark)
        if _ARRAYS.fullmatch(name):
            return _has_format_key(file)
        return name in self.hashes and file.is_file() and file_hash(file) in self.hashes[name]

    @cached_property
    def _stored(self) -> dict[str, Any] | None:
        record = self.folder / RECORD_FILE
        if not record.is_file():
            return None
        with reading(record, "Delete it"):
            stored = json.loads(record.read_text(encoding="utf-8"))
            check_format(record, stored["format"], RECORD_FORMAT)
            return {"files": dict(stored["files"]), "commands": dict(stored.get("commands", {}))}

    @cached_property
    def hashes(self) -> dict[str, list[str]]:
        if self._stored is not None:
            return self._stored["files"]
        if RESULT_FILE not in self:
            return {}
        return {file.name: [file_hash(file)] for file in self.folder.iterdir() if _as_released(file)}

    @cached_property
    def commands(self) -> dict[str, str]:
        """By file: the command that wrote it last."""
        return {} if self._stored is None else self._stored["commands"]

    def record(self, contents: Mapping[str, bytes], command: str) -> None:
        """Record files that are about to be written. Their present hashes stay too, in case the run is killed."""
        for name, content in contents.items():
            present = [file_hash(self.folder / name)] if name in self else []
            self.hashes[name] = list(dict.fromkeys([hashlib.sha256(content).hexdigest(), *present]))
            self.commands[name] = command
        record = {"format": RECORD_FORMAT, "files": self.hashes, "commands": self.commands}
        with atomic(self.folder / RECORD_FILE) as file:
            file.write_text(json.dumps(record, indent=1), "utf-8")

    def remove_others(self, command: str, kept: Collection[str]) -> None:
        """Delete the unedited files that this command wrote earlier and no longer does."""
        stale = [name for name, writer in self.commands.items() if writer == command and name not in kept]
        for name in stale:
            if name == Path(name).name and name in self.hashes and name in self:
                (self.folder / name).unlink()
            self.hashes.pop(name, None)
            del self.commands[name]
        if stale:
            self.record({}, command)


def _begins(file: Path, pattern: bytes) -> bool:
    if not file.is_file():
        return False
    with file.open("rb") as stream:
        return re.match(pattern, stream.read(2**15)) is not None


def _has_format_key(file: Path) -> bool:
    if not zipfile.is_zipfile(file):
        return False
    with zipfile.ZipFile(file) as archive:
        return archive.namelist()[:1] == ["format.npy"]


def _as_released(file: Path) -> bool:
    """Whether it has the name and the first bytes of a file that release 0.1.0 wrote."""
    opening = next((text for names, text in _RELEASED.items() if re.fullmatch(names, file.stem)), None)
    if opening is None:
        return False
    signatures = {
        ".csv": re.escape(opening.encode()),
        ".md": rb"\| .*\n\| ---",
        ".tex": rb"\\begin\{tabular\}\{[lr]+\}\n\\toprule",
        ".png": rb"(?s).{0,200}Matplotlib",
        ".pdf": rb"%PDF",
    }
    return file.suffix in signatures and _begins(file, signatures[file.suffix])
