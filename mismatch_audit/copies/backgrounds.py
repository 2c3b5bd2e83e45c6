"""A transparent image is searched on white and on black, since a copy of it may have been flattened on either."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from mismatch_audit.copies.aligning.search import Copies
from mismatch_audit.data.images.converted import BLACK, OPAQUE, WHITE, converted, laid_over
from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.sets import JoinedImages, Stored
from mismatch_audit.measure.detail import detail
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.thumbnails import reduced


@dataclass(frozen=True)
class OtherViews:
    """Transparent images, each on a background that is not its own. The search takes them as further images."""

    places: np.ndarray  # of the images, among the rows of all sets laid end to end
    backgrounds: np.ndarray
    identity: bytes  # for the key of a stored answer; empty if there is no view

    def __len__(self) -> int:
        return len(self.places)

    def details(self, sets: Sequence[tuple[Measurements, np.ndarray]]) -> Iterator[tuple[int, np.ndarray]]:
        """Each view's number and its `detail`, in any order. The images are decoded again for this."""
        images = JoinedImages([measurements.images.take(rows) for measurements, rows in sets])
        for chunk in images.take(self.places).scan_rows(partial(_detail, self.backgrounds)):
            yield from chunk


def other_views(hashes: np.ndarray, backgrounds: np.ndarray, contents: np.ndarray) -> OtherViews:
    """From the facts and content keys of the images. A background that no image can have needs no view."""
    transparent = np.flatnonzero(backgrounds != OPAQUE)
    transparent = transparent[np.unique(contents[transparent], return_index=True)[1]]
    places, levels = np.empty(0, np.int64), np.empty(0, np.int16)
    for level in (WHITE, BLACK):
        if np.isin(backgrounds, (level, OPAQUE)).any():
            others = transparent[backgrounds[transparent] != level]
            places, levels = (
                np.append(places, others),
                np.append(levels, np.full(len(others), level, np.int16)),
            )
    return OtherViews(
        places, levels, hashes[places].tobytes() + contents[places].tobytes() + levels.tobytes()
    )


def _detail(backgrounds: np.ndarray, view: int, item: Stored) -> np.ndarray:
    rgba = converted(item.picture().pixels if isinstance(item, Encoded) else item).rgba
    assert rgba is not None
    return detail(reduced(laid_over(rgba, int(backgrounds[view]))))


def with_views_merged(found: Copies, owners: np.ndarray) -> Copies:
    """The last rows of the search were views of the `owners`. Their pairs become pairs of those."""
    if not len(owners):
        return found
    count = len(found.blank) - len(owners)
    image_of = np.concatenate([np.arange(count), owners])
    best = {}
    for pair in np.argsort(found.similarity, kind="stable").tolist():  # a better pair overwrites a worse
        a, b = int(image_of[found.a[pair]]), int(image_of[found.b[pair]])
        if a != b and found.a[pair] < count:  # two views say nothing that their images did not
            transform = found.transforms[pair]
            best[min(a, b), max(a, b)] = found.similarity[pair], transform if a < b else transform.inverse()
    ends = sorted(best)
    first, second = np.array(ends, np.int64).reshape(-1, 2).T
    similarity = np.array([best[pair][0] for pair in ends])
    blank = found.blank[:count] & ~np.isin(np.arange(count), ends)
    return Copies(first, second, similarity, [best[pair][1] for pair in ends], blank)
