"""The options of the papers' commands."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any

from mismatch_audit.core.options.shared import (
    NAME_OR_PATH,
    OUTPUT_FLAG,
    DatasetOptions,
    IsModelOption,
    TableOptions,
)
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.runtime.errors import AuditError, check_range
from mismatch_audit.runtime.options import (
    DATA,
    AlphaOption,
    Flag,
    LongRunOptions,
    NetworkOptions,
    SeedOption,
)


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


@dataclass(frozen=True)
class FidOptions(LongRunOptions, IsModelOption, TableOptions, DatasetOptions):
    dataset: Annotated[
        Any,
        Flag(f"{NAME_OR_PATH} Repeat it for more columns.", DATA, takes=list[str] | None, argument="source"),
    ] = None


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
        Flag(
            "Of --scores. Lower is more likely: bpd, nats-per-dim, bits or nats an image, and "
            "negative-log-density. Higher is: log-likelihood, log-likelihood-per-dim, and log-density "
            "of pixels in 0..1.",
            choices=(
                "bpd",
                "nats-per-dim",
                "bits",
                "nats",
                "negative-log-density",
                "log-likelihood",
                "log-likelihood-per-dim",
                "log-density",
            ),
        ),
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
    source: Annotated[
        Any, Flag("The original dataset: a name or a path.", DATA, takes=str | None, argument="original")
    ] = None
    target: Annotated[
        Any, Flag("The new dataset, or a test set alone.", DATA, takes=str | None, argument="new")
    ] = None
    _: KW_ONLY
    also_test: Annotated[
        Sequence[Any] | str | Path | None,
        Flag("One more test set for the source's models. Repeats.", DATA, takes=list[str] | None),
    ] = None
    from_table: Annotated[
        str | Path | None,
        Flag(
            "Train nothing: analyse the accuracies in this CSV file, or `lu2020` for the paper's.",
            DATA,
            takes=Path | None,
        ),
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
    dry_run: Annotated[bool, Flag("List the jobs and estimate their time; train nothing.")] = False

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
