"""The folder that the user named: its files, which of them are images, and what has been parsed of the others."""

import os
from collections.abc import Callable, Collection
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from mismatch_audit.data.layout.finder import Finder
from mismatch_audit.data.layout.lists import ImageList, as_image_list
from mismatch_audit.data.layout.masks import find_masks
from mismatch_audit.data.layout.sheets import Sheet, read_sheet
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.data.tree import Folder, is_image, matches

T = TypeVar("T")


class Source:
    """Paths are relative to the folder, with forward slashes. Nothing is listed until it is needed."""

    def __init__(self, path: Path, options: ReadOptions, declared: Collection[str] = ()) -> None:
        """The `declared` files are images, whatever their names."""
        globs, self.options, self._declared = options.globs(), options, declared
        self.excluded = [each for each in Folder(path).walk() if matches(each, globs)] if globs else []
        self.folder = Folder(path, excluded=frozenset(f"{path}/{each}" for each in self.excluded))
        self._parsed: dict[tuple[str, Path], Any] = {}

    @cached_property
    def paths(self) -> list[str]:
        return list(self.folder.walk())

    @cached_property
    def _images(self) -> list[str]:
        return list(self.folder.images())

    @cached_property
    def masks(self) -> frozenset[str]:
        """With any outputs of a model, which also belong to an image and are none."""
        found = find_masks(self.folder.path, self._images, self.paths, self.options.masks)
        return found.difference(self._declared)

    @cached_property
    def excluded_images(self) -> list[str]:
        return [path for path in self.excluded if is_image(self.folder.path, path)]

    @cached_property
    def finder(self) -> Finder:
        """Among all images that are not masks."""
        return Finder(
            [path for path in self._images if path not in self.masks], excluded=self.excluded_images
        )

    def relative(self, file: Path | str) -> str:
        return os.path.relpath(file, self.folder.path).replace(os.sep, "/")

    def is_side_file(self, file: Path) -> bool:
        """Whether it has the name of an image."""
        return self.finder.has_name(file.stem)

    def parsed(self, kind: str, file: Path, parse: Callable[[], T]) -> T:
        """A file is parsed once, though several formats look at it."""
        if (kind, file) not in self._parsed:
            self._parsed[kind, file] = parse()
        return self._parsed[kind, file]

    def sheet(self, file: Path) -> Sheet | None:
        def names_image(cell: str) -> bool:
            return len(cell) < 1000 and bool(self.finder.named(cell, path))

        path = self.relative(file)
        if not self.finder.paths:
            return None
        return self.parsed("sheet", file, lambda: read_sheet(file, names_image, self.options.encoding))

    def image_list(self, file: Path) -> ImageList | None:
        sheet = self.sheet(file)
        if sheet is None:
            return None
        return as_image_list(self.relative(file), sheet, self.finder, self.options.file_column)
