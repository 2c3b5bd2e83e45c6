"""One split of any dataset, for the user's own training."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import torch.utils.data
from PIL import Image
from torchvision.transforms.functional import to_tensor

from mismatch_audit.core.opening import open_dataset
from mismatch_audit.core.options.shared import TorchDatasetOptions
from mismatch_audit.data.images.sets import MAX_ARRAY_BYTES, HeldImages, ImageSet
from mismatch_audit.data.table.assemble import split_named
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.options import takes


class TorchDataset(torch.utils.data.Dataset[tuple[Any, int]]):
    """Pairs of an image and its class number. `classes` and `targets` are as in torchvision."""

    def __init__(
        self,
        images: ImageSet,
        targets: list[int],
        classes: list[str],
        transform: Callable[[Image.Image], Any],
    ) -> None:
        self._images = images
        self.targets, self.classes, self.transform = targets, classes, transform

    def __len__(self) -> int:
        return len(self.targets)

    def __getitem__(self, index: int) -> tuple[Any, int]:
        return self.transform(Image.fromarray(self._images[index])), self.targets[index]


@takes(TorchDatasetOptions)
def torch_dataset(options: TorchDatasetOptions) -> TorchDataset:
    """A split of anything that `load_dataset` opens, as a torch Dataset of (image, class number).

    `transform` gets an RGB Pillow image, as in torchvision. Without one, an image is a float tensor of shape (3, H, W)
    in 0..1. An image with no class has the number -1.
    """
    dataset = open_dataset(options.source, options)[0]
    rows = dataset.rows_of(split_named(dataset, options.split))
    for warning in (*dataset.origin.alterations, *_left_out(dataset)):
        warnings.warn(warning, stacklevel=3)
    labels = np.full(len(rows), UNLABELLED) if dataset.labels is None else dataset.labels[rows]
    images = _for_random_access(dataset, rows)
    return TorchDataset(images, labels.tolist(), list(dataset.class_names), options.transform or to_tensor)


def _left_out(dataset: Dataset) -> list[str]:
    """Warnings of what the files hold and the items do not."""
    found = []
    if dataset.is_annotated:
        found.append(
            "torch_dataset leaves out boxes, masks and lists of labels. Load those with their own tools."
        )
    if dataset.reduced:
        found.append("torch_dataset gives 8-bit RGB, and these files hold more bits or bands.")
    return found


def _for_random_access(dataset: Dataset, rows: np.ndarray) -> ImageSet:
    """The rows' images. Those of a table are read into memory, and all others stay in their files."""
    parts = list(dataset.origin.parts.values())
    holding = [parts[number] for number in np.unique(dataset.locate(rows)[0])]
    tables = [part for part in holding if part.streamed]
    if not tables:
        return dataset.images.take(rows)
    if sum(file.stat().st_size for part in tables for file in part.files) > MAX_ARRAY_BYTES:
        raise AuditError(
            f"torch_dataset holds a table's images in memory, and these are over {MAX_ARRAY_BYTES // 2**30} GiB.\n"
            "Load them with Hugging Face's `datasets`."
        )
    return HeldImages(dataset.images.take(rows))
