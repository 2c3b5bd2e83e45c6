"""Features of an image set: from the cache where it has them, and each distinct image extracted once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from mismatch_audit.data.images import ImageSet, StoredImages, pixel_hash
from mismatch_audit.data.readers.memory import image_set
from mismatch_audit.features.cache import FeatureCache
from mismatch_audit.features.extractors import Extractor, build_extractor, check_extractor
from mismatch_audit.features.runner import Runner
from mismatch_audit.runtime.devices import Compute, resolve_compute
from mismatch_audit.runtime.errors import AuditError, check_range
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.progress import say, track

PROBE_IMAGES = 16
PROBE_TOLERANCE = 0.03  # the norm of half precision's error, over the norm of the features
_SHARD_IMAGES = {"cpu": 128, "mps": 1024, "cuda": 2048}


@dataclass(frozen=True)
class Extraction:
    """How to extract, as the flags give it."""

    extractor: str = "inception"
    weights: str | Path | None = None
    resolution: int | None = None
    device: str = "auto"
    precision: str = "auto"
    batch_size: int | None = None
    compile: bool = False
    cluster: Cluster = field(default_factory=Cluster)

    def __post_init__(self) -> None:
        if self.weights is not None:
            object.__setattr__(self, "weights", Path(self.weights).expanduser().absolute())
        check_extractor(self.extractor, self.weights_path, self.resolution)
        check_range("--batch-size", self.batch_size, 1, 65_536)
        resolve_compute(self.device, self.precision)

    @property
    def weights_path(self) -> Path | None:
        return None if self.weights is None else Path(self.weights)


class FeatureSource:
    """One extractor in one precision, for every dataset of a command."""

    def __init__(self, options: Extraction) -> None:
        self.options = options
        weightless = options.extractor == "pixels"
        self.compute = resolve_compute(options.device, "fp32" if weightless else options.precision)
        self.settled = options.precision != "auto" or self.compute.precision == "fp32"
        self.probe_error: float | None = None
        self.extracted = 0  # images that went through the network, and not from the cache
        self._runners: dict[Compute, Runner] = {}

    @cached_property
    def extractor(self) -> Extractor:
        return build_extractor(self.options.extractor, self.options.weights_path, self.options.resolution)

    def load(self) -> Extractor:
        """Build the extractor now, so that missing weights are found before any long work."""
        return self.extractor

    def features(self, images: ImageSet, hashes: Sequence[bytes]) -> np.ndarray:
        """(N, d) float32. `hashes` are the images' pixel hashes."""
        rows = {key: row for row, key in enumerate(hashes)}
        if not self.settled:
            self._settle_precision(images, {key: rows[key] for key in sorted(rows)[:PROBE_IMAGES]})
        found = self._lookup(images, rows, self.compute, announce=True)
        features = np.stack([found[key] for key in hashes])
        if not np.isfinite(features).all():
            raise AuditError(
                f"The features are not finite on {self.compute}. Check --weights, or try --precision fp32."
            )
        return features

    def runner(self, compute: Compute) -> Runner:
        if compute not in self._runners:
            compile = self.options.compile and (self.settled or compute == self.compute)
            self._runners[compute] = Runner(self.extractor, compute, self.options.batch_size, compile)
        return self._runners[compute]

    def _settle_precision(self, images: ImageSet, probe: dict[bytes, int]) -> None:
        full = replace(self.compute, precision="fp32")
        found = [self._lookup(images, probe, compute) for compute in (self.compute, full)]
        half, exact = (np.stack([features[key] for key in probe]).astype(np.float64) for features in found)
        self.probe_error = float(np.linalg.norm(half - exact) / (np.linalg.norm(exact) or 1))
        self.settled = True
        if not self.probe_error <= PROBE_TOLERANCE:
            say(
                f"On {len(probe)} images, {self.compute.precision} differs from fp32 by {self.probe_error:.1%}, "
                f"over the tolerance of {PROBE_TOLERANCE:.0%}. Staying in fp32."
            )
            self.compute = full

    def _lookup(
        self, images: ImageSet, rows: dict[bytes, int], compute: Compute, announce: bool = False
    ) -> dict[bytes, np.ndarray]:
        cache = FeatureCache(
            {
                "extractor": self.options.extractor,
                "weights": self.extractor.weights_hash,
                "preprocessing": [self.extractor.side, self.extractor.mean, self.extractor.std],
                "precision": compute.precision,
                "device": compute.device.type,
            }
        )
        found = cache.read(list(rows))
        missing = [key for key in rows if key not in found]
        if announce:
            say(
                f"Features: {self.options.extractor} at {self.extractor.side} px on {compute}; "
                f"{len(missing):,} images to extract, {len(found):,} in the cache."
            )
        if not missing:
            return found
        wanted = images.take([rows[key] for key in missing])
        remote = announce and self.options.cluster.remote
        batches = self._on_cluster(wanted) if remote else self.runner(compute).run(wanted)
        faster = "add --size 2000 --splits 3, or --extractor resnet18 --resolution 64"
        try:
            with track("Extracting features", len(missing), faster=faster) as advance:
                for positions, features in batches:
                    keys = [missing[position] for position in positions]
                    cache.add(keys, features)
                    found.update(zip(keys, features, strict=True))
                    self.extracted += len(keys) * (compute == self.compute)
                    advance(len(keys))
        finally:
            cache.flush()
        return found

    def _on_cluster(self, images: ImageSet) -> Iterator[tuple[list[int], np.ndarray]]:
        kind = self.compute.device.type
        options = replace(self.options, device=kind, precision=self.compute.precision, cluster=Cluster())
        shards = (
            _Shard(
                options,
                self.extractor.weights_hash,
                [row for row, _ in chunk],
                StoredImages([i for _, i in chunk]),
            )
            for chunk in images.scan(lambda item: item, _SHARD_IMAGES[kind])
        )
        return (outcome for _, outcome in self.options.cluster.completed(_extract_shard, shards))


@dataclass(frozen=True)
class _Shard:
    options: Extraction
    weights_hash: str | None
    rows: list[int]
    images: ImageSet


@lru_cache(maxsize=1)
def _worker_source(options: Extraction, weights_hash: str | None) -> FeatureSource:
    source = FeatureSource(options)
    if source.extractor.weights_hash != weights_hash:
        raise AuditError(
            f"A worker has other weights for {options.extractor} than this machine. Share one copy."
        )
    return source


def _extract_shard(shard: _Shard) -> tuple[list[int], np.ndarray]:
    source = _worker_source(shard.options, shard.weights_hash)
    return shard.rows, np.concatenate(
        [features for _, features in source.runner(source.compute).run(shard.images)]
    )


def extract_features(
    images: Any,
    *,
    extractor: str = "inception",
    weights: str | Path | None = None,
    resolution: int | None = None,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
) -> np.ndarray:
    """The (N, d) float32 features of uint8 NHWC images, or of a list of images that differ in size."""
    source = FeatureSource(Extraction(extractor, weights, resolution, device, precision, batch_size))
    images = image_set(images)
    if not len(images):
        raise AuditError("There are no images to extract features from.")
    return source.features(images, images.apply(pixel_hash))
