"""MATLAB files as SVHN's: `X` is (H, W, C, N), and `y` is (N, 1)."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.arrays import Array, arrays_to_write, check_size, meaning_of, part_of
from mismatch_audit.data.formats.base import Format, Found, Place, one_file_a_split
from mismatch_audit.data.formats.outgoing import Outgoing, stored_names
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.runtime.errors import AuditError, reading

_MAX_BYTES = 2**31
_KEYS = {"images": "X", "labels": "y"}


def detect(place: Place) -> list[Found]:
    return one_file_a_split(place, place.files(".mat"), "MATLAB arrays", read)


def read(file: Path) -> Part:
    import scipy.io

    with reading(file, "Save it as a MATLAB file of version 7 or earlier"):
        for _, shape, _ in scipy.io.whosmat(file):
            check_size(file, math.prod(shape))
        stored = {key: value for key, value in scipy.io.loadmat(file).items() if not key.startswith("__")}
    for key, values in stored.items():
        if meaning_of(key) == "images" and values.ndim >= 3:
            stored[key] = np.moveaxis(values, -1, 0)
        elif values.dtype.kind == "U":
            stored[key] = np.char.rstrip(values)  # MATLAB pads strings to one length
        elif meaning_of(key) == "label_names":
            stored[key] = np.array([np.ravel(cell)[0] for cell in values.ravel()])
    count = next((len(values) for key, values in stored.items() if meaning_of(key) == "images"), 0)
    stored = {key: values.T if values.shape == (1, count) else values for key, values in stored.items()}
    arrays = [
        Array(key, meaning_of(key), values.shape, partial(np.asarray, values))
        for key, values in stored.items()
    ]
    return replace(part_of(arrays, "mat", (file,)), zero_as_ten=True)


def write(splits: Sequence[Outgoing], folder: Path) -> None:
    import scipy.io

    names = stored_names(splits, "mat", "{}_32x32.mat")
    for split in splits:
        arrays = arrays_to_write(splits, split, "mat", lambda name: _KEYS.get(name, name))
        if max(values.nbytes for values in arrays.values()) >= _MAX_BYTES:
            raise AuditError(
                f"The {split.name} split is over the 2 GiB that a .mat array holds. Use --format npz."
            )
        images = next(iter(arrays))
        arrays[images] = np.moveaxis(arrays[images], 0, -1)
        scipy.io.savemat(folder / names[split.name], arrays, oned_as="column", long_field_names=True)


FORMAT = Format("mat", detect, write)
