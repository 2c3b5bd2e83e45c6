"""Which of some distinct images are copies of each other, by aligning. The answer is stored, by the set of images."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import torch

from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.copies.aligning.search import Copies, find_copies
from mismatch_audit.copies.aligning.transform import Transform
from mismatch_audit.copies.spool import spooled
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.store import Shelf
from mismatch_audit.runtime.devices import falls_back_to_cpu
from mismatch_audit.runtime.executors import Cluster

METHOD_VERSION = 1  # raise it whenever the search could give another answer
_NEIGHBOURS = 4  # of each image by a network's features, which are compared too
_TILE = 1024  # images whose neighbours are found at a time
_NOWHERE = np.iinfo(np.int64).max  # a place after every other
_BLANK = -1  # a blank image is stored as a link with this for `b`
_LINK = np.dtype(
    [
        ("a", "<i8"),
        ("b", "<i8"),
        ("similarity", "<f4"),
        ("mirror", "?"),
        ("turn", "<f4"),
        ("scale", "<f4"),
        ("shift", "<f4", 2),
    ]
)
Images = tuple[Measurements, np.ndarray]  # some rows of a dataset


@dataclass(frozen=True)
class Match:
    place: int  # of the copy, among the images that were searched
    exact: bool
    similarity: float
    transform: Transform  # from the copy to the image


@dataclass(frozen=True)
class Links:
    """Images are numbered in the order of their hashes, so that neither splits nor file names play a part."""

    numbers: list[np.ndarray]  # for each set of images: by row
    pairs: np.ndarray  # of _LINK, with a < b
    blank: np.ndarray  # by number
    hashes: np.ndarray  # by number

    def clusters(self) -> np.ndarray:
        """By number: one that it shares with its copies, with theirs, and so on."""
        return components(len(self.blank), self.pairs["a"], self.pairs["b"])

    def matches(self, images: np.ndarray, among: np.ndarray, *, earlier: bool = False) -> dict[int, Match]:
        """By place in `images`: its most similar copy `among` the others, if it has one. Both hold numbers.

        With `earlier` the two are the same, and only a copy at an earlier place counts.
        """
        first = np.full(len(self.blank), _NOWHERE)  # by number: its first place among the others
        np.minimum.at(first, among, np.arange(len(among)))
        first[self.blank] = _NOWHERE
        best: dict[int, tuple[int, int]] = {}  # by number: the pair and the copy
        # The least similar come first, so that a better pair overwrites them.
        for pair in np.argsort(self.pairs["similarity"], kind="stable").tolist():
            a, b = int(self.pairs["a"][pair]), int(self.pairs["b"][pair])
            for own, other in ((a, b), (b, a)):
                if first[other] < (first[own] if earlier else _NOWHERE):
                    best[own] = pair, other

        found = {}
        for place, own in enumerate(images.tolist()):
            if first[own] < (place if earlier else _NOWHERE):
                found[place] = Match(int(first[own]), True, 1.0, Transform())
            elif own in best:
                pair, other = best[own]
                similarity = float(self.pairs["similarity"][pair])
                found[place] = Match(int(first[other]), False, similarity, self.transform(pair, other))
        return found

    def transform(self, pair: int, start: int) -> Transform:
        """From the image `start` of a pair to the other."""
        link = self.pairs[pair]
        forward = Transform(
            bool(link["mirror"]), float(link["turn"]), float(link["scale"]), tuple(link["shift"].tolist())
        )
        return forward if link["a"] == start else forward.inverse()


@falls_back_to_cpu
def find_links(
    sets: Sequence[Images], device: torch.device, cluster: Cluster, *, with_features: bool = False
) -> Links:
    """Search the distinct images of all the sets together, or read the stored answer."""
    hashes = np.concatenate([measurements.facts(rows)["hash"] for measurements, rows in sets])
    distinct, first, numbers = np.unique(hashes, return_index=True, return_inverse=True)
    starts = np.cumsum([0, *(len(rows) for _, rows in sets)])
    # For each set: the numbers of the distinct images that it is first to hold, and their rows.
    held = [np.flatnonzero((first >= start) & (first < end)) for start, end in pairwise(starts)]
    rows_held = [rows[first[own] - start] for (_, rows), own, start in zip(sets, held, starts, strict=False)]

    source = sets[0][0].source if with_features else None
    features_name = source.shelf().folder.name if source else None
    shelf = Shelf(
        "measurements",
        {"of": "copies", "version": METHOD_VERSION, "device": device.type, "features": features_name},
    )
    key = hashlib.sha256(distinct.tobytes()).digest()[:16]
    if (stored := shelf.read([key]).get(key)) is None:
        extra = None
        if with_features:
            features = np.concatenate(
                [each.features(rows) for (each, _), rows in zip(sets, rows_held, strict=True) if len(rows)]
            )
            extra = _neighbours(features[np.argsort(np.concatenate(held))], device)
        details = (
            (int(own[place]), detail)
            for (measurements, _), rows, own in zip(sets, rows_held, held, strict=True)
            for place, detail in measurements.stream_details(rows)
        )
        with spooled(len(distinct), details) as read:
            found = find_copies(len(distinct), read, device, extra=extra, cluster=cluster)
        stored = _as_records(found)
        shelf.add(key, stored)
        shelf.flush()
    blank = np.isin(np.arange(len(distinct)), stored["a"][stored["b"] == _BLANK])
    return Links(np.split(numbers, starts[1:-1]), stored[stored["b"] != _BLANK], blank, distinct)


def _as_records(found: Copies) -> np.ndarray:
    """A _LINK for each pair, then one for each blank image."""
    links = [
        (a, b, similarity, t.mirror, t.turn, t.scale, t.shift)
        for a, b, similarity, t in zip(found.a, found.b, found.similarity, found.transforms, strict=True)
    ]
    links += [(a, _BLANK, 0, False, 0, 1, (0, 0)) for a in np.flatnonzero(found.blank)]
    return np.array(links, _LINK)


def _neighbours(features: np.ndarray, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    """Each image with its nearest few, by the cosine of centred features."""
    unit = torch.nn.functional.normalize(torch.tensor(features - features.mean(axis=0), device=device), dim=1)
    count = min(_NEIGHBOURS + 1, len(unit))
    nearest = torch.cat([(tile @ unit.T).topk(count).indices for tile in unit.split(_TILE)]).cpu().numpy()
    return np.arange(len(unit)).repeat(count), nearest.ravel()
