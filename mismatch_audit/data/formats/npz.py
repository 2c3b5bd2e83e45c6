"""NumPy's .npz: a file for each split, or all splits in one, as Keras and MedMNIST keep them. Nothing is unpickled."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.arrays import (
    REMEDY,
    Array,
    arrays_to_write,
    check_size,
    images_among,
    meaning_of,
    part_of,
    sort_into_splits,
)
from mismatch_audit.data.formats.base import Evidence, Format, Found, Parts, Place, one_file_a_split
from mismatch_audit.data.formats.npz_stream import StreamedImages, headers
from mismatch_audit.data.formats.outgoing import Outgoing, save_npz, stored_names
from mismatch_audit.data.names import split_word
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.runtime.errors import AuditError, reading


def detect(place: Place) -> list[Found]:
    return one_file_a_split(place, place.files(".npz"), "npz arrays", read)


def read(file: Path) -> Part:
    return part_of(_arrays(file, _shapes(file)), "npz", (file,))


def read_streamed(file: Path) -> Part | None:
    """For images that are only measured: they stay in the file, which may be of any size.

    None if the file holds splits, or no images that lie one after another.
    """
    found = headers(file)
    shapes = {key: header.shape for key, header in found.items()}
    arrays = _arrays(file, shapes)
    key = next((array.key for array in arrays if array.meaning == "images"), None)
    if key is None or found[key].fortran_order or found[key].dtype.hasobject or sort_into_splits(shapes):
        return None
    for other in found.keys() - {key}:
        check_size(file, found[other].size)
    return part_of(arrays, "npz", (file,), StreamedImages(file, key, found[key]))


def _arrays(file: Path, shapes: dict[str, tuple[int, ...]]) -> list[Array]:
    if list(shapes) == ["arr_0"]:
        meanings = {"arr_0": "images"}
    else:
        meanings = images_among({key: meaning_of(key) for key in shapes}, shapes)
    return [Array(key, meanings[key], shapes[key], partial(_load, file, key)) for key in shapes]


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    names = stored_names(splits, "npz", "{}.npz")
    for split in splits:
        save_npz(folder / names[split.name], arrays_to_write(splits, split, "npz", str))


def detect_joint(place: Place) -> list[Found]:
    found = []
    for file in place.files(".npz"):
        with suppress(AuditError):  # a damaged file is named if it turns out to be the dataset
            if sort_into_splits(_shapes(file)):
                found.append(Found("one npz", Evidence.SPLITS_INSIDE, [file], partial(_read_joint, file)))
    return found


def _read_joint(file: Path) -> Parts:
    shapes = _shapes(file)
    splits = sort_into_splits(shapes)
    in_a_split = {key for meanings in splits.values() for key in meanings}
    shared = {key: meaning_of(key) for key in shapes if key not in in_a_split and not split_word(key)}
    shared = {key: meaning if meaning == "label_names" else f"all_{key}" for key, meaning in shared.items()}
    parts = {}
    for split, meanings in splits.items():
        arrays = [
            Array(key, meaning, shapes[key], partial(_load, file, key)) for key, meaning in meanings.items()
        ]
        # An array of no split is never a column of one, even if it happens to have its length.
        arrays += [Array(key, meaning, (), partial(_load, file, key)) for key, meaning in shared.items()]
        parts[split] = part_of(arrays, "joint-npz", (file,))
    return parts


def write_joint(splits: Sequence[Outgoing], folder: Path) -> None:
    file = splits[0].original.files[0]
    written: dict[str, np.ndarray] = {}
    for split in splits:
        written |= arrays_to_write(splits, split, "joint-npz", f"{split.name}_{{}}".format)
    with np.load(file, allow_pickle=False) as source:
        replaced = {
            *written,
            *(part.keys[role] for part in splits[0].dataset.origin.parts.values() for role in part.columns),
        }
        save_npz(folder / file.name, {key: source[key] for key in source if key not in replaced} | written)


def _load(file: Path, key: str) -> np.ndarray:
    with reading(f"'{key}' in {file}", REMEDY), np.load(file, allow_pickle=False) as arrays:
        return arrays[key]


def _shapes(file: Path) -> dict[str, tuple[int, ...]]:
    """From the headers alone, so that an array past the limit is refused before it is unpacked."""
    found = headers(file)
    for header in found.values():
        check_size(file, header.size)
    return {key: header.shape for key, header in found.items()}


FORMAT = Format("npz", detect, write)
JOINT_FORMAT = Format("joint-npz", detect_joint, write_joint)
