"""One COCO file, parsed without keeping its outlines, which are most of its size."""

from array import array
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.formats.objects import NO_BOX
from mismatch_audit.data.layout.finder import Finder
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.spreadsheet import read_json
from mismatch_audit.data.table.annotations import PLACEMENT, Annotations, Shape, annotations_from
from mismatch_audit.runtime.errors import AuditError, reading

MAX_JSON_BYTES = 2**31
_ANNOTATION_KEYS = ("category_id", "bbox", "segmentation", "segments_info", "keypoints")


def parse(file: Path, shrink: Callable[[dict[str, Any]], Any]) -> Any:
    """The JSON, with each annotation replaced by what `shrink` makes of it as soon as it has been read."""
    return read_json(
        file, MAX_JSON_BYTES, lambda record: shrink(record) if _is_annotation(record) else record
    )


def _is_annotation(record: dict[str, Any]) -> bool:
    """An image may have an `image_id` too, and an annotation a size."""
    sized = "width" in record and "height" in record
    return "image_id" in record and (not sized or not record.keys().isdisjoint(_ANNOTATION_KEYS))


@dataclass
class CocoFile:
    file: Path
    images: list[dict[str, Any]] = field(default_factory=list)
    categories: dict[Any, str] = field(default_factory=dict)
    panoptic: bool = False
    # One entry an object.
    image_ids: list[Any] = field(default_factory=list)
    category_ids: list[Any] = field(default_factory=list)
    boxes: "array[float]" = field(default_factory=lambda: array("f"))  # the four numbers of each, in turn
    shapes: list[Shape] = field(default_factory=list)
    _candidates: dict[Finder, list[list[int]]] = field(default_factory=dict)

    @property
    def names(self) -> list[str]:
        return [str(image.get("file_name") or image["coco_url"].rpartition("/")[2]) for image in self.images]

    def candidates(self, finder: Finder, path: str) -> list[list[int]]:
        """For each image that it lists: the finder's numbers of the files that it could be."""
        if finder not in self._candidates:
            self._candidates[finder] = finder.each_named(self.names, path)
        return self._candidates[finder]

    def unfound(self, finder: Finder, path: str) -> list[str]:
        """The images that it lists and the dataset lacks."""
        each = zip(self.names, self.candidates(finder, path), strict=True)
        return [name for name, found in each if not found and not finder.is_excluded(name, path)]

    def objects(self, finder: Finder, path: str) -> Annotations:
        """Its objects, with each one's image given by the finder's number."""
        found = {
            image["id"]: (each[0], image.get("width") or 0, image.get("height") or 0)
            for image, each in zip(self.images, self.candidates(finder, path), strict=True)
            if len(each) == 1
        }
        kept = np.array([image_id in found for image_id in self.image_ids], bool)
        owners = np.array([found[each] for each in self.image_ids if each in found], np.float64)
        owners = owners.reshape(-1, 3)  # for each object: its image's number, width and height
        ids, placements = list(compress(self.category_ids, kept)), np.zeros(len(owners), PLACEMENT)
        placements["box"], placements["frame"] = np.asarray(self.boxes).reshape(-1, 4)[kept], owners[:, 1:]
        placements["shape"] = np.array(self.shapes)[kept]
        placements["declared"] = [not self.categories or each in self.categories for each in ids]
        return annotations_from(
            owners[:, 0], [self.categories.get(each, str(each)) for each in ids], placements
        )

    def add(self, annotation: dict[str, Any]) -> None:
        # A panoptic annotation holds all the objects of its image.
        self.panoptic |= "segments_info" in annotation
        for each in annotation.get("segments_info") or [annotation]:
            if "category_id" in each:
                self.image_ids.append(annotation["image_id"])
                self.category_ids.append(each["category_id"])
                box = each.get("bbox") or ()
                self.boxes.extend(map(float, box[:4] if len(box) >= 4 else NO_BOX))
                # Regions such as sky and grass may well have one box.
                is_region = self.panoptic or isinstance(each.get("segmentation"), dict)
                self.shapes.append(Shape.TAG if not box else Shape.OUTLINE if is_region else Shape.BOX)


def coco_file(source: Source, file: Path) -> CocoFile | None:
    """None for other JSON. A damaged file is an error if its name says that it holds annotations."""

    def read() -> CocoFile | None:
        coco = CocoFile(file)
        try:
            stored = parse(file, coco.add)
        except AuditError:
            name = f"{file.parent.name}/{file.name}".lower()
            if any(word in name for word in ("annot", "coco", "instances")):
                raise
            return None
        images = stored.get("images") if isinstance(stored, dict) else None
        if not isinstance(images, list) or not all(_is_image(image) for image in images):
            return None
        if len({image["id"] for image in images}) < len(images):
            raise AuditError(
                f"{file} gives two images the same id, so their annotations cannot be told apart."
            )
        coco.images = images
        with reading(file, "Each category needs an id and a name"):
            coco.categories = {each["id"]: str(each["name"]).strip() for each in stored.get("categories", ())}
        return coco if images else None

    return source.parsed("coco", file, read)


def coco_files_among(stock: Inventory, paths: Iterable[str]) -> dict[str, CocoFile]:
    return {path: coco for path in paths if (coco := coco_file(stock.source_of(path), stock.file(path)))}


def _is_image(record: Any) -> bool:
    return isinstance(record, dict) and "id" in record and bool(record.keys() & {"file_name", "coco_url"})
