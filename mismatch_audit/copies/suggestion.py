"""A suggested grouping of related images, and the test of whether the images bear one out."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.copies.aligning.planes import Read
from mismatch_audit.copies.resemblance import traits_of, within_groups
from mismatch_audit.data.names import split_word

# The resemblance that a grouping needs. A class, a site or a camera also makes its images a little alike, so
# groups that could be one of those need more.
SOME, STRONG = 0.1, 0.4
MANY_GROUPS, _CLASS_SIZE = 20, 50
_LEAST_GROUPED, MOST_IN_ONE = 0.1, 1 / 2  # shares of the images
# Names that state a source outright, as Roboflow's do, need less evidence.
ALPHA, NAMED_ALPHA = 1e-4, 0.01
_SPLIT_WORD = re.compile(r"(train|training|val|valid|validation|dev|test|testing)[\W_]*", re.IGNORECASE)


@dataclass(frozen=True)
class Neighbours:
    """What joins the frames of a video or the tiles of a scene. Unlike a patient's images, they can be cut apart."""

    adjacent: np.ndarray  # (n, 2) rows that leak if they lie in two splits
    near: np.ndarray  # those, and further pairs that a new split keeps apart
    places: np.ndarray  # (rows, axes): where each image lies in its whole

    @property
    def groups(self) -> np.ndarray:
        return components(len(self.places), *self.adjacent.T)

    def take(self, rows: np.ndarray) -> "Neighbours":
        new_rows = np.full(len(self.places), -1)
        new_rows[rows] = np.arange(len(rows))
        adjacent, near = (
            pairs[(pairs >= 0).all(axis=1)] for pairs in map(new_rows.take, (self.adjacent, self.near))
        )
        return Neighbours(adjacent, near, self.places[rows])


@dataclass(frozen=True)
class Suggestion:
    # For --groups: a column, or a pattern that matches every path. None if neither can say it.
    option: str | None
    description: str  # completes "Images are related by ..."
    groups: np.ndarray  # by row, numbered by first appearance
    resemblance: float = 0.0  # 0 if a group's images are no more alike than others of their class; at most 1
    names: np.ndarray | None = None  # by row, what its group is called
    neighbours: Neighbours | None = None  # if the groups are chains of them
    of_versions: bool = False  # whether each group is one photo
    scenes: np.ndarray | None = None  # of tiles: as `groups`, but with the scenes that are too large for one

    @property
    def is_column(self) -> bool:
        return self.description.startswith("the column ")

    def take(self, rows: np.ndarray) -> "Suggestion":
        if self.neighbours is not None:
            neighbours = self.neighbours.take(rows)
            return replace(self, groups=neighbours.groups, neighbours=neighbours, scenes=None)
        names = None if self.names is None else self.names[rows]
        return replace(self, groups=self.groups[rows], names=names, scenes=None)


def chained(description: str, neighbours: Neighbours, resemblance: float) -> Suggestion:
    return Suggestion(None, description, neighbours.groups, resemblance, neighbours=neighbours)


def numbered(names: np.ndarray) -> np.ndarray:
    """Numbers by first appearance. An empty name is a group of its own, as it is for --groups."""
    _, first, codes = np.unique(names, return_index=True, return_inverse=True)
    return np.unique(np.where(names == "", np.arange(len(names)), first[codes]), return_inverse=True)[1]


def telling_folders(paths: Sequence[str]) -> list[str]:
    """As little of each one's folder as leaves hardly two of one name: none, that without its split, or all."""
    folders, files = zip(*(path.rpartition("/")[::2] for path in paths), strict=True)
    unsplit = {
        each: "/".join(name for name in each.split("/") if not split_word(name)) for each in set(folders)
    }
    for kept in ([""] * len(paths), [unsplit[folder] for folder in folders]):
        if len(set(zip(kept, files, strict=True))) >= 0.98 * len(paths):
            return kept
    return list(folders)


def in_too_large_a_group(groups: np.ndarray) -> np.ndarray:
    """By row: whether its group has half of the images or more, so that no split could keep it whole."""
    return np.bincount(groups)[groups] >= max(2, MOST_IN_ONE * len(groups))


def named(option: str | None, description: str, names: np.ndarray) -> Suggestion:
    """The groups of equal names, less any that is too large."""
    if (too_large := in_too_large_a_group(numbered(names))).any():
        option, names = None, np.where(too_large, "", names)
    return Suggestion(option, description, numbered(names), names=names)


class Evidence:
    """The images of a dataset, as far as they can bear out a grouping."""

    def __init__(self, count: int, read: Read, labels: np.ndarray | None) -> None:
        """`labels` count only if there is one for each image."""
        self.count, self.read = count, read
        self.labelled = labels is not None and np.ndim(labels) == 1
        self.classes = (
            numbered(np.asarray(labels).astype(str)) if self.labelled else np.zeros(count, np.int64)
        )

    @cached_property
    def traits(self) -> np.ndarray:
        return traits_of(self.count, self.read, self.classes)

    def borne_out(
        self,
        candidate: Suggestion,
        alpha: float = ALPHA,
        *,
        never_classes: bool = False,
        may_be_rare: bool = False,
    ) -> list[Suggestion]:
        """The candidate with its resemblance, if that is enough. `may_be_rare` lets it group only a few images."""
        assert candidate.names is not None
        names, groups = candidate.names, candidate.groups
        if not _could_be_groups(names, groups, 0 if may_be_rare else _LEAST_GROUPED):
            return []
        resemblance = within_groups(self.traits, groups, alpha)
        needed = STRONG if not never_classes and _could_be_classes(names, groups, self.labelled) else SOME
        return [replace(candidate, resemblance=resemblance)] if resemblance >= needed else []


def _could_be_groups(names: np.ndarray, groups: np.ndarray, least_grouped: float) -> bool:
    sizes = np.bincount(groups)[groups]
    if not len(sizes) or np.mean(sizes > 1) < least_grouped:
        return False
    return not all(_SPLIT_WORD.fullmatch(name) for name in np.unique(names[sizes > 1]))


def _could_be_classes(names: np.ndarray, groups: np.ndarray, labelled: bool) -> bool:
    """Whether the groups could be classes.

    They could if there are few. Without labels to rule it out, they also could if they are large or named by words.
    """
    sizes = np.bincount(groups)
    shared = sizes[sizes > 1]
    if len(shared) < MANY_GROUPS:
        return True
    words = not any(re.search(r"\d", name) for name in np.unique(names))
    return not labelled and (words or shared.mean() > _CLASS_SIZE)
