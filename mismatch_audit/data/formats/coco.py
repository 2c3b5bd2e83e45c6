"""COCO: JSON files of images and their annotations, usually one for each split."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.base import Beside, Evidence, Format, Found, Parts, Place, folders_agree
from mismatch_audit.data.formats.coco_files import CocoFile, coco_file, coco_files_among
from mismatch_audit.data.formats.coco_write import rewrite
from mismatch_audit.data.formats.objects import with_numbering_note
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout.finder import OUTSIDE_NOTE, is_foreign, stem_of
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.source import Source
from mismatch_audit.data.names import UNSPLIT, name_splits, names_union, split_word, words
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.words import counted

_DEPTH = 2  # below this many folders, JSON files are one an image, and too many to parse
_KINDS = ("instances", "panoptic", "stuff", "keypoints")  # of files of objects, the most usual first


def detect(place: Place) -> list[Found]:
    """Only where the JSON files give the splits. Where folders say the same, those give the rows."""
    if place.file is not None:
        coco = coco_file(place.source, place.file) if place.files(".json") else None
        if coco is None:
            return []
        return [Found("COCO", Evidence.NO_SPLITS, [coco.file], partial(_read, place, {UNSPLIT: coco}))]
    near = [
        place.folder,
        *(folder for name, folder in place.folders.items() if name.lower().startswith("annot")),
    ]
    named = [
        file
        for folder in near
        for file in folder.with_suffix(".json")
        if split_word(file.stem) or names_union(file.stem)
    ]
    named = [file for file in named if not place.source.is_side_file(file)]
    found = {file.stem: coco for file in named if (coco := coco_file(place.source, file))}
    instances = {stem: coco for stem, coco in found.items() if coco.image_ids} or found
    instances = {stem: coco for stem, coco in instances.items() if "instances" in stem.lower()} or instances
    files = {
        split: instances[stem] for stem, split in name_splits(instances).items() if not names_union(split)
    }
    if all(_in_own_folder(place, split, coco) for split, coco in files.items()):
        return []
    paths = [coco.file for coco in files.values()]
    return [Found("COCO", Evidence.OWN_FILES, paths, partial(_read, place, files))]


def _root_of(file: Path) -> Path | None:
    """Annotations often lie in a folder of their own, beside the images."""
    return (
        file.parents[1]
        if file.suffix.lower() == ".json" and file.parent.name.lower() == "annotations"
        else None
    )


def _in_own_folder(place: Place, split: str, coco: CocoFile) -> bool:
    candidates = coco.candidates(place.source.finder, place.source.relative(coco.file))
    return folders_agree(place, split, (each[0] for each in candidates if each))


def _unfound(source: Source) -> Iterator[tuple[str, str]]:
    for path in source.paths:
        file = source.folder.path / path
        is_near = path.lower().endswith(".json") and path.count("/") <= _DEPTH
        if is_near and not source.is_side_file(file) and (coco := coco_file(source, file)):
            yield from ((name, path) for name in coco.unfound(source.finder, path))


def _read(place: Place, files: Mapping[str, CocoFile]) -> Parts:
    finder, root, parts = place.source.finder, place.source.folder.path, {}
    for split, coco in files.items():
        path = place.source.relative(coco.file)
        candidates = coco.candidates(finder, path)
        doubtful = [name for name, found in zip(coco.names, candidates, strict=True) if len(found) > 1]
        for problem, names in (("no", coco.unfound(finder, path)), ("more than one", doubtful)):
            if names:
                raise AuditError(f"{coco.file} names '{names[0]}', which is {problem} image below {root}.")
        paths = [finder.paths[found[0]] for found in candidates if found]
        parts[split] = Part(FileImages(root, list(dict.fromkeys(paths))), "coco", (coco.file,))
    return parts


def _claim(stock: Inventory) -> list[str]:
    files = coco_files_among(stock, (path for path in stock.others if path.lower().endswith(".json")))
    return [path for path, coco in files.items() if any(coco.candidates(stock.finder, path))]


def _annotate(stock: Inventory, parts: Parts) -> Parts | None:
    """Each split's objects come from one file, and all of one kind. The other files are only carried."""
    files = coco_files_among(stock, stock.claimed.get("coco", ()))
    if not files:
        return None
    objects = {path: coco.objects(stock.finder, path) for path, coco in files.items()}
    offers = {
        split: {
            path: taken for path, own in objects.items() if len((taken := own.take(np.array(images))).images)
        }
        for split, images in stock.numbers.items()
    }
    kinds = {path: _kind(path, coco) for path, coco in files.items()}
    covered = Counter(kind for own in offers.values() for kind in {kinds[path] for path in own})
    best = min(covered, key=lambda kind: (-covered[kind], _KINDS.index(kind)), default=None)
    annotated, numberings = dict(parts), []
    for split, offered in offers.items():
        if own := {path: each for path, each in offered.items() if kinds[path] == best}:
            path = max(own, key=lambda path: len(own[path].images))
            annotated[split] = replace(parts[split], annotations=own[path]).with_notes(
                *_notes(stock, split, path, files[path])
            )
            stock.label_files |= dict.fromkeys(stock.numbers[split], path)
            numberings.append(files[path].categories)
    return with_numbering_note(annotated, numberings)


def _kind(path: str, coco: CocoFile) -> str:
    named = (kind for kind in _KINDS if kind in words(stem_of(path)))
    return "panoptic" if coco.panoptic else next(named, _KINDS[0])


def _notes(stock: Inventory, split: str, path: str, coco: CocoFile) -> Iterator[str]:
    candidates = coco.candidates(stock.finder, path)
    if missing := coco.unfound(stock.finder, path):
        yield f"{path} names {counted(len(missing), 'image')} that the dataset lacks, such as '{missing[0]}'."
    if unlisted := set(stock.numbers[split]).difference(*candidates):
        yield f"{path} does not list {counted(len(unlisted), f'{split} image')}, which count as showing nothing."
    listed = {image["id"] for image in coco.images}
    if orphans := [each for each in coco.image_ids if each not in listed]:
        count = counted(len(orphans), "annotation")
        yield f"{path} has {count} of no image that it lists, such as image_id {orphans[0]!r}."
    if any(map(is_foreign, coco.names)):
        yield OUTSIDE_NOTE


FORMAT = Format(
    "coco",
    detect,
    beside=Beside("COCO annotations", _annotate, _claim, rewrite),
    unfound=_unfound,
    root_of=_root_of,
)
