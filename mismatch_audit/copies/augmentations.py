"""Which images are augmentations, and of which original: by their names, Roboflow's versions, or a warp's traces."""

import posixpath
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
import scipy.stats

from mismatch_audit.copies.stems import ROBOFLOW, named_augmentations
from mismatch_audit.copies.suggestion import numbered
from mismatch_audit.copies.traces import measured, seam_strength, wedge_share
from mismatch_audit.data.names import UNSPLIT, split_word
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.stats.numbering import codes, ranks_within

KnownBy = Literal["names", "versions", "wedges"]
_SCREENED = 150  # images of each split, among which traces must be common before all images are looked at
_COMMON = 0.1  # a share of a split's images
_SEAM = 0.5  # the `seam_strength` of a mosaic
_README_BYTES = 2**16


@dataclass(frozen=True)
class Augmentations:
    """The arrays are by row."""

    known_by: KnownBy
    augmented: (
        np.ndarray
    )  # also true of all versions of a photo whose original cannot be told from the others
    sources: np.ndarray  # a number that the versions of one photo share
    has_source: np.ndarray  # whether a name says which photo it was made of
    mosaic: np.ndarray  # whether it holds parts of several photos
    traces: np.ndarray  # how much it looks changed; 0 if not at all, or not measured

    def take(self, rows: np.ndarray) -> "Augmentations":
        arrays = {name: value[rows] for name, value in vars(self).items() if name != "known_by"}
        return replace(self, **arrays)

    def are_in_train_alone(self, train: np.ndarray, held_out: np.ndarray) -> bool:
        """Or nearly so. Both are rows."""
        return bool(3 * self.augmented[held_out].mean() < self.augmented[train].mean())

    def stand_ins(self, rows: np.ndarray) -> np.ndarray:
        """For each photo that has no original among these rows: its version that looks least changed."""
        lacking = rows[~np.isin(self.sources[rows], self.sources[rows[~self.augmented[rows]]])]
        return lacking[ranks_within(self.sources[lacking], self.traces[lacking]) == 0]

    def to_compare(self, rows: np.ndarray) -> tuple[np.ndarray, bool]:
        """The originals among these rows, if most photos have one; or else one image a photo. And which it is."""
        originals, stand_ins = rows[~self.augmented[rows]], self.stand_ins(rows)
        if len(originals) >= max(1, self.has_source[stand_ins].sum()):
            return originals, True
        return np.union1d(originals, stand_ins), False


def find_augmentations(
    dataset: Dataset, measurements: Measurements, decoded: np.ndarray, clusters: np.ndarray | None
) -> Augmentations | None:
    """Only the rows `decoded` are looked at, unless there are augmentations. `clusters` are the copies, by row."""
    paths = dataset.images.names()
    if all(paths) and (found := _by_versions(dataset, paths, measurements) or _by_names(dataset, paths)):
        return found
    return _by_wedges(dataset, measurements, decoded, clusters)


def _by_names(dataset: Dataset, paths: Sequence[str]) -> Augmentations | None:
    named, count = named_augmentations(paths, dataset.labels), len(paths)
    if not named.augmented.any():
        return None
    mosaic = named.augmented & [
        bool(re.search("(?i)mosaic|mixup", posixpath.basename(path))) for path in paths
    ]
    return Augmentations("names", named.augmented, named.sources, named.has_source, mosaic, np.zeros(count))


def _by_versions(dataset: Dataset, paths: Sequence[str], measurements: Measurements) -> Augmentations | None:
    """Of a photo's versions, one is the original if all the others have traces. Roboflow augments train alone."""
    names = np.array([match[1] if (match := re.search(ROBOFLOW, path)) else "" for path in paths])
    sources = numbered(names)
    in_split = codes(sources * len(dataset.split_names) + dataset.splits)
    repeated = np.bincount(in_split)[in_split] > 1
    if not repeated.any() or (declared := _readme_declares_augmentation(dataset)) is False:
        return None
    # Different uploads can share a name, so without the README most of train must be in several versions.
    needed = [
        (0 if declared else 1 / 2) if is_trained_on(split) else _COMMON for split in dataset.split_names
    ]
    shares = np.bincount(dataset.splits, repeated, len(needed)) / np.bincount(
        dataset.splits, None, len(needed)
    ).clip(1)
    if not (shares > needed)[list(map(is_trained_on, dataset.split_names))].any():
        return None
    in_question = (shares > needed)[dataset.splits] & (names != "")
    rows = np.flatnonzero(in_question)
    wedges, seams = np.zeros(len(paths)), np.zeros(len(paths))
    wedges[rows], seams[rows] = (
        measured(measurements, rows, trace) for trace in (wedge_share, seam_strength)
    )
    others = np.flatnonzero(~in_question)[:_SCREENED]
    natural = np.mean(measured(measurements, others, seam_strength) >= _SEAM) if len(others) else 0
    mosaic = (seams >= _SEAM) & (np.mean(seams[repeated] >= _SEAM) > _COMMON + 2 * natural)
    traces = wedges + seams * mosaic
    plain_versions = np.bincount(sources, in_question & (traces == 0))[sources]
    augmented = in_question & ((traces > 0) | (plain_versions > 1))
    several = in_question & repeated
    if (
        np.mean(plain_versions[several] == 1) < 1 / 2
    ):  # the export kept no originals, and those few lost their traces
        augmented |= several
    return (
        Augmentations("versions", augmented, sources, augmented, mosaic, traces) if augmented.any() else None
    )


def is_trained_on(split: str) -> bool:
    return split == UNSPLIT or split_word(split) == "train" or split.isdecimal()


def _readme_declares_augmentation(dataset: Dataset) -> bool | None:
    """What a Roboflow export's README says, or None if there is none."""
    stock = dataset.origin.inventory
    for path in stock.documents if stock else ():
        assert stock is not None
        if "roboflow" in path.lower():
            with stock.file(path).open("rb") as file:
                text = file.read(_README_BYTES)
            if b"No image augmentation techniques were applied" in text:
                return False
            if b"augmentation was applied to create" in text:
                return True
    return None


def _by_wedges(
    dataset: Dataset, measurements: Measurements, decoded: np.ndarray, clusters: np.ndarray | None
) -> Augmentations | None:
    """Aligned faces and satellite scenes have wedges by nature. Those of augmentations are much rarer outside train,
    or their images are copies of others that have none."""
    rng = np.random.default_rng(0)
    in_train = np.array(list(map(is_trained_on, dataset.split_names)))[dataset.splits]
    train, others = (rng.permutation(decoded[side[decoded]])[:_SCREENED] for side in (in_train, ~in_train))
    warped = measured(measurements, train, wedge_share) > 0
    if warped.sum() < max(3, _COMMON * len(train)):
        return None
    elsewhere = measured(measurements, others, wedge_share) > 0
    table = [[each.sum(), (~each).sum()] for each in (warped, elsewhere)]
    in_train_alone = (
        len(others) > 0
        and elsewhere.mean() < warped.mean() / 4
        and scipy.stats.fisher_exact(table, "greater").pvalue < 1e-3
    )
    if not in_train_alone and clusters is None:
        return None
    count = len(dataset)
    traces = measured(measurements, np.arange(count), wedge_share)
    augmented = (traces > 0) & in_train
    if not in_train_alone:
        assert clusters is not None
        augmented = (traces > 0) & np.isin(clusters, clusters[traces == 0])
        if augmented.sum() < (traces > 0).sum() / 2:
            return None
    return Augmentations(
        "wedges", augmented, np.arange(count), np.zeros(count, bool), np.zeros(count, bool), traces
    )
