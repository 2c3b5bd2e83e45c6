"""WebDataset: tar shards in which the files of one sample, such as 12.jpg and 12.cls, follow each other."""

import io
import json
import math
import re
import tarfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.formats.base import Format, Found, Place, shards_a_split
from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.images.decode import Encoded, is_image_name
from mismatch_audit.data.images.sets import ImageSet, Stored
from mismatch_audit.data.names import names_masks, role_of, split_word, unused_name
from mismatch_audit.data.options import NONE, ReadOptions
from mismatch_audit.data.spreadsheet import column_key
from mismatch_audit.data.table.arrow_tables import object_classes
from mismatch_audit.data.table.dataset import Column, Part
from mismatch_audit.data.table.labels import with_blanks
from mismatch_audit.runtime.errors import AuditError, listing, reading
from mismatch_audit.runtime.progress import track

MAX_FIELD_BYTES = 2**20  # of a sample's class or JSON
_CLASS_FIELDS = ("cls", "cls2", "class", "label")
_KEY_AND_FIELD = re.compile(r"((?:.*/)?[^./]+)\.([^/]*)")


@dataclass(frozen=True, slots=True)
class _Sample:
    shard: Path
    key: str
    # Each file's offset in the shard and its size, by what follows the key in its name.
    fields: dict[str, tuple[int, int]]

    def read(self, field: str) -> bytes:
        offset, size = self.fields[field]
        with reading(self.shard), self.shard.open("rb") as stream:
            stream.seek(offset)
            return stream.read(size)


class ShardImages(ImageSet):
    def __init__(self, samples: Sequence[_Sample], fields: Sequence[str]) -> None:
        self.samples, self.fields = samples, fields

    def __len__(self) -> int:
        return len(self.samples)

    def name(self, row: int) -> str:
        return f"{self.samples[row].key}.{self.fields[row]}"

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        for position, row in enumerate(rows):
            sample = self.samples[row]
            yield position, Encoded(f"{self.name(row)} in {sample.shard}", sample.read(self.fields[row]))


def _samples(shard: Path) -> Iterator[_Sample]:
    """Nothing is unpacked, so names and links lead nowhere."""
    with reading(shard, "A shard must be a whole tar file, not compressed"), tarfile.open(shard, "r:") as tar:
        named = (
            (match, member)
            for member in tar
            if member.isreg() and (match := _KEY_AND_FIELD.fullmatch(member.name))
        )
        for key, members in groupby(named, lambda each: each[0][1]):
            yield _Sample(
                shard, key, {match[2]: (member.offset_data, member.size) for match, member in members}
            )


def _root_of(file: Path) -> Path | None:
    """A lone tar may be a shard, and not an archive of folders."""
    with suppress(AuditError):
        first = (
            [sample.fields.keys() for sample in islice(_samples(file), 3)]
            if file.suffix.lower() == ".tar"
            else []
        )
        if first and all(fields & {*_CLASS_FIELDS, "json"} and len(fields) > 1 for fields in first):
            return file.parent
    return None


def detect(place: Place) -> list[Found]:
    if place.among_images:
        return []
    return shards_a_split(place, ".tar", "WebDataset shards", partial(_read, place.options))


def _read(options: ReadOptions, shards: Sequence[Path]) -> Part:
    samples = [sample for shard in shards for sample in _samples(shard)]
    if not samples:
        raise AuditError(f"{listing(shards, 2)} holds no samples.")
    images = ShardImages(samples, [_image_field(sample, options.masks) for sample in samples])
    records = [_record(sample) for sample in samples]
    names = list(dict.fromkeys(name for record in records for name in record))
    if options.label_column is not None:
        label = next((name for name in names if column_key(name) == column_key(options.label_column)), None)
    else:
        label = next((name for name in names if name in _CLASS_FIELDS or role_of(name) == "labels"), None)

    def meaning(name: str) -> str:
        if name == label:
            return "labels"
        return "groups" if role_of(name) == "groups" else name

    keys = {meaning(name): name for name in names}
    columns: dict[str, Column] = {role: partial(_column, records, name) for role, name in keys.items()}
    part = Part(images, "webdataset", tuple(shards), _labels(samples, records, label), None, columns, keys)
    if label is None and options.label_column not in (None, NONE):
        return part.with_notes(
            f"No sample of {shards[0].name} has '{options.label_column}'. They have: {listing(names)}."
        )
    return part


