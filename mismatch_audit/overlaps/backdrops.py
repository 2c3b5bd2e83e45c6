"""What many images share without being made from each other: a banner, logo, frame or ruler, or a camera's view.

Two tiles agree wherever both have pixels. Two images with a backdrop agree in one part and differ elsewhere, and so
do a photo and its version with something pasted on. What tells those apart is how many other images hold that part.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import scipy.ndimage

from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.copies.aligning.planes import Read
from mismatch_audit.overlaps.keypoints import Keypoints
from mismatch_audit.overlaps.pairs import masks_of
from mismatch_audit.overlaps.scenes import is_scene
from mismatch_audit.overlaps.verify import verified

FEWEST = 16  # images with one backdrop. Roboflow puts one photo into about 12 mosaics
FEWEST_IN_PLACE = 5  # if it is under half of each, and always at one place
_SAME_PART = 0.5  # the least intersection over union of two pairs' proofs in one image
_EXPLAINED = 0.8  # a pair is dropped if this share of its proof lies in a backdrop, in both images
_TRIED_ON_ALL = 4  # so many of the largest backdrops are looked for in every image that is left in a pair


@dataclass(frozen=True)
class Backdrop:
    is_scene: bool  # a fixed camera's view, in which anything may be hidden at times
    pairs: np.ndarray  # that join all the images that have it

    @property
    def images(self) -> np.ndarray:
        return np.unique(self.pairs["images"])


def without_backdrops(pairs: np.ndarray, read: Read) -> tuple[np.ndarray, list[Backdrop]]:
    """The overlaps that share more than a backdrop, and the backdrops, the largest first."""
    backdrops: list[Backdrop] = []
    kept = np.ones(len(pairs), bool)
    for chain in _chains(pairs):
        if kept[chain].mean() < 0.5:
            continue
        # Large crowds come apart into many chains, each too short to be known by itself.
        strays = (
            pairs["images"][kept & pairs["enough"] & ~pairs["whole"]]
            if len(backdrops) < _TRIED_ON_ALL
            else []
        )
        if (backdrop := _backdrop(pairs[chain], np.unique(strays), read)) is not None:
            backdrops.append(backdrop)
            kept[chain] = False
            kept &= ~_explained(pairs, backdrop, pairs[chain])
    return pairs[kept & pairs["enough"]], backdrops


def _chains(pairs: np.ndarray) -> Iterator[np.ndarray]:
    """Sets of pairs that differ elsewhere, joined where two share the same part of one image. The longest first."""
    partial = np.flatnonzero(~pairs["whole"])
    images, proofs = (
        pairs["images"][partial].ravel(),
        pairs["proof"][partial].reshape(-1, pairs["proof"].shape[-1]),
    )
    order = np.argsort(images, kind="stable")
    links = [np.empty((2, 0), np.int64)]
    for gap in range(1, 4):
        a, b = order[:-gap], order[gap:]
        same = (images[a] == images[b]) & _is_same_part(proofs[a], proofs[b])
        links.append(np.stack([a[same], b[same]]) // 2)
    numbers = components(len(partial), *np.concatenate(links, axis=1))
    sizes = np.bincount(numbers)
    chains = np.split(partial[np.argsort(numbers, kind="stable")], np.cumsum(sizes)[:-1])
    return (chains[k] for k in np.argsort(-sizes, kind="stable") if sizes[k] >= FEWEST_IN_PLACE - 1)


def _is_same_part(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    return np.bitwise_count(a & b).sum(axis=-1) >= _SAME_PART * np.bitwise_count(a | b).sum(axis=-1)


def _backdrop(chain: np.ndarray, strays: np.ndarray, read: Read) -> Backdrop | None:
    """A moving camera's frames form a chain too. But only a backdrop is the same from its one end to the other."""
    members, counts = np.unique(chain["images"], return_counts=True)
    in_place = chain["in_place"].mean() > 0.5
    fewest = FEWEST_IN_PLACE if in_place and np.median(chain["shares"]) < 0.5 else FEWEST
    if len(members) < fewest:
        return None
    hub = members[counts.argmax()]
    usual = np.packbits(masks_of(chain["proof"][chain["images"] == hub]).mean(axis=0) >= 0.5)

    def with_hub(images: np.ndarray) -> np.ndarray:
        images = images[images != hub].astype(np.int64)
        found = verified(np.column_stack([np.full_like(images, hub), images, np.zeros_like(images)]), read)
        return found[_is_same_part(found["proof"][:, 0], usual)]

    sample = members[:: max(1, len(members) // (2 * FEWEST))]
    if len(found := with_hub(sample)) + 1 < max(fewest, 0.6 * len(sample)):
        return None
    found = np.concatenate([found, with_hub(np.setdiff1d(np.union1d(members, strays), sample))])
    if in_place and is_scene(chain, [Keypoints.unpacked(each).plane for each in read(sample)]):
        # What hides much of the hub's view leaves some images that only others are paired with.
        return Backdrop(True, np.concatenate([found, chain[chain["in_place"]]]))
    return Backdrop(False, found)


def _explained(pairs: np.ndarray, backdrop: Backdrop, chain: np.ndarray) -> np.ndarray:
    """Which pairs share nothing but the backdrop."""
    known = np.concatenate([backdrop.pairs, chain])
    images, places = np.unique(known["images"].ravel(), return_inverse=True)
    explained = np.isin(pairs["images"], images).sum(axis=1) == 2
    if backdrop.is_scene:
        return explained
    bits = np.zeros((len(images), known["proof"].shape[-1]), np.uint8)
    np.bitwise_or.at(bits, places, known["proof"].reshape(len(places), -1))
    around = scipy.ndimage.binary_dilation(masks_of(bits), np.ones((1, 3, 3), bool))
    bits = np.packbits(around.reshape(len(images), -1), axis=1)
    proof = pairs["proof"][explained]
    inside = np.bitwise_count(proof & bits[np.searchsorted(images, pairs["images"][explained])]).sum(axis=-1)
    explained[explained] = (inside >= _EXPLAINED * np.bitwise_count(proof).sum(axis=-1)).all(axis=1)
    return explained
