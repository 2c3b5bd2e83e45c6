"""Images as a result names and shows them."""

import base64
from collections.abc import Sequence

import numpy as np

from mismatch_audit.core.blocks import Tile
from mismatch_audit.core.keys import NamedImage, PlacedImage, ShownImage
from mismatch_audit.core.naming import image_name, image_path
from mismatch_audit.core.result import thumbnail
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.names import UNSPLIT
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.write.moves import image_numbers
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.runtime.words import spoken


def named_image(dataset: Dataset, row: int) -> NamedImage:
    return {
        "index": int(dataset.index_in_split[row]),
        "path": dataset.images.name(row),
        "label": dataset.class_of(row),
    }


def _thumbnails(measurements: Measurements, rows: np.ndarray) -> list[str]:
    shapes = measurements.facts(rows)[["height", "width"]].tolist()
    return list(map(thumbnail, measurements.thumbnails(rows, "overview"), shapes))


def _larger(measurements: Measurements, rows: np.ndarray) -> list[str | None]:
    """Each image as base64 JPEG, or None if it is no larger than its thumbnail."""
    return [
        base64.b64encode(jpeg.tobytes()).decode() or None for jpeg in measurements.thumbnails(rows, "picture")
    ]


def pictures(measurements: Measurements, rows: np.ndarray) -> list[str]:
    """The largest that is stored of each, in base64."""
    return [
        larger or small
        for larger, small in zip(_larger(measurements, rows), _thumbnails(measurements, rows), strict=True)
    ]


def shown_images(dataset: Dataset, measurements: Measurements, rows: np.ndarray) -> list[ShownImage]:
    each = zip(rows.tolist(), _thumbnails(measurements, rows), _larger(measurements, rows), strict=True)
    return [
        {**named_image(dataset, row), "thumbnail": small, "picture": larger} for row, small, larger in each
    ]


def place_of(dataset: Dataset, row: int) -> PlacedImage:
    return {
        "split": dataset.split_names[dataset.splits[row]],
        "index": int(dataset.index_in_split[row]),
        "path": dataset.images.name(row),
    }


def image_in_split(image: PlacedImage) -> str:
    """Its path, or else its row and its split."""
    if image["path"] or image["split"] == UNSPLIT:
        return image_path(image)
    return f"{image_path(image)} of {spoken(image['split'])}"


def named_tiles(shown: Sequence[str], images: Sequence[PlacedImage], remark: str = "") -> list[Tile]:
    """`shown` holds the pictures of the first of these images."""
    each = zip(shown, images, strict=False)
    return [Tile([picture], f"{image_name(image)}\n{remark}".strip()) for picture, image in each]


def paths_below(dataset: Dataset) -> list[str] | None:
    """By row: its path below the dataset's folder. None unless all images are files."""
    stock = dataset.origin.inventory
    if stock is None or len(stock.images) != dataset.origin.starts[-1]:
        return None
    return [path_below(stock, stock.images[number]) for number in image_numbers(dataset, stock)]


def path_below(stock: Inventory, path: str) -> str:
    """Splits that were given apart lie below no one folder, so their files go by their whole paths."""
    return path if "" in stock.sources else str(stock.file(path))
