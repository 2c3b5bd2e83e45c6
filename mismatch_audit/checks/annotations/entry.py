"""The run of `annotations`."""

import posixpath
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice

import numpy as np
import scipy.stats

from mismatch_audit.checks.annotations.boxes import box_faults, corners_of
from mismatch_audit.checks.annotations.keys import KINDS, AnnotationsEntry, Fault, FaultKeys, UnlabelledKeys
from mismatch_audit.checks.annotations.masks import mask_faults
from mismatch_audit.checks.annotations.pictures import Painter, with_mask
from mismatch_audit.core.audit import Audit
from mismatch_audit.core.check import NO_ANNOTATIONS, Skipped
from mismatch_audit.core.shown import path_below, pictures, place_of
from mismatch_audit.data.layout.finder import folder_of, stem_of
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.mask_classes import class_list_paths, read_mask_classes
from mismatch_audit.data.layout.masks import is_output
from mismatch_audit.data.names import class_key, split_word
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset
from mismatch_audit.data.write.moves import image_numbers
from mismatch_audit.measure.masks import MaskFacts, mask_facts, mask_paths
from mismatch_audit.runtime.errors import AuditError, first_line
from mismatch_audit.runtime.options import SeedOption

MOST_MASKS = 20_000
_PICTURED, _EXAMPLES = 6, 8  # of each kind of fault, and of images at random
_FAR_MORE, _SURE = (
    0.15,
    1e-3,
)  # unlabelled images: the least excess over the other splits' share, and its p-value


def run(audit: Audit) -> AnnotationsEntry:
    assert isinstance(audit.options, SeedOption)
    dataset, stock, rows = audit.dataset, audit.dataset.origin.inventory, np.arange(len(audit.dataset))
    objects = dataset.annotations and dataset.annotations.take(dataset.stored_rows)
    masks_of, rng = mask_paths(dataset, rows), np.random.default_rng([audit.options.seed, 7])
    is_labelled = np.array(list(map(bool, masks_of)))
    is_labelled[objects.images if objects else []] = True
    if dataset.labels is not None:
        is_labelled |= dataset.labels != UNLABELLED
    unlabelled = list(_unlabelled(audit, is_labelled))
    objects = objects if objects and objects.placements is not None else None
    if not (objects or any(masks_of) or unlabelled):
        raise Skipped(NO_ANNOTATIONS)

    facts = audit.measurements.facts(rows)
    sizes = np.column_stack([facts["width"], facts["height"]]).astype(np.int64)
    faults = list(box_faults(objects, sizes)) if objects else []
    mask_rows = {path: row for row in rng.permutation(rows).tolist() for path in masks_of[row]}
    masks, declared, unread_list = mask_facts(dataset, sorted(list(mask_rows)[:MOST_MASKS])), [], None
    if stock and masks:
        try:
            declared = [read_mask_classes(stock, path) for path in class_list_paths(stock)]
        except AuditError as error:
            unread_list = first_line(error)
        images = [stock.images[number] for number in image_numbers(dataset, stock)]
        faults += mask_faults(mask_rows, images, masks, sizes, declared)
    faults.sort(key=lambda fault: (list(KINDS).index(fault.kind), fault.row))

    places = (objects.images, corners_of(objects, sizes)) if objects else (rows[:0], np.empty((0, 4)))
    painter = Painter(audit.measurements, *places)
    pictured = {
        fault for _, alike in groupby(faults, lambda fault: fault.kind) for fault in islice(alike, _PICTURED)
    }
    drawable = np.union1d(places[0], [mask_rows[path] for path in masks]).astype(np.int64)
    examples = np.sort(rng.permutation(drawable)[:_EXAMPLES]).tolist()
    plain = painter.plain([*examples, *(fault.row for fault in pictured)])

    def drawn(row: int, mask: str | None, marked: tuple[int, ...] = ()) -> str:
        picture = plain[row]
        if stock and mask and isinstance(own := masks.get(mask), MaskFacts):
            picture = with_mask(picture, stock.file(mask), own)
        return painter.with_boxes(picture, row, marked)

    files = _label_files(dataset)
    described = Counter(files)

    def keys(fault: Fault) -> FaultKeys:
        file = fault.file or files[fault.row]
        return {
            "image": place_of(dataset, fault.row),
            "file": path_below(stock, file) if stock and file else None,
            "is_shared": described[file] > 1,
            "kind": fault.kind,
            "detail": fault.detail,
            "picture": drawn(fault.row, fault.file, fault.objects) if fault in pictured else None,
        }

    return {
        "faults": list(map(keys, faults)),
        "orphans": [path_below(stock, path) for path in _orphans(stock)] if stock else [],
        "unlabelled": unlabelled,
        "n_masks": len(mask_rows),
        "n_masks_read": len(masks),
        "unread_list": unread_list,
        "examples": [
            {"image": place_of(dataset, row), "picture": drawn(row, next(iter(masks_of[row]), None))}
            for row in examples
        ],
    }


def _label_files(dataset: Dataset) -> list[str | None]:
    """By row."""
    stock = dataset.origin.inventory
    if stock is None or len(stock.images) != dataset.origin.starts[-1]:
        return [None] * len(dataset)
    return [stock.label_files.get(number) for number in image_numbers(dataset, stock)]


def _orphans(stock: Inventory) -> list[str]:
    """Files of no image that lie among the label files or masks of single images, and end as those do.

    Each split's folder counts as the others', since none of its files may have found its image.
    """
    splits = set(map(split_word, stock.numbers)) - {None}

    def place(path: str) -> tuple[str, ...]:
        folders = ("*" if split_word(name) in splits else name for name in folder_of(path).split("/"))
        return *folders, posixpath.splitext(path)[1].lower()

    own = {path for paths in stock.side_files.values() for path in paths}
    places = set(map(place, own.intersection(stock.label_files.values()) | (own & stock.masks)))
    # The `files` check tells of images in no split.
    strays = {class_key(stem_of(path)) for path in stock.others if stock.is_plain_image(path)}
    not_labels = stock.consulted.union(class_list_paths(stock))
    return sorted(
        path
        for path in stock.others
        if place(path) in places and path not in not_labels and not stock.is_plain_image(path)
        if not is_output(path)
        and class_key(stem_of(path)) not in strays
        and stem_of(path) != split_word(stem_of(path))
    )


def _unlabelled(audit: Audit, is_labelled: np.ndarray) -> Iterator[UnlabelledKeys]:
    """A split with no annotations at all is unlabelled on purpose, which the first lines say."""
    dataset = audit.dataset
    splits = {split: dataset.rows_of(split) for split in dataset.split_sizes if dataset.is_labelled(split)}
    for split, rows in splits.items() if len(splits) > 1 else ():
        own, others = ~is_labelled[rows], ~is_labelled[dataset.rows_of(*(splits.keys() - {split}))]
        p_value = scipy.stats.hypergeom.sf(
            own.sum() - 1, len(own) + len(others), own.sum() + others.sum(), len(own)
        )
        if own.mean() >= max(2 * others.mean(), others.mean() + _FAR_MORE) and p_value <= _SURE:
            yield {
                "split": split,
                "n_images": len(rows),
                "images": [place_of(dataset, row) for row in rows[own].tolist()],
                "share_in_others": float(others.mean()),
                "pictures": pictures(audit.measurements, rows[own][:_EXAMPLES]),
            }
