"""Arrays in .npz, .npy and .mat files. Nothing here unpickles."""

import math
import zipfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import numpy as np

from mismatch_audit.data.dataset import RawSplit
from mismatch_audit.data.images import MAX_ARRAY_BYTES, ArrayImages
from mismatch_audit.data.labels import as_text
from mismatch_audit.data.readers.names import role_of, split_of, without_split, words
from mismatch_audit.runtime.errors import AuditError, listing, reading

Loader = Callable[[], np.ndarray]
_REMEDY = "Save plain numeric or string arrays; pickled objects are not opened"


def read_npz(file: Path) -> RawSplit:
    shapes = _npz_shapes(file)
    return _npz_split(file, shapes, "npz")


def read_joint_npz(file: Path) -> dict[str, RawSplit]:
    """Both splits in one file, as Keras (`x_train`) and MedMNIST (`train_images`) keep them."""
    shapes = _npz_shapes(file)
    return {
        split: _npz_split(
            file, {k: s for k, s in shapes.items() if split_of(k) in (split, None)}, "joint-npz"
        )
        for split in {split_of(key) for key in shapes}
        if split
    }


def is_joint_npz(file: Path) -> bool:
    with reading(file), zipfile.ZipFile(file) as archive:
        return any(split_of(name) for name in archive.namelist())


def npz_array(file: Path, key: str) -> np.ndarray:
    with reading(f"'{key}' in {file}", _REMEDY), np.load(file, allow_pickle=False) as arrays:
        return arrays[key]


def _npz_shapes(file: Path) -> dict[str, tuple[int, ...]]:
    """From the headers alone, so that an array past the limit is refused before it is unpacked."""
    shapes = {}
    with reading(file), zipfile.ZipFile(file) as archive:
        for name in archive.namelist():
            with archive.open(name) as member:
                old = np.lib.format.read_magic(member) == (1, 0)
                header = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
                shape, _, dtype = header(member)
            _check_size(file, math.prod(shape) * dtype.itemsize)
            shapes[name.removesuffix(".npy")] = shape
    return shapes


def _check_size(file: Path, size: int) -> None:
    if size > MAX_ARRAY_BYTES:
        raise AuditError(
            f"{file} holds an array of {size / 2**30:,.0f} GiB, over the limit of {MAX_ARRAY_BYTES // 2**30} GiB.\n"
            "Use .npy files, image folders or parquet, which are read a piece at a time."
        )


def _npz_split(file: Path, shapes: Mapping[str, tuple[int, ...]], format: str) -> RawSplit:
    loaders = {key: partial(npz_array, file, key) for key in shapes}
    roles = {key: role_of(key) for key in shapes}
    if list(shapes) == ["arr_0"]:
        roles = {"arr_0": "images"}
    return from_arrays(loaders, roles, shapes, format, (file,))


def read_npy(files: Sequence[Path]) -> RawSplit:
    """One file an array, such as `x_train.npy` and `y_train.npy`. Images are mapped, not loaded."""
    loaders = {file.name: partial(_npy_array, file) for file in files}
    shapes = {name: load().shape for name, load in loaders.items()}
    roles: dict[str, str | None] = {}
    for file in files:
        hints = [role_of(file.stem), *(role_of(word) for word in words(without_split(file.stem)))]
        named = next((role for role in hints if role and role != "images"), None)
        roles[file.name] = named or ("images" if len(shapes[file.name]) >= 3 or hints[0] else None)
    return from_arrays(loaders, roles, shapes, "npy", tuple(files))


def _npy_array(file: Path) -> np.ndarray:
    with reading(file, _REMEDY):
        return np.load(file, mmap_mode="r", allow_pickle=False)


def read_mat(file: Path) -> RawSplit:
    """SVHN's layout: `X` is (H, W, C, N), and `y` is (N, 1)."""
    import scipy.io

    with reading(file, "Save it as a MATLAB file of version 7 or earlier"):
        for _, shape, _ in scipy.io.whosmat(file):
            _check_size(file, math.prod(shape))
        arrays = {key: value for key, value in scipy.io.loadmat(file).items() if not key.startswith("__")}
    roles = {key: role_of(key) for key in arrays}
    for key, role in roles.items():
        if role == "images" and arrays[key].ndim >= 3:
            arrays[key] = np.moveaxis(arrays[key], -1, 0)
        elif arrays[key].dtype.kind == "U":
            arrays[key] = np.char.rstrip(arrays[key])  # MATLAB pads strings to one length
        elif role == "label_names":
            arrays[key] = np.array([np.ravel(cell)[0] for cell in arrays[key].ravel()])
    count = next((len(arrays[key]) for key, role in roles.items() if role == "images"), 0)
    arrays = {key: array.T if array.shape == (1, count) else array for key, array in arrays.items()}
    loaders = {key: partial(np.asarray, array) for key, array in arrays.items()}
    return from_arrays(loaders, roles, {key: array.shape for key, array in arrays.items()}, "mat", (file,))


def from_arrays(
    loaders: Mapping[str, Loader],
    roles: Mapping[str, str | None],
    shapes: Mapping[str, tuple[int, ...]],
    format: str,
    files: tuple[Path, ...],
) -> RawSplit:
    where = listing(files, 2) or "the given arrays"
    keys: dict[str, str] = {}
    for key, role in roles.items():
        if role and keys.setdefault(role, key) != key:
            raise AuditError(f"In {where}, both '{keys[role]}' and '{key}' could be the {role}. Keep one.")
    if "images" not in keys:
        raise AuditError(
            f"There is no array named 'images' in {where}; there are: {listing(loaders) or 'none'}."
        )
    array = loaders[keys["images"]]()
    images = ArrayImages(array, f"'{keys['images']}' in {where}")
    columns: dict[str, Loader] = {"images": partial(np.asarray, array)}
    constants = {}
    for key, load in loaders.items():
        role = roles[key]
        if role in ("labels", "groups") or (role is None and shapes[key][:1] == (len(images),)):
            name = role or (
                without_split(Path(key).stem if format == "npy" else key) if split_of(key) else key
            )
            columns[name], keys[name] = load, key
        elif role != "images":
            constants[key] = load
    names = tuple(as_text(loaders[keys["label_names"]]().ravel()).tolist()) if "label_names" in keys else None
    labels = np.asarray(columns["labels"]()) if "labels" in columns else None
    return RawSplit(images, format, files, labels, names, columns, keys, constants)
