"""The cache folder, and files that appear whole or not at all."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs


def cache_dir() -> Path:
    folder = os.environ.get("MISMATCH_AUDIT_CACHE") or platformdirs.user_cache_dir("mismatch-audit")
    return Path(folder).expanduser()


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a hidden temporary path, with the same suffix, that becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{uuid.uuid4().hex[:12]}{path.suffix}")
    try:
        yield temporary
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def file_hash(path: Path, algorithm: str = "sha256") -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest()


def matches(file: Path, checksum: str) -> bool:
    """`checksum` is "sha256:..." or "md5:..."."""
    algorithm, _, digest = checksum.partition(":")
    return file.is_file() and file_hash(file, algorithm) == digest
