"""Each command's options: its flags, and the keywords of its function. Nothing here imports torch."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any

from mismatch_audit.data.names import class_key, safe_name, usual_name
from mismatch_audit.data.options import ReadOptions, SplitOptions
from mismatch_audit.runtime.errors import AuditError, check_range
from mismatch_audit.runtime.options import (
    DATA,
    FEATURES,
    OUTPUT,
    AlphaOption,
    DeviceOption,
    ExtractorOptions,
    Flag,
    LongRunOptions,
    NetworkOptions,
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
_NAME_OR_PATH = "A name from `audit datasets`, or a path."
_IS_MODELS = ("probe", "inception", "resnet18", "densenet121", "none")
_NAMES_OF_BARE_RATIOS = {2: ("train", "test"), 3: ("train", "val", "test")}


# Options that several commands share.


@dataclass(frozen=True)
class DatasetOptions(SplitOptions):
    dataset: Annotated[Any, Flag(_NAME_OR_PATH, DATA, takes=str | None)] = None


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
        str | Path | None,
        Flag("The pairs that were marked as false on the page, and saved.", takes=Path | None),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.not_copies is not None and self.ssim is not None:
            raise AuditError("--not-copies goes with the search that aligns, which --ssim turns off.")
        if self.not_copies is not None and not Path(self.not_copies).expanduser().is_file():
            raise AuditError(f"--not-copies {self.not_copies} is not a file.")
        if self.ssim is not None and not 0 < self.ssim <= 1:
            raise AuditError(f"--ssim must be over 0 and at most 1 (exact copies only), not {self.ssim}.")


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


@dataclass(frozen=True, kw_only=True)
class TrainingOptions(LongRunOptions, NetworkOptions, SeedOption):
    preset: Annotated[
        str, Flag("quick, standard (one GPU) or paper.", choices=("quick", "standard", "paper"))
    ] = "quick"
    epochs: Annotated[
        float | None, Flag("Train this long, in place of the preset's length.", takes=int | None)
    ] = None


@dataclass(frozen=True, kw_only=True)
class VariantOptions(TrainingOptions, DatasetOptions):
    """Training on a dataset and on its remix. Checkpoints go to `output`, and without it to the cache."""

    no_remix: Annotated[bool, Flag("Train on the original split only.")] = False
    output: Annotated[str | Path | None, OUTPUT_FLAG] = None


# One for each public function.


@dataclass(frozen=True)
class LoadOptions(SplitOptions):
    source: Annotated[Any, Flag(_NAME_OR_PATH)] = None


@dataclass(frozen=True)
class TorchDatasetOptions(SplitOptions):
    source: Annotated[Any, Flag(_NAME_OR_PATH)]
    split: Annotated[str, Flag("The name of one of its splits or folds.")]
    _: KW_ONLY
    transform: Annotated[Callable[[Any], Any] | None, Flag("What is done to each Pillow image.")] = None


@dataclass(frozen=True)
class FeatureOptions(ExtractorOptions):
    images: Annotated[Any, Flag("uint8 NHWC images, or a list of images that differ in size.")]


@dataclass(frozen=True)
class FidOptions(LongRunOptions, IsModelOption, TableOptions, DatasetOptions):
    dataset: Annotated[
        Any, Flag(f"{_NAME_OR_PATH} Repeat it for more columns.", DATA, takes=list[str] | None)
    ] = None


@dataclass(frozen=True)
class ExplainOptions(LongRunOptions, VerdictOptions, DatasetOptions):
    pass


_Predictions = Annotated[
    Any,
    Flag(
        "A model's predictions on test: a CSV of file or row, or an npy in the dataset's order. Repeats.",
        DATA,
        takes=list[str] | None,
    ),
]


@dataclass(frozen=True, kw_only=True)
class PredictionOptions(DatasetOptions):
    predictions: _Predictions = None
    value: Annotated[
        str | None, Flag("Score this column of the predictions, such as IoU, in place of accuracy.", DATA)
    ] = None
    prediction_column: Annotated[
        str | None, Flag("The column that holds the predicted class, if that is unclear.", DATA)
    ] = None
    by: Annotated[
        str | Sequence[str] | None,
        Flag(
            "Also score by this column of the dataset, such as site. Repeats.", DATA, takes=list[str] | None
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.predictions is None and (self.value or self.prediction_column or self.by):
            raise AuditError("--value, --prediction-column and --by go with --predictions FILE.")
        if self.value and self.prediction_column:
            raise AuditError("Give one of --value and --prediction-column.")


@dataclass(frozen=True)
class ReportOptions(LongRunOptions, CopyOptions, IsModelOption, TableOptions, PredictionOptions):
    pass


@dataclass(frozen=True)
class ScoreOptions(LongRunOptions, CopyOptions, VerdictOptions, PredictionOptions):
    predictions: _Predictions = None  # here it may be given by position
    _: KW_ONLY
    extractor: Annotated[
        str, Flag("The features in which outliers are found, such as resnet18.", FEATURES)
    ] = "pixels"


@dataclass(frozen=True)
class SamplesOptions(LongRunOptions, TableOptions, DatasetOptions):
    samples: Annotated[
        Any,
        Flag(
            "Generated images: a folder, an npz, or any other source. Repeats.", DATA, takes=list[str] | None
        ),
    ] = None


@dataclass(frozen=True, kw_only=True)
class LeaksOptions(LongRunOptions, WriteOptions, CopyOptions, ExtractorOptions, DatasetOptions):
    extractor: Annotated[
        str | None,
        Flag("Also compare each image with its nearest by this network, such as resnet18.", FEATURES),
    ] = None  # type: ignore[assignment]
    against: Annotated[
        Sequence[Any] | str | Path | None,
        Flag("Also look for all of the images in this other dataset. Repeats.", takes=list[str] | None),
    ] = None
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
class NewSplitOptions(WriteOptions, CopyOptions, TableOptions, DatasetOptions):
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

    def __post_init__(self) -> None:
        super().__post_init__()
        if sum(each is not None for each in (self.ratios, self.folds, self.hold_out)) > 1:
            raise AuditError("Give one of --ratios, --folds and --hold-out.")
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


@dataclass(frozen=True, kw_only=True)
class BpdOptions(AlphaOption, VariantOptions):
    model: Annotated[
        str | Sequence[str],
        Flag(
            "vdm, autoregressive (exact, any size, best on a CPU), vae, vae-resnet, png, or a pretrained DDPM as "
            "diffusers:NAME or its folder. Repeats.",
            shown_default="vdm, or none with --scores",
            takes=list[str] | None,
        ),
    ] = "vdm"
    scores: Annotated[
        Any,
        Flag(
            "Your own model's value for each image: a CSV of file or row, or an npy of train then test. Repeats.",
            takes=list[str] | None,
        ),
    ] = None
    unit: Annotated[
        str,
        Flag("Of --scores: bpd, or nats for each image's negative log-likelihood.", choices=("bpd", "nats")),
    ] = "bpd"
    value: Annotated[str | None, Flag("The column of --scores, if it has several.")] = None
    learn_schedule: Annotated[bool, Flag("Let the VDM learn the ends of its noise schedule.")] = False
    importance_samples: Annotated[
        int | None,
        Flag("Also give the VAEs' importance-weighted bound, with this many draws.", least=1, most=100_000),
    ] = None
    size: Annotated[
        int | None,
        Flag("Images scored in each split.", least=1, shown_default="by preset"),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("--alpha", self.alpha, 1e-6, 0.5)
        if self.scores is None and (self.unit != "bpd" or self.value):
            raise AuditError("--unit and --value go with --scores FILE.")


@dataclass(frozen=True, kw_only=True)
class ClassifierOptions(VariantOptions):
    model: Annotated[
        str | Sequence[str] | None,
        Flag(
            "resnet18, densenet121, a model of `audit gaps`, or timm:NAME. It can be repeated.",
            shown_default="by preset",
            takes=list[str] | None,
        ),
    ] = None
    seeds: Annotated[int, Flag("Trainings of each model on each variant.", least=1, most=1000)] = 5
    size: Annotated[int, Flag("The most images scored in each split.", least=1)] = 10_000


@dataclass(frozen=True)
class GapsOptions(AlphaOption, TrainingOptions, ReadOptions):
    source: Annotated[Any, Flag("The original dataset: a name or a path.", DATA, takes=str | None)] = None
    target: Annotated[Any, Flag("The new dataset, or a test set alone.", DATA, takes=str | None)] = None
    _: KW_ONLY
    also_test: Annotated[
        Sequence[Any] | str | Path | None,
        Flag("One more test set for the source's models. Repeats.", DATA, takes=list[str] | None),
    ] = None
    from_table: Annotated[
        str | Path | None,
        Flag("Train nothing: analyse the accuracies in this CSV file.", DATA, takes=Path | None),
    ] = None
    model: Annotated[
        Any,
        Flag(
            "A testbed name, such as resnet_basic_32, or timm:NAME. Repeats.",
            shown_default="the preset's",
            takes=list[str] | None,
        ),
    ] = None
    size: Annotated[
        int | None, Flag("Images in each class-balanced training set.", shown_default="the most possible")
    ] = None
    full_source: Annotated[bool, Flag("Also train on all of the source.")] = False
    seeds: Annotated[
        int, Flag("Repeat each training, and let the intervals cover that too.", least=1, most=100)
    ] = 1
    flips: Annotated[
        bool | None,
        Flag(
            "Mirror training images.",
            shown_default="on, except for named digit datasets",
            spellings=("--flips/--no-flips",),
        ),
    ] = None
    dry_run: Annotated[bool, Flag("List the jobs, and train nothing.")] = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_range("--alpha", self.alpha, 0.001, 0.5)
        given = [self.source is not None, self.target is not None]
        if self.from_table is None:
            if not all(given):
                raise AuditError("Give --source and --target, or --from-table FILE.csv.")
        elif any(given) or self.also_test or self.model or self.dry_run:
            raise AuditError("--from-table trains nothing. Give either it, or --source and --target.")


@dataclass(frozen=True, kw_only=True)
class SimulateOptions(SeedOption):
    dim: Annotated[int, Flag("Dimension of the data.")] = 10_000
    classes: Annotated[int, Flag("Number of classes.", least=2, most=1000)] = 10
    alpha_hard: Annotated[
        float, Flag("Length of the target's class means; 1 is no harder.", least=0, most=1)
    ] = 0.85
    alpha_diff: Annotated[
        float, Flag("Their cosine with the source's; 1 is no different.", least=0, most=1)
    ] = 0.95
    sigma: Annotated[float, Flag("Standard deviation of the noise.", least=1e-6, most=1_000_000)] = 0.29
