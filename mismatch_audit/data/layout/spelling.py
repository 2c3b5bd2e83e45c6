"""How a list spells the paths of its files, so that it can spell new ones the same way."""

import posixpath
from dataclasses import dataclass
from pathlib import Path

from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.names import class_key, path_parts


@dataclass(frozen=True)
class PathStyle:
    before: str  # such as `./`, or a folder of another machine
    left_out: int | None  # how many of the first folders; None for all
    suffixed: bool
    separator: str = "/"

    def cell(self, path: str, deeper: int = 0) -> str:
        """`deeper` is by how many folders the list itself has moved down."""
        names = (path if self.suffixed else posixpath.splitext(path)[0]).split("/")
        start = len(names) - 1 if self.left_out is None else min(self.left_out + deeper, len(names) - 1)
        return self.before + self.separator.join(names[start:])


def style_of(cell: str, path: str, list_path: str, stock: Inventory) -> PathStyle:
    """The style in which `cell`, of the list at `list_path`, spells `path`."""
    spelled, names = [class_key(name) for name in path_parts(cell)], class_key(path).split("/")
    suffixed = spelled[-1] == names[-1]
    folder = posixpath.dirname(list_path)
    below_list = folder.count("/") + 1 if folder and path.startswith(f"{folder}/") else 0
    if Path(cell).is_absolute() and Path(cell).is_relative_to(stock.source_of(path).folder.path):
        # That would lead back to the source. YOLO reads `./` as the list's own folder.
        return PathStyle("./" if list_path.lower().endswith(".txt") else "", below_list, suffixed)
    shared = 1
    while shared < min(len(spelled), len(names)) and spelled[-shared - 1] == names[-shared - 1]:
        shared += 1
    before = cell[: len(cell) - len("/".join(cell.replace("\\", "/").split("/")[-shared:]))]
    left_out = len(names) - shared
    bare = shared == 1 and left_out != below_list
    return PathStyle(before, None if bare else left_out, suffixed, "\\" if "\\" in cell else "/")
