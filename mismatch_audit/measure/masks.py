"""What each image's mask file holds: its size, and how many pixels have each value."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from PIL import Image

from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.deep import check_pixels
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout.masks import is_output
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.data.write.moves import image_numbers
from mismatch_audit.runtime.errors import AuditError, first_line, reading
from mismatch_audit.runtime.progress import track

MOST_VALUES = 256  # that are kept of one mask, the commonest first
_PACK = np.array([65536, 256, 1], np.int32)


@dataclass(frozen=True)
class MaskFacts:
    """The arrays have one entry for each value."""

    height: int
    width: int
    values: np.ndarray  # as a loader reads them: a grey level, a palette's index, or a colour as 0xRRGGBB
    colours: np.ndarray  # how each looks, as 0xRRGGBB
    counts: np.ndarray
    is_rgb: bool  # whether the values are colours


def mask_paths(dataset: Dataset, rows: np.ndarray) -> list[list[str]]:
    """The masks of each of these rows, by their paths in the inventory."""
    stock = dataset.origin.inventory
    if stock is None or not stock.masks or len(stock.images) != dataset.origin.starts[-1]:
        return [[] for _ in rows]
    numbers = image_numbers(dataset, stock)
    own = (stock.side_files.get(numbers[row], ()) for row in rows.tolist())
    return [sorted(path for path in paths if path in stock.masks and not is_output(path)) for paths in own]


def mask_facts(dataset: Dataset, paths: list[str]) -> dict[str, MaskFacts | str]:
    """By path: a mask's facts, or why it cannot be read. A file is decoded once, unless it changes."""
    stock = dataset.origin.inventory
    if stock is None or not paths:
        return {}
    files = FileImages(Path(), [str(stock.file(path)) for path in paths])
    found: dict[int, MaskFacts | str] = {}
    with track("Reading masks", len(paths)) as advance:
        for chunk in files.scan_rows(lambda place, _: _facts_or_fault(stock.file(paths[place]))):
            found.update(chunk)
            advance(len(chunk))
    return {path: found[place] for place, path in enumerate(paths)}


def _facts_or_fault(file: Path) -> MaskFacts | str:
    try:
        with reading(file):
            status = file.stat()
            return _facts(file, status.st_mtime_ns, status.st_size)
    except AuditError as error:
        return first_line(error)


@lru_cache(maxsize=2**17)
def _facts(file: Path, *version: int) -> MaskFacts:
    with Image.open(file, formats=[Encoded(str(file), file).format()]) as image:
        check_pixels(image.height, image.width)
        is_plain = len(image.getbands()) == 1 and image.mode != "1"
        pixels = np.asarray(image if is_plain else image.convert("RGB"))
        palette = image.getpalette() if image.mode == "P" else None
    is_rgb = pixels.ndim == 3 and bool((pixels[..., :1] != pixels).any())
    if pixels.ndim == 3:
        pixels = pixels @ _PACK if is_rgb else pixels[..., 0]
    values, counts = _counted(np.nan_to_num(pixels).ravel())
    if palette:
        colours = (np.resize(np.array(palette), (MOST_VALUES, 3)) @ _PACK)[values]
    else:
        colours = values if is_rgb else values * _PACK.sum()
    return MaskFacts(pixels.shape[0], pixels.shape[1], values, colours, counts, is_rgb)


def _counted(pixels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The commonest values, and their counts. A mask is made of long runs, so only those are sorted."""
    starts = np.append(0, np.flatnonzero(pixels[1:] != pixels[:-1]) + 1)
    values, numbers = np.unique(pixels[starts].astype(np.int64), return_inverse=True)
    counts = np.bincount(numbers, np.diff(starts, append=len(pixels))).astype(np.int64)
    kept = np.argsort(-counts, kind="stable")[:MOST_VALUES]
    return values[kept], counts[kept]
