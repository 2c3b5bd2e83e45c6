"""COCO files for new splits. Ids stay unless they clash, as they do where each split counts from 0."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import count, product
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from mismatch_audit.data.formats.coco_files import CocoFile, coco_files_among, parse
from mismatch_audit.data.layout.families import Member, plan_members
from mismatch_audit.data.layout.spelling import PathStyle, style_of
from mismatch_audit.data.write.image_files import new_file
from mismatch_audit.data.write.moves import Move, Moves, renumbering_note
from mismatch_audit.runtime.errors import AuditError

# Lists that records point into by id. Two entries of one name are the same entry.
_TABLES = ("categories", "licenses")


class _Packed(NamedTuple):
    """An annotation as text, which takes a tenth of the memory of its outline as floats."""

    image_id: Any
    id: Any
    text: str


@dataclass(frozen=True)
class _Stored:
    """One file of the source."""

    top: dict[str, Any]  # its JSON, with the annotations packed
    images: dict[int, dict[str, Any]]  # by their number in the inventory
    absent: list[dict[str, Any]]  # its entries for images that the dataset lacks, unless they were excluded
    annotations: dict[Any, list[_Packed]]  # by image id
    style: PathStyle
    deeper: int  # by how many folders the file moves down
    class_ids: dict[Any, Any] = field(default_factory=dict)  # the new id of each category whose own changes


def rewrite(moves: Moves, folder: Path) -> None:
    files = coco_files_among(moves.stock, moves.stock.claimed["coco"])
    records = {path: _records(moves, path, coco) for path, coco in files.items()}
    ids = _image_ids(moves, files, records)
    stored: dict[str, _Stored] = {}
    for member in plan_members(moves, records):
        if member.model not in stored:  # one family at a time is in memory
            stored.clear()
            train_first = sorted(member.family, key=lambda path: not _lists_train(moves, records[path]))
            stored |= {path: _load(moves, path, files[path], records[path]) for path in train_first}
            _number_classes_alike(stored, moves.notes)
        with new_file(folder, member.path).open("w", encoding="utf-8") as stream:
            _write(stream, member, stored, ids)


def _lists_train(moves: Moves, images: Iterable[int]) -> bool:
    return any(moves.stock.splits[image] == "train" for image in images)


def _number_classes_alike(stored: Mapping[str, _Stored], notes: list[str]) -> None:
    """Every file gets the categories of the first, followed by any that only others have."""
    shared: dict[str, Any] = {}
    for each in stored.values():
        own = {"categories": each.top.get("categories", [])}
        shared = shared or own
        each.class_ids.update(
            {old: new for old, new in _merge(shared, own)["categories"].items() if old != new}
        )
    for each in stored.values():
        if shared["categories"]:
            each.top["categories"] = shared["categories"]
    if renumbered := [path for path, each in stored.items() if each.class_ids]:
        notes.append(renumbering_note(renumbered, next(iter(stored))))


def _records(moves: Moves, path: str, coco: CocoFile) -> dict[int, dict[str, Any]]:
    records = {}
    for name, image, found in zip(
        coco.names, coco.images, coco.candidates(moves.stock.finder, path), strict=True
    ):
        if len(found) > 1 or (found and found[0] in records):
            raise AuditError(
                f"In {coco.file}, '{name}' is not one entry for one image, so its annotations cannot follow it."
            )
        if found:
            records[found[0]] = image
    return records


def _load(moves: Moves, path: str, coco: CocoFile, images: dict[int, dict[str, Any]]) -> _Stored:
    top = parse(
        moves.stock.file(path),
        lambda each: _Packed(each["image_id"], each.get("id"), json.dumps(each, separators=(",", ":"))),
    )
    annotations = defaultdict(list)
    for packed in top.get("annotations", ()):
        annotations[packed.image_id].append(packed)
    image, record = next(iter(images.items()))
    image_path = moves.stock.images[image]
    style = style_of(record.get("file_name", image_path), image_path, path, moves.stock)
    lacking = set(coco.unfound(moves.stock.finder, path))
    absent = [image for image, name in zip(coco.images, coco.names, strict=True) if name in lacking]
    return _Stored(top, images, absent, annotations, style, moves.deeper)


def _image_ids(
    moves: Moves, files: Mapping[str, CocoFile], records: Mapping[str, Mapping[int, dict[str, Any]]]
) -> dict[int, Any]:
    """The new id of each image whose own is taken in its new split. It holds in every file, such as the captions."""
    own: dict[int, set[Any]] = defaultdict(set)
    for images in records.values():
        for image, record in images.items():
            own[image].add(record["id"])
    fresh = _unused(record["id"] for coco in files.values() for record in coco.images)
    taken, changed = set[tuple[str, Any]](), {}
    for path, images in records.items():  # entries for images that the dataset lacks keep their ids too
        absent = {record["id"] for record in files[path].images} - {
            record["id"] for record in images.values()
        }
        taken |= set(product({moves.stock.splits[image] for image in images}, absent))
    # Images that stay in their split come first, and so keep their ids.
    for move in sorted(moves.each, key=lambda move: move.stored_in != moves.stock.splits[move.image]):
        keys = {(move.stored_in, each) for each in own[move.image]}
        if keys & taken:
            changed[move.image] = next(fresh)
        else:
            taken |= keys
    return changed


def _unused(ids: Iterable[Any]) -> Iterator[Any]:
    """New ids, as text if any of these is text, that differ from all of these."""
    used = set(ids)
    numbers = count(max((each for each in used if isinstance(each, int)), default=0) + 1)
    as_text = any(isinstance(each, str) for each in used)
    return (new for number in numbers if (new := str(number) if as_text else number) not in used)


def _write(stream: TextIO, member: Member, stored: Mapping[str, _Stored], ids: Mapping[int, Any]) -> None:
    model = stored[member.model]
    top = {key: value for key, value in model.top.items() if key != "annotations"}
    renumbered = {
        path: _merge(top, stored[path].top) for path in dict.fromkeys(path for _, path in member.moves)
    }
    top["images"] = [
        _image(move, stored[path].images[move.image], model, ids, renumbered[path])
        for move, path in member.moves
    ]
    # Entries for missing images stay where they were, unless they would describe an image that has come in.
    names = {image.get("file_name") for image in top["images"]} - {None}
    absent = [
        image for image in model.absent if member.path == member.model and image.get("file_name") not in names
    ]
    top["images"] += absent
    if not any("annotations" in each.top for each in stored.values()):
        json.dump(top, stream)
        return
    stream.write(json.dumps(top)[:-1] + ', "annotations": [')
    kept = [packed for image in absent for packed in model.annotations.get(image["id"], ())]
    for place, text in enumerate(_annotations(member, stored, ids, kept)):
        stream.write(f",\n{text}" if place else text)
    stream.write("]}")


def _merge(top: dict[str, Any], other: Mapping[str, Any]) -> dict[str, dict[Any, Any]]:
    """Add what `other` has in its lists to `top`. Returns, for categories and licences, each id's new one."""
    renumbered: dict[str, dict[Any, Any]] = {key: {} for key in _TABLES}
    for key, entries in other.items():
        if key in ("images", "annotations") or not isinstance(entries, list) or entries == top.get(key):
            continue
        merged = top[key] = list(top.get(key, ()))
        for entry in (entry for entry in entries if entry not in merged):
            if key not in _TABLES:
                merged.append(entry)
                continue
            twin = next((each for each in merged if each.get("name") == entry.get("name")), None)
            if twin is None:
                used = [each["id"] for each in merged]
                twin = entry | {"id": next(_unused(used))} if entry["id"] in used else entry
                merged.append(twin)
            renumbered[key][entry["id"]] = twin["id"]
    return renumbered


