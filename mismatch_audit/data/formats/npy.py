"""NumPy's .npy: one file an array, such as `x_train.npy` and `y_train.npy`. Images are mapped, not loaded."""

from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.arrays import (
    REMEDY,
    Array,
    arrays_to_write,
    part_of,
    sort_into_splits,
    without_role,
)
from mismatch_audit.data.formats.base import Evidence, Format, Found, Parts, Place, evidence_of
from mismatch_audit.data.formats.outgoing import Outgoing
from mismatch_audit.data.names import UNSPLIT, role_of, split_word, words
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.runtime.errors import AuditError, reading

_LAYOUT = "npy arrays"


def detect(place: Place) -> list[Found]:
    # A remix has train_index.npy, which holds no data.
    files = [file for file in place.files(".npy") if "index" not in words(file.stem)]
    if place.file is not None and files:
        return [
            Found(_LAYOUT, Evidence.NO_SPLITS, files, lambda: {UNSPLIT: read(_companions(place, files[0]))})
        ]
    shapes = dict.fromkeys((file.stem for file in files), (0, 0, 0))  # a damaged file might hold images
    for file in files:
        with suppress(AuditError):  # a damaged file is named if it turns out to be the dataset
            shapes[file.stem] = _load(file).shape
    if not (splits := sort_into_splits(shapes)):
        return []
    return [Found(_LAYOUT, evidence_of(len(splits)), files, partial(_read_splits, files, splits))]


def read(files: Sequence[Path]) -> Part:
    """One split: an array of images, and perhaps its labels and groups."""
    return _part({file: _role(file) or "images" for file in files})


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    for split in splits:
        arrays = arrays_to_write(splits, split, "npy", f"{split.file_name}_{{}}.npy".format)
        for name, values in arrays.items():
            with (folder / name).open("wb") as file:
                np.save(file, values, allow_pickle=False)


def _read_splits(files: Sequence[Path], splits: dict[str, dict[str, str]]) -> Parts:
    by_stem = {file.stem: file for file in files}
    names = {
        file: "label_names"
        for file in files
        if role_of(file.stem) == "label_names" and not split_word(file.stem)
    }
    return {
        split: _part({by_stem[stem]: meaning for stem, meaning in meanings.items()} | names)
        for split, meanings in splits.items()
    }


def _part(meanings: dict[Path, str]) -> Part:
    arrays = [
        Array(file.name, meaning, _load(file).shape, partial(_load, file))
        for file, meaning in meanings.items()
    ]
    return part_of(arrays, "npy", tuple(meanings))


def _role(file: Path) -> str | None:
    return next((role for word in words(file.stem) if (role := role_of(word)) in ("labels", "groups")), None)


def _companions(place: Place, file: Path) -> list[Path]:
    """A file of images, with the labels and groups that lie beside it under the same name."""
    beside = (path for path in place.folder.with_suffix(".npy") if path != file)
    shared = without_role(file.stem)
    return [file, *(path for path in beside if without_role(path.stem) == shared and _role(path))]


def _load(file: Path) -> np.ndarray:
    with reading(file, REMEDY):
        return np.load(file, mmap_mode="r", allow_pickle=False)


FORMAT = Format("npy", detect, write)
