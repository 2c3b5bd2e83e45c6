"""COCO files for new splits. Ids stay unless they clash, as they do where each split counts from 0."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple, TextIO

from mismatch_audit.data.formats.coco_files import CocoFile, coco_files_among, parse
from mismatch_audit.data.layout.families import Member, plan_members
from mismatch_audit.data.layout.spelling import PathStyle, style_of
from mismatch_audit.data.write.image_files import new_file
from mismatch_audit.data.write.moves import Move, Moves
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
    annotations: dict[Any, list[_Packed]]  # by image id
    style: PathStyle
    deeper: int  # by how many folders the file moves down


def rewrite(moves: Moves, folder: Path) -> None:
    files = coco_files_among(moves.stock, moves.stock.claimed["coco"])
    records = {path: _records(moves, path, coco) for path, coco in files.items()}
    ids = _image_ids(moves, records)
    stored: dict[str, _Stored] = {}
    for member in plan_members(moves, records):
        if member.model not in stored:  # one family at a time is in memory
            stored.clear()
            stored |= {path: _load(moves, path, records[path]) for path in member.family}
        with new_file(folder, member.path).open("w", encoding="utf-8") as stream:
            _write(stream, member, stored, ids)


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


def _load(moves: Moves, path: str, images: dict[int, dict[str, Any]]) -> _Stored:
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
    return _Stored(top, images, annotations, style, moves.deeper)


def _image_ids(moves: Moves, records: Mapping[str, Mapping[int, dict[str, Any]]]) -> dict[int, Any]:
    """The new id of each image whose own is taken in its new split. It holds in every file, such as the captions."""
    own: dict[int, set[Any]] = defaultdict(set)
    for images in records.values():
        for image, record in images.items():
            own[image].add(record["id"])
    fresh = _unused(each for ids in own.values() for each in ids)
    taken, changed = set[tuple[str, Any]](), {}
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
    # Entries for images that the dataset lacks stay where they were.
    known = {record["id"] for record in model.images.values()}
    absent = [
        image for image in model.top["images"] if image["id"] not in known and member.path == member.model
    ]
    if {image["id"] for image in absent} & {image["id"] for image in top["images"]}:
        raise AuditError(
            f"{member.path} lists images that the dataset lacks, whose ids the new split needs. Remove those entries."
        )
    top["images"] += absent
    if not any("annotations" in each.top for each in stored.values()):
        json.dump(top, stream)
        return
    stream.write(json.dumps(top)[:-1] + ', "annotations": [')
    kept = [packed.text for image in absent for packed in model.annotations.get(image["id"], ())]
    for place, text in enumerate(_annotations(member, stored, ids, renumbered, kept)):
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
    member: Member,
    stored: Mapping[str, _Stored],
    ids: Mapping[int, Any],
    renumbered: Mapping[str, Mapping[str, Mapping[Any, Any]]],
    kept: Iterable[str],
) -> Iterator[str]:
    taken = {packed.id for packed in stored[member.model].top.get("annotations", ())}
    fresh = _unused(
        packed.id
        for each in stored.values()
        for packed in each.top.get("annotations", ())
        if packed.id is not None
    )
    for move, path in member.moves:
        categories = renumbered[path]["categories"]
        renamed = {old.rpartition("/")[2]: new.rpartition("/")[2] for old, new in move.files.items()}
        for packed in stored[path].annotations.get(stored[path].images[move.image]["id"], ()):
            if path == member.model and move.image not in ids:
                yield packed.text
                continue
            annotation = json.loads(packed.text) | {"image_id": ids.get(move.image, packed.image_id)}
            if packed.id is not None and path != member.model and packed.id in taken:
                annotation["id"] = next(fresh)
            taken.add(packed.id)
            for each in [annotation, *annotation.get("segments_info", ())]:
                if each.get("category_id") in categories:
                    each["category_id"] = categories[each["category_id"]]
            if annotation.get("file_name") in renamed:  # a panoptic mask
                annotation["file_name"] = renamed[annotation["file_name"]]
            yield json.dumps(annotation, separators=(",", ":"))
    yield from kept
