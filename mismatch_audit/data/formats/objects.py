"""What the formats of annotated objects share: one loop over the images, and the safe parsing of XML."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
from defusedxml.ElementTree import parse

from mismatch_audit.data.formats.base import Parts
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.spreadsheet import check_bytes
from mismatch_audit.data.table.annotations import PLACEMENT, Shape, annotations_from
from mismatch_audit.runtime.errors import reading
from mismatch_audit.runtime.progress import track

Box = tuple[float, float, float, float]  # left, top, width and height
NO_BOX: Box = (np.nan, np.nan, np.nan, np.nan)


class Object(NamedTuple):
    """Its class, and then the fields of a PLACEMENT."""

    name: str
    box: Box = NO_BOX
    frame: tuple[float, float] = (0, 0)
    shape: Shape = Shape.TAG
    declared: bool = True
    outline: int = 0


def with_objects(
    stock: Inventory,
    parts: Parts,
    described: Mapping[int, str],
    objects_of: Callable[[int], Iterable[Object]],
    ids: Mapping[str, int] | None = None,
) -> Parts:
    """A split is annotated if any of its images is `described`, by the file given. Its other images show nothing."""
    annotated, stock.label_files = dict(parts), dict(described)
    with track("Reading annotations", len(described)) as advance:
        for split, images in stock.numbers.items():
            owners, names, placements = [], [], []
            for image in (own := [image for image in images if image in described]):
                for each in objects_of(image):
                    owners.append(image - images.start)
                    names.append(each.name)
                    placements.append(each[1:])
                advance(1)
            if own:
                objects = annotations_from(owners, names, np.array(placements, PLACEMENT), ids)
                annotated[split] = replace(parts[split], annotations=objects)
    return annotated


def with_numbering_note(parts: Parts, numberings: Iterable[Mapping[Any, str]]) -> Parts:
    """`numberings` holds the class names by their ids, for each file that gives them."""
    pairs = {pair for names in numberings for pair in names.items()}
    if len(pairs) == len(dict(pairs)):
        return parts
    note = "The splits number their classes differently. We matched them by name, but a trainer may go by number."
    return {split: part.with_notes(note) for split, part in parts.items()}


def box_around(points: Sequence[Sequence[float]]) -> Box:
    if not points:
        return NO_BOX
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs) - min(xs), max(ys) - min(ys)


def outline_key(points: Sequence[Sequence[float]]) -> int:
    """The same from whichever point, and in whichever direction, the outline was drawn."""
    return hash(frozenset(map(tuple, points)))


def ellipse_corners(centre: Sequence[float], across: float, down: float) -> list[list[float]]:
    """Two corners of the box around an ellipse with these radii."""
    x, y = centre
    return [[x - across, y - down], [x + across, y + down]]


def parsed_xml(file: Path, limit: int) -> Element:
    """Entities are refused, so a file can neither expand without end nor read another."""
    with reading(file, "It must be plain XML, without entities"):
        check_bytes(file, limit)
        return parse(file).getroot()
