"""Lazy sets of images. Every image comes out as uint8 RGB of shape (H, W, 3); sizes may differ."""

import hashlib
import os
from abc import ABC, abstractmethod
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import nullcontext
from dataclasses import replace
from itertools import accumulate, islice
from pathlib import Path
from threading import Lock
from typing import TypeVar

import numpy as np

from mismatch_audit.data.images.converted import converted
from mismatch_audit.data.images.decode import Encoded, channels_last, is_grey, resize, to_rgb, value_scale
from mismatch_audit.data.images.deep import Deep, PixelRule
from mismatch_audit.runtime.errors import AuditError, check_range
from mismatch_audit.runtime.progress import track

T = TypeVar("T")
Stored = np.ndarray | Encoded
Rows = np.ndarray | Sequence[int]

MAX_ARRAY_BYTES = 32 * 2**30
_THREADS = min(8, os.cpu_count() or 1)
_CHUNK = 32
_TINY_BYTES = 4096


def _is_tiny(item: Stored) -> bool:
    """Never a file on disk, since threads also hide the wait for it."""
    if isinstance(item, Encoded):
        return isinstance(item.content, bytes) and len(item.content) <= _TINY_BYTES
    return item.nbytes <= _TINY_BYTES


class ImageSet(ABC):
    @abstractmethod
    def __len__(self) -> int: ...

    @abstractmethod
    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        """Each row's position in `rows` and its undecoded image, in whatever order reads fastest."""

    def name(self, row: int) -> str | None:
        """The image's path within its dataset, if it has one."""
        return None

    def name_or_row(self, row: int) -> str:
        return self.name(row) or f"row {row}"

    def names(self) -> list[str]:
        """Every image's path, or an empty string."""
        return [self.name(row) or "" for row in range(len(self))]

    def take(self, rows: Rows) -> "ImageSet":
        return _Subset(self, np.asarray(rows, dtype=np.int64))

    def __getitem__(self, row: int) -> np.ndarray:
        """One image. For many, `scan` and `apply` are much faster."""
        row = range(len(self))[row]  # counts a negative row from the end, and raises IndexError
        _, item = next(self.stored(np.array([row])))
        return pixels(item)

    def scan(self, function: Callable[[Stored], T], chunk: int = _CHUNK) -> Iterator[list[tuple[int, T]]]:
        """Chunks of (row, function(stored image)), computed by threads a little ahead of the caller."""
        return self.scan_rows(lambda _, item: function(item), chunk)

    def scan_rows(
        self, function: Callable[[int, Stored], T], chunk: int = _CHUNK, *, enlarges: bool = True
    ) -> Iterator[list[tuple[int, T]]]:
        """`scan`, for a function that also takes the row.

        Unless it `enlarges` them, chunks of tiny images take turns: their threads would only fight for Python's lock.
        """
        turn = Lock()

        def work(items: list[tuple[int, Stored]]) -> list[tuple[int, T]]:
            alone = not enlarges and all(_is_tiny(item) for _, item in items)
            with turn if alone else nullcontext():
                return [(row, function(row, item)) for row, item in items]

        source = self.stored(np.arange(len(self)))
        pending: deque[Future[list[tuple[int, T]]]] = deque()
        pool = ThreadPoolExecutor(_THREADS)
        try:
            while items := list(islice(source, chunk)):
                pending.append(pool.submit(work, items))
                if len(pending) > _THREADS:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            pool.shutdown(cancel_futures=True)

    def apply(self, function: Callable[[np.ndarray], T], label: str = "Reading images") -> list[T]:
        """`function` of every decoded image, in row order."""
        values: dict[int, T] = {}
        with track(label, len(self)) as advance:
            for chunk in self.scan(lambda item: function(pixels(item))):
                values.update(chunk)
                advance(len(chunk))
        return [values[row] for row in range(len(self))]


class ScaledImages(ImageSet):
    """Images that are stored as numbers."""

    dtype: np.dtype
    scale: float  # what takes them to 0..255


class ArrayImages(ScaledImages):
    """An array in any accepted layout and range, converted an image at a time."""

    def __init__(self, array: np.ndarray, name: str = "the image array") -> None:
        self.array = channels_last(array, name)
        self.dtype, self.scale = array.dtype, value_scale(array, name)

    def __len__(self) -> int:
        return len(self.array)

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        return enumerate(to_rgb(self.array[row], self.scale) for row in rows)


