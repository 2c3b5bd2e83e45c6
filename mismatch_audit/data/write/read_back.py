"""Before a written dataset gets its name, it is opened as a user would open it, and compared with its source.

Arrays that are not one entry an image, and the order of a list's rows, are not compared. Our reader could share a
mistake with our writer, so the tests also open the output with the usual readers of its layout.
"""

import csv
import gc
import hashlib
import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.sets import ImageSet, RuledImages, ScaledImages, Stored, pixel_hash, pixels
from mismatch_audit.data.load import read_dataset
from mismatch_audit.data.names import class_key, safe_name, usual_name
from mismatch_audit.data.options import SplitOptions
from mismatch_audit.data.spreadsheet import inert
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset
from mismatch_audit.data.write.compare_columns import column_differences
from mismatch_audit.data.write.compare_files import differing_image_files, same_bytes, side_differences
from mismatch_audit.data.write.contents import WrittenFiles
from mismatch_audit.data.write.moves import image_numbers
from mismatch_audit.data.write.pairing import Pairing
from mismatch_audit.runtime.errors import AuditError, listing
from mismatch_audit.runtime.progress import track


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Opening makes several small lists an image, which set off scans of all that is in memory, and free nothing."""
    was_on = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_on:
            gc.enable()


@_without_garbage_collection()
def read_back(files: WrittenFiles, read_with: Mapping[str, Any]) -> tuple[Dataset | None, str | None]:
    """The written dataset if it opens, and its first difference from the source, as the end of a sentence."""
    try:
        written = read_dataset(files.folder, SplitOptions(**read_with))
        return written, next(_differences(files, written), None)
    except AuditError as error:
        cause = str(error).partition("\n")[0].replace(f"{files.folder}{os.sep}", "")
        return None, f"it would not open: {cause.replace(str(files.folder), 'it').rstrip('.')}"


def _differences(files: WrittenFiles, written: Dataset) -> Iterator[str]:
    """Each step relies on those before it, so only the first difference means anything."""
    splits, folder, files_list = files.splits, files.folder, files.files_list
    source, rows = splits[0].dataset, np.concatenate([split.rows for split in splits])
    names = [_written_name(split, written) for split in splits]
    if [written.split_sizes.get(name) for name in names] != [len(split.rows) for split in splits] or len(
        written.split_names
    ) != len(set(names)):
        found = listing(f"{name} {size:,}" for name, size in written.split_sizes.items())
        yield f"it would open as {found}, not as {listing(f'{each.name} {len(each.rows):,}' for each in splits)}"
    listed = _columns_of(files_list) if files_list else {}
    in_order = written.rows_of(*names)
    written_rows = _rows_of_files(written, listed["written_as"]) if listed else in_order
    pairing = Pairing(source, rows, written, written_rows, folder)
    for place in np.flatnonzero(
        (written_rows < 0) | (written.splits[written_rows] != written.splits[in_order])
    ):
        yield f"{pairing.name(place)} would not be in {written.split_names[written.splits[in_order[place]]]}"
    yield from _pixel_differences(pairing, linked=splits[0].link)
    # Outside its layout, a list of labels is kept as a plain column, which is compared below.
    if files.keeps_layout or written.annotations is not None:
        yield from _object_differences(pairing)
    yield from _label_differences(pairing)
    yield from _partner_differences(pairing)
    if files.keeps_layout:
        yield from side_differences(pairing)
    else:
        yield from column_differences(pairing, splits, listed)
    if stock := source.origin.inventory:
        for path, new_path in files.carried.items():
            if not same_bytes(str(stock.file(path)), str(folder / new_path)):
                yield f"{path} would change"


def _written_name(split: Outgoing, written: Dataset) -> str:
    """Its files keep its name, or take that of its role, as when a remix writes val as test."""
    known = {class_key(name): name for name in written.split_names}
    spellings = (split.name, usual_name(split.name), safe_name(split.name), split.file_name)
    return next((known[class_key(name)] for name in spellings if class_key(name) in known), split.name)


def _columns_of(file: Path) -> dict[str, Sequence[str]]:
    with file.open(encoding="utf-8", errors="surrogateescape", newline="") as stream:
        return {heading: cells for heading, *cells in zip(*csv.reader(stream), strict=True)}


def _rows_of_files(written: Dataset, paths: Sequence[str]) -> np.ndarray:
    """The row of each of these files, or -1 if it was not read as an image."""
    stock = written.origin.inventory
    assert stock is not None
    rows = {inert(stock.images[image]): row for row, image in enumerate(image_numbers(written, stock))}
    return np.array([rows.get(path, -1) for path in paths])


def _pixel_differences(pairing: Pairing, *, linked: bool) -> Iterator[str]:
    """Images with the same bytes are not decoded."""
    _share_scale(pairing)
    before, after = (
        pairing.source.images.take(pairing.rows),
        pairing.written.images.take(pairing.written_rows),
    )
    if (rule := pairing.source.rule) and rule.spans:  # deep values are compared on the source's scale
        after = RuledImages(after, rule)
    doubtful = differing_image_files(pairing, linked=linked)
    if doubtful is None:
        doubtful = np.arange(len(before))
        if all(isinstance(next(images.stored(doubtful[:1]))[1], Encoded) for images in (before, after)):
            doubtful = np.flatnonzero(_hashes(before, decoded=False) != _hashes(after, decoded=False))
    if len(doubtful):
        was, now = (_hashes(images.take(doubtful), decoded=True) for images in (before, after))
        for place in doubtful[was != now]:
            yield f"the pixels of {pairing.name(place)} would change"


def _share_scale(pairing: Pairing) -> None:
    """An array's scale comes from its brightest image, which may have been left out."""
    arrays = [part.images for part in pairing.source.origin.parts.values()]
    scales = {(images.dtype, images.scale) for images in arrays if isinstance(images, ScaledImages)}
    if len(scales) == 1:
        [(dtype, scale)] = scales
        for part in pairing.written.origin.parts.values():
            if isinstance(part.images, ScaledImages) and part.images.dtype == dtype == np.uint16:
                part.images.scale = scale


