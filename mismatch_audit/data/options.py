"""The options that say which data to read, and how."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from mismatch_audit.runtime.options import DATA, Flag, Options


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
    groups: Annotated[
        str | Path | None,
        Flag(
            "Related images: a column, a CSV of path and group, or a regular expression on the path.",
            DATA,
            takes=str | None,
        ),
    ] = None
    skip_unreadable: Annotated[bool, Flag("Leave out damaged images, and count them.", DATA)] = False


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
