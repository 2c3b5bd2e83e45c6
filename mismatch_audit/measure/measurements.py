"""Everything that is measured on a dataset's images, by row, lazily, and from one decoding of each.

A file is known by the hash of its bytes, which is cheap, so an edit is always noticed. The store says what pixels
those bytes hold, and keeps thumbnails, properties and features under the hash of the pixels.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field

import numpy as np
import torch

from mismatch_audit.data.images.decode import Encoded, Picture, cause_of
from mismatch_audit.data.images.sets import ImageSet, Stored, pixels
from mismatch_audit.measure.detail import detail
from mismatch_audit.measure.extract import PRECISION_IMAGES, FeatureSource
from mismatch_audit.measure.facts import (
    FACTS,
    decoded_as_hashed,
    facts_of,
    facts_of_earlier_release,
    file_key,
)
from mismatch_audit.measure.properties import MEASURES, Views, properties_of, views_of
from mismatch_audit.measure.store import Shelf
from mismatch_audit.measure.thumbnails import THUMBNAILS, overview_of, reduced
from mismatch_audit.runtime.errors import AuditError, forgiving
from mismatch_audit.runtime.progress import track

_NO_ROWS = np.empty(0, np.int64)
EXTRACTING = "Extracting features"  # the label of its progress
_FASTER = "add --size 2000 --splits 3, or --extractor resnet18 --resolution 64"


@dataclass(frozen=True)
class Wanted:
    """Rows, by what will be asked of them. Every row named gets its hash and thumbnails."""

    rows: np.ndarray = field(default_factory=_NO_ROWS.copy)
    properties: np.ndarray = field(default_factory=_NO_ROWS.copy)
    features: np.ndarray = field(default_factory=_NO_ROWS.copy)

    @property
    def all_rows(self) -> np.ndarray:
        return np.unique(np.concatenate([self.rows, self.properties, self.features]))


@dataclass(frozen=True)
class _Decoded:
    """All that is kept of an image."""

    facts: np.ndarray
    thumbnails: dict[str, np.ndarray]
    views: Views | None
    network_input: np.ndarray | None


class Measurements:
    def __init__(self, images: ImageSet, source: FeatureSource | None = None) -> None:
        self.images, self.source = images, source
        self.unreadable: dict[int, str] = {}  # by row, the name of each image that was skipped
        self.why_unreadable: dict[int, str] = {}  # by row, the cause in a few words
        self.extracted = 0  # images that went through the network, and did not come from the cache
        self._keys = np.zeros(len(images), "V16")  # the hash of a file's bytes, or of an array's pixels
        self._facts = np.zeros(len(images), FACTS)
        self._identified = np.zeros(len(images), bool)  # whether the row's key and `_is_file` are filled in
        self._is_file = np.zeros(len(images), bool)
        self._known = np.zeros(len(images), bool)  # whether the row's facts are filled in
        self._properties: dict[bytes, np.ndarray] = {}
        self._features: dict[bytes, np.ndarray] = {}
        self._shelves = {name: Shelf("measurements", {"of": name}) for name in THUMBNAILS}
        self._shelves["facts"] = Shelf("measurements", {"of": list(FACTS.names or ())})
        self._shelves["properties"] = Shelf("measurements", {"of": list(MEASURES)})

    @property
    def device(self) -> torch.device:
        """Where statistics on the features are computed."""
        assert self.source is not None
        return self.source.compute.statistics_device

    def take(self, rows: np.ndarray) -> "Measurements":
        """The measurements of `images.take(rows)`, with all that is known so far."""
        taken = Measurements(self.images.take(rows), self.source)
        taken._keys, taken._facts = self._keys[rows], self._facts[rows]
        taken._identified, taken._known = self._identified[rows], self._known[rows]
        taken._is_file = self._is_file[rows]
        taken._properties, taken._features, taken.extracted = self._properties, self._features, self.extracted
        return taken

    def facts(self, rows: np.ndarray) -> np.ndarray:
        if not self._known[rows].all():
            self.prepare(Wanted(rows))
        return self._facts[rows]

    def hashes(self, rows: np.ndarray) -> list[bytes]:
        """Equal for pixel-identical images, however they are stored."""
        return self.facts(rows)["hash"].tolist()

    def first_hashes(self, rows: np.ndarray) -> list[bytes]:
        """The hashes that releases up to 0.2.0 gave. They differ only for some transparent and deep images."""
        return self.facts(rows)["first_hash"].tolist()

    def content_keys(self, rows: np.ndarray) -> np.ndarray:
        """Equal for files with the same bytes, and for images of arrays with the same pixels."""
        self.facts(rows)
        return self._keys[rows]

    def modes(self, rows: np.ndarray) -> dict[str, int]:
        """How many of these files were stored in each mode, and how many were `rotated` by their EXIF tag."""
        facts = self.facts(rows)
        counts = Counter(filter(None, facts["mode"].tolist()))
        return dict((counts + Counter(rotated=int(facts["turned"].sum()))).most_common())

    def thumbnails(self, rows: np.ndarray, kind: str) -> list[np.ndarray]:
        """`kind` is a key of THUMBNAILS. Those of arrays are made anew, since an array needs no decoding."""
        hashes = self.hashes(rows)
        found = self._shelves[kind].read(hashes) if self._is_file[rows].any() else {}
        missing = [place for place, key in enumerate(hashes) if key not in found]
        made = self.images.take(rows[missing]).apply(lambda image: THUMBNAILS[kind](reduced(image)))
        found.update(zip((hashes[place] for place in missing), made, strict=True))
        return [found[key] for key in hashes]

    def stream_details(self, rows: np.ndarray) -> Iterator[tuple[int, np.ndarray]]:
        """Each row's place in `rows` and its `detail`, in any order. The rows must be of distinct images."""
        return self.stream(rows, "detail", detail)

    def stream(
        self, rows: np.ndarray, kind: str, of_small: Callable[[np.ndarray], np.ndarray]
    ) -> Iterator[tuple[int, np.ndarray]]:
        """As `stream_details`, for any thumbnail that is empty for a small image. That gives `of_small` of itself."""

        def made_anew(item: Stored) -> np.ndarray:
            image = reduced(pixels(item))
            return made if len(made := THUMBNAILS[kind](image)) else of_small(image)

        places = {key: place for place, key in enumerate(self.hashes(rows))}
        if self._is_file[rows].any():
            small = []
            for key, stored in self._shelves[kind].stream(places):
                if len(stored):
                    yield places.pop(key), stored
                else:
                    small.append(key)
            # A small image's overview is the image itself.
            for key, image in self._shelves["overview"].stream(small):
                yield places.pop(key), of_small(image)
        rest = np.array(list(places.values()), np.int64)
        for chunk in self.images.take(rows[rest]).scan(made_anew):
            yield from ((int(rest[place]), made) for place, made in chunk)

    def properties(self, rows: np.ndarray) -> np.ndarray:
        """(rows, len(MEASURES)) float32."""
        if not self._has_all(self._properties, rows):
            self.prepare(Wanted(properties=rows))
        return np.stack([self._properties[key] for key in self.hashes(rows)])

    def features(self, rows: np.ndarray) -> np.ndarray:
        """(rows, d) float32."""
        if not self._has_all(self._features, rows):
            self.prepare(Wanted(features=rows))
        return np.stack([self._features[key] for key in self.hashes(rows)])

    def prepare(self, wanted: Wanted, *, skip_unreadable: bool = False) -> None:
        """Decode, once, each image for which the store lacks something. Ask for all that a command needs together."""
        self._identify(wanted.all_rows, skip_unreadable)
        with ExitStack() as flushing:
            for shelf in self._shelves.values():
                flushing.callback(shelf.flush)
            if len(wanted.features):
                self._settle_precision(wanted, skip_unreadable)
            self._recall(wanted)
            missing = self._missing(wanted)
            if len(wanted.features):
                self._extract(missing, skip_unreadable)
            else:
                for _ in self._decode(missing, skip_unreadable):
                    pass
        self._share_facts(wanted.all_rows)
        self._recall(wanted)

    def _has_all(self, values: dict[bytes, np.ndarray], rows: np.ndarray) -> bool:
        return bool(self._known[rows].all()) and all(key in values for key in self.hashes(rows))

    def _identify(self, rows: np.ndarray, skip_unreadable: bool) -> None:
        """Hash the files' bytes, and look up what pixels they hold."""

        def identify(item: Stored) -> tuple[bytes, np.ndarray | None]:
            if not isinstance(item, Encoded):
                facts = facts_of(Picture(item, ""))
                return facts["hash"].tobytes(), facts
            with forgiving(skip_unreadable):
                return file_key(item), None
            # An unreadable file is known by its name. Decoding it will fail too, and record that.
            return file_key(Encoded(item.name, item.name.encode())), None

        rows = rows[~self._identified[rows]]
        with track("Hashing images", len(rows)) as advance:
            for chunk in self.images.take(rows).scan(identify):
                for place, (key, facts) in chunk:
                    self._keys[rows[place]], self._is_file[rows[place]] = key, facts is None
                    if facts is not None:
                        self._learn(rows[place], facts)
                advance(len(chunk))
        self._identified[rows] = True
        files = rows[self._is_file[rows]]
        stored = self._shelves["facts"].read(self._keys[files].tolist())
        stored |= facts_of_earlier_release(set(self._keys[files].tolist()) - stored.keys())
        for row, key in zip(files, self._keys[files].tolist(), strict=True):
            if key in stored:
                self._learn(row, stored[key])

    def _learn(self, row: int, facts: np.ndarray) -> None:
        self._facts[row], self._known[row] = facts, True

    def _share_facts(self, rows: np.ndarray) -> None:
        """Of files with equal bytes only one was decoded, so give its facts to the others."""
        if self._known[rows].all():
            return
        causes = {self._keys[row].tobytes(): cause for row, cause in self.why_unreadable.items()}
        decoded = {self._keys[row].tobytes(): row for row in rows[self._known[rows]]}
        for row in rows[~self._known[rows]]:
            if (twin := decoded.get(self._keys[row].tobytes())) is not None:
                self._learn(row, self._facts[twin])
            else:
                self.unreadable.setdefault(int(row), self.images.name_or_row(row))
                self.why_unreadable[int(row)] = causes[self._keys[row].tobytes()]

    def _known_hashes(self, rows: np.ndarray) -> set[bytes]:
        return set(self._facts["hash"][rows[self._known[rows]]].tolist())

    def _one_a_key(self, rows: np.ndarray) -> np.ndarray:
        """The first row with each key, in the order of the keys."""
        _, first = np.unique(self._keys[rows], return_index=True)
        return rows[first]

    def _recall(self, wanted: Wanted) -> None:
        """Bring the stored properties and features of these rows into memory."""
        absent = self._known_hashes(wanted.properties) - self._properties.keys()
        self._properties |= self._shelves["properties"].read(absent)
        if self.source is not None and len(wanted.features):
            absent = self._known_hashes(wanted.features) - self._features.keys()
            self._features |= self.source.shelf().read(absent)

    def _missing(self, wanted: Wanted) -> Wanted:
        def lacking(rows: np.ndarray, present: Iterable[bytes]) -> np.ndarray:
            absent = self._known_hashes(rows).difference(present)
            return rows[~self._known[rows] | _among(self._facts["hash"][rows].tolist(), absent)]

        files = wanted.all_rows[self._is_file[wanted.all_rows]]
        unshelved = [lacking(files, self._shelves[kind].hashes()) for kind in THUMBNAILS if len(files)]
        features = lacking(wanted.features, self._features)
        # Another seed tests other rows, and should not have to decode a file again for its properties.
        properties = np.union1d(wanted.properties, features[self._is_file[features]])
        return Wanted(np.concatenate([_NO_ROWS, *unshelved]), lacking(properties, self._properties), features)

    def _settle_precision(self, wanted: Wanted, skip_unreadable: bool) -> None:
        assert self.source is not None
        if self.source.settled:
            return
        rows = self._one_a_key(wanted.features)[:PRECISION_IMAGES]
        inputs = {}
        if not (self._known[rows].all() and self.source.has_both_precisions(self._known_hashes(rows))):
            inputs = dict(self._decode(Wanted(properties=rows, features=rows), skip_unreadable))
            for shelf in self._shelves.values():
                shelf.flush()
        self.source.settle_precision(sorted(self._known_hashes(rows)), inputs)
        self.extracted += len(inputs)

    def _extract(self, missing: Wanted, skip_unreadable: bool) -> None:
        source = self.source
        assert source is not None
        # A file that is new to the store may still hold known pixels, as after a change of format.
        done = set() if self._known[missing.features].all() else set(source.shelf().hashes())

        def new_inputs() -> Iterator[tuple[bytes, np.ndarray]]:
            for key, network_input in self._decode(missing, skip_unreadable):
                if key not in done:
                    done.add(key)
                    yield key, network_input

        extracted = source.extract(new_inputs())
        self._features |= extracted
        self.extracted += len(extracted)

    def _decode(self, missing: Wanted, skip_unreadable: bool) -> Iterator[tuple[bytes, np.ndarray]]:
        """Store the rows' facts, thumbnails and properties. Yield the hash and network input of those for features."""
        rows = np.sort(self._one_a_key(missing.all_rows))
        for_properties = set(self._keys[missing.properties].tolist())
        for_features = set(self._keys[missing.features].tolist())

        def decode(row: int, item: Stored) -> _Decoded | None:
            key = self._keys[row].tobytes()
            try:
                picture = decoded_as_hashed(item, key)
            except AuditError as error:
                if not skip_unreadable:
                    raise
                self.unreadable[row] = item.name if isinstance(item, Encoded) else "an array"
                self.why_unreadable[row] = cause_of(error, self.unreadable[row])
                return None
            image = np.asarray(picture.pixels)
            small = reduced(image)
            thumbnails, views, network_input = {}, None, None
            if self._is_file[row]:
                thumbnails = {kind: make(small) for kind, make in THUMBNAILS.items()}
            if key in for_properties:
                views = views_of(image, thumbnails["overview"] if thumbnails else overview_of(small))
            if self.source and key in for_features:
                network_input = self.source.network_input(image)
            facts = self._facts[row] if self._known[row] else facts_of(picture)
            return _Decoded(facts, thumbnails, views, network_input)

        label, faster = (EXTRACTING, _FASTER) if for_features else ("Reading images", None)
        with track(label, len(rows), faster=faster) as advance:
            chunks = self.images.take(rows).scan_rows(
                lambda place, item: decode(int(rows[place]), item), enlarges=bool(for_features)
            )
            for chunk in chunks:
                decoded = {int(rows[place]): each for place, each in chunk if each is not None}
                self._store(decoded)
                for each in decoded.values():
                    if each.network_input is not None:
                        yield each.facts["hash"].tobytes(), each.network_input
                advance(len(chunk))

    def _store(self, decoded: dict[int, _Decoded]) -> None:
        views = {}
        for row, each in decoded.items():
            key = each.facts["hash"].tobytes()
            if not self._known[row]:
                self._learn(row, each.facts)
                self._shelves["facts"].add(self._keys[row].tobytes(), each.facts)
            for kind, thumbnail in each.thumbnails.items():
                self._shelves[kind].add(key, thumbnail)
            if each.views is not None:
                views[key] = each.views
        for key, values in zip(views, properties_of(list(views.values())), strict=True):
            self._properties[key] = values
            self._shelves["properties"].add(key, values)


def _among(keys: Sequence[bytes], chosen: set[bytes]) -> np.ndarray:
    return np.fromiter((key in chosen for key in keys), bool, len(keys))
