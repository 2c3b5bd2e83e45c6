"""The options that say which data to read, and how."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import DATA, Flag, Options

NONE = "none"  # for --class-level, --label-column and --masks
ALL_LEVELS = "all"  # for --class-level
LAYOUT_OPTIONS = (
    "layout",
    "exclude",
    "class_level",
    "label_column",
    "file_column",
    "encoding",
    "masks",
    "bands",
)
FOLDERS = "folders"  # the layout that goes by names alone


@dataclass(frozen=True, kw_only=True)
class ReadOptions(Options):
    """These apply to every dataset of a command."""

    data_dir: Annotated[
        str | Path | None,
        Flag(
            "A folder that already holds a named dataset, such as torchvision's root.",
            DATA,
            takes=Path | None,
        ),
    ] = None
    layout: Annotated[
        str | None,
        Flag(
            "Read it as folders, csv, yolo, coco, voc, parquet, webdataset, npz, ..., whatever else is there.",
            DATA,
        ),
    ] = None
    exclude: Annotated[
        str | Sequence[str] | None,
        Flag(
            "Leave out the files or folders that match this name or glob. Repeats.",
            DATA,
            takes=list[str] | None,
        ),
    ] = None
    class_level: Annotated[
        int | str | None,
        Flag(
            "Which folder within a split is the class, from 1; `all` for the whole path, or `none`.",
            DATA,
            takes=str | None,
        ),
    ] = None
    groups: Annotated[
        str | Path | None,
        Flag(
            "Related images: a column, a CSV of path and group, a regular expression on the path, or `auto`.",
            DATA,
            takes=str | None,
        ),
    ] = None
    label_column: Annotated[
        str | None,
        Flag("The column of a list that holds the label. `a,b,c` for several of 0 or 1; `none`.", DATA),
    ] = None
    file_column: Annotated[str | None, Flag("The column of a list that names the image files.", DATA)] = None
    encoding: Annotated[str, Flag("Of the dataset's CSV and text files, such as cp1252.", DATA)] = "utf-8"
    masks: Annotated[
        str | None,
        Flag("Which files are masks: a folder's name, an ending such as `_seg`, a glob, or `none`.", DATA),
    ] = None
    bands: Annotated[
        str | Sequence[int] | None,
        Flag("One band or page of each TIFF, or three, such as 4,3,2. From 1.", DATA, takes=str | None),
    ] = None
    skip_unreadable: Annotated[bool, Flag("Leave out damaged images, and count them.", DATA)] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        try:
            "".encode(self.encoding)
        except LookupError:
            raise AuditError(
                f"Unknown --encoding '{self.encoding}'. Try cp1252, latin-1 or utf-16."
            ) from None
        self.band_numbers()
        self.chosen_level()

    def layout_options(self) -> dict[str, object]:
        """The options that say how the files are read, where they differ from their defaults."""
        given = {name: getattr(self, name) for name in LAYOUT_OPTIONS}
        return {name: value for name, value in given.items() if value != getattr(ReadOptions, name)}

    def globs(self) -> list[str]:
        return [self.exclude] if isinstance(self.exclude, str) else list(map(str, self.exclude or ()))

    def chosen_level(self) -> str | None:
        """The level of the class folders, if the user has said it."""
        if self.class_level is None:
            return "1" if self.layout == FOLDERS else None
        level = str(self.class_level).strip().lower()
        if level not in (ALL_LEVELS, NONE) and not re.fullmatch(r"[1-9]\d?", level):
            raise AuditError(f"--class-level takes a number from 1, all or none; not {self.class_level}.")
        return level

    def band_numbers(self) -> tuple[int, ...]:
        if self.bands is None:
            return ()
        given = [
            str(band).strip()
            for band in (self.bands.split(",") if isinstance(self.bands, str) else self.bands)
        ]
        if len(given) not in (1, 3) or not all(band.isdecimal() and int(band) > 0 for band in given):
            raise AuditError(
                f"--bands takes one number or three, counted from 1, such as 4,3,2; not {self.bands}."
            )
        return tuple(map(int, given))


@dataclass(frozen=True, kw_only=True)
class SplitOptions(ReadOptions):
    train: Annotated[Any, Flag("The train split, in place of --dataset.", DATA, takes=str | None)] = None
    test: Annotated[Any, Flag("The test split, in place of --dataset.", DATA, takes=str | None)] = None
    split_by: Annotated[
        str | None,
        Flag("Take the splits from this column, such as site or year. `folder` makes each folder one.", DATA),
    ] = None
    compare: Annotated[
        tuple[str, str] | None, Flag("Take only these two splits, the first in the place of train.", DATA)
    ] = None
