"""Images as a result names and shows them."""

import numpy as np

from mismatch_audit.audits.result import thumbnail
from mismatch_audit.audits.results.mismatch import NamedImage, ShownImage
from mismatch_audit.data.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements


def named_image(dataset: Dataset, row: int) -> NamedImage:
    return {
        "index": int(dataset.index_in_split[row]),
        "path": dataset.images.name(row),
        "label": dataset.class_of(row),
    }


def thumbnails(measurements: Measurements, rows: np.ndarray) -> list[str]:
    shapes = measurements.facts(rows)[["height", "width"]].tolist()
    return list(map(thumbnail, measurements.thumbnails(rows, "overview"), shapes))


def shown_images(dataset: Dataset, measurements: Measurements, rows: np.ndarray) -> list[ShownImage]:
    return [
        {**named_image(dataset, row), "thumbnail": picture}
        for row, picture in zip(rows.tolist(), thumbnails(measurements, rows), strict=True)
    ]
