"""The options of the commands that evaluate a user's model."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import Annotated, Any

from mismatch_audit.core.options.shared import (
    CopyOptions,
    DatasetOptions,
    IgnoreOption,
    TableOptions,
    VerdictOptions,
)
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import (
    DATA,
    FEATURES,
    OUTPUT,
    ExtractorChoice,
    Flag,
    LongRunOptions,
)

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
    order: Annotated[
        str | None,
        Flag(
            "The order of predictions without file names: rows (as the dataset is read), list (as in its CSV), "
            "sorted, natural (2 before 10), or imagefolder (torchvision's, with its class indices).",
            DATA,
            choices=("rows", "list", "sorted", "natural", "imagefolder"),
            shown_default="rows",
        ),
    ] = None
    by: Annotated[
        str | Sequence[str] | None,
        Flag(
            "Also score by this column of the dataset, such as site. Repeats.", DATA, takes=list[str] | None
        ),
    ] = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.predictions is None and (self.value or self.prediction_column or self.order or self.by):
            raise AuditError("--value, --prediction-column, --order and --by go with --predictions FILE.")
        if self.value and self.prediction_column:
            raise AuditError("Give one of --value and --prediction-column.")


@dataclass(frozen=True)
class ScoreOptions(IgnoreOption, LongRunOptions, CopyOptions, VerdictOptions, PredictionOptions):
    predictions: _Predictions = None  # here it may be given by position
    _: KW_ONLY
    extractor: Annotated[
        ExtractorChoice,
        Flag("The features in which outliers are found, such as resnet18.", FEATURES, takes=str),
    ] = "pixels"


@dataclass(frozen=True)
class SamplesOptions(LongRunOptions, TableOptions, DatasetOptions):
    samples: Annotated[
        Any,
        Flag(
            "Generated images, as a folder, an npz or any other source; or their (N, d) features. Repeats.",
            DATA,
            takes=list[str] | None,
        ),
    ] = None
    _: KW_ONLY
    reference_stats: Annotated[
        str | Path | None,
        Flag(
            "Take the FID from this npz of mu and sigma. Then --dataset is optional.", DATA, takes=Path | None
        ),
    ] = None
    save_stats: Annotated[
        str | Path | None,
        Flag(
            "Write the dataset's mu and sigma to this npz. Then --samples is optional.",
            OUTPUT,
            takes=Path | None,
        ),
    ] = None
    protocol: Annotated[
        str | None,
        Flag(
            "Also give precision and recall with the sizes and k of adm, dgm-eval or torch-fidelity.",
            choices=("adm", "dgm-eval", "torch-fidelity"),
        ),
    ] = None

    @property
    def has_dataset(self) -> bool:
        return any(each is not None for each in (self.dataset, self.train, self.test))
