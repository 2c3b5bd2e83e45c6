"""Which format a dataset is written in. A format that would lose something is refused."""

from mismatch_audit.data.formats import FORMATS, folders, webdataset
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.table.dataset import Dataset, Origin
from mismatch_audit.data.table.groups import GROUPS_FILE
from mismatch_audit.runtime.errors import AuditError

_OF_ENCODED_IMAGES = ("folders", "parquet", "arrow", "webdataset", "csv", "yolo", "coco", "voc")


def choose_format(dataset: Dataset, asked: str | None) -> tuple[str, bool]:
    """The format, and whether the dataset's image files keep their layout."""
    origin, stock = dataset.origin, dataset.origin.inventory
    parts = list(origin.parts.values())
    of_files = stock is not None and all(isinstance(part.images, FileImages) for part in parts)
    lost = _lost_in_conversion(stock) if stock else None
    # `--format folders` on a folder dataset keeps its side files.
    stays = asked is None or (asked == "folders" and origin.format == "folders" and lost is not None)
    if stock and of_files and stays and not _is_plain(origin, stock):
        return stock.annotated_as or origin.format, True
    format = asked or _own_format(origin)
    if lost:
        raise AuditError(
            f"As {format}, {dataset.name} would lose {lost}.\n"
            + ("Leave out --format." if asked else "Give both splits in one layout.")
        )
    if dataset.reduced and format in ("npz", "mat"):
        raise AuditError(
            f"As {format}, the images would keep only three bands of 8 bits.\n"
            "Leave out --format, or use folders or parquet."
        )
    if format != "webdataset":
        webdataset.check_conversion(parts)
    return format, False


def _is_plain(origin: Origin, stock: Inventory) -> bool:
    """Whether it is split folders, and nothing beside them that the format `folders` would not write."""
    lists = [
        found for found in stock.lists if found.sheet.file.name != GROUPS_FILE or len(found.sheet.keys) > 2
    ]
    return all(map(folders.is_plain, origin.parts.values())) and not (
        stock.side_files or stock.claimed or lists
    )


def _lost_in_conversion(stock: Inventory) -> str | None:
    """What another format has no place for, if anything. A list with one row an image is safe: it becomes columns."""
    for paths in (*stock.side_files.values(), *stock.claimed.values()):
        if paths:
            return f"files such as {paths[0]}"
    read = {file for part in stock.parts.values() for file in (*part.files, *part.also_read)}
    for found in stock.lists:
        if found.sheet.file not in read or any(len(rows) > 1 for rows in found.rows_of.values()):
            return f"the rows of {found.path}"
    return None


def _own_format(origin: Origin) -> str:
    """The source's, or else the nearest that can be written."""
    if origin.format in FORMATS and FORMATS[origin.format].write:
        return origin.format
    return "parquet" if any(part.format in _OF_ENCODED_IMAGES for part in origin.parts.values()) else "npz"
