"""Measurements on disk, by the content of each image.

A shelf is a folder for one way of measuring. It holds immutable shards, each an npz of 16-byte hashes and their
values, which appear by an atomic rename; so runs can share it, and a killed run loses only its last few seconds.
"""

import hashlib
import json
import math
import time
import uuid
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

import numpy as np

from mismatch_audit.runtime.errors import AuditError, reading
from mismatch_audit.runtime.files import atomic, cache_dir
from mismatch_audit.runtime.progress import say

VERSION = 1  # of the shards, and of decoding and preprocessing: raise it when any of them changes
_SHARD_SECONDS = 15
_SHARD_IMAGES = 8192
_SHARD_BYTES = 64 * 2**20


class Shelf:
    def __init__(self, section: str, key: Mapping[str, object]) -> None:
        """`section` is a folder of the cache, and `key` holds all that the values depend on besides the image."""
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
        self.folder = cache_dir() / section / f"v{VERSION}-{digest[:24]}"
        self._pending: dict[bytes, np.ndarray] = {}
        self._pending_bytes = 0
        self._flushed = time.monotonic()
        self._writable = True

    def hashes(self) -> Iterator[bytes]:
        """The hash of every image on the shelf."""
        for shard in self._shards():
            with _opened(shard) as arrays:
                yield from map(bytes, arrays["hashes"])

    def read(self, hashes: Collection[bytes]) -> dict[bytes, np.ndarray]:
        """The value of each of these images that is on the shelf."""
        return dict(self.stream(hashes))

    def stream(self, hashes: Collection[bytes]) -> Iterator[tuple[bytes, np.ndarray]]:
        """As `read`, with one shard in memory at a time."""
        wanted = set(hashes)
        for shard in self._shards():
            if not wanted:
                break
            values = {}  # stays empty if the shard turns out to be damaged
            with _opened(shard) as arrays:
                values = _values(arrays, wanted)
            wanted -= values.keys()
            yield from values.items()

    def add(self, key: bytes, value: np.ndarray) -> None:
        self._pending[key] = value
        self._pending_bytes += value.nbytes
        full = len(self._pending) >= _SHARD_IMAGES or self._pending_bytes >= _SHARD_BYTES
        if full or time.monotonic() - self._flushed > _SHARD_SECONDS:
            self.flush()

    def flush(self) -> None:
        pending = self._pending
        self._pending, self._pending_bytes, self._flushed = {}, 0, time.monotonic()
        if not pending or not self._writable:
            return
        try:
            # Named by time, so that of two runs' values for one image every later run reads the same.
            with atomic(self.folder / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.npz") as file:
                np.savez(file, allow_pickle=False, **_packed(pending))
        except OSError as error:
            self._writable = False
            say(
                f"Cannot write to the cache ({error.strerror}), so this will be computed again: {self.folder}"
            )

    def _shards(self) -> list[Path]:
        return sorted(self.folder.glob("[!.]*.npz"))


class EmptyShelf(Shelf):
    """It keeps nothing. Each has a new name, so what is stored under that name is never read again."""

    def __init__(self) -> None:
        super().__init__("features", {"once": uuid.uuid4().hex})

    def add(self, key: bytes, value: np.ndarray) -> None:
        pass


@contextmanager
def _opened(shard: Path) -> Iterator[Mapping[str, np.ndarray]]:
    """A shard's arrays. One that is damaged, which the zip's CRC shows, is deleted and holds nothing."""
    opened = False
    try:
        # Given a path, np.load leaves a damaged zip open, and then Windows cannot delete it.
        with reading(shard), shard.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            opened = True
            yield arrays
    except AuditError:
        say(f"The cache file {shard} is damaged; its images will be measured again.")
        with suppress(OSError):
            shard.unlink()
    if not opened:
        yield {"hashes": np.empty((0, 16), np.uint8)}


def _packed(values: Mapping[bytes, np.ndarray]) -> dict[str, np.ndarray]:
    """Values of one shape are stacked. Others are laid end to end, and their shapes are kept beside them."""
    hashes = np.frombuffer(b"".join(values), np.uint8).reshape(len(values), -1)
    shapes = [value.shape for value in values.values()]
    if len(set(shapes)) == 1:
        return {"hashes": hashes, "features": np.stack(list(values.values()))}
    flat = np.concatenate([value.ravel() for value in values.values()])
    return {"hashes": hashes, "features": flat, "shapes": np.array(shapes)}


def _values(arrays: Mapping[str, np.ndarray], wanted: set[bytes]) -> dict[bytes, np.ndarray]:
    rows = {key: row for row, key in enumerate(map(bytes, arrays["hashes"])) if key in wanted}
    if not rows:
        return {}
    if "shapes" not in arrays:
        return dict(zip(rows, arrays["features"][list(rows.values())], strict=True))
    flat, shapes = arrays["features"], arrays["shapes"].tolist()
    starts = np.cumsum([0, *map(math.prod, shapes)])
    return {key: flat[starts[row] : starts[row + 1]].reshape(shapes[row]).copy() for key, row in rows.items()}
