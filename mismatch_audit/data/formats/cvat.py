"""CVAT's XML for images: an <image> for each, with its shapes and tags inside. Folders give the splits."""

from collections.abc import Iterable
from copy import copy
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree

from mismatch_audit.data.formats.base import Beside, Format, Parts
from mismatch_audit.data.formats.objects import (
    Object,
    box_around,
    ellipse_corners,
    outline_key,
    parsed_xml,
    with_objects,
)
from mismatch_audit.data.layout.families import plan_members
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.spelling import style_of
from mismatch_audit.data.table.annotations import Shape
from mismatch_audit.data.write.image_files import new_file
from mismatch_audit.data.write.moves import Moves
from mismatch_audit.runtime.errors import AuditError, reading

MAX_XML_BYTES = 2**29
_SHAPES = {"box": Shape.BOX, "tag": Shape.TAG} | dict.fromkeys(("points", "polyline", "skeleton"), Shape.LINE)


def _root(stock: Inventory, path: str) -> Element:
    file = stock.file(path)
    return stock.source_of(path).parsed("cvat", file, partial(parsed_xml, file, MAX_XML_BYTES))


def _entries(stock: Inventory, path: str) -> dict[int, Element]:
    """By image. A project's images lie in a folder for each `subset`, which their names leave out."""
    entries: dict[int, Element] = {}
    for entry in _root(stock, path).findall("image"):
        name = entry.get("name", "")
        found = stock.finder.named(name, path, [entry.get("subset", "")])
        if len(found) > 1 or (found and found[0] in entries):
            raise AuditError(
                f"In {stock.file(path)}, '{name}' is not one entry for one image. Give whole paths."
            )
        entries |= dict.fromkeys(found, entry)
    return entries


def _claim(stock: Inventory) -> list[str]:
    def is_cvat(file: Path) -> bool:
        with reading(file), file.open("rb") as stream:
            return b"<annotations>" in stream.read(1000)

    named = (path for path in stock.others if path.lower().endswith(".xml") and stock.file(path).is_file())
    return [path for path in named if is_cvat(stock.file(path)) and _entries(stock, path)]


def _annotate(stock: Inventory, parts: Parts) -> Parts | None:
    paths = stock.claimed.get("cvat", ())
    entries = {image: (path, entry) for path in paths for image, entry in _entries(stock, path).items()}
    declared = {
        path: {name.text for name in _root(stock, path).findall("meta//label/name")} for path in paths
    }

    def objects(image: int) -> Iterable[Object]:
        path, entry = entries[image]
        with reading(stock.file(path), "Its sizes and points must be numbers"):
            size = float(entry.get("width", 0)), float(entry.get("height", 0))
            return [
                Object(
                    each.attrib["label"],
                    box_around(_outline(each)),
                    size,
                    _SHAPES.get(each.tag, Shape.OUTLINE),
                    not declared[path] or each.attrib["label"] in declared[path],
                    outline_key(_outline(each)) if each.tag == "polygon" else 0,
                )
                for each in entry.findall("*[@label]")
            ]

    is_converted = any(part.annotations for part in parts.values())
    files = {image: path for image, (path, _) in entries.items()}
    return with_objects(stock, parts, files, objects) if entries and not is_converted else None


def _outline(shape: Element) -> list[list[float]]:
    """Points that span its box. A tag has none."""

    def numbers(*keys: str) -> list[float]:
        return [float(shape.attrib[key]) for key in keys]

    if shape.tag == "box":
        return [numbers("xtl", "ytl"), numbers("xbr", "ybr")]
    if shape.tag == "ellipse":
        return ellipse_corners(numbers("cx", "cy"), *numbers("rx", "ry"))
    if shape.tag == "mask":
        left, top, width, height = numbers("left", "top", "width", "height")
        return [[left, top], [left + width, top + height]]
    return [list(map(float, point.split(","))) for point in shape.get("points", "").split(";") if point]


def _rewrite(moves: Moves, folder: Path) -> None:
    stock = moves.stock
    entries = {path: _entries(stock, path) for path in stock.claimed["cvat"]}
    subsets = {
        stock.splits[image]: each.get("subset") for own in entries.values() for image, each in own.items()
    }
    for member in plan_members(moves, entries):
        root, (image, model) = copy(_root(stock, member.model)), next(iter(entries[member.model].items()))
        style = style_of(model.attrib["name"], stock.images[image], member.model, stock)
        root[:] = [each for each in root if each.tag != "image"]
        for number, (move, path) in enumerate(member.moves):
            entry = copy(entries[path][move.image])
            entry.attrib = entry.attrib | {"id": str(number), "name": style.cell(move.path, moves.deeper)}
            if "subset" in entry.attrib:
                entry.set("subset", subsets.get(move.stored_in) or move.stored_in)
            root.append(entry)
        ElementTree(root).write(new_file(folder, member.path), "utf-8", xml_declaration=True)


FORMAT = Format("cvat", beside=Beside("CVAT annotations", _annotate, _claim, _rewrite))
