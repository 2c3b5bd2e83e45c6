"""Do the splits' annotations differ, and by enough to matter: in labels, objects, boxes, targets or masks?

Every question is put as a share: of images that have a label, over k objects or a target over x; of boxes over a size.
Whole images or groups are permuted, since the objects of one image are not independent.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.sparse

from mismatch_audit.stats.numbering import codes, first_rows
from mismatch_audit.stats.quantities import Quantities
from mismatch_audit.stats.verdict.label_shift import MATERIAL
from mismatch_audit.stats.verdict.permutation import draws_in_blocks

_CUTS = np.arange(0.1, 1, 0.2)  # the quantiles at which counts, sizes, shapes and quantities are compared
# So that a rare label, whose change could never be material, does not set the bar for the rest.
_LEAST_SD = 0.01
Question = tuple[str, int, float]  # the kind, column and value of a `Share`


@dataclass(frozen=True)
class Objects:
    """The arrays have one entry an object."""

    images: np.ndarray
    labels: np.ndarray
    boxes: np.ndarray | None  # (objects, 2): width and height as shares of the image's, or NaN
    quantities: Quantities | None = None  # of the images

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
        quantities = self.quantities and self.quantities.of(images)
        return Objects(place[self.images[kept]], self.labels[kept], boxes, quantities)


@dataclass(frozen=True)
class Share:
    kind: str  # "label", "count", "size", "shape", "target" or "mask"
    column: int  # of the quantities, for the last two
    value: float  # the label, or what the measure is over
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
    questions, counts, part_of, whole_of = _counts(objects, units)
    totals = counts.sum(axis=0)

    def shares(sides: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shares in train and in test, each (draws, questions). `sides` is (draws, units), and true for test."""
        test = sides.astype(np.float64) @ counts
        train = totals - test
        with np.errstate(invalid="ignore"):
            return train[:, part_of] / train[:, whole_of], test[:, part_of] / test[:, whole_of]

    train, test = shares(unit_in_test[None])
    differences = [test - train]
    for count in draws_in_blocks(smallest_p or alpha, max(counts.shape)):
        drawn_train, drawn_test = shares(rng.permuted(np.tile(unit_in_test, (count, 1)), axis=1))
        differences.append(drawn_test - drawn_train)

    # A side with no box, or no target, has a share of NaN, and shows no difference in those.
    sizes = np.abs(np.nan_to_num(np.concatenate(differences)))
    sd = np.sqrt((sizes**2).mean(axis=0)).clip(min=_LEAST_SD)
    largest = (sizes / sd).max(axis=1, initial=0)
    p_value = float((largest >= largest[0] - 1e-9).mean())
    bounds = (sizes[0] - np.quantile(largest, 1 - alpha, method="higher") * sd).clip(min=0)
    figures = np.stack([train[0], test[0], bounds], axis=1).tolist()
    found = [
        Share(*question, *own)
        for question, own in zip(questions, figures, strict=True)
        if not np.isnan(own).any()
    ]
    return AnnotationShift(p_value, found, p_value <= alpha and bool(bounds.max(initial=0) > MATERIAL))


def _counts(
    objects: Objects, units: np.ndarray
) -> tuple[list[Question], scipy.sparse.csr_array, np.ndarray, np.ndarray]:
    """The questions; counts by unit; and for each question, its column of those and the one that it is a share of."""
    columns, questions, places = list[np.ndarray](), list[Question](), []
    for whole, parts in _questions(objects, len(units)):
        places += [(len(columns) + 1 + k, len(columns)) for k in range(len(parts))]
        columns += [whole, *parts.values()]
        questions += parts
    cells = units[np.concatenate(columns)], np.repeat(np.arange(len(columns)), list(map(len, columns)))
    counts = scipy.sparse.coo_array((np.ones(len(cells[0])), cells), shape=(units.max() + 1, len(columns)))
    part_of, whole_of = np.array(places, np.int64).reshape(-1, 2).T
    return questions, counts.tocsr(), part_of, whole_of


def _questions(objects: Objects, count: int) -> Iterator[tuple[np.ndarray, dict[Question, np.ndarray]]]:
    """The image of everything in a whole, and of everything that each question counts. Cuts are blind to the split."""
    labels, images = np.divmod(np.unique(objects.labels * count + objects.images), count)
    distinct, starts = np.unique(labels, return_index=True)
    each = zip(distinct.tolist(), np.split(images, starts[1:]), strict=False)
    yield np.arange(count), {("label", 0, label): own for label, own in each}
    for (kind, column), (values, owners) in _measures(objects, count).items():
        cuts = np.unique(np.quantile(values, _CUTS, method="lower")).tolist()
        yield owners, {(kind, column, cut): owners[values > cut] for cut in cuts if cut < values.max()}


def _measures(objects: Objects, count: int) -> dict[tuple[str, int], tuple[np.ndarray, np.ndarray]]:
    """By kind and column: a value for each image or box that has one, and the image that it belongs to."""
    measures = {("count", 0): (np.bincount(objects.images, minlength=count), np.arange(count))}
    if objects.boxes is not None and (boxed := objects.boxed).any():
        width, height = objects.boxes[boxed].astype(np.float64).T
        measures["size", 0] = np.sqrt(width * height).round(3), objects.images[boxed]
        measures["shape", 0] = (width / height).round(2), objects.images[boxed]
    if quantities := objects.quantities:
        for column, values in enumerate(quantities.values.T):
            if len(known := np.flatnonzero(np.isfinite(values))):
                measures["target" if column < quantities.n_targets else "mask", column] = values[known], known
    return measures


def measured_on(share: Share, objects: Objects, in_test: np.ndarray) -> tuple[float, float]:
    """The same share in train and in test, among other images than those that it was found on."""
    owners = np.arange(len(in_test))
    if share.kind == "label":
        holds = np.isin(owners, objects.images[objects.labels == share.value])
    else:
        values, owners = _measures(objects, len(in_test))[share.kind, share.column]
        holds = values > share.value
    return float(holds[~in_test[owners]].mean()), float(holds[in_test[owners]].mean())