def _hashes(images: ImageSet, *, decoded: bool) -> np.ndarray:
    def digest(item: Stored) -> bytes:
        if isinstance(item, Encoded) and not decoded:
            return hashlib.sha256(item.read()).digest()[:16]
        return pixel_hash(pixels(item))

    hashes = np.zeros(len(images), "S16")
    with track("Reading back", len(images)) as advance:
        for chunk in images.scan(digest):
            for row, value in chunk:
                hashes[row] = value
            advance(len(chunk))
    return hashes


def _partner_differences(pairing: Pairing) -> Iterator[str]:
    """Images of one name in two domains are a pair, which a loader finds by that name."""
    if pairing.source.domains and pairing.written.origin.format == pairing.source.origin.format:
        before, after = pairing.source.partners[pairing.rows], pairing.written.partners[pairing.written_rows]
        _, first, pairs = np.unique(before, return_index=True, return_inverse=True)
        for place in np.flatnonzero(after != after[first][pairs]):
            yield f"{pairing.name(place)} would be parted from {pairing.name(first[pairs[place]])}"


def _object_differences(pairing: Pairing) -> Iterator[str]:
    names: dict[str, int] = {}
    before = _objects(pairing.source, pairing.rows, names)
    after = _objects(pairing.written, pairing.written_rows, names)
    if np.array_equal(before, after):
        return
    shared = min(len(before), len(after))
    first = [*np.flatnonzero((before[:shared] != after[:shared]).any(axis=1)), shared][0]
    place = int(min(table[first, 0] for table in (before, after) if first < len(table)))
    was, now = (
        listing((list(names)[int(number)] for number in table[table[:, 0] == place, 1]), 4) or "nothing"
        for table in (before, after)
    )
    yield f"{pairing.name(place)} would be annotated with {'other boxes' if was == now else f'{now}, not {was}'}"


def _objects(dataset: Dataset, rows: np.ndarray, names: dict[str, int]) -> np.ndarray:
    """Sorted, for each object: its image's place in `rows`, its class as `names` numbers it, and its box's size."""
    if dataset.annotations is None:
        return np.empty((0, 4))
    objects = dataset.annotations.take(dataset.stored_rows[rows])
    classes = np.array([names.setdefault(name, len(names)) for name in objects.names])[objects.labels]
    sizes = np.zeros((len(classes), 2)) if objects.boxes is None else np.nan_to_num(objects.boxes[:, -2:])
    table = np.column_stack([objects.images, classes, sizes]).astype(np.float64)
    return table[np.lexsort(table.T[::-1])]


def _label_differences(pairing: Pairing) -> Iterator[str]:
    """Each class must stay one class of the same name, as nearly as a folder can spell it."""
    source, written = pairing.source, pairing.written
    if source.annotations is not None:  # any classes were derived from those
        return
    before, after = _labels(source, pairing.rows), _labels(written, pairing.written_rows)
    _, firsts = np.unique(before * (len(written.class_names) + 1) + after, return_index=True)
    origins: dict[str, str] = {}
    for place in np.sort(firsts):
        was, now = source.class_of(pairing.rows[place]), written.class_of(pairing.written_rows[place])
        if was is None or now is None:
            same = was == now or _in_lists(source if now is None else written)
        else:
            same = _spells(now, was) and origins.setdefault(now, was) == was
        if not same:
            yield f"{pairing.name(place)} would have the label {now or 'none'}, not {was or 'none'}"


def _labels(dataset: Dataset, rows: np.ndarray) -> np.ndarray:
    return np.full(len(rows), UNLABELLED) if dataset.labels is None else dataset.labels[rows]


def _in_lists(dataset: Dataset) -> bool:
    """Whether lists hold all its labels. Their cells are compared, whether or not a short list is taken for labels."""
    stock = dataset.origin.inventory
    labelled = [part for part in dataset.origin.parts.values() if part.labels is not None]
    return bool(stock and stock.lists) and all("labels" in part.columns for part in labelled)


def _spells(written: str, name: str) -> bool:
    """A folder's name has only safe characters, and gets an ending if another class has taken it."""
    key, folder = class_key(written), class_key(safe_name(name))
    return key in (class_key(name), folder) or key.startswith(f"{folder}_")