def _image(
    move: Move,
    record: dict[str, Any],
    model: _Stored,
    ids: Mapping[int, Any],
    renumbered: Mapping[str, Mapping[Any, Any]],
) -> dict[str, Any]:
    image = record | {"id": ids.get(move.image, record["id"])}
    if "file_name" in record:
        image["file_name"] = model.style.cell(move.path, model.deeper)
    elif next(iter(move.files)) != move.path:
        raise AuditError(
            "These COCO files find their images by `coco_url`, which cannot follow an image to another folder."
        )
    if record.get("license") in renumbered["licenses"]:
        image["license"] = renumbered["licenses"][record["license"]]
    return image


def _annotations(
    member: Member, stored: Mapping[str, _Stored], ids: Mapping[int, Any], kept: Iterable[_Packed]
) -> Iterator[str]:
    model = stored[member.model]
    taken = {packed.id for packed in model.top.get("annotations", ())}
    fresh = _unused(
        packed.id
        for each in stored.values()
        for packed in each.top.get("annotations", ())
        if packed.id is not None
    )
    for move, path in member.moves:
        source = stored[path]
        renamed = {old.rpartition("/")[2]: new.rpartition("/")[2] for old, new in move.files.items()}
        for packed in source.annotations.get(source.images[move.image]["id"], ()):
            changes = {"image_id": ids[move.image]} if move.image in ids else {}
            if packed.id is not None and source is not model and packed.id in taken:
                changes["id"] = next(fresh)
            taken.add(packed.id)
            yield _changed(packed, changes, source.class_ids, {} if source is model else renamed)
    yield from (_changed(packed, {}, model.class_ids, {}) for packed in kept)


def _changed(
    packed: _Packed, changes: dict[str, Any], class_ids: Mapping[Any, Any], renamed: Mapping[str, str]
) -> str:
    if not (changes or class_ids or renamed):
        return packed.text
    annotation = json.loads(packed.text) | changes
    for each in [annotation, *annotation.get("segments_info", ())]:
        if each.get("category_id") in class_ids:
            each["category_id"] = class_ids[each["category_id"]]
    if annotation.get("file_name") in renamed:  # a panoptic mask
        annotation["file_name"] = renamed[annotation["file_name"]]
    return json.dumps(annotation, separators=(",", ":"))
