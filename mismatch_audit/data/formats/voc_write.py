"""The ImageSets of a Pascal VOC dataset that had no splits. Lists that it had are rewritten like any others."""

from collections import defaultdict
from pathlib import Path

from mismatch_audit.data.layout.finder import stem_of
from mismatch_audit.data.write.image_files import new_file
from mismatch_audit.data.write.moves import Moves, voc_tree


def write_image_sets(moves: Moves, folder: Path) -> None:
    """Main lists every image, and Segmentation those that have a mask of their classes."""
    tree = voc_tree(moves.stock)
    if tree is None or moves.dataset.split_by:
        return
    lists = defaultdict(list)
    for move in moves.each:
        has_mask = any(path.startswith(f"{tree}SegmentationClass/") for path in move.files)
        in_trainval = move.split in ("train", "val") and "val" in moves.splits
        for task in ("Main", "Segmentation") if has_mask else ("Main",):
            for split in (move.split, "trainval") if in_trainval else (move.split,):
                lists[f"{tree}ImageSets/{task}/{split}.txt"].append(f"{stem_of(move.path)}\n")
    for path, lines in lists.items():
        new_file(folder, path).write_text("".join(lines), "utf-8", newline="")
