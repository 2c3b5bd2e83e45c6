"""The details of many images in a scratch file, so that a search can read any of them and hold none."""

import tempfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

import numpy as np

from mismatch_audit.copies.aligning.planes import Read
from mismatch_audit.runtime.progress import track


@contextmanager
def spooled(
    count: int, details: Iterable[tuple[int, np.ndarray]], label: str = "Reading thumbnails"
) -> Iterator[Read]:
    """`details` gives each of `count` rows and its detail, in any order."""
    spans = np.zeros((count, 2), np.int64)  # start and length
    with tempfile.TemporaryFile() as file:
        with track(label, count) as advance:
            for row, detail in details:
                spans[row] = file.tell(), file.write(detail.tobytes())
                advance(1)

        def one(start: int, length: int) -> np.ndarray:
            file.seek(start)
            return np.frombuffer(file.read(length), np.uint8)

        yield lambda rows: [one(*span) for span in spans[rows].tolist()]
