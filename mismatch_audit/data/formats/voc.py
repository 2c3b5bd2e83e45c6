"""Pascal VOC: an XML file of objects for each image, and lists of the splits in ImageSets."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from mismatch_audit.data.formats.base import Beside, Evidence, Format, Found, Parts, Place, folders_agree
from mismatch_audit.data.formats.listed import Lists, images_of, one_list_a_split, read_lists
from mismatch_audit.data.formats.objects import NO_BOX, Object, parsed_xml, with_objects
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.table.annotations import Shape
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.runtime.errors import reading

MAX_XML_BYTES = 16 * 2**20


def detect(place: Place) -> list[Found]:
    """Main's lists give the splits. Those of other tasks, such as Segmentation, add the images that Main lacks."""
    sets = next((folder for name, folder in place.folders.items() if name.lower() == "imagesets"), None)
    if sets is None:
        return []
    main_first = sorted([*sets.folders.values(), sets], key=lambda folder: folder.path.name.lower() != "main")
    # A name such as dog_train.txt is that of one class's list.
    plain = ([file for file in folder.with_suffix(".txt") if "_" not in file.stem] for folder in main_first)
    tasks = [lists for files in plain if (lists := one_list_a_split(place, files))]
    # ILSVRC has no train.txt, and a folder for each split.
    if not tasks or all(
        split != "train" and folders_agree(place, split, images_of(own)) for split, own in tasks[0].items()
    ):
        return []
    return [Found("Pascal VOC", Evidence.OWN_CONFIG, [sets.path], partial(_read, place, tasks))]


def _read(place: Place, tasks: Sequence[Lists]) -> Parts:
    parts, finder = read_lists(place, tasks[0], "voc"), place.source.finder
    seen = {image for own in tasks[0].values() for image in images_of(own)}
    for split, own in (each for lists in tasks[1:] for each in lists.items()):
        if more := sorted(images_of(own) - seen):
            seen.update(more)
            part = parts.get(split) or Part(
                FileImages(place.source.folder.path, []), "voc", (own[0].sheet.file,)
            )
            paths = [*part.images.names(), *(finder.paths[image] for image in more)]
            parts[split] = replace(part, images=FileImages(place.source.folder.path, paths))
    return parts


def _annotate(stock: Inventory, parts: Parts) -> Parts | None:
    files = stock.side_files_with(".xml")
    if not files or parsed_xml(stock.file(next(iter(files.values()))), MAX_XML_BYTES).tag != "annotation":
        return None
    return with_objects(stock, parts, files, lambda image: _objects(stock.file(files[image])))


def _objects(file: Path) -> list[Object]:
    root, objects = parsed_xml(file, MAX_XML_BYTES), []
    with reading(file, "Its sizes and corners must be numbers"):
        width, height = (float(root.findtext(f"size/{side}") or 0) for side in ("width", "height"))
        for each in root.findall("object"):
            cells = [each.findtext(f"bndbox/{corner}") for corner in ("xmin", "ymin", "xmax", "ymax")]
            left, top, right, bottom = (float(cell or "nan") for cell in cells)
            box = (left, top, right - left, bottom - top) if all(cells) else NO_BOX
            shape = Shape.TAG if each.find("bndbox") is None else Shape.BOX
            objects.append(Object((each.findtext("name") or "").strip(), box, (width, height), shape))
    return objects


FORMAT = Format("voc", detect, beside=Beside("Pascal VOC annotations", _annotate))
