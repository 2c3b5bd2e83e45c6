"""Give a dataset's parts what the files beside their images say: annotations, labels, groups and other columns."""

from collections.abc import Mapping
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats import FORMATS, masks
from mismatch_audit.data.images.decode import FORMATS as IMAGE_FORMATS
from mismatch_audit.data.images.decode import is_image_name
from mismatch_audit.data.images.deep import patient_of
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout.folder_classes import with_classes_of_listed, with_folder_classes
from mismatch_audit.data.layout.inventory import Inventory, take_stock
from mismatch_audit.data.layout.list_columns import with_list_columns
from mismatch_audit.data.layout.lists import is_main_list
from mismatch_audit.data.layout.mask_classes import class_list_paths
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.data.table.groups import GROUPS_FILE, with_groups_file
from mismatch_audit.runtime.errors import listing, reading

_DICOM_SUFFIXES = tuple(suffix for suffix, name in IMAGE_FORMATS.items() if name == "DICOM")


def inventory_of(parts: Mapping[str, Part], sources: Mapping[str, Source]) -> Inventory:
    claims = {name: format.beside.claim for name, format in FORMATS.items() if format.beside}
    return take_stock(sources, parts, claims)


def with_side_files(parts: dict[str, Part], source: Source) -> tuple[dict[str, Part], list[str], Inventory]:
    """The parts, the titles of what was found beside them, and the inventory."""
    stock, options = inventory_of(parts, {"": source}), source.options
    titles: list[str] = []
    if not stock.images:
        return parts, titles, stock
    for name, format in FORMATS.items():
        chosen = options.layout in (None, name) or format is masks.FORMAT
        if chosen and format.beside and (annotated := format.beside.annotate(stock, parts)):
            parts = annotated
            titles.append(format.beside.title)
            stock.annotated_as = stock.annotated_as or name
    stock.consulted.update(class_list_paths(stock) if stock.masks else ())
    parts = with_list_columns(stock, with_folder_classes(stock, parts), options)
    parts = with_classes_of_listed(stock, parts)
    described = [
        found.path
        for found in stock.lists
        if any(
            found.sheet.file in part.also_read and (found.sheet.has_header or "labels" in part.columns)
            for part in parts.values()
        )
    ]
    if described:
        titles.append(listing(described, 3))
    unlabelled = [part.labels is None and not part.annotations for part in parts.values()]
    for path, fault in stock.faults.items():
        if all(unlabelled) or (any(unlabelled) and is_main_list(path)):
            raise fault  # the labels may be in that file
    groups = source.folder.path / GROUPS_FILE
    parts = {
        split: _with_patients(with_groups_file(part, groups, options.encoding))
        for split, part in parts.items()
    }
    stock.parts = parts
    return parts, titles, stock


def _with_patients(part: Part) -> Part:
    images = part.images
    if not isinstance(images, FileImages) or not any(map(_is_dicom, images.paths)):
        return part
    column = cache(partial(_patients, [images.root / path for path in images.paths]))
    return replace(part, columns={"PatientID": column, **part.columns})


def _is_dicom(image: str) -> bool:
    """No other image goes without its suffix."""
    return image.lower().endswith(_DICOM_SUFFIXES) or not is_image_name(image)


def _patients(files: list[Path]) -> np.ndarray:
    def patient(file: Path) -> str:
        with reading(file), file.open("rb") as stream:
            return patient_of(stream)

    return np.array([patient(file) if _is_dicom(file.name) else "" for file in files])
