"""CIFAR's batches, pickled or binary."""

import io
import pickle
import tarfile
from collections.abc import Mapping
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from mismatch_audit.data.formats.base import Evidence, Format, Found, Place
from mismatch_audit.data.images.sets import ArrayImages
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.runtime.errors import reading

_IMAGE_BYTES = 3 * 32 * 32
_NAME_FILES = ("batches.meta", "meta", "batches.meta.txt", "fine_label_names.txt")


class _BatchUnpickler(pickle.Unpickler):
    """Builds lists, dicts, strings and arrays of plain numbers, and refuses to call anything else."""

    def find_class(self, module: str, name: str) -> Any:
        allowed = {
            ("numpy", "ndarray"): _Array,
            ("numpy", "dtype"): _Dtype,
            ("numpy.core.multiarray", "_reconstruct"): _Array,
            ("numpy.core.numeric", "_frombuffer"): _from_buffer,
            ("_codecs", "encode"): lambda text, _: text.encode("latin1"),
        }
        key = (module.replace("._core", ".core"), name)
        if key not in allowed:
            raise pickle.UnpicklingError(f"it refers to {module}.{name}, which no CIFAR batch holds")
        return allowed[key]


class _Dtype:
    def __init__(self, code: str, *_: object) -> None:
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = state[1] + self.code


class _Array:
    """Stands in for ndarray, whose constructor could make an array of pointers from a file's bytes."""

    def __init__(self, *_: object) -> None:
        self.values = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        _, shape, dtype, fortran, content = state
        content = content.encode("latin1") if isinstance(content, str) else content
        self.values = _from_buffer(content, dtype, shape, "F" if fortran else "C")

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return self.values


def _from_buffer(content: bytes, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> np.ndarray:
    return np.frombuffer(content, dtype.code).reshape(shape, order=order)


def _unpickle(content: bytes) -> dict[str, Any]:
    record = _BatchUnpickler(io.BytesIO(content), encoding="latin1").load()
    return {_text(key): value for key, value in record.items()}


def _text(value: str | bytes) -> str:
    return value.decode() if isinstance(value, bytes) else value


def batch_split(name: str) -> str | None:
    stem = name.removesuffix(".bin")
    if stem.startswith("data_batch_") or stem == "train":
        return "train"
    return "test" if stem in ("test_batch", "test") else None


def is_batch_file(name: str) -> bool:
    return batch_split(name) is not None or name in _NAME_FILES


def detect(place: Place) -> list[Found]:
    if place.file is not None or not any(map(batch_split, place.folder.files)):
        return []
    folder = place.folder.path
    return [Found("CIFAR batches", Evidence.OWN_FILES, [folder], partial(read_cifar_folder, folder))]


def read_cifar_folder(folder: Path) -> dict[str, Part]:
    files = tuple(sorted(file for file in folder.iterdir() if is_batch_file(file.name) and file.is_file()))
    return _cifar({file.name: file.read_bytes() for file in files}, files)


def read_cifar_archive(archive: Path) -> dict[str, Part]:
    """For the named datasets, whose archives have passed their checksums."""
    contents = {}
    with tarfile.open(archive) as tar:
        for member in tar:
            name = PurePosixPath(member.name).name
            if is_batch_file(name) and (file := tar.extractfile(member)):
                contents[name] = file.read()
    return _cifar(contents, (archive,))


def _cifar(contents: Mapping[str, bytes], files: tuple[Path, ...]) -> dict[str, Part]:
    names = None
    batches: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}
    for name in sorted(contents):  # the official archive holds the batches out of order
        with reading(files[0].with_name(name)):
            if split := batch_split(name):
                batches.setdefault(split, []).append(_batch(name, contents[name]))
            elif name.endswith(".txt"):
                names = tuple(line.strip() for line in contents[name].decode().splitlines() if line.strip())
            else:
                meta = _unpickle(contents[name])
                names = tuple(map(_text, meta.get("label_names") or meta["fine_label_names"]))
    splits = {}
    for split, parts in batches.items():
        images, labels = (np.concatenate(arrays) for arrays in zip(*parts, strict=True))
        splits[split] = Part(ArrayImages(images), "cifar", files, labels, names)
    return splits


def _batch(name: str, content: bytes) -> tuple[np.ndarray, np.ndarray]:
    if name.endswith(".bin"):
        label_bytes = 1 if "batch" in name else 2  # CIFAR-100 has a coarse label before the fine one
        records = np.frombuffer(content, np.uint8).reshape(-1, label_bytes + _IMAGE_BYTES)
        data, labels = records[:, label_bytes:], records[:, label_bytes - 1]
    else:
        record = _unpickle(content)
        data = np.asarray(record["data"])
        labels = np.asarray(record["labels"] if "labels" in record else record["fine_labels"])
    return data.reshape(len(labels), 3, 32, 32), labels


FORMAT = Format("cifar", detect)
