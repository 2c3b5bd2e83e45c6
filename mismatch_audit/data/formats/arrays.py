"""What the formats of named arrays share: which array is which on reading, and what to store on writing."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.outgoing import Outgoing, plain_array
from mismatch_audit.data.images.sets import MAX_ARRAY_BYTES, ArrayImages, ImageSet, to_array
from mismatch_audit.data.names import (
    name_splits,
    names_further_split,
    names_masks,
    role_of,
    split_word,
    words,
)
from mismatch_audit.data.table.dataset import Column, Part
from mismatch_audit.data.table.labels import as_text, flat_labels
from mismatch_audit.runtime.errors import AuditError, listing

REMEDY = "Save plain numeric or string arrays; pickled objects are not opened"
_ROLES = ("images", "labels", "groups", "label_names")


@dataclass(frozen=True)
class Array:
    key: str  # its name in the files
    meaning: str  # one of _ROLES, or else its name as a column
    shape: tuple[int, ...]
    load: Column


def meaning_of(name: str) -> str:
    return role_of(name) or name


def without_role(name: str) -> str:
    """What the files of one split share: `train` for both `x_train` and `y_train`."""
    return "_".join(word for word in words(name) if split_word(word) or not role_of(word))


def check_size(file: Path, size: int) -> None:
    if size > MAX_ARRAY_BYTES:
        raise AuditError(
            f"{file} holds an array of {size / 2**30:,.0f} GiB, over the limit of {MAX_ARRAY_BYTES // 2**30} GiB.\n"
            "Use .npy files, image folders or parquet, which are read a piece at a time."
        )


def images_among(meanings: Mapping[str, str], shapes: Mapping[str, tuple[int, ...]]) -> dict[str, str]:
    """The meanings. If no array is called images and only one is shaped like them, that one is the images."""
    shaped = [key for key, shape in shapes.items() if _fits_images(shape) and not names_masks(meanings[key])]
    if "images" in meanings.values() or len(shaped) != 1:
        return dict(meanings)
    # np.savez(file, images, labels) calls them arr_0 and arr_1.
    labels = {"arr_1": "labels"} if shaped == ["arr_0"] and shapes.get("arr_1") == shapes["arr_0"][:1] else {}
    return {**meanings, shaped[0]: "images", **labels}


def _fits_images(shape: tuple[int, ...]) -> bool:
    """Whether each row has two axes that are too long to be channels."""
    return len(shape) in (3, 4) and sum(length > 4 for length in shape[1:]) >= 2


def part_of(
    arrays: Sequence[Array], format: str, files: tuple[Path, ...], images: ImageSet | None = None
) -> Part:
    """Without `images`, the array of images is loaded."""
    where = listing(files, 2) or "the given arrays"
    roles: dict[str, Array] = {}
    for array in arrays:
        if array.meaning in _ROLES and roles.setdefault(array.meaning, array) is not array:
            raise AuditError(
                f"In {where}, both '{roles[array.meaning].key}' and '{array.key}' could be the "
                f"{array.meaning}. Keep one."
            )
    if "images" not in roles:
        there = listing(array.key for array in arrays) or "none"
        raise AuditError(
            f"There is no array named 'images' in {where}, nor one alone that is shaped like them; there are: {there}."
        )
    columns: dict[str, Column] = {"images": roles["images"].load}
    if images is None:
        pixels = roles["images"].load()
        images = ArrayImages(pixels, f"'{roles['images'].key}' in {where}")
        columns["images"] = partial(np.asarray, pixels)
    keys, constants = {role: array.key for role, array in roles.items()}, {}
    for array in arrays:
        per_image = array.meaning not in _ROLES and array.shape[:1] == (len(images),)
        if per_image or array.meaning in ("labels", "groups"):
            columns[array.meaning], keys[array.meaning] = array.load, array.key
        elif array.meaning != "images":
            constants[array.key] = array.load
    names = tuple(as_text(roles["label_names"].load().ravel()).tolist()) if "label_names" in roles else None
    labels = np.asarray(columns["labels"]()) if "labels" in columns else None
    return Part(images, format, files, labels, names, columns, keys, constants)


def sort_into_splits(shapes: Mapping[str, tuple[int, ...]]) -> dict[str, dict[str, str]]:
    """For names such as `x_train`, `y_train` and `x_test_ood`: by split, each array's meaning.

    An array of images makes a split. Any other goes to the split whose name it holds most of.
    """
    stems = {
        name: [word for word in words(name) if split_word(word) or role_of(word) != "images"]
        for name in _image_arrays(shapes)
    }
    splits = name_splits(sorted({"_".join(stem) for stem in stems.values()}))
    found: dict[str, dict[str, str]] = {split: {} for split in splits.values()}

    def spelled(name: str) -> set[str]:
        return {split_word(word) or word for word in words(name)}

    for name in shapes:
        fitting = [stem for stem in splits if spelled(stem) <= spelled(name)]
        fitting = fitting or [stem for stem, split in splits.items() if split == split_word(name)]
        if name in stems:
            found[splits["_".join(stems[name])]][name] = "images"
        elif fitting:
            best = max(fitting, key=len)
            rest = "_".join(word for word in words(name) if not spelled(word) <= spelled(best))
            found[splits[best]][name] = meaning_of(rest) if rest else "values"
    return found


def _image_arrays(shapes: Mapping[str, tuple[int, ...]]) -> list[str]:
    """The arrays called images, or where a split has none of that name, those shaped like images."""

    def roles(name: str) -> set[str | None]:
        return {role_of(word) for word in words(name) if not split_word(word)}

    in_a_split = [
        name
        for name in shapes
        if (split_word(name) or names_further_split(name))
        and not names_masks(name)
        and "labels" not in roles(name)
    ]
    shaped = [name for name in in_a_split if len(shapes[name]) >= 3]
    called = [
        name
        for name in in_a_split
        if role_of(name) == "images" or (name in shaped and "images" in roles(name))
    ]
    return called + [name for name in shaped if split_word(name) not in map(split_word, called)]


def arrays_to_write(
    splits: Sequence[Outgoing], split: Outgoing, format: str, new_key: Callable[[str], str]
) -> dict[str, np.ndarray]:
    """A split's arrays under their stored names, the images first. Keys, types and labels stay the source's."""
    same = split.dataset.origin.format == format
    arrays = {"images": split.column("images") if same and _stored_alike(split) else _pixels(split, format)}
    names = None
    if (labels := split.view.labels) is not None:
        own = same and _labels_agree(splits)
        arrays["labels"] = split.column("labels") if own else labels
        names = split.original.label_names if own else split.dataset.class_names
    arrays |= {name: plain_array(name, values) for name, values in split.other_columns().items()}
    if names is not None:
        arrays["label_names"] = np.array(names)
    keys = split.original.keys if same else {}
    if split.is_new and format in ("npy", "joint-npz"):  # each key names its split
        keys = {
            name: renamed
            for name, key in keys.items()
            if (renamed := re.sub("(?i)train(ing)?", split.name, key)) != key
        }
    return {keys.get(name) or new_key(name): values for name, values in arrays.items()} | split.constants()


def _pixels(split: Outgoing, format: str) -> np.ndarray:
    try:
        images = to_array(split.view.images)
    except AuditError as error:
        raise AuditError(f"{str(error).partition(' Pass ')[0]} Use --format folders or parquet.") from error
    return images[..., 0] if images.shape[3] == 1 and format != "mat" else images


def _stored_alike(split: Outgoing) -> bool:
    """Whether its sources store their pixels in one type, layout and range."""
    kinds = {
        (part.columns["images"]().shape[1:], part.images.array.dtype, part.images.scale)
        for part in split.sources.values()
        if isinstance(part.images, ArrayImages)
    }
    return len(kinds) == 1


def _labels_agree(splits: Sequence[Outgoing]) -> bool:
    """Whether a stored label means the same class in every split."""
    labelled = [(split, labels) for split in splits if (labels := split.view.labels) is not None]
    stored = {
        (part.label_names, np.asarray(part.labels).shape[1:], np.asarray(part.labels).dtype.kind)
        for split, _ in labelled
        for part in split.sources.values()
    }
    if len(stored) > 1:
        return False
    meanings = set()
    for split, classes in labelled:
        values = flat_labels(split.column("labels"), len(classes), split.name)
        meanings |= set(zip(values.tolist(), classes.tolist(), strict=True))
    return len(meanings) == len({value for value, _ in meanings}) == len({label for _, label in meanings})
