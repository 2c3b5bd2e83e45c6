"""Some rows' pixels as a density model counts them: in one channel if all are grey, in memory or streamed."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mismatch_audit.data.images.decode import is_grey, resize
from mismatch_audit.data.images.sets import ImageSet, Stored, pixel_hash, pixels, to_array
from mismatch_audit.runtime.progress import track


@dataclass(frozen=True)
class Pixels:
    images: ImageSet
    resolution: int | None
    channels: int
    sizes: np.ndarray  # (rows, 2): height and width
    content: np.ndarray  # what identifies them: the array itself, or each image's hash
    array: np.ndarray | None = None  # uint8 NHWC, if they are in memory

    @property
    def shape(self) -> list[int | None]:
        """A side is None if it varies."""
        sides = [int(side[0]) if (side == side[0]).all() else None for side in self.sizes.T]
        return [*sides, self.channels]

    def dimensions(self, rows: np.ndarray) -> np.ndarray:
        return self.sizes[rows].prod(axis=-1) * self.channels

    def stream(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each row's place in `rows` and its HWC image, in any order."""
        if self.array is not None:
            yield from enumerate(self.array[row] for row in rows)
            return
        scanned = self.images.take(rows).scan(lambda item: _fitted(item, self.resolution), chunk=4)
        for chunk in scanned:
            yield from ((place, image[..., : self.channels]) for place, image in chunk)

    def stacked(self, rows: np.ndarray) -> np.ndarray:
        """In the shape of `rows`. They must be of one size."""
        if self.array is not None:
            return self.array[rows]
        found = dict(self.stream(rows.ravel()))
        return np.stack([found[place] for place in range(rows.size)]).reshape(*rows.shape, *found[0].shape)


def in_memory(images: ImageSet, resolution: int | None, largest_side: int) -> Pixels:
    array = to_array(images, resolution, largest=largest_side)
    return Pixels(
        images, resolution, array.shape[3], np.tile(array.shape[1:3], (len(array), 1)), array, array
    )


def streamed(images: ImageSet, resolution: int | None) -> Pixels:
    """Each image is decoded now, to find its size and whether it is grey, and again whenever it is needed."""

    def survey(item: Stored) -> tuple[tuple[int, ...], bool, bytes]:
        image = _fitted(item, resolution)
        return image.shape[:2], is_grey(image), pixel_hash(image)

    sizes, hashes = np.empty((len(images), 2), np.int64), np.empty(len(images), "V16")
    all_grey = True
    with track("Reading images", len(images)) as advance:
        for chunk in images.scan(survey):
            for row, (size, grey, digest) in chunk:
                sizes[row], hashes[row] = size, digest
                all_grey = all_grey and grey
            advance(len(chunk))
    return Pixels(images, resolution, 1 if all_grey else 3, sizes, hashes.view(np.uint8))


def _fitted(item: Stored, resolution: int | None) -> np.ndarray:
    return resize(pixels(item), resolution, resolution) if resolution else pixels(item)
