"""Features on disk, by the content of each image.

A folder stands for one way of extracting. It holds immutable shards, each an npz of pixel hashes and their features,
which appear by an atomic rename; so runs can share it, and a killed run loses only its last few seconds.
"""

import hashlib
import json
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np

from mismatch_audit.runtime.errors import AuditError, reading
from mismatch_audit.runtime.files import atomic, cache_dir
from mismatch_audit.runtime.progress import say

VERSION = 1  # of the shards, and of preprocessing: raise it when either changes
_SHARD_SECONDS = 15
_SHARD_IMAGES = 8192


class FeatureCache:
    def __init__(self, key: Mapping[str, object]) -> None:
        digest = hashlib.sha256(json.dumps(key, sort_keys=True).encode()).hexdigest()
        self.folder = cache_dir() / "features" / f"v{VERSION}-{digest[:24]}"
        self.hashes: list[bytes] = []
        self.features: list[np.ndarray] = []
        self.flushed = time.monotonic()
        self.writable = True

    def read(self, hashes: Sequence[bytes]) -> dict[bytes, np.ndarray]:
        wanted, found = set(hashes), {}
        for shard in sorted(self.folder.glob("[!.]*.npz")):
            try:
                found.update(_read_shard(shard, wanted))
            except AuditError:
                say(f"The cache file {shard} is damaged; its images will be extracted again.")
                with suppress(OSError):
                    shard.unlink()
            wanted -= found.keys()
            if not wanted:
                break
        return found

    def add(self, hashes: Sequence[bytes], features: np.ndarray) -> None:
        self.hashes += hashes
        self.features.append(features)
        if len(self.hashes) >= _SHARD_IMAGES or time.monotonic() - self.flushed > _SHARD_SECONDS:
            self.flush()

    def flush(self) -> None:
        hashes, features = self.hashes, self.features
        self.hashes, self.features, self.flushed = [], [], time.monotonic()
        if not features or not self.writable:
            return
        try:
            # Named by time, so that of two runs' features for one image every later run reads the same.
            with atomic(self.folder / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}.npz") as file:
                keys = np.frombuffer(b"".join(hashes), np.uint8).reshape(len(hashes), -1)
                np.savez(file, hashes=keys, features=np.concatenate(features))
        except OSError as error:
            self.writable = False
            say(
                f"Cannot write to the cache ({error.strerror}), so these features will not be kept: {self.folder}"
            )


def _read_shard(shard: Path, wanted: set[bytes]) -> dict[bytes, np.ndarray]:
    with reading(shard), np.load(shard, allow_pickle=False) as arrays:  # the zip's CRC catches damage
        rows = {key: row for row, key in enumerate(map(bytes, arrays["hashes"])) if key in wanted}
        return dict(zip(rows, arrays["features"][list(rows.values())], strict=True)) if rows else {}