def _image_field(sample: _Sample, masks: str | None) -> str:
    told = (masks or "").strip("*.").casefold()
    fields = [field for field in sample.fields if is_image_name(f".{field}")]
    images = [field for field in fields if not names_masks(field) and field.casefold() != told]
    if len(images) != 1:
        problem = (
            f"several images ({listing(images)}).\nName the others' ending, as in --masks {images[-1]}"
            if images
            else "no image."
        )
        raise AuditError(f"The sample '{sample.key}' in {sample.shard} has {problem}")
    return images[0]


def _record(sample: _Sample) -> dict[str, Any]:
    """Its class, and the entries of its JSON."""
    record: dict[str, Any] = {}
    for field in sample.fields.keys() & {*_CLASS_FIELDS, "json"}:
        with reading(f"{sample.key}.{field} in {sample.shard}"):
            if sample.fields[field][1] > MAX_FIELD_BYTES:
                raise ValueError(f"it is over the limit of {MAX_FIELD_BYTES // 2**20} MiB")
            text = sample.read(field).decode()
            value = json.loads(text) if field == "json" else {field: text.strip()}
            record |= value if isinstance(value, dict) else {}
    return dict(sorted(record.items()))


def _column(records: Sequence[dict[str, Any]], name: str) -> np.ndarray:
    return np.array([_as_text(record.get(name)) for record in records])


def _as_text(value: Any) -> str:
    if value is None:
        return ""
    return value if isinstance(value, str) else json.dumps(value)


def _labels(
    samples: Sequence[_Sample], records: Sequence[dict[str, Any]], name: str | None
) -> np.ndarray | None:
    if name is None:  # a tar of class folders
        folders = np.array([sample.key.rpartition("/")[0].rpartition("/")[2] for sample in samples])
        return folders if len(set(folders)) > 1 and "" not in folders else None
    values = [record.get(name) for record in records]
    if any(isinstance(value, list) for value in values):
        return np.fromiter(map(object_classes, values), object)
    return with_blanks(values)


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    """Every file of a sample is copied."""
    parts = list(splits[0].dataset.origin.parts.values())
    for split in splits:
        names = _shard_names(split)
        located = zip(*(each.tolist() for each in split.dataset.locate(split.rows)), strict=True)
        samples = [
            images.samples[row]
            for part, row in located
            if isinstance(images := parts[part].images, ShardImages)
        ]
        taken, size = set[str](), math.ceil(len(samples) / len(names))
        with track("Writing shards", len(samples)) as advance:
            for name, start in zip(names, range(0, len(samples), size), strict=False):
                with tarfile.open(folder / name, "w") as tar:
                    for sample in samples[start : start + size]:
                        _add(tar, sample, unused_name(sample.key, "", taken))
                        advance(1)


def _shard_names(split: Outgoing) -> list[str]:
    """As many as the split had. They keep their names if those are distinct and say the split."""
    names, word = [file.name for file in split.original.files], split_word(split.file_name)
    if word and all(split_word(name) == word for name in names) and len(set(names)) == len(names):
        return names
    return [f"{split.file_name}-{number:06}.tar" for number in range(len(names))]


def _add(tar: tarfile.TarFile, sample: _Sample, key: str) -> None:
    for field, (_, size) in sample.fields.items():
        member = tarfile.TarInfo(f"{key}.{field}")
        member.size = size
        tar.addfile(member, io.BytesIO(sample.read(field)))


def check_conversion(parts: Sequence[Part]) -> None:
    """Another format keeps a sample's image, class and JSON entries alone."""
    for images in (part.images for part in parts if isinstance(part.images, ShardImages)):
        for sample, field in zip(images.samples, images.fields, strict=True):
            if lost := sample.fields.keys() - {field, "json", *_CLASS_FIELDS}:
                raise AuditError(
                    f"Another format would lose each sample's {listing(sorted(lost))}. Leave out --format."
                )


FORMAT = Format("webdataset", detect, write, root_of=_root_of)
