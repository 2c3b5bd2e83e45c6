"""Writing image files. Those that were files already are copied byte for byte."""

from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from mismatch_audit.data.images.decode import FORMATS, Encoded, encode_png, is_image_name
from mismatch_audit.data.images.sets import ImageSet, Stored
from mismatch_audit.data.names import unused_name
from mismatch_audit.runtime.progress import track


def file_content(item: Stored) -> tuple[bytes, str]:
    """The bytes to store, and the suffix of their format."""
    if not isinstance(item, Encoded):
        return encode_png(item), ".png"
    format = item.format()
    return item.read(), next(suffix for suffix, name in FORMATS.items() if name == format)


def _link_target(item: Stored) -> tuple[bytes | Path, str]:
    if isinstance(item, Encoded) and isinstance(item.content, Path):
        return item.content.resolve(), item.content.suffix
    return file_content(item)


def copy_images(images: ImageSet, wanted: Sequence[str], folder: Path, *, link: bool = False) -> list[str]:
    """The paths that they got, which differ from those wanted where one was taken, or lacked its suffix."""
    paths, taken = list(wanted), set[str]()
    with track("Writing images", len(images)) as advance:
        for chunk in images.scan(_link_target if link else file_content, chunk=8):
            for row, (content, suffix) in chunk:
                stem = wanted[row]
                if is_image_name(stem):
                    suffix = PurePosixPath(stem).suffix
                    stem = stem.removesuffix(suffix)
                paths[row] = unused_name(stem, suffix, taken)
                file = folder / paths[row]
                file.parent.mkdir(parents=True, exist_ok=True)
                if isinstance(content, Path):
                    file.symlink_to(content)
                else:
                    file.write_bytes(content)
            advance(len(chunk))
    return paths
