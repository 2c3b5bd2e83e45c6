"""Arrays that were saved in pieces, as train_0.npz and train_1.npz, are one split."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.arrays import without_role
from mismatch_audit.data.formats.base import Parts, Place
from mismatch_audit.data.images.sets import ArrayImages
from mismatch_audit.data.names import name_splits, split_word, without_shard
from mismatch_audit.data.table.dataset import Part

MAX_JOINED_BYTES = 2**33  # they are joined in memory


def are_shards(stems: Sequence[str]) -> bool:
    """Shards count from 0 or 1, unlike train_32 and train_64."""
    numbers = (re.search(r"\d+", stem.removeprefix(without_shard(stem))) for stem in stems)
    return len(set(stems)) == len(stems) > 1 and any(number and int(number[0]) <= 1 for number in numbers)


def are_named_apart(splits: Sequence[str], place: Place) -> bool:
    """Whether `--compare` or a manifest knows one of these, such as train_1, as a split of its own."""
    return any(place.knows_split(split) for split in splits if split != split_word(split))


def shard_note(first: Path, second: Path) -> str:
    return f"{first.name}, {second.name} and their like were joined. If they are splits, pass --compare A B."


def with_shards_joined(parts: Parts, place: Place) -> Parts:
    stems = {split: without_role(part.files[0].stem) for split, part in parts.items()}
    alike = defaultdict(list)
    for split in sorted(parts, key=lambda split: (len(stems[split]), stems[split])):
        alike[without_shard(stems[split])].append(split)
    joined = dict(parts)
    for splits in alike.values():
        shards = [parts[split] for split in splits]
        numbered = are_shards([stems[split] for split in splits])
        if numbered and not are_named_apart(splits, place) and _fit_together(shards):
            joined = {split: part for split, part in joined.items() if split not in splits}
            joined[without_shard(splits[0])] = _joined(shards)
    return (
        parts
        if len(joined) == len(parts)
        else {split: joined[name] for name, split in name_splits(joined).items()}
    )


def _fit_together(shards: Sequence[Part]) -> bool:
    if not all(isinstance(part.images, ArrayImages) and "images" in part.columns for part in shards):
        return False
    size = sum(part.columns["images"]().nbytes for part in shards)
    kinds = list(map(_kind, shards))
    return size <= MAX_JOINED_BYTES and all(kind == kinds[0] for kind in kinds)


def _kind(part: Part) -> tuple[object, ...]:
    arrays = {name: load() for name, load in part.columns.items()}
    shapes = {name: (values.shape[1:], values.dtype.kind) for name, values in arrays.items()}
    return part.label_names, part.style, arrays["images"].dtype, shapes


def _joined(shards: Sequence[Part]) -> Part:
    first = shards[0]
    arrays = {name: np.concatenate([part.columns[name]() for part in shards]) for name in first.columns}
    labels = [part.labels for part in shards if part.labels is not None]
    return replace(
        first,
        images=ArrayImages(arrays["images"], str(first.files[0])),
        labels=np.concatenate(labels) if labels else None,
        columns={name: partial(np.asarray, values) for name, values in arrays.items()},
        also_read=tuple(file for part in shards[1:] for file in part.files),
    ).with_notes(shard_note(first.files[0], shards[1].files[0]))
