"""Which of some distinct images are copies of each other, by aligning. The answer is stored, by the set of images."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

import numpy as np
import torch

from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.copies.aligning.search import Copies, find_copies, find_copies_between
from mismatch_audit.copies.aligning.standout import SAME_PICTURE
from mismatch_audit.copies.aligning.transform import Transform
from mismatch_audit.copies.backgrounds import OtherViews, other_views, with_views_merged
from mismatch_audit.copies.spool import spooled
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.store import Shelf
from mismatch_audit.runtime.devices import falls_back_to_cpu
from mismatch_audit.runtime.executors import Cluster

METHOD_VERSION = 3  # raise it whenever the search could give another answer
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
    pairs: np.ndarray  # of _LINK
    blank: np.ndarray  # by number. Blank images share a number only if their files are equal
    hashes: np.ndarray  # by number
    first_hashes: np.ndarray  # for the rows of `numbers`, end to end: see `Measurements.first_hashes`

    def clusters(self) -> np.ndarray:
        """By number: one that it shares with its copies, with theirs, and so on."""
        return components(len(self.blank), self.pairs["a"], self.pairs["b"])

    def matches(self, images: np.ndarray, among: np.ndarray, *, earlier: bool = False) -> dict[int, Match]:
        """By place in `images`: its most similar copy `among` the others, if it has one. Both hold numbers.

        With `earlier` the two are the same, and only a copy at an earlier place counts.
        """
        first = np.full(len(self.blank), _NOWHERE)  # by number: its first place among the others
        np.minimum.at(first, among, np.arange(len(among)))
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
    hashes, first_hashes, backgrounds, silhouettes = (
        np.concatenate([measurements.facts(rows)[fact] for measurements, rows in sets])
        for fact in ("hash", "first_hash", "background", "silhouette")
    )
    contents = np.concatenate([measurements.content_keys(rows) for measurements, rows in sets])
    distinct, first, numbers = np.unique(hashes, return_index=True, return_inverse=True)
    views = other_views(hashes, backgrounds, contents)

    source = sets[0][0].source if with_features else None
    features_name = source.shelf().folder.name if source else None
    shelf = Shelf(
        "measurements",
        {"of": "copies", "version": METHOD_VERSION, "device": device.type, "features": features_name},
    )
    key = hashlib.sha256(distinct.tobytes() + views.identity).digest()[:16]
    if (stored := shelf.read([key]).get(key)) is None:
        found = _search(sets, first, views, device, cluster, with_features)
        stored = _as_records(with_views_merged(found, numbers[views.places]))
        shelf.add(key, stored)
        shelf.flush()

    pairs = _without_chance_silhouettes(stored[stored["b"] != _BLANK], numbers[silhouettes])

    blank = np.isin(numbers, stored["a"][stored["b"] == _BLANK])
    numbers = _blank_files_apart(numbers, blank, contents)
    for end in ("a", "b"):
        pairs[end] = numbers[first[pairs[end]]]
    one_each = np.unique(numbers, return_index=True)[1]
    by_set = np.split(numbers, np.cumsum([len(rows) for _, rows in sets])[:-1])
    return Links(by_set, pairs, blank[one_each], hashes[one_each], first_hashes)


@falls_back_to_cpu
def links_between(queries: Images, references: Images, device: torch.device) -> np.ndarray:
    """_LINK records, in which `a` is a place among the queries and `b` one among the references.

    The images must be distinct and not blank. The answer is stored.
    """
    facts = [measurements.facts(rows) for measurements, rows in (queries, references)]
    shelf = Shelf("measurements", {"of": "copies between", "version": METHOD_VERSION, "device": device.type})
    key = hashlib.sha256(b"between".join(each["hash"].tobytes() for each in facts)).digest()[:16]
    n_queries, count = len(facts[0]), len(facts[0]) + len(facts[1])
    if (stored := shelf.read([key]).get(key)) is None:
        theirs = ((n_queries + place, each) for place, each in references[0].stream_details(references[1]))
        with spooled(count, chain(queries[0].stream_details(queries[1]), theirs)) as read:
            stored = _as_records(find_copies_between(n_queries, count, read, device))
        shelf.add(key, stored)
        shelf.flush()
    pairs = _without_chance_silhouettes(stored, np.flatnonzero(np.concatenate(facts)["silhouette"]))
    pairs["b"] -= n_queries
    return pairs


def _without_chance_silhouettes(pairs: np.ndarray, silhouettes: np.ndarray) -> np.ndarray:
    """Two silhouettes resemble each other by chance far more than two pictures do, and their copies are closer."""
    both = np.isin(pairs["a"], silhouettes) & np.isin(pairs["b"], silhouettes)
    return pairs[~both | (pairs["similarity"] >= SAME_PICTURE)]


def _search(
    sets: Sequence[Images],
    first: np.ndarray,
    views: OtherViews,
    device: torch.device,
    cluster: Cluster,
    with_features: bool,
) -> Copies:
    """Among the distinct images and then the views. `first` is each distinct image's place in the sets, end to end."""
    starts = np.cumsum([0, *(len(rows) for _, rows in sets)])
    # For each set: the numbers of the distinct images that it is first to hold, and their rows.
    held = [np.flatnonzero((first >= start) & (first < end)) for start, end in pairwise(starts)]
    rows_held = [rows[first[own] - start] for (_, rows), own, start in zip(sets, held, starts, strict=False)]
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
    of_views = ((len(first) + view, detail) for view, detail in views.details(sets))
    count = len(first) + len(views)
    with spooled(count, chain(details, of_views)) as read:
        return find_copies(count, read, device, extra=extra, cluster=cluster)


def _blank_files_apart(numbers: np.ndarray, blank: np.ndarray, contents: np.ndarray) -> np.ndarray:
    """New numbers in the same order. Different deep images may all become one flat grey, and are no copies."""
    files = np.zeros(len(numbers), np.int64)
    files[blank] = np.unique(contents[blank], return_inverse=True)[1]
    return np.unique(numbers * len(numbers) + files, return_inverse=True)[1]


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
