"""The options of the commands that write a repaired dataset."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated

from mismatch_audit.core.options.shared import (
    CopyOptions,
    DatasetOptions,
    IgnoreOption,
    TableOptions,
    WriteOptions,
)
from mismatch_audit.data.names import class_key, safe_name, usual_name
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import (
    OUTPUT,
    Flag,
)

_NAMES_OF_BARE_RATIOS = {2: ("train", "test"), 3: ("train", "val", "test")}


@dataclass(frozen=True)
class RemixOptions(WriteOptions, CopyOptions, TableOptions, DatasetOptions):
    output: Annotated[
        str | Path | None,
        Flag("The folder for the new dataset.", OUTPUT, takes=Path, spellings=("--output", "-o")),
    ] = None
    _: KW_ONLY
    counts: Annotated[
        str,
        Flag(
            "original keeps each split's class counts; pooled gives both the same proportions.",
            choices=("original", "pooled"),
        ),
    ] = "original"
    indices: Annotated[
        str | Path | None, Flag("Apply the index files in this folder.", takes=Path | None)
    ] = None
    keep_duplicates_together: Annotated[bool, Flag("Put an image and its near copies on one side.")] = False
    verify: Annotated[bool, Flag("Run `audit fid` before and after.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.indices is not None and (self.counts != "original" or self.keep_duplicates_together):
            raise AuditError("--indices fixes the split. Leave out --counts and --keep-duplicates-together.")


@dataclass(frozen=True)
class NewSplitOptions(IgnoreOption, WriteOptions, CopyOptions, TableOptions, DatasetOptions):
    output: Annotated[
        str | Path | None,
        Flag("The folder for the new dataset or list.", OUTPUT, takes=Path, spellings=("--output", "-o")),
    ] = None
    _: KW_ONLY
    ratios: Annotated[
        str | Mapping[str, float] | None,
        Flag("Such as train=70,val=15,test=15.", takes=str | None, shown_default="the source's, or 70/15/15"),
    ] = None
    folds: Annotated[
        int | None,
        Flag("Make this many folds, and write their list.", least=2, most=100),
    ] = None
    hold_out: Annotated[str | None, Flag("Make one fold of each value of this column, such as site.")] = None
    one_per_group: Annotated[
        bool,
        Flag("Keep one image of each group in the splits other than train."),
    ] = False
    list_only: Annotated[bool, Flag("Write assignment.csv and no images.", OUTPUT)] = False
    link: Annotated[bool, Flag("Link to the source's files in place of copying them.", OUTPUT)] = False
    verify: Annotated[bool, Flag("Run `audit fid` before and after.")] = False
    by_time: Annotated[
        str | None, Flag("Make train the earliest images and test the latest, by this column, or by exif.")
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(each is not None for each in (self.ratios, self.folds, self.hold_out)) > 1:
            raise AuditError("Give one of --ratios, --folds and --hold-out.")
        if self.by_time is not None and self.hold_out is not None:
            raise AuditError("Give one of --by-time and --hold-out.")
        if self.compare is not None:
            raise AuditError("`split` draws all splits again. To redraw two, use `audit remix --compare`.")
        if self.one_per_group and self.in_folds:
            raise AuditError("Every fold is trained on, so --one-per-group does not go with folds.")
        if self.only_a_list and (self.link or self.format):
            raise AuditError("Only a list is written, so leave out --link and --format.")
        self.shares()  # refuses bad --ratios before any work

    @property
    def in_folds(self) -> bool:
        return self.folds is not None or self.hold_out is not None

    @property
    def only_a_list(self) -> bool:
        return self.list_only or self.in_folds

    def shares(self) -> dict[str, float]:
        """The share of each split that `ratios` names, in any unit."""
        if self.ratios is None:
            return {}
        if isinstance(self.ratios, str):
            given = self.ratios
        else:
            given = ",".join(f"{name}={share}" for name, share in self.ratios.items())
        cells = [cell.rpartition("=") for cell in re.split("[,/:]", given)]
        defaults = _NAMES_OF_BARE_RATIOS.get(len(cells), ("",) * len(cells))
        with suppress(ValueError):
            names = [
                usual_name(name) or default for (name, _, _), default in zip(cells, defaults, strict=True)
            ]
            shares = [float(share.strip(" %")) for _, _, share in cells]
            safe = all(name == safe_name(name) for name in names)
            distinct = len(set(map(class_key, names))) == len(names)
            if safe and distinct and 2 <= len(names) <= 100 and all(0 < share < math.inf for share in shares):
                return dict(zip(names, shares, strict=True))
        raise AuditError(
            f"--ratios takes two or more names with shares over 0, such as train=70,val=15,test=15; not {given}."
        )
