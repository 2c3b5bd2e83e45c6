"""Zip and tar files of a dataset, unpacked once into the cache."""

import shutil
import tarfile
import tempfile
import zipfile
from pathlib import Path, PureWindowsPath

from mismatch_audit.runtime.errors import AuditError, reading
from mismatch_audit.runtime.files import cache_dir, file_hash
from mismatch_audit.runtime.progress import say

SUFFIXES = (".zip", ".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tar.xz")
MAX_EXPANSION = 100  # times the archive's size
FREE_BYTES = 2**30  # any archive may expand to this, however small it is
MAX_MEMBERS = 20_000_000


def unpacked(archive: Path) -> Path:
    """The folder is named by the archive's content and appears by a rename, so it is never stale or partial."""
    folder = cache_dir() / "archives" / f"v1-{file_hash(archive)[:32]}"
    if folder.is_dir():
        return folder
    say(f"Unpacking {archive} into the cache.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".partial-", dir=folder.parent) as scratch:
        staged = Path(scratch, "content")
        staged.mkdir()
        with reading(archive, "Check that it is whole, or unpack it yourself"):
            (_unzip if archive.suffix.lower() == ".zip" else _untar)(archive, staged)
        try:
            staged.rename(folder)
        except OSError:
            if not folder.is_dir():  # otherwise another run got there first
                raise
    return folder


def _unzip(archive: Path, folder: Path) -> None:
    with zipfile.ZipFile(archive) as file:
        members = file.infolist()
        _check_size(archive, folder, sum(member.file_size for member in members), len(members))
        for member in members:
            name = PureWindowsPath(member.filename)
            if name.anchor or ".." in name.parts:
                raise ValueError(f"'{member.filename}' points outside the archive")
            member.filename = member.filename.replace("\\", "/")
            file.extract(member, folder)


def _untar(archive: Path, folder: Path) -> None:
    size = 0
    with tarfile.open(archive) as file:
        for count, member in enumerate(file):
            size += member.size
            _check_size(archive, folder, size, count, written=size - member.size)
            # Chains of links are how tar files escape their folder, and the filter has missed some.
            if member.issym():
                raise ValueError(f"'{member.name}' is a symbolic link")
            file.extract(member, folder, filter=_plain_data)


def _plain_data(member: tarfile.TarInfo, folder: str) -> tarfile.TarInfo:
    """Without its stored permissions, so that the umask decides who can read the cache."""
    return tarfile.data_filter(member, folder).replace(mode=None)  # type: ignore[arg-type]


def _check_size(archive: Path, folder: Path, size: int, members: int, written: int = 0) -> None:
    if size > max(FREE_BYTES, MAX_EXPANSION * archive.stat().st_size) or members > MAX_MEMBERS:
        raise AuditError(
            f"{archive} expands past the limit of {MAX_EXPANSION} times its size or {MAX_MEMBERS:,} files.\n"
            "If you trust it, unpack it yourself and give the folder."
        )
    if size - written > shutil.disk_usage(folder).free:
        raise AuditError(
            f"The cache has no room to unpack {archive}. Set MISMATCH_AUDIT_CACHE to a larger disk."
        )
