"""Files that are fetched once, and checked every time they are used."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import filelock

from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.files import cache_dir, matches
from mismatch_audit.runtime.progress import say


@dataclass(frozen=True)
class Remote:
    url: str
    checksum: str  # "sha256:..." or "md5:..."
    mirrors: tuple[str, ...] = ()  # other addresses of the same bytes

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def cached(self, folder: str) -> Path:
        return cache_dir() / "downloads" / folder / self.name


def fetch(remote: Remote, folder: str, look_in: Sequence[Path] = ()) -> Path:
    """The user's own copy if one lies in `look_in`, or else the cache's, downloaded if need be."""
    own = [place / remote.name for place in look_in if (place / remote.name).is_file()]
    for file in own:
        if matches(file, remote.checksum):
            return file
    if own:
        raise AuditError(
            f"{own[0]} is not the official file: its checksum differs.\n"
            "Remove it to download the official one, or audit it by its path rather than by name."
        )
    target = remote.cached(folder)
    if not matches(target, remote.checksum):
        _download_once(remote, target)
    return target


def _download_once(remote: Remote, target: Path) -> None:
    """Of the processes that share a cache, as those of torchrun do, one downloads and the others wait."""
    from mismatch_audit.data.transfer import Transfer

    target.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(target.with_name(f".{target.name}.lock"))
    try:
        held = lock.acquire(timeout=0)
    except filelock.Timeout:
        say(f"Waiting for another process, which is downloading {remote.name}.")
        held = lock.acquire()
    with held:
        if not matches(target, remote.checksum):
            Transfer([remote.url, *remote.mirrors], remote.checksum, target).run()
