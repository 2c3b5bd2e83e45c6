"""Lists that give image files their splits: one with a split column, or one for each split, as train.csv is.

They may be CSV, text, JSON Lines or parquet. Their other columns are read with those of any other list.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats import folders, pixel_csv
from mismatch_audit.data.formats.base import Evidence, Format, Found, Parts, Place, folders_agree
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout import sheets
from mismatch_audit.data.layout.lists import ImageList, is_main_list, is_submission
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.names import UNSPLIT, name_splits, names_union, split_word, without_shard
from mismatch_audit.data.table.columns import splits_of
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.data.write.records import ASSIGNMENT_FILE, read_manifest
from mismatch_audit.runtime.errors import AuditError, forgiving

Lists = Mapping[str, Sequence[ImageList]]  # by split


def detect(place: Place) -> list[Found]:
    files = place.files(*sheets.SUFFIXES)
    if read_manifest(place.folder.path):  # our list of where the source's images went
        files = [file for file in files if file.name != ASSIGNMENT_FILE]
    if place.file is not None:
        lists = (
            _image_list(place, file) for file in files if not pixel_csv.holds_pixels(file, place.options)
        )
        return [_one_list(place, found, Evidence.NO_SPLITS) for found in lists if found]
    files = [file for file in files if not place.source.is_side_file(file)]
    by_suffix = defaultdict(list)
    for file in files:
        by_suffix[file.suffix.lower()].append(file)
    named = max((one_list_a_split(place, each) for each in by_suffix.values()), key=len, default={})
    if named:
        return _found_by_names(place, named)
    tables = (
        _image_list(place, file) for file in files if file.suffix.lower() not in (".txt", ".lst", ".list")
    )
    with_splits = [found for found in tables if found and found.split_column is not None]
    return [_one_list(place, found, Evidence.SPLITS_INSIDE) for found in with_splits]


def _one_list(place: Place, found: ImageList, evidence: Evidence) -> Found:
    return Found(
        "a list of images", evidence, [found.sheet.file], partial(read_lists, place, {UNSPLIT: [found]})
    )


def _image_list(place: Place, file: Path) -> ImageList | None:
    """A file that cannot be read is named later, unless it is the one that the user gave."""
    with forgiving(place.file is None):
        return place.source.image_list(file)
    return None


def one_list_a_split(place: Place, files: Sequence[Path]) -> Lists:
    """The lists that are splits, among files with one suffix.

    `test_ood.csv` is one if no other split has its images. So `train_boxes.csv` beside `train.csv` is none.
    """
    lists = defaultdict(list)
    for file in files:
        stem = without_shard(file.stem) if file.suffix == ".parquet" else file.stem
        relevant = place.is_split(stem) or names_union(stem) or is_submission(stem)
        if relevant and (found := _image_list(place, file)):
            lists[stem].append(found)
    names = name_splits([stem for stem in lists if not is_submission(stem)])
    splits = {split: lists[stem] for stem, split in names.items() if split == split_word(split)}
    if not splits:
        return {}
    if "test" not in splits and (submission := next(filter(is_submission, lists), None)):
        names[submission] = "test"
    for stem, split in names.items():
        if split in splits or names_union(split):
            continue
        if all(images_of(lists[stem]).isdisjoint(images_of(own)) for own in splits.values()):
            splits[split] = lists[stem]
    return splits


def images_of(lists: Sequence[ImageList]) -> set[int]:
    return {image for found in lists for image in found.rows_of}


def _found_by_names(place: Place, named: Lists) -> list[Found]:
    """Where folders say the same as the lists, the folders give the rows, and the lists only describe them."""

    def in_own_folder(split: str, lists: Sequence[ImageList]) -> bool:
        one_split = all(
            found.split_column is None or len(set(found.sheet.text(found.split_column))) == 1
            for found in lists
        )
        return one_split and folders_agree(place, split, images_of(lists))

    if all(in_own_folder(*each) for each in named.items()):
        return []
    files = [lists[0].sheet.file for lists in named.values()]
    several = len(named) > 1 or any(found.split_column is not None for found in named.get("train", ()))
    evidence = Evidence.OWN_FILES if several else Evidence.ONE_SPLIT
    return [
        Found("a list for each split", evidence, files, partial(_read_with_unlisted_folders, place, named))
    ]


def _read_with_unlisted_folders(place: Place, named: Lists) -> Parts:
    """A folder `test` that no list speaks of is a split all the same."""
    parts = read_lists(place, named)
    listed = {place.source.finder.paths[image] for lists in named.values() for image in images_of(lists)}
    for split, folder in folders.split_folders(place).items():
        if split not in parts and listed.isdisjoint(folder.images(f"{place.source.relative(folder.path)}/")):
            parts[split] = folders.part_of(folder, place.options)
    return parts


def read_lists(place: Place, lists: Lists, format: str = "csv") -> Parts:
    """An image with several rows, one for each box or caption, is one image."""
    images: dict[str, dict[str, None]] = defaultdict(dict)
    files: dict[str, dict[Path, None]] = defaultdict(dict)
    for split, found in ((split, found) for split, own in lists.items() for found in own):
        for row, name in enumerate(_splits_by_row(found, split)):
            if fault := found.fault(row):
                raise AuditError(f"{fault}.\nEach row must name one image below {place.source.folder.path}.")
            images[name].update((found.finder.paths[image], None) for image in found.candidates[row][:1])
            files[name][found.sheet.file] = None
    root = place.source.folder.path
    return {
        split: Part(FileImages(root, list(paths)), format, tuple(files[split]))
        for split, paths in images.items()
    }


def _splits_by_row(found: ImageList, split: str) -> list[str]:
    """A list of train may divide it further. In a list of test, a column such as Kaggle's Usage does not."""
    if found.split_column is None or split not in (UNSPLIT, "train"):
        return [split] * len(found.cells)
    cells = np.array(found.sheet.text(found.split_column))
    if "" in cells:
        raise AuditError(f"{found.sheet.at(int(np.argmax(cells == '')))}, has no split.")
    numbers, names = splits_of(cells)
    if split == "train" and "train" not in names:
        return [split] * len(cells)
    return [names[number] for number in numbers]


def _unfound(source: Source) -> Iterator[tuple[str, str]]:
    """Of the lists with a name such as train.csv or labels.csv. Another may be of all files, masks too."""
    for path in source.paths:
        if (
            path.lower().endswith(sheets.SUFFIXES)
            and not source.is_side_file(Path(path))
            and is_main_list(path)
        ):
            with suppress(AuditError):
                if found := source.image_list(source.folder.path / path):
                    yield from (
                        (cell, path) for row, cell in enumerate(found.cells) if not found.candidates[row]
                    )


FORMAT = Format("csv", detect, unfound=_unfound)
