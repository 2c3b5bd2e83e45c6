"""`audit datasets`: the named datasets, and downloads for a node with no network."""

from collections.abc import Sequence
from typing import TypedDict

from mismatch_audit.core.blocks import Block, Cell, Table, Text
from mismatch_audit.core.keys import NoSummary
from mismatch_audit.core.result import Result, provenance
from mismatch_audit.data.named import NAMED, is_downloaded, named_files
from mismatch_audit.runtime.errors import check_choice
from mismatch_audit.runtime.options import Options
from mismatch_audit.runtime.progress import say


class NamedEntry(TypedDict):
    dataset: str
    n_train: int
    n_test: int
    downloaded: bool
    about: str
    urls: list[str]


def list_datasets(download: Sequence[str]) -> Result[NamedEntry, NoSummary]:
    if download:
        _download([name.lower() for name in download])
    results: list[NamedEntry] = [
        {
            "dataset": name,
            "n_train": entry.sizes[0],
            "n_test": entry.sizes[1],
            "downloaded": is_downloaded(name),
            "about": entry.about,
            "urls": [remote.url for remote in entry.remotes],
        }
        for name, entry in NAMED.items()
    ]
    return Result("datasets", provenance(Options(), download=download), results, {})


def _download(names: list[str]) -> None:
    from mismatch_audit.measure.extractors import CHOICES, build_extractor, is_of_a_library

    for name in names:
        if not is_of_a_library(name):
            check_choice("--download", name, [*NAMED, *CHOICES])
    for name in names:
        if name in NAMED:
            named_files(name)
        else:
            build_extractor(name)
        say(f"{name} is ready for use offline.")


def blocks(result: Result[NamedEntry, NoSummary]) -> list[Block]:
    rows: list[list[Cell]] = [
        [r["dataset"], r["n_train"] or None, r["n_test"], r["downloaded"], r["about"]] for r in result.results
    ]
    return [
        Table("datasets", "Named datasets", ["name", "train", "test", "here", "about"], rows),
        Text("Each is downloaded on first use. A path serves wherever a name does.", "note"),
    ]
