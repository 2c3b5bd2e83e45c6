"""The headers of an npz's arrays, and its images read one at a time."""

import math
import zipfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from mismatch_audit.data.images.decode import channels_last, to_rgb, value_scale
from mismatch_audit.data.images.sets import ScaledImages, Stored
from mismatch_audit.runtime.errors import AuditError, reading


@dataclass(frozen=True)
class Header:
    shape: tuple[int, ...]
    fortran_order: bool
    dtype: np.dtype
    member: zipfile.ZipInfo
    start: int  # of the values, within the member

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.dtype.itemsize


def headers(file: Path) -> dict[str, Header]:
    """By the name of each array. Nothing else is unpacked."""
    found = {}
    with reading(file), zipfile.ZipFile(file) as archive:
        for member in archive.infolist():
            with archive.open(member) as stream:
                old = np.lib.format.read_magic(stream) == (1, 0)
                read = np.lib.format.read_array_header_1_0 if old else np.lib.format.read_array_header_2_0
                found[member.filename.removesuffix(".npy")] = Header(*read(stream), member, stream.tell())
    return found


class StreamedImages(ScaledImages):
    """An array in C order, compressed or not. Each reading is one pass through the file."""

    def __init__(self, file: Path, key: str, header: Header) -> None:
        self.file, self.header, self.dtype = file, header, header.dtype
        self.title = f"'{key}' in {file}"
        if header.start + header.size > header.member.file_size:
            raise AuditError(f"{self.title} is cut short: it holds less than its shape, {header.shape}.")
        channels_last(np.broadcast_to(np.uint8(0), header.shape), self.title)  # refuses an unknown layout
        deciding = np.empty(0, self.dtype)  # the values that decide the scale
        if self.dtype.kind in "biuf" and self.dtype != np.uint8:
            deciding = np.array([(x.min(), x.max()) for _, x in self._values(np.arange(len(self)))])
        elif self.dtype != np.uint8:
            deciding = np.zeros(1, self.dtype)
        self.scale = value_scale(deciding, self.title)

    def __len__(self) -> int:
        return self.header.shape[0]

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        for position, values in self._values(rows):
            yield position, to_rgb(channels_last(values[None], self.title)[0], self.scale)

    def _values(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """In the file's order, since a zip can only be read forwards."""
        shape, last, content = self.header.shape[1:], -1, b""
        size = math.prod(shape) * self.dtype.itemsize
        with (
            reading(self.title),
            zipfile.ZipFile(self.file) as archive,
            archive.open(self.header.member) as stream,
        ):
            for position in np.argsort(rows, kind="stable").tolist():
                if (row := int(rows[position])) != last:
                    stream.seek(self.header.start + row * size)
                    last, content = row, stream.read(size)
                yield position, np.frombuffer(content, self.dtype).reshape(shape).copy()
