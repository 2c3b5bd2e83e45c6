"""Pascal VOC: an XML file of objects for each image, and lists of the splits in ImageSets."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml.ElementTree import parse

from mismatch_audit.data.formats.base import Beside, Evidence, Format, Found, Parts, Place
from mismatch_audit.data.formats.listed import one_list_a_split, read_lists
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.spreadsheet import check_bytes
from mismatch_audit.data.table.annotations import annotations_from
from mismatch_audit.runtime.errors import reading
from mismatch_audit.runtime.progress import track

MAX_XML_BYTES = 16 * 2**20
_UNKNOWN = (float("nan"), float("nan"))


def detect(place: Place) -> list[Found]:
    """Main's lists give the splits. Any others are subsets, which are rewritten with them."""
    sets = next((folder for name, folder in place.folders.items() if name.lower() == "imagesets"), None)
    if sets is None:
        return []
    main_first = sorted([*sets.folders.values(), sets], key=lambda folder: folder.path.name.lower() != "main")
    for folder in main_first:
        # A name such as dog_train.txt is that of one class's list.
        plain = [file for file in folder.with_suffix(".txt") if "_" not in file.stem]
        if lists := one_list_a_split(place, plain):
            read = partial(read_lists, place, lists, "voc")
            return [Found("Pascal VOC", Evidence.OWN_CONFIG, [folder.path], read)]
    return []


def _annotate(stock: Inventory, parts: Parts) -> Parts | None:
    files = stock.side_files_with(".xml")
    if not files or _parsed(stock.file(next(iter(files.values())))).tag != "annotation":
        return None
    annotated = dict(parts)
    with track("Reading annotations", len(stock.images)) as advance:
        for split, images in stock.numbers.items():
            owners, names, boxes = [], [], []
            for image in images:
                for name, box in _objects(stock.file(files[image])) if image in files else ():
                    owners.append(image - images.start)
                    names.append(name)
                    boxes.append(box)
                advance(1)
            if any(image in files for image in images):
                annotated[split] = replace(parts[split], annotations=annotations_from(owners, names, boxes))
    return annotated


def _parsed(file: Path) -> Element:
    """Entities are refused, so a file can neither expand without end nor read another."""
    with reading(file, "It must be plain XML, without entities"):
        check_bytes(file, MAX_XML_BYTES)
        return parse(file).getroot()


def _objects(file: Path) -> list[tuple[str, tuple[float, float]]]:
    """Each object's class, and its box as shares of the image's sides."""
    root, objects = _parsed(file), []
    with reading(file, "Its sizes and corners must be numbers"):
        width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
        for each in root.findall("object"):
            corners = [each.findtext(f"bndbox/{corner}") for corner in ("xmin", "ymin", "xmax", "ymax")]
            box = _UNKNOWN
            if all(corners) and width and height:
                left, top, right, bottom = (float(corner or 0) for corner in corners)
                box = (right - left) / width, (bottom - top) / height
            objects.append(((each.findtext("name") or "").strip(), box))
    return objects


FORMAT = Format("voc", detect, beside=Beside("Pascal VOC annotations", _annotate))
