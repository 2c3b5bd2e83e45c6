"""The source's files that are in no new split. Each is carried unchanged or only named, and left_out.csv says which."""

import posixpath
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

import numpy as np

from mismatch_audit.data.formats.yolo_write import rewritten_class_lists
from mismatch_audit.data.images.decode import is_image_name
from mismatch_audit.data.layout.finder import stem_of
from mismatch_audit.data.layout.homes import WHOLE
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.table.assign import Assignment
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.tree import NO_SPLIT_FOLDER
from mismatch_audit.data.write.leftovers import sort_leftovers
from mismatch_audit.data.write.moves import image_numbers, new_homes
from mismatch_audit.data.write.records import record_files
from mismatch_audit.runtime.errors import listing
from mismatch_audit.runtime.words import counted

_ON_PURPOSE, _EXCLUDED = "left out of the new splits", "excluded"


@dataclass
class Outside:
    carried: dict[str, str] = field(default_factory=dict)  # by path in the source: the new one
    # By path, or by row where images are no files. A readme or the like that keeps its place needs none.
    reasons: dict[str, str] = field(default_factory=dict)

    def columns(self, carried: Mapping[str, str]) -> dict[str, list[str]]:
        return {
            "file": list(self.reasons),
            "reason": list(self.reasons.values()),
            "carried_as": [carried.get(path, "") for path in self.reasons],
        }

    def notes(self, listed_in: str) -> list[str]:
        """The command itself says what it left out on purpose."""
        carried = [self.carried[path] for path in self.reasons if path in self.carried]
        left = [
            path
            for path, why in self.reasons.items()
            if path not in self.carried and not why.startswith((_ON_PURPOSE, _EXCLUDED))
        ]
        sentences = []
        if carried:
            sentences.append(
                f"Carried {counted(len(carried), 'file')} outside every split, such as {carried[0]}."
            )
        if left:
            sentences.append(f"Did not copy {listing(left, 2)}.")
        return [" ".join([*sentences, f"{listed_in} says why."])] if sentences else []


def plan_outside(dataset: Dataset, assignment: Assignment, *, in_place: bool) -> Outside:
    """`in_place` says that the result has the source's format, so that other files may keep their paths."""
    outside, stock = Outside(), dataset.origin.inventory
    dropped = np.setdiff1d(np.arange(len(dataset)), np.concatenate(list(assignment.rows.values())))
    reasons = {
        row: ": ".join(filter(None, [_ON_PURPOSE, assignment.why_left_out.get(row)]))
        for row in dropped.tolist()
    }
    if stock is None or len(stock.images) != dataset.origin.starts[-1]:
        unreadable = np.setdiff1d(np.arange(dataset.origin.starts[-1]), dataset.stored_rows)
        outside.reasons |= {f"row {dataset.stored_rows[row]}": reason for row, reason in reasons.items()}
        outside.reasons |= {f"row {row}": "unreadable" for row in unreadable.tolist()}
    else:
        _plan_images(outside, stock, image_numbers(dataset, stock), reasons)
    if stock is None:
        return outside

    carried, left = sort_leftovers(stock)
    is_orphan, may_stay = _orphan_test(stock), _place_test(dataset, assignment, stock, in_place)
    rewritten = rewritten_class_lists(stock)
    outside.carried |= {path: path for path in stock.documents}
    for path in (path for path in carried if path not in rewritten):
        orphan = is_orphan(path)
        outside.carried[path] = path if may_stay(path) and not orphan else _set_aside(path)
        if orphan or outside.carried[path].startswith(NO_SPLIT_FOLDER) or is_image_name(path):
            outside.reasons[path] = "belongs to no image" if orphan else "in no split of the source"
    outside.reasons |= left | dict.fromkeys(_unknown_to(stock), "not read as a part of the dataset")
    outside.reasons |= dict.fromkeys(stock.excluded, _EXCLUDED)
    return outside


def _set_aside(path: str) -> str:
    return path if path.startswith(f"{NO_SPLIT_FOLDER}/") else f"{NO_SPLIT_FOLDER}/{path}"


def _plan_images(outside: Outside, stock: Inventory, numbers: list[int], dropped: Mapping[int, str]) -> None:
    """`numbers` holds each row's image. One that has no row could not be read, and is carried."""

    def files_of(image: int) -> list[str]:
        return [stock.images[image], *stock.side_files.get(image, ())]

    unreadable = sorted(set(range(len(stock.images))).difference(numbers))
    if not dropped and not unreadable:
        return
    written = {path for row, image in enumerate(numbers) if row not in dropped for path in files_of(image)}
    for row in sorted(dropped):
        outside.reasons |= {path: dropped[row] for path in files_of(numbers[row]) if path not in written}
    for path in (path for image in unreadable for path in files_of(image) if stock.file(path).exists()):
        outside.carried[path], outside.reasons[path] = _set_aside(path), "its image is unreadable"


def _orphan_test(stock: Inventory) -> Callable[[str], bool]:
    """Whether a file is the label or mask of an image that is gone. In its place, another image could inherit it."""

    def kind(path: str) -> tuple[str, str]:
        return posixpath.dirname(path), posixpath.splitext(path)[1].lower()

    if not stock.others or not stock.side_files:
        return lambda path: False
    kinds = {kind(path) for paths in stock.side_files.values() for path in paths}
    suffixes = {suffix for _, suffix in kinds}
    unread = {stem_of(path) for path in stock.others if stock.is_plain_image(path)}

    def is_orphan(path: str) -> bool:
        if stock.is_plain_image(path) or path.startswith(NO_SPLIT_FOLDER):
            return False
        if kind(path) in kinds and stem_of(path) not in unread:
            return True
        return (
            "/" in path
            and kind(path)[1] in suffixes
            and stem_of(path) not in unread
            and (stock.finder.has_name(stem_of(path)))
        )

    return is_orphan


def _place_test(
    dataset: Dataset, assignment: Assignment, stock: Inventory, in_place: bool
) -> Callable[[str], bool]:
    """Whether a file can keep its path without becoming a part of a split."""
    if not in_place or not stock.others:
        return lambda path: False
    if not stock.images:  # arrays or tables, beside which images could be taken for the dataset
        return lambda path: not is_image_name(path)
    homes = new_homes(dataset, assignment.rows, stock)
    if WHOLE in homes:
        return lambda path: "/" not in path and not is_image_name(path)
    given_apart = filter(None, stock.sources)  # each becomes the folder of a split
    folders = (*given_apart, *(folder for home in homes.values() for folder in home.folders))
    inside = {stem_of(path) for path in stock.others if is_image_name(path) and path.startswith(folders)}
    return lambda path: stem_of(path) not in inside


def _unknown_to(stock: Inventory) -> list[str]:
    """The source's files that no step of the writing answers for, such as one that --groups named."""
    known = {*stock.images, *stock.others, *stock.documents, *(found.path for found in stock.lists)}
    known.update(path for paths in (*stock.side_files.values(), *stock.claimed.values()) for path in paths)
    read = {file for part in stock.parts.values() for file in (*part.files, *part.also_read)}
    unknown = []
    for prefix, source in stock.sources.items():
        own = [
            path
            for path in source.paths
            if prefix + path not in known and source.folder.path / path not in read
        ]
        ours = record_files(source.folder.path, own)
        unknown += [prefix + path for path in own if path not in ours]
    return unknown
