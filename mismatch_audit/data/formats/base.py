"""What a format is: a way to see a dataset at a place, to read it, and to write one."""

import posixpath
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property, partial
from pathlib import Path

from mismatch_audit.data.formats.outgoing import Outgoing, split_stem
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.names import (
    UNSPLIT,
    class_key,
    in_reading_order,
    name_splits,
    shards_by_name,
    split_word,
)
from mismatch_audit.data.options import SplitOptions
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.data.tree import Folder
from mismatch_audit.data.write.moves import Moves
from mismatch_audit.data.write.records import EXTRA_FILE, read_manifest
from mismatch_audit.runtime.errors import AuditError

Parts = dict[str, Part]  # by split


@dataclass(frozen=True)
class Place:
    """Where the formats look."""

    source: Source  # the folder that the user named
    folder: Folder  # that, or one below it
    options: SplitOptions
    file: Path | None = None  # the one file in the folder that the user named
    named: bool = True  # False for a folder that was found below the one that the user named

    def files(self, *suffixes: str) -> list[Path]:
        if self.file is not None:
            return [self.file] if self.file.name.lower().endswith(suffixes) else []
        return self.folder.with_suffix(*suffixes)

    @property
    def folders(self) -> dict[str, Folder]:
        return self.folder.folders if self.file is None else {}

    @property
    def among_images(self) -> bool:
        """In a folder of image files, a container is what they came in, or something made from them."""
        return self.file is None and self.folder.holds_images

    @cached_property
    def _known_splits(self) -> set[str]:
        manifest = read_manifest(self.folder.path) or {}
        return set(map(class_key, [*map(str, self.options.compare or ()), *manifest.get("split_sizes", ())]))

    def knows_split(self, name: str) -> bool:
        """Whether `--compare`, or the manifest of a dataset that we wrote, says that there is such a split."""
        return self.options.split_by is None and class_key(name) in self._known_splits

    def is_split(self, name: str) -> bool:
        """Whether a name says that it is a split, or is known to be one."""
        return split_word(name) is not None or self.knows_split(name)


class Evidence(IntEnum):
    """Where several formats see a dataset, the strongest evidence wins."""

    SUFFIX = 0  # a file that holds no images, which the format can explain if nothing else is there
    ANY_IMAGES = 1
    NO_SPLITS = 2  # a file of images, or a list of them
    ONE_SPLIT = 3
    SPLITS_INSIDE = 4  # one file that names the splits within it
    SPLITS_NAMED = 5  # a file or folder for each
    OWN_FILES = 6  # files that only this format has
    OWN_CONFIG = 7  # and that say which other files give the splits


@dataclass(frozen=True)
class Found:
    layout: str  # for the user, such as "class folders"
    evidence: Evidence
    paths: Sequence[Path]
    read: Callable[[], Parts]


@dataclass(frozen=True)
class Beside:
    """A format's annotations, which lie beside image files whatever format found those and their splits.

    A file with an image's name follows that image, and a list's rows do, with no code of the format's.
    """

    title: str  # for the user
    annotate: Callable[[Inventory, Parts], Parts | None]  # None if the dataset has none of this format
    # Which of `stock.others` are this format's files, such as data.yaml.
    claim: Callable[[Inventory], list[str]] = lambda stock: []
    rewrite: Callable[[Moves, Path], None] | None = None  # writes the claimed files for the new splits


@dataclass(frozen=True)
class Format:
    """One with no `write` is written by `layout/` if its images are files, and otherwise converted."""

    name: str
    detect: Callable[[Place], list[Found]] = lambda place: []  # `Found.read` does the reading
    write: Callable[[Sequence[Outgoing], Path], None] | None = None
    beside: Beside | None = None
    # The cells of its files that name an image and find none, each with its file's path. A guess may have hidden those.
    unfound: Callable[[Source], Iterable[tuple[str, str]]] = lambda source: ()
    # For a file of its own that the user names: the dataset's folder, if the file's suffix or place would mislead.
    root_of: Callable[[Path], Path | None] = lambda file: None


def evidence_of(splits: int) -> Evidence:
    return Evidence.SPLITS_NAMED if splits > 1 else Evidence.ONE_SPLIT


def folders_agree(place: Place, split: str, images: Iterable[int]) -> bool:
    """Whether each image's folder says this split, as `images/val2017` says val. Then the folders give the rows."""
    folders = {posixpath.dirname(place.source.finder.paths[image]) for image in images}
    return place.options.layout is None and all(
        split_word(split) in map(split_word, folder.split("/")) for folder in folders
    )


def one_file_a_split(
    place: Place, files: Sequence[Path], layout: str, read: Callable[[Path], Part]
) -> list[Found]:
    """For formats such as train.npz and test.npz."""
    own = [file for file in files if place.file or file.name != EXTRA_FILE or not read_manifest(file.parent)]
    return _by_name(place, {split_stem(file): [file] for file in own}, layout, lambda paths: read(paths[0]))


def shards_a_split(
    place: Place, suffix: str, layout: str, read: Callable[[Sequence[Path]], Part]
) -> list[Found]:
    """For formats such as train-00000-of-00002.parquet, or train/0000.parquet."""
    by_stem = {file.name[: -len(suffix)].removesuffix(".snappy"): file for file in place.files(suffix)}
    shards = {name: [by_stem[stem] for stem in stems] for name, stems in shards_by_name(by_stem).items()}
    if not shards:
        inside = {
            name: files for name, folder in place.folders.items() if (files := folder.with_suffix(suffix))
        }
        return _by_name(place, inside, layout, read) if any(map(split_word, inside)) else []
    if not any(map(place.is_split, shards)):
        return _by_name(place, {UNSPLIT: place.files(suffix)}, layout, read)
    return _by_name(place, shards, layout, read)


def _by_name(
    place: Place, files: dict[str, list[Path]], layout: str, read: Callable[[Sequence[Path]], Part]
) -> list[Found]:
    def read_unsplit(paths: Sequence[Path]) -> Parts:
        return {UNSPLIT: read(paths)}

    sure = list(filter(place.is_split, files))
    if place.file is not None or not sure:
        if place.among_images:
            return []
        return [
            Found(layout, Evidence.NO_SPLITS, paths, partial(read_unsplit, paths)) for paths in files.values()
        ]

    def read_all() -> Parts:
        parts = {}
        names = {split: name for name, split in name_splits(files).items()}
        for split in in_reading_order(names):
            name = names[split]
            try:
                parts[split] = read(files[name])
            except AuditError:
                if name in sure:  # another file beside the splits is one only if it holds images
                    raise
        return parts

    return [Found(layout, evidence_of(len(sure)), [files[name][0] for name in sure], read_all)]
