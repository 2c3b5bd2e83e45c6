"""Files that are fetched once, and checked every time they are used."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.files import cache_dir, file_hash
from mismatch_audit.runtime.progress import say, track

_TIMEOUT_SECONDS = 30


@dataclass(frozen=True)
class Remote:
    url: str
    checksum: str  # "sha256:..." or "md5:..."

    @property
    def name(self) -> str:
        return self.url.rpartition("/")[2]

    def cached(self, folder: str) -> Path:
        return cache_dir() / "downloads" / folder / self.name


def matches(file: Path, checksum: str) -> bool:
    algorithm, _, digest = checksum.partition(":")
    return file.is_file() and file_hash(file, algorithm) == digest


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
        _download(remote, target)
    return target


def _download(remote: Remote, target: Path) -> None:
    import pooch
    import requests

    pooch.get_logger().setLevel("ERROR")
    say(f"Downloading {remote.url}")
    by_hand = f"Download it yourself and save it as {target}"
    try:
        with ExitStack() as stack:
            downloader = pooch.HTTPDownloader(_Bar(remote.name, stack), 2**16, timeout=_TIMEOUT_SECONDS)
            pooch.retrieve(remote.url, remote.checksum, target.name, target.parent, downloader=downloader)
    except requests.RequestException as error:
        raise AuditError(f"Cannot download {remote.url} ({type(error).__name__}).\n{by_hand}") from error
    except ValueError as error:
        raise AuditError(
            f"The download of {remote.url} failed its checksum, and was discarded.\n{by_hand}"
        ) from error


class _Bar:
    """The part of tqdm's interface that pooch calls."""

    total = 0

    def __init__(self, label: str, stack: ExitStack) -> None:
        self.label, self.stack, self.done = label, stack, 0

    def update(self, count: int) -> None:
        if not self.done:
            self.advance = self.stack.enter_context(track(self.label, self.total))
        self.advance(max(0, min(count, self.total - self.done)))
        self.done += count

    def reset(self) -> None:
        pass

    close = reset
