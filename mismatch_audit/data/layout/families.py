"""Files about many images come in families, such as train.csv, val.csv and trainval.csv, between which rows move."""

import posixpath
from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np

from mismatch_audit.data.layout.finder import stem_of
from mismatch_audit.data.layout.homes import WHOLE, is_trainval, names_a_split
from mismatch_audit.data.layout.inventory import Inventory
from mismatch_audit.data.names import names_union, without_shard
from mismatch_audit.data.write.moves import Move, Moves


@dataclass(frozen=True)
class Member:
    """A file of a family, as it will be written."""

    path: str
    model: str  # the file whose header and style it has: itself, unless its split had none
    moves: list[tuple[Move, str]]  # its images in their new order, each with the file that describes it now
    family: list[str]


def is_one_file_each(stock: Inventory, paths: Collection[str]) -> bool:
    """Whether splits were given apart with one of these files each. Those are of one family, whatever their names."""
    return len(stock.sources) > 1 and sorted(map(stock.prefix_of, paths)) == sorted(stock.sources)


def plan_members(moves: Moves, images_of: Mapping[str, Collection[int]]) -> list[Member]:
    """`images_of` holds the images that each file describes."""
    families, splits_of = defaultdict(list), {}
    for path, images in images_of.items():
        own = {moves.stock.splits[image] for image in images}
        is_union = _is_union(moves.stock, path)
        templates = (
            moves.old_home(split).template(path, of_several=len(own) > 1 or is_union) for split in sorted(own)
        )
        template = next(filter(names_a_split, templates), path)
        splits_of[path] = own if names_a_split(template) else {*moves.splits}
        if is_union and names_a_split(template) and own <= {"train", "val"}:
            splits_of[path] = {"train", "val"}
        if WHOLE in moves.homes:  # each new split gets a file of its own
            splits_of[path] = set()
        stem, suffix = posixpath.splitext(template)
        families[without_shard(stem) + suffix if suffix == ".parquet" else template].append(path)
    if is_one_file_each(moves.stock, images_of):
        families = defaultdict(list, {next(iter(families)): list(images_of)})
    return [
        member
        for template, paths in families.items()
        for member in _members(moves, template, paths, images_of, splits_of)
    ]


def _is_union(stock: Inventory, path: str) -> bool:
    """Of train and val. train_val.txt is if it gave the split train, and may otherwise be VOC's list of a class."""
    gave_train = "train" in stock.parts and stock.file(path) in stock.parts["train"].files
    return is_trainval(path) or (gave_train and names_union(stem_of(path)))


def _members(
    moves: Moves,
    template: str,
    paths: list[str],
    images_of: Mapping[str, Collection[int]],
    splits_of: Mapping[str, set[str]],
) -> list[Member]:
    described = {image: path for path in reversed(paths) for image in images_of[path]}
    listed = [move for move in moves.each if move.image in described]
    shards = defaultdict(list)
    for path in paths:
        shards[frozenset(splits_of[path])].append(path)
    members = []
    for splits, own in shards.items():
        if splits.isdisjoint(moves.splits):
            continue  # of a split that is no more
        arriving = [move for move in listed if move.stored_in in splits]
        for path, places in zip(own, np.array_split(np.arange(len(arriving)), len(own)), strict=True):
            chosen = (arriving[place] for place in places)
            rows = [
                (move, path if move.image in images_of[path] else described[move.image]) for move in chosen
            ]
            members.append(Member(path, path, rows, paths))
    # Where trainval.txt stood for train alone, a new val needs it to be told from train.txt.
    has_new_val = "val" in moves.splits and "val" not in moves.stock.parts
    covered = {
        split
        for splits, own in shards.items()
        if not (has_new_val and _is_union(moves.stock, own[0]))
        for split in splits
    }
    for split in dict.fromkeys(move.stored_in for move in listed):
        if split not in covered:
            rows = [(move, described[move.image]) for move in listed if move.stored_in == split]
            stem, suffix = posixpath.splitext(moves.homes[split].path_for(template))
            shard = "-00000-of-00001" if suffix == ".parquet" and "-of-" in paths[0] else ""
            members.append(Member(stem + shard + suffix, paths[0], rows, paths))
    return members