class FileImages(ImageSet):
    def __init__(self, root: Path, paths: Sequence[str]) -> None:
        self.root, self.paths = root, paths

    def __len__(self) -> int:
        return len(self.paths)

    def name(self, row: int) -> str:
        return self.paths[row]

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        paths = (self.root / self.paths[row] for row in rows)
        return enumerate(Encoded(str(path), path) for path in paths)


class HeldImages(ImageSet):
    """Another set's images, read once and kept in memory undecoded."""

    def __init__(self, source: ImageSet) -> None:
        self.items = dict(source.stored(np.arange(len(source))))

    def __len__(self) -> int:
        return len(self.items)

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        return enumerate(self.items[row] for row in rows)


class _Subset(ImageSet):
    def __init__(self, base: ImageSet, rows: np.ndarray) -> None:
        self.base, self.rows = base, rows

    def __len__(self) -> int:
        return len(self.rows)

    def name(self, row: int) -> str | None:
        return self.base.name(self.rows[row])

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        return self.base.stored(self.rows[rows])


class RuledImages(ImageSet):
    """Images with the bands and the scale of their dataset."""

    def __init__(self, base: ImageSet, rule: PixelRule) -> None:
        self.base, self.rule = base, rule

    def __len__(self) -> int:
        return len(self.base)

    def name(self, row: int) -> str | None:
        return self.base.name(row)

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        for position, item in self.base.stored(rows):
            yield (
                position,
                replace(item, rule=self.rule) if isinstance(item, Encoded) else self._rescaled(item),
            )

    def _rescaled(self, image: np.ndarray) -> np.ndarray:
        if (values := array_values(image)) is None:
            return image
        rescaled = converted(to_rgb(values.scaled(values.span(self.rule.spans))))
        rescaled.first = image
        return rescaled


class JoinedImages(ImageSet):
    def __init__(self, parts: Sequence[ImageSet]) -> None:
        self.parts = parts
        self.starts = list(accumulate(map(len, parts), initial=0))

    def __len__(self) -> int:
        return self.starts[-1]

    def name(self, row: int) -> str | None:
        part = bisect_right(self.starts, row) - 1
        return self.parts[part].name(row - self.starts[part])

    def stored(self, rows: np.ndarray) -> Iterator[tuple[int, Stored]]:
        for part, start in zip(self.parts, self.starts, strict=False):
            positions = np.flatnonzero((rows >= start) & (rows < start + len(part)))
            for position, item in part.stored(rows[positions] - start):
                yield int(positions[position]), item


def pixels(item: Stored) -> np.ndarray:
    return item.decode() if isinstance(item, Encoded) else np.asarray(item)


def array_values(image: np.ndarray) -> Deep | None:
    """The values behind an image of a 16-bit array."""
    values = converted(image).deep
    return None if values is None else Deep(values, "", "integers")


def pixel_hash(image: np.ndarray) -> bytes:
    """Equal for pixel-identical images, however they were stored."""
    digest = hashlib.sha256(repr(image.shape).encode())
    digest.update(np.ascontiguousarray(image).data)
    return digest.digest()[:16]


def to_array(images: ImageSet, resolution: int | None = None, *, largest: int | None = None) -> np.ndarray:
    """All images as uint8 NHWC, with one channel if every one is grey.

    Without `resolution` they must be of one size, with no side over `largest`.
    """
    check_range("--resolution", resolution, 1, 4096)
    height, width = (resolution, resolution) if resolution else images[0].shape[:2]
    if resolution is None and largest is not None and max(height, width) > largest:
        raise AuditError(
            f"Images of {width} x {height} are too large for this. Pass --resolution, such as 32."
        )
    if len(images) * height * width * 3 > MAX_ARRAY_BYTES:
        raise AuditError(
            f"{len(images):,} images of {width} x {height} are over the limit of "
            f"{MAX_ARRAY_BYTES // 2**30} GiB in memory. Pass a smaller --resolution."
        )

    def fitted(item: Stored) -> np.ndarray:
        image = pixels(item)
        if resolution is None and image.shape[:2] != (height, width):
            raise AuditError(
                f"The images differ in size ({width} x {height} and {image.shape[1]} x {image.shape[0]}). "
                "Pass --resolution, such as 32."
            )
        return resize(image, height, width)

    array = np.empty((len(images), height, width, 3), np.uint8)
    with track("Reading images", len(images)) as advance:
        for chunk in images.scan(fitted):
            for row, image in chunk:
                array[row] = image
            advance(len(chunk))
    return array[..., :1].copy() if is_grey(array) else array
