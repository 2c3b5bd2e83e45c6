"""Do the splits' annotations differ, and by enough to matter: in labels, objects an image, or the boxes?

Every question is put as a share: of images that have a label, of images with over k objects, of boxes over a size.
Whole images or groups are permuted, since the objects of one image are not independent.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from mismatch_audit.stats.numbering import codes, first_rows
from mismatch_audit.stats.verdict.label_shift import MATERIAL
from mismatch_audit.stats.verdict.permutation import draws_in_blocks

_CUTS = np.arange(0.1, 1, 0.2)  # the quantiles at which counts, sizes and shapes are compared
# So that a rare label, whose change could never be material, does not set the bar for the rest.
_LEAST_SD = 0.01


@dataclass(frozen=True)
class Objects:
    """One entry an object."""

    images: np.ndarray
    labels: np.ndarray
    boxes: np.ndarray | None  # (objects, 2): width and height as shares of the image's, or NaN

    @property
    def boxed(self) -> np.ndarray:
        """Which objects have a box with an area."""
        return np.zeros(len(self.images), bool) if self.boxes is None else self.boxes.min(axis=1) > 0

    def of(self, images: np.ndarray, count: int) -> "Objects":
        """Those of some of the `count` images, which are numbered by their place in `images`."""
        place = np.full(count, -1)
        place[images] = np.arange(len(images))
        kept = place[self.images] >= 0
        boxes = None if self.boxes is None else self.boxes[kept]
        return Objects(place[self.images[kept]], self.labels[kept], boxes)


@dataclass(frozen=True)
class Share:
    kind: str  # "label", "count", "size" or "shape"
    value: float  # the label, or what the count, size or shape is over
    train: float
    test: float
    lower_bound: float  # on the size of the difference. All bounds hold together with chance 1 - alpha


@dataclass(frozen=True)
class AnnotationShift:
    p_value: float
    shares: list[Share]
    material: bool


def annotation_shift(
    objects: Objects,
    in_test: np.ndarray,
    groups: np.ndarray | None,
    alpha: float,
    rng: np.random.Generator,
    smallest_p: float | None = None,
) -> AnnotationShift:
    """The statistic is the largest difference in any share, in standard deviations of its permutations."""
    units = np.arange(len(in_test)) if groups is None else codes(groups)
    unit_in_test = in_test[first_rows(units)]
    questions, counts, whole_of = _counts(objects, units)
    totals = counts.sum(axis=0)

    def shares(sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shares in train and in test, each (draws, questions). `sides` is (draws, units), and true for test."""
        test = sides.astype(np.float64) @ counts
        train = totals - test
        with np.errstate(invalid="ignore"):
            return train[:, 2:] / train[:, whole_of], test[:, 2:] / test[:, whole_of]

    train, test = shares(unit_in_test[None])
    differences = [test - train]
    for count in draws_in_blocks(smallest_p or alpha, len(unit_in_test)):
        drawn_train, drawn_test = shares(rng.permuted(np.tile(unit_in_test, (count, 1)), axis=1))
        differences.append(drawn_test - drawn_train)

    # A side with no box has a share of NaN, and shows no difference in boxes.
    sizes = np.abs(np.nan_to_num(np.concatenate(differences)))
    sd = np.sqrt((sizes**2).mean(axis=0)).clip(min=_LEAST_SD)
    largest = (sizes / sd).max(axis=1, initial=0)
    p_value = float((largest >= largest[0] - 1e-9).mean())
    bounds = (sizes[0] - np.quantile(largest, 1 - alpha, method="higher") * sd).clip(min=0)
    figures = np.stack([train[0], test[0], bounds], axis=1).tolist()
    found = [
        Share(kind, value, *own)
        for (kind, value), own in zip(questions, figures, strict=True)
        if not np.isnan(own).any()
    ]
    return AnnotationShift(p_value, found, p_value <= alpha and bool(bounds.max(initial=0) > MATERIAL))


def _counts(
    objects: Objects, units: np.ndarray
) -> tuple[list[tuple[str, float]], scipy.sparse.csr_array, np.ndarray]:
    """The questions; (units, 2 + questions) counts; and for each question, the column that it is a share of.

    Column 0 counts a unit's images and column 1 its boxes.
    """
    columns, questions, whole_of = [np.arange(len(units)), objects.images[objects.boxed]], [], []
    for kind, value, images in _questions(objects, len(units)):
        columns.append(images)
        questions.append((kind, value))
        whole_of.append(1 if kind in ("size", "shape") else 0)
    cells = units[np.concatenate(columns)], np.repeat(np.arange(len(columns)), list(map(len, columns)))
    counts = scipy.sparse.coo_array((np.ones(len(cells[0])), cells), shape=(units.max() + 1, len(columns)))
    return questions, counts.tocsr(), np.array(whole_of, np.int64)


def _questions(objects: Objects, count: int) -> Iterator[tuple[str, float, np.ndarray]]:
    """Each question's kind and value, and the image of everything that it counts. Cuts are blind to the split."""
    labels, images = np.divmod(np.unique(objects.labels * count + objects.images), count)
    distinct, starts = np.unique(labels, return_index=True)
    for label, own in zip(distinct.tolist(), np.split(images, starts[1:]), strict=False):
        yield "label", label, own
    for kind, (values, owners) in _measures(objects, count).items():
        for cut in np.unique(np.quantile(values, _CUTS, method="lower")).tolist():
            if cut < values.max():
                yield kind, cut, owners[values > cut]


def _measures(objects: Objects, count: int) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """By kind: a value for each of the `count` images or for each box, and the image that it belongs to."""
    measures = {"count": (np.bincount(objects.images, minlength=count), np.arange(count))}
    if objects.boxes is not None and (boxed := objects.boxed).any():
        width, height = objects.boxes[boxed].astype(np.float64).T
        measures["size"] = np.sqrt(width * height).round(3), objects.images[boxed]
        measures["shape"] = (width / height).round(2), objects.images[boxed]
    return measures


def measured_on(share: Share, objects: Objects, in_test: np.ndarray) -> tuple[float, float]:
    """The same share in train and in test, among other images than those that it was found on."""
    owners = np.arange(len(in_test))
    if share.kind == "label":
        holds = np.isin(owners, objects.images[objects.labels == share.value])
    else:
        values, owners = _measures(objects, len(in_test))[share.kind]
        holds = values > share.value
    return float(holds[~in_test[owners]].mean()), float(holds[in_test[owners]].mean())
