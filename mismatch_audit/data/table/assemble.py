"""From the parts that a format has read to one table, with its labels, groups and splits numbered."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace
from itertools import accumulate

import numpy as np

from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.sets import ImageSet, JoinedImages, ScaledImages
from mismatch_audit.data.names import class_key, in_reading_order, main_pair, split_word, usual_name
from mismatch_audit.data.options import ReadOptions
from mismatch_audit.data.table.annotations import Annotations, joined
from mismatch_audit.data.table.columns import column_listing, column_named, splits_of, whole_column
from mismatch_audit.data.table.dataset import UNLABELLED, Dataset, Origin, Part
from mismatch_audit.data.table.groups import find_groups
from mismatch_audit.data.table.labels import align_classes, doubtful_classes
from mismatch_audit.data.table.targets import sort_out_labels
from mismatch_audit.runtime.errors import AuditError, listing

MAX_SPLITS = 100
BY_FOLDER = "folder"  # for --split-by
_FORMAT_SAMPLE = 200  # files a split


def assemble(name: str, origin: Origin, options: ReadOptions) -> Dataset:
    sides = [side for side in main_pair(list(origin.parts)) if side]
    parts = {split: origin.parts[split] for split in [*sides, *in_reading_order(origin.parts)]}
    _check_count(name, len(parts))
    for split in sides:
        if not len(parts[split].images):
            raise AuditError(f"The {split} split of {name} is empty.")
    empty = [split for split, part in parts.items() if not len(part.images)]
    parts = sort_out_labels({split: part for split, part in parts.items() if split not in empty})

    sizes = [len(part.images) for part in parts.values()]
    labels, class_names = _labels(parts)
    grouping, group_notes = find_groups(parts, options)
    notes = [f"The {split} split is empty." for split in empty]
    notes += [note for part in parts.values() for note in part.notes]
    _share_scale(parts)
    return Dataset(
        name=name,
        images=JoinedImages([part.images for part in parts.values()]),
        splits=np.repeat(np.arange(len(parts)), sizes),
        split_names=tuple(parts),
        labels=labels,
        class_names=class_names,
        grouping=grouping,
        origin=replace(origin, parts=parts),
        stored_rows=np.arange(sum(sizes)),
        annotations=_annotations(parts),
        read_with=options.layout_options(),
        notes=(
            *notes,
            *_label_notes(parts, labels),
            *doubtful_classes(class_names),
            *group_notes,
            *_storage_notes(parts),
        ),
    )


def split_by_column(dataset: Dataset, column: str) -> Dataset:
    """The largest split comes first, unless the values are train, test and the like."""
    parts = dataset.origin.parts
    if not any(column_named(part, column) for part in parts.values()):
        if column == BY_FOLDER and all(part.homes for part in parts.values()):
            return dataset  # the folders were read as the splits
        raise AuditError(
            f"--split-by '{column}' is not a column of {dataset.name}. There are: {column_listing(parts)}."
        )
    values = whole_column(parts, column)[dataset.stored_rows]
    if (blank := np.flatnonzero(values == "")).size:
        first = dataset.images.name_or_row(blank[0])
        raise AuditError(
            f"--split-by: {len(blank):,} images have no '{column}', such as {first}. Fill it in."
        )
    numbers, names = splits_of(values)
    _check_count(f"'{column}'", len(names))
    order = np.argsort(-np.bincount(numbers), kind="stable")
    splits, split_names = np.argsort(order)[numbers], tuple(names[number] for number in order)
    return replace(dataset, splits=splits, split_names=split_names, split_by=column, compared=None)


def split_named(dataset: Dataset, name: str) -> str:
    """The split that the user means, in any letter case or usual spelling."""
    known = {class_key(split): split for split in dataset.split_names}
    match = known.get(class_key(name)) or known.get(class_key(usual_name(name)))
    if match is None:
        raise AuditError(f"{dataset.name} has no split '{name}'. It has: {listing(dataset.split_sizes, 20)}.")
    return match


def choose_pair(dataset: Dataset, asked: tuple[str, str]) -> Dataset:
    if isinstance(asked, str) or len(asked) != 2:
        raise AuditError("--compare takes the names of two splits.")
    chosen = [split_named(dataset, str(name)) for name in asked]
    if chosen[0] == chosen[1]:
        raise AuditError(f"--compare takes two different splits, not {chosen[0]} twice.")
    return replace(dataset, compared=(chosen[0], chosen[1]))


def role_notes(dataset: Dataset) -> list[str]:
    notes, query = [], dataset.sides[1]
    if dataset.compared is None and query and split_word(query) == "val":
        notes.append("There is no test split, so the validation split stands in for it.")
    if dataset.compared is None and (domains := sorted(set(dataset.domains.values()))):
        notes.append(
            f"{' and '.join(domains)} were taken as domains, each on its own. For any pair, pass --compare."
        )
    return notes


def _check_count(what: str, splits: int) -> None:
    if splits > MAX_SPLITS:
        raise AuditError(
            f"{what} gives {splits:,} splits, over the limit of {MAX_SPLITS}.\n"
            "Patients, videos and the like are groups: pass those to --groups."
        )


def _labels(parts: Mapping[str, Part]) -> tuple[np.ndarray | None, tuple[str, ...]]:
    numbered, class_names = align_classes(parts)
    if not numbered:
        return None, ()
    each = [numbered.get(split, np.full(len(part.images), UNLABELLED)) for split, part in parts.items()]
    return np.concatenate(each), class_names


def _annotations(parts: Mapping[str, Part]) -> Annotations | None:
    starts = accumulate((len(part.images) for part in parts.values()), initial=0)
    each = {
        start: part.annotations
        for start, part in zip(starts, parts.values(), strict=False)
        if part.annotations
    }
    return joined(list(each.values()), list(each)) if each else None


def _share_scale(parts: Mapping[str, Part]) -> None:
    """Give all 16-bit arrays the scale of the brightest."""
    arrays = [part.images for part in parts.values() if isinstance(part.images, ScaledImages)]
    deep = [images for images in arrays if images.dtype == np.uint16]
    for images in deep:
        images.scale = min(each.scale for each in deep)


def _label_notes(parts: Mapping[str, Part], labels: np.ndarray | None) -> list[str]:
    sizes = [len(part.images) for part in parts.values()]
    blank = np.ones(sum(sizes), bool) if labels is None else labels == UNLABELLED
    any_labels = labels is not None or any(part.annotations for part in parts.values())
    notes, some = [], {}
    for (split, part), own in zip(parts.items(), np.split(blank, np.cumsum(sizes)[:-1]), strict=True):
        if not own.all():
            some[split] = int(own.sum())
        elif part.labels is not None:
            notes.append(f"The {split} split has only a placeholder for a label, so it counts as unlabelled.")
        elif any_labels and not part.annotations:
            notes.append(f"The {split} split has no labels, so it is compared without them.")
    if counts := [f"{count:,} in {split}" for split, count in some.items() if count]:
        notes.append(f"Images whose label is blank or -1 count as unlabelled: {listing(counts)}.")
    return notes


def _storage_notes(parts: Mapping[str, Part]) -> list[str]:
    if len(parts) < 2:
        return []
    formats = {split: _file_formats(part.images) for split, part in parts.items()}
    if not all(formats.values()) or len(set(formats.values())) == 1:
        return []
    each = ", ".join(f"{split} as {stored}" for split, stored in formats.items())
    return [
        f"The splits are stored differently: {each}. Only pixels are compared, but lossy compression changes pixels."
    ]


def _file_formats(images: ImageSet) -> str:
    """The file formats of at least a tenth of a sample, or nothing if the images are not files."""
    counts: Counter[str] = Counter()
    for _, item in images.stored(np.unique(np.linspace(0, len(images) - 1, _FORMAT_SAMPLE, dtype=int))):
        if not isinstance(item, Encoded):
            return ""
        try:
            counts[item.format()] += 1
        except AuditError:
            continue  # named when the image is needed
    return " and ".join(sorted(name for name, count in counts.items() if 10 * count >= counts.total()))
