"""The faults of boxes and outlines."""

from collections.abc import Iterator

import numpy as np

from mismatch_audit.checks.annotations.keys import Fault
from mismatch_audit.data.table.annotations import Annotations, Shape

_SLACK, _SLACK_PIXELS = 0.01, 1.5  # by which a box may pass the edge: rounding, and counting pixels from 1
_SAME_BOX = 0.98  # intersection over union
_NEIGHBOURS = 200  # of the boxes with nearly one left edge, how many are compared with each


def corners_of(objects: Annotations, sizes: np.ndarray) -> np.ndarray:
    """(objects, 4): left, top, right and bottom, as shares of the image. `sizes` has each image's width and height."""
    assert objects.placements is not None
    box, frame = objects.placements["box"], objects.placements["frame"]
    frame = np.where(frame > 0, frame, sizes[objects.images])
    return np.hstack([box[:, :2] / frame, (box[:, :2] + box[:, 2:]) / frame])


def box_faults(objects: Annotations, sizes: np.ndarray) -> Iterator[Fault]:
    """One for each kind of fault in each image. `objects.images` are rows."""
    assert objects.placements is not None
    box, frame, shape = (objects.placements[field] for field in ("box", "frame", "shape"))
    corners, own_size, in_shares = corners_of(objects, sizes), sizes[objects.images], (frame == 1).all(axis=1)
    starts, ends, has_place = corners[:, :2], corners[:, 2:], shape != Shape.TAG

    is_flat = (shape <= Shape.OUTLINE) & ~((box[:, 2:] > 0) & np.isfinite(ends)).all(axis=1)
    in_pixels = in_shares & (box[:, 2:].max(axis=1) >= 2)
    too_small = (
        ~in_shares & (shape <= Shape.OUTLINE) & (np.abs(box) <= 1).all(axis=1) & (box % 1 > 0).any(axis=1)
    )
    wrong_units = ~is_flat & (in_pixels | too_small)
    sound = has_place & ~is_flat & ~wrong_units & np.isfinite(corners).all(axis=1)
    slack = np.where(in_shares[:, None], _SLACK, np.maximum(_SLACK, _SLACK_PIXELS / own_size))
    sticks_out = sound & ((starts < -slack) | (ends > 1 + slack)).any(axis=1)
    outside = sticks_out & ((starts >= 1) | (ends <= 0)).any(axis=1)
    other_size = has_place & ~in_shares & ((frame > 0) & (frame != own_size)).any(axis=1)

    def place(number: int) -> str:
        name, (left, top, width, height) = objects.names[objects.labels[number]], box[number]
        x, y, point = (
            (left + width / 2, top + height / 2, "centre") if in_shares[number] else (left, top, "corner")
        )
        return f"{name}, {width:.4g} × {height:.4g} with its {point} at ({x:.4g}, {y:.4g})"

    def size(number: int) -> str:
        return "the file says {:g} × {:g}, and the image is {:g} × {:g}".format(
            *frame[number], *own_size[number]
        )

    def name(number: int) -> str:
        return objects.names[objects.labels[number]]

    for kind, faulty, detail in (
        ("wrong units", wrong_units, place),
        ("undeclared class", ~objects.placements["declared"], name),
        ("outside", outside, place),
        ("no area", is_flat, place),
        ("partly outside", sticks_out & ~outside, place),
        ("other size", other_size, size),
    ):
        for row, numbers in _by_image(objects, np.flatnonzero(faulty)):
            yield Fault(row, kind, detail(numbers[0]), objects=tuple(numbers))

    first, second = _same_boxes(objects.images, corners, np.flatnonzero(sound & (shape <= Shape.OUTLINE)))
    agree = objects.labels[first] == objects.labels[second]
    # Two outlines may well have one box around them, as the sky and the ground have.
    are_boxes = (shape[first] == Shape.BOX) & (shape[second] == Shape.BOX)
    outline = objects.placements["outline"]
    are_equal = (corners[first] == corners[second]).all(axis=1) & (outline[first] == outline[second])
    for row, numbers in _by_image(objects, first[agree & (are_boxes | are_equal)]):
        yield Fault(row, "twice", place(numbers[0]), objects=tuple(numbers))
    clash = ~agree & (are_boxes | (are_equal & (outline[first] != 0)))
    twin = dict(zip(first[clash].tolist(), second[clash].tolist(), strict=True))
    for row, numbers in _by_image(objects, np.array(list(twin), np.int64)):
        yield Fault(
            row, "two classes", f"{name(numbers[0])} and {name(twin[numbers[0]])}", objects=tuple(numbers)
        )


def _by_image(objects: Annotations, numbers: np.ndarray) -> Iterator[tuple[int, list[int]]]:
    numbers = numbers[np.argsort(objects.images[numbers], kind="stable")]
    rows, starts = np.unique(objects.images[numbers], return_index=True)
    return zip(rows.tolist(), (own.tolist() for own in np.split(numbers, starts[1:])), strict=False)


def _same_boxes(
    images: np.ndarray, corners: np.ndarray, numbers: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Pairs among these objects. Sorted by their left edges, such boxes lie near each other."""
    order = numbers[np.lexsort((corners[numbers, 1], corners[numbers, 0], images[numbers]))]
    places, pairs = np.arange(len(order)), [np.empty((2, 0), np.int64)]
    for step in range(1, _NEIGHBOURS):
        places = places[places + step < len(order)]
        one, other = corners[order[places]], corners[order[places + step]]
        near = images[order[places]] == images[order[places + step]]
        near &= other[:, 0] - one[:, 0] <= (1 - _SAME_BOX) * (one[:, 2] - one[:, 0])
        if not near.any():
            break
        places, one, other = places[near], one[near], other[near]
        shared = (
            (np.minimum(one[:, 2:], other[:, 2:]) - np.maximum(one[:, :2], other[:, :2])).clip(0).prod(axis=1)
        )
        same = places[shared >= _SAME_BOX * (_area(one) + _area(other) - shared)]
        pairs.append(np.sort([order[same], order[same + step]], axis=0))
    first, second = np.hstack(pairs)
    return first, second


def _area(corners: np.ndarray) -> np.ndarray:
    return (corners[:, 2:] - corners[:, :2]).prod(axis=1)
