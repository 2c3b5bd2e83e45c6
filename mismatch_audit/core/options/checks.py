"""The options of the commands that are made of checks."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from mismatch_audit.core.options.evaluate import PredictionOptions
from mismatch_audit.core.options.shared import (
    CopyOptions,
    DatasetOptions,
    IgnoreOption,
    IsModelOption,
    TableOptions,
    VerdictOptions,
    WriteOptions,
)
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import (
    EXTRACTOR_NAMES,
    FEATURES,
    OUTPUT,
    ExtractorChoice,
    ExtractorOptions,
    Flag,
    LongRunOptions,
    Options,
)

CHECK_EXTRACTOR, CHECK_RESOLUTION = "resnet18", 64  # chosen by benchmarks/quick_default.py


@dataclass(frozen=True, kw_only=True)
class AgainstOption(Options):
    against: Annotated[
        Sequence[Any] | str | Path | None,
        Flag("Also look for all of the images in this other dataset. Repeats.", takes=list[str] | None),
    ] = None


@dataclass(frozen=True, kw_only=True)
class CheckOptions(LongRunOptions, CopyOptions, VerdictOptions, AgainstOption, IgnoreOption, DatasetOptions):
    extractor: Annotated[
        ExtractorChoice,
        Flag(
            f"{EXTRACTOR_NAMES}. Without --resolution, resnet18 runs at {CHECK_RESOLUTION} px.",
            FEATURES,
            takes=str,
        ),
    ] = CHECK_EXTRACTOR


@dataclass(frozen=True)
class ExplainOptions(LongRunOptions, VerdictOptions, DatasetOptions):
    pass


@dataclass(frozen=True)
class ReportOptions(
    IgnoreOption, LongRunOptions, CopyOptions, IsModelOption, TableOptions, PredictionOptions
):
    pass


@dataclass(frozen=True, kw_only=True)
class LeaksOptions(
    IgnoreOption, AgainstOption, LongRunOptions, WriteOptions, CopyOptions, ExtractorOptions, DatasetOptions
):
    extractor: Annotated[
        ExtractorChoice | None,
        Flag(
            "Also compare each image with its nearest by this network, such as resnet18.",
            FEATURES,
            takes=str | None,
        ),
    ] = None  # type: ignore[assignment]
    write_clean: Annotated[
        str | Path | None,
        Flag("Write the dataset without the leaked images here.", OUTPUT, takes=Path | None),
    ] = None
    remove_from: Annotated[
        str, Flag("test, or train to keep a benchmark's test set whole.", OUTPUT, choices=("test", "train"))
    ] = "test"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.write_clean is None and (self.format or self.force or self.remove_from != "test"):
            raise AuditError("--format, --remove-from and --force go with --write-clean DIR.")
        if self.extractor and self.ssim:
            raise AuditError(
                "--extractor adds to the search that aligns, which --ssim turns off. Give one of them."
            )
