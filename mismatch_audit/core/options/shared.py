"""The options that several commands share, and those of the functions that only open or measure images."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any

from mismatch_audit.data.options import SplitOptions
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import (
    DATA,
    OUTPUT,
    AlphaOption,
    DeviceOption,
    ExtractorOptions,
    Flag,
    Options,
    SeedOption,
)

DEFAULT_SSIM = 0.8  # what results give as `ssim` when images were aligned, and a sound value for --ssim
OUTPUT_FLAG = Flag(
    "Write result.json, tables, figures and report.html here.",
    OUTPUT,
    takes=Path | None,
    spellings=("--output", "-o"),
)
NAME_OR_PATH = "A name from `audit datasets`, or a path."
_IS_MODELS = ("probe", "inception", "resnet18", "densenet121", "none")


@dataclass(frozen=True)
class DatasetOptions(SplitOptions):
    dataset: Annotated[Any, Flag(NAME_OR_PATH, DATA, takes=str | None, argument="source")] = None


@dataclass(frozen=True, kw_only=True)
class VerdictOptions(AlphaOption, SeedOption, ExtractorOptions):
    size: Annotated[
        int | None, Flag("Images in each subset.", least=2, shown_default="10,000, or the most possible")
    ] = None
    permutations: Annotated[int, Flag("Permutations in the test.", least=1, most=100_000)] = 1999

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 < self.alpha < 1:
            raise AuditError(f"--alpha must lie between 0 and 1, not {self.alpha}.")


@dataclass(frozen=True, kw_only=True)
class TableOptions(VerdictOptions):
    splits: Annotated[int, Flag("Random splits in the table.", least=1, most=1000)] = 5


@dataclass(frozen=True, kw_only=True)
class IsModelOption(Options):
    is_model: Annotated[
        str, Flag(f"The classifier behind IS: {', '.join(_IS_MODELS)}.", choices=_IS_MODELS)
    ] = "probe"


@dataclass(frozen=True, kw_only=True)
class CopyOptions(DeviceOption):
    ssim: Annotated[
        float | None,
        Flag(
            "Do not align: images with SSIM over this are copies. The CIFAR-10.2 paper used 0.6; 1 is exact "
            "copies only."
        ),
    ] = None
    not_copies: Annotated[
        Sequence[str | Path] | str | Path | None,
        Flag("The pairs that were marked as false on the page, and saved. Repeats.", takes=list[Path] | None),
    ] = None

    @property
    def not_copies_files(self) -> list[Path]:
        given = [self.not_copies] if isinstance(self.not_copies, str | Path) else self.not_copies or []
        return [Path(each).expanduser() for each in given]

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.not_copies and self.ssim is not None:
            raise AuditError("--not-copies goes with the search that aligns, which --ssim turns off.")
        for file in self.not_copies_files:
            if not file.is_file():
                raise AuditError(f"--not-copies {file} is not a file.")
        if self.ssim is not None and not 0 < self.ssim <= 1:
            raise AuditError(f"--ssim must be over 0 and at most 1 (exact copies only), not {self.ssim}.")


@dataclass(frozen=True, kw_only=True)
class IgnoreOption(Options):
    ignore: Annotated[
        str | Sequence[str] | None,
        Flag("Leave out this check, such as groups. Repeats.", takes=list[str] | None),
    ] = None

    @property
    def ignored(self) -> list[str]:
        given = [self.ignore] if isinstance(self.ignore, str) else self.ignore or []
        return [name.strip().lower() for each in given for name in each.split(",")]


@dataclass(frozen=True, kw_only=True)
class WriteOptions(Options):
    format: Annotated[
        str | None,
        Flag(
            "folders, npz, parquet or mat.",
            OUTPUT,
            choices=("folders", "npz", "parquet", "mat"),
            shown_default="the source's",
        ),
    ] = None
    force: Annotated[
        bool, Flag("Replace a folder that is not empty, and let --write-clean empty a class.", OUTPUT)
    ] = False


@dataclass(frozen=True)
class LoadOptions(SplitOptions):
    source: Annotated[Any, Flag(NAME_OR_PATH)] = None


@dataclass(frozen=True)
class TorchDatasetOptions(SplitOptions):
    source: Annotated[Any, Flag(NAME_OR_PATH)]
    split: Annotated[str, Flag("The name of one of its splits or folds.")]
    _: KW_ONLY
    transform: Annotated[Callable[[Any], Any] | None, Flag("What is done to each Pillow image.")] = None


@dataclass(frozen=True)
class FeatureOptions(ExtractorOptions):
    images: Annotated[Any, Flag("uint8 NHWC images, or a list of images that differ in size.")]
