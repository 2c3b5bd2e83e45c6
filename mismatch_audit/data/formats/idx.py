"""MNIST's idx files, gzipped or not: for each split, one of images and perhaps one of labels."""

import gzip
import math
import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from mismatch_audit.data.formats.arrays import check_size
from mismatch_audit.data.formats.base import Format, Found, Place, one_file_a_split
from mismatch_audit.data.images.sets import ArrayImages
from mismatch_audit.data.table.dataset import Part
from mismatch_audit.runtime.errors import reading

_IMAGES = re.compile(r"(?i)images([-._])idx3(?=.ubyte(\.gz)?$)")


def detect(place: Place) -> list[Found]:
    files = [file for file in place.files("ubyte", "ubyte.gz") if _IMAGES.search(file.name)]
    files = [file for file in files if file.suffix != ".gz" or file.with_suffix("") not in files]
    return one_file_a_split(place, files, "idx files", lambda file: read([file, *_labels_of(file)[:1]]))


def _labels_of(images: Path) -> list[Path]:
    name = _IMAGES.sub(r"labels\1idx1", images.name).removesuffix(".gz")
    return list(filter(Path.is_file, (images.with_name(name), images.with_name(f"{name}.gz"))))


def read(files: Sequence[Path], names: tuple[str, ...] | None = None) -> Part:
    images, *labels = map(_array, files)
    return Part(ArrayImages(images), "idx", tuple(files), labels[0] if labels else None, names)


def _array(file: Path) -> np.ndarray:
    """The header is two zeros, the type, the number of axes, and each axis's length."""
    with reading(file), gzip.open(file) if file.suffix == ".gz" else file.open("rb") as stream:
        head = stream.read(4)
        if head[:3] != b"\0\0\x08":
            raise ValueError("it is no idx file of unsigned bytes")
        shape = np.frombuffer(stream.read(4 * head[3]), ">u4").tolist()
        check_size(file, math.prod(shape))
        return np.frombuffer(stream.read(math.prod(shape)), np.uint8).reshape(shape)


FORMAT = Format("idx", detect)
