"""What the formats of annotated objects share: one loop over the images, and the safe parsing of XML."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import parse

from mismatch_audit.data.formats.base import Parts
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.spreadsheet import check_bytes
from mismatch_audit.data.table.annotations import annotations_from
from mismatch_audit.runtime.errors import reading
from mismatch_audit.runtime.progress import track

Object = tuple[str, tuple[float, float]]  # its class, and its box's width and height as shares of the image's


def with_objects(
    stock: Inventory,
    parts: Parts,
    described: Collection[int],
    objects_of: Callable[[int], Iterable[Object]],
    ids: Mapping[str, int] | None = None,
) -> Parts:
    """A split is annotated if any of its images is `described`. Its other images show nothing."""
    annotated = dict(parts)
    with track("Reading annotations", len(described)) as advance:
        for split, images in stock.numbers.items():
            owners, names, boxes = [], [], []
            for image in (own := [image for image in images if image in described]):
                for name, box in objects_of(image):
                    owners.append(image - images.start)
                    names.append(name)
                    boxes.append(box)
                advance(1)
            if own:
                annotated[split] = replace(
                    parts[split], annotations=annotations_from(owners, names, boxes, ids)
                )
    return annotated


def with_numbering_note(parts: Parts, numberings: Iterable[Mapping[Any, str]]) -> Parts:
    """`numberings` holds the class names by their ids, for each file that gives them."""
    pairs = {pair for names in numberings for pair in names.items()}
    if len(pairs) == len(dict(pairs)):
        return parts
    note = "The splits number their classes differently. We matched them by name, but a trainer may go by number."
    return {split: part.with_notes(note) for split, part in parts.items()}


def extent(points: Sequence[Sequence[float]], width: float, height: float) -> tuple[float, float]:
    """The box around some points in pixels. NaN without points, or without the image's size."""
    if not (points and width and height):
        return float("nan"), float("nan")
    xs, ys = zip(*points, strict=True)
    return (max(xs) - min(xs)) / width, (max(ys) - min(ys)) / height


def parsed_xml(file: Path, limit: int) -> Element:
    """Entities are refused, so a file can neither expand without end nor read another."""
    with reading(file, "It must be plain XML, without entities"):
        check_bytes(file, limit)
        return parse(file).getroot()
