"""A sheet whose rows name images: which column does, and which image each row is about."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mismatch_audit.data.ids import id_key
from mismatch_audit.data.images.decode import is_image_name
from mismatch_audit.data.layout.finder import Finder, stem_of
from mismatch_audit.data.layout.sheets import PROBED_ROWS, Sheet, cell_text
from mismatch_audit.data.names import names_masks, qualifier, split_word, words
from mismatch_audit.data.spreadsheet import SPLIT_HEADINGS, column_key
from mismatch_audit.runtime.errors import AuditError, listing

_LIST_WORDS = {"label", "labels", "annotation", "annotations", "metadata", "list"}
_FILE_WORDS = {"file", "filename", "filepath", "filepaths", "fname", "path", "image", "img", "imageid"}


@dataclass(frozen=True)
class ImageList:
    path: str  # in the dataset
    sheet: Sheet
    column: int  # that names the images
    finder: Finder

    @cached_property
    def cells(self) -> list[str]:
        return self.sheet.text(self.column)

    @cached_property
    def candidates(self) -> list[list[int]]:
        """By row: the finder's numbers of the images that it could mean."""
        rows = [[value for value in row[:20] if isinstance(value, str)] for row in self.sheet.rows]
        # A column of splits says more about a row than the list's own name does.
        if self.split_column is not None:
            return [
                self.finder.named(cell, self.path, row) for cell, row in zip(self.cells, rows, strict=True)
            ]
        return self.finder.each_named(self.cells, self.path, rows)

    @cached_property
    def rows_of(self) -> dict[int, list[int]]:
        """By image: its rows. A table of boxes or captions has several."""
        found: dict[int, list[int]] = {}
        for row, images in enumerate(self.candidates):
            if images and self.finder.is_one(images):
                for image in images:
                    found.setdefault(image, []).append(row)
        return found

    @cached_property
    def split_column(self) -> int | None:
        keys = self.sheet.keys
        return next((keys.index(key) for key in SPLIT_HEADINGS if key in keys), None)

    def fault(self, row: int) -> str | None:
        """Why a row names no one image, if it does not."""
        images = self.candidates[row]
        if self.finder.is_one(images) if images else self.finder.is_excluded(self.cells[row], self.path):
            return None
        problem = "is not an image of the dataset"
        if images:
            problem = f"could be {listing((self.finder.paths[n] for n in images), 3)}"
        return f"{self.sheet.at(row)}: '{self.cells[row]}' {problem}"


class ListedRows:
    """The rows of some lists with the same columns, by the images of one split."""

    def __init__(self, lists: Sequence[ImageList], images: range) -> None:
        self.images, self.lists = images, lists
        self.first, self.sheet = lists[0], lists[0].sheet
        self.paths = [self.first.finder.paths[image] for image in images]
        # By image: each of its rows, with the list that it is in.
        self.places = [
            [(found, row) for found in lists for row in found.rows_of.get(image, ())] for image in images
        ]

    def column(self, column: int) -> np.ndarray:
        """One cell an image: its first."""
        firsts = (next(iter(places), (None, 0)) for places in self.places)
        return np.array([found.sheet.cell(row, column) if found else "" for found, row in firsts])


def is_main_list(path: str) -> bool:
    """As labels.csv and train.txt are. train_val.txt may be VOC's list for the class `train`."""
    stem = stem_of(path)
    return set(qualifier(stem)) <= _LIST_WORDS and len(list(filter(split_word, words(stem)))) < 2


def is_submission(path: str) -> bool:
    """Kaggle's example of an answer, whose labels are made up."""
    return "submission" in words(stem_of(path))


def as_image_list(path: str, sheet: Sheet, finder: Finder, file_column: str | None) -> ImageList | None:
    """None if no column's values are the files."""
    if file_column is not None and column_key(file_column) in sheet.keys:
        return ImageList(path, sheet, sheet.keys.index(column_key(file_column)), finder)
    ranks, found = {}, {}
    for column, heading in enumerate(sheet.headings):
        cells = [cell_text(row[column]) for row in sheet.rows[:PROBED_ROWS]]
        found[column] = [finder.named(cell, path) for cell in cells]
        matched = [cell for cell, images in zip(cells, found[column], strict=True) if images]
        suffixed = any(map(is_image_name, matched))
        if suffixed or (2 * len(matched) >= len(cells) and _could_be_ids(sheet, column, matched)):
            ranks[column] = not names_masks(heading), suffixed, _heading_rank(heading), len(set(matched))
    if not ranks:
        return None
    best = [column for column, rank in ranks.items() if rank == max(ranks.values())]
    if sheet.has_header and any(found[column] != found[best[0]] for column in best):
        headings = [sheet.headings[column] for column in best]
        raise AuditError(
            f"In {sheet.file}, any of {listing(headings)} could name the images.\n"
            f"Choose one, as in --file-column {headings[0]}"
        )
    return ImageList(path, sheet, best[0], finder)


def heading_names_files(heading: str) -> bool:
    return bool(_FILE_WORDS & set(words(heading)))


def _heading_rank(heading: str) -> int:
    """How surely a heading says that its column names files."""
    if heading_names_files(heading):
        return 2
    return 1 if words(heading) in (["id"], ["name"], ["id", "code"]) else 0


def _could_be_ids(sheet: Sheet, column: int, matched: Sequence[str]) -> bool:
    """Among files named 1.png and 2.png, any column of small numbers finds some."""
    if not all(id_key(cell).isdecimal() for cell in matched) or _heading_rank(sheet.headings[column]):
        return True
    return column == 0 and len(set(matched)) == len(matched)
