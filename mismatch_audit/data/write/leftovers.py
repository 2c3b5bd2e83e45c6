"""The files that were passed over, when a dataset is written: each is carried, left behind, or a reason to refuse."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Collection

from mismatch_audit.data.layout.finder import stem_of
from mismatch_audit.data.layout.homes import ultralytics_label
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.layout.lists import is_submission
from mismatch_audit.data.names import class_key, split_word, words
from mismatch_audit.data.tree import NO_SPLIT_FOLDER
from mismatch_audit.runtime.errors import AuditError

_MOST_COPIED = 64 * 2**20  # bytes of a file
_SCANNED = 4 * 2**20  # bytes at the start of a file
_FEWEST_ROWS = 10  # of a file that has one for each image; fewer could be chance
_DATA_SUFFIXES = (
    ".mat",
    ".npy",
    ".npz",
    ".pkl",
    ".pickle",
    ".xls",
    ".xlsx",
    ".h5",
    ".parquet",
    ".tfrecord",
    ".record",
)
_TEXT_DATA = (".csv", ".tsv", ".txt", ".json", ".jsonl", ".xml", ".yaml", ".yml", ".lst", ".list")
_ANNOTATION_WORDS = {
    "label",
    "labels",
    "annos",
    "annotation",
    "annotations",
    "boxes",
    "targets",
    "gt",
    "struct",
}
_LISTS_IMAGES = re.compile(rb"(?i)\.(jpe?g|png)\b.*\n.*\.(jpe?g|png)\b")  # on two lines in a row
_REMEDY = "Move it out of the dataset's folder to write the rest"


def sort_leftovers(stock: Inventory) -> tuple[list[str], dict[str, str]]:
    """The files that can be carried unchanged, and the others with the reason why not.

    It refuses if a file seems to be about the dataset's images, since it would be wrong or missing after they move.
    """
    if not stock.others:
        return [], {}
    _check_twin_folders(stock)
    unread_stems = {stem_of(path) for path in stock.others if stock.is_plain_image(path)}
    names = {class_key(name) for path in stock.images for name in (posixpath.basename(path), stem_of(path))}
    in_images = (path for path in stock.images if "/images/" in f"/{path}" and stock.annotated_as == "yolo")
    label_folders = {posixpath.dirname(ultralytics_label(path)) for path in in_images}

    def is_understood(path: str) -> bool:
        """As the file of an image in no split, the YOLO label of a deleted one, or Kaggle's example of an answer."""
        is_label = path.endswith(".txt") and posixpath.dirname(path) in label_folders
        return is_label or stem_of(path) in unread_stems or NO_SPLIT_FOLDER in path or is_submission(path)

    carried, left = [], {}
    for path in stock.others:
        reason = None
        if not stock.file(path).is_file():
            reason = "a link that leads nowhere"
        elif not is_understood(path):
            reason = _why_left(stock, path, names)
        if reason:
            left[path] = reason
        else:
            carried.append(path)
    return carried, left


def _why_left(stock: Inventory, path: str, names: Collection[str]) -> str | None:
    if path in stock.faults:
        raise stock.faults[path]
    if path in stock.masks:
        _check_mask(stock, path)
        return None
    with stock.file(path).open("rb") as stream:
        head = stream.read(_SCANNED)
    if doubt := _doubt(stock, path, head, names):
        raise AuditError(f"{stock.file(path)} {doubt}, and cannot be carried along.\n{_REMEDY}.")
    if b"\0" in head:
        return "binary, of an unknown format"
    if stock.file(path).stat().st_size > _MOST_COPIED:
        return f"over {_MOST_COPIED // 2**20} MiB"
    return "lists images, in an unknown format" if _LISTS_IMAGES.search(head) else None


def _check_mask(stock: Inventory, path: str) -> None:
    """One mask of a deleted image is no loss. Masks that fit several images, or none at all, are."""
    if stock.finder.owners(path) or not any(
        side in stock.masks for sides in stock.side_files.values() for side in sides
    ):
        raise AuditError(
            f"The name of the mask {stock.file(path)} does not say which image it belongs to.\n"
            "Give each mask the name of its image, or add a list with a column for each."
        )


def _doubt(stock: Inventory, path: str, head: bytes, names: Collection[str]) -> str | None:
    """Why a file may be about the images, if it may. `names` holds their names and stems."""
    if "/" in path and stock.images and len(stock.finder.owners(path)) > 1:
        return "could belong to any of several images"
    own = set(words(path))
    if path.lower().endswith(_DATA_SUFFIXES):
        suspect = own & _ANNOTATION_WORDS or (stock.images and any(map(split_word, own)))
        return "seems to hold annotations" if suspect else None
    if not path.lower().endswith(_TEXT_DATA):
        return None
    cells = set(re.findall(r"[^\s\"',;|<>:=/\\\[\](){}]+", class_key(head.decode(errors="ignore"))))
    # A bare number or a plain word could be an image's name by chance.
    named = [cell for cell in cells if cell in names and not cell.isdecimal()]
    if sum(any(c.isdigit() or c == "." for c in cell) for cell in named) > 1:
        return "names images of the dataset"
    with stock.file(path).open("rb") as stream:
        lines = sum(1 for line in stream if line.strip())
    sizes = [len(part.images) for part in stock.parts.values()]
    one_each = {lines, lines - 1} & {*sizes, sum(sizes)}  # with or without a header
    if one_each and lines >= _FEWEST_ROWS and not own & {"classes", "names", "wnids"}:
        return "has a line for each image"
    return None


def _check_twin_folders(stock: Inventory) -> None:
    """Images in no split that have exactly the names of a split's, such as depth maps."""
    folders = defaultdict(set)
    for path in stock.others:
        if stock.is_plain_image(path):
            folders[posixpath.dirname(path)].add(stem_of(path))
    if not folders or not stock.images:
        return
    stems = {
        split: {stem_of(stock.images[image]) for image in images} for split, images in stock.numbers.items()
    }
    for folder, own in folders.items():
        # A folder that is named for one split, or lies in the source of one, is no twin of another.
        near = [split for split in stems if stock.prefix_of(f"{split}/") == stock.prefix_of(f"{folder}/")]
        named = split_word(folder.removeprefix(stock.prefix_of(f"{folder}/")))
        twins = [stems[split] for split in near if named in (None, split_word(split))]
        twins += [] if named else [set.union(*stems.values())]
        if folder and NO_SPLIT_FOLDER not in folder and own in twins:
            raise AuditError(
                f"The files in {stock.file(folder + '/')} have the names of the dataset's images, "
                "and would not follow them.\n"
                f"Pass --masks {posixpath.basename(folder)} to carry them along, "
                "or move them out of the dataset's folder."
            )
