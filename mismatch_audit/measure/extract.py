"""One extractor in one precision, run here or on a cluster, with its features kept in the store."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from mismatch_audit.measure.extractors import Extractor, build_extractor, check_extractor
from mismatch_audit.measure.own_extractor import OwnExtractor, OwnRunner, own_extractor
from mismatch_audit.measure.runner import Runner
from mismatch_audit.measure.store import EmptyShelf, Shelf
from mismatch_audit.runtime.devices import Compute, resolve_compute
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.executors import Cluster
from mismatch_audit.runtime.options import ExtractorOptions, LongRunOptions
from mismatch_audit.runtime.progress import say
from mismatch_audit.runtime.words import at_size, extractor_name

PRECISION_IMAGES = 16  # on which half precision is compared with fp32
PRECISION_TOLERANCE = 0.03  # the norm of half precision's error, over the norm of the features
_BLOCK_IMAGES = 4096
_SHARD_IMAGES = {"cpu": 128, "mps": 1024, "cuda": 2048}
Inputs = Iterable[tuple[bytes, np.ndarray]]  # each image's pixel hash, and its `network_input`


class FeatureSource:
    """One serves all the datasets of a command. `--precision auto` is provisional until `settle_precision`."""

    def __init__(self, options: ExtractorOptions, long_run: LongRunOptions | None = None) -> None:
        long_run = long_run or LongRunOptions()
        self.options, self.compile = options, long_run.compile
        self.cluster = Cluster(long_run.scheduler, long_run.workers, options.device)
        self.weights = None if options.weights is None else Path(options.weights).expanduser().absolute()
        self.name, self.is_own = extractor_name(options.extractor), not isinstance(options.extractor, str)
        if isinstance(options.extractor, str):
            check_extractor(options.extractor, self.weights, options.resolution)
        # The user's function may not work in half precision, so it gets that only when asked.
        exact = options.extractor == "pixels" or (self.is_own and options.precision == "auto")
        self.compute = resolve_compute(options.device, "fp32" if exact else options.precision)
        self.settled = options.precision != "auto" or self.compute.precision == "fp32"
        self.half_precision_error: float | None = None
        self._runners: dict[Compute, Runner] = {}
        if self.is_own:
            self.load()

    def __str__(self) -> str:
        return f"{self.name} {at_size(self.extractor.side)} on {self.compute}"

    @property
    def distance_name(self) -> str:
        """Only Inception's Fréchet distance is called FID."""
        return self.extractor.distance or f"FD-{self.name.split(':', 1)[-1].strip('<>')}"

    @cached_property
    def extractor(self) -> Extractor | OwnExtractor:
        if isinstance(self.options.extractor, str):
            return build_extractor(self.options.extractor, self.weights, self.options.resolution)
        return own_extractor(self.options.extractor, self.weights, self.options.resolution)

    def load(self) -> Extractor | OwnExtractor:
        """Build the extractor now, so that missing weights are found before any long work."""
        return self.extractor

    def network_input(self, image: np.ndarray) -> np.ndarray:
        """What is kept of a decoded image for the network."""
        side = self.extractor.side
        return image if side is None else self.extractor.resizing.on_thread(image, side)

    def runner(self, compute: Compute) -> Runner | OwnRunner:
        if isinstance(self.extractor, OwnExtractor):
            return OwnRunner(self.extractor, compute, self.options.batch_size)
        if compute not in self._runners:
            only_to_compare = not self.settled and compute != self.compute
            compile = self.compile and not only_to_compare
            self._runners[compute] = Runner(self.extractor, compute, self.options.batch_size, compile)
        return self._runners[compute]

    def shelf(self, compute: Compute | None = None) -> Shelf:
        if isinstance(self.extractor, OwnExtractor):
            return EmptyShelf()  # no digest shows all that a function depends on, so nothing is kept
        compute = compute or self.compute
        return Shelf(
            "features",
            {
                "extractor": self.options.extractor,
                "weights": self.extractor.weights_hash,
                "preprocessing": [self.extractor.side, self.extractor.mean, self.extractor.std],
                "precision": compute.precision,
                "device": compute.device.type,
            },
        )

    def extract(self, inputs: Inputs) -> dict[bytes, np.ndarray]:
        """The float32 features of each image, by its hash. They also go to the store."""
        remote = self.cluster.remote and not self.is_own  # a worker may hold an older version of its code
        batches = self._on_cluster(inputs) if remote else self.runner(self.compute).run(inputs)
        found = self._shelved(batches, self.compute)
        self._check_finite(found.values())
        return found

    def extract_unstored(self, inputs: Sequence[tuple[bytes, np.ndarray]]) -> np.ndarray:
        """(inputs, d) float32, in this process and past the store. The first call settles the precision."""
        if not self.settled:
            first = dict(inputs[:PRECISION_IMAGES])
            self.settle_precision(sorted(first), first)
        features = np.concatenate([batch for _, batch in self.runner(self.compute).run(inputs)])
        self._check_finite(features)
        return features

    def _check_finite(self, features: Iterable[np.ndarray]) -> None:
        if not all(np.isfinite(each).all() for each in features):
            raise AuditError(
                f"The features are not finite on {self.compute}. Check --weights, or try --precision fp32."
            )

    @property
    def _fp32(self) -> Compute:
        return replace(self.compute, precision="fp32")

    def has_both_precisions(self, hashes: Collection[bytes]) -> bool:
        """Whether the store holds these images' features in half precision and in fp32."""
        shelves = self.shelf(self.compute), self.shelf(self._fp32)
        return all(len(shelf.read(hashes)) == len(hashes) for shelf in shelves)

    def settle_precision(self, hashes: Sequence[bytes], inputs: Mapping[bytes, np.ndarray]) -> None:
        """Keep half precision if it is near fp32 on these images. Stored images need not be among the `inputs`."""
        half = self._unmended_features(self.compute, hashes, inputs)
        exact = self._unmended_features(self._fp32, hashes, inputs)
        error = float(np.linalg.norm(half - exact) / (np.linalg.norm(exact) or 1))
        self.half_precision_error = error if np.isfinite(error) else None
        self.settled = True
        if error <= PRECISION_TOLERANCE:
            return
        if self.half_precision_error is None:
            fault = "overflows"
        else:
            fault = f"differs from fp32 by {error:.1%}, over the tolerance of {PRECISION_TOLERANCE:.0%}"
        say(f"On {len(hashes)} images, {self.compute.precision} {fault}. Staying in fp32.")
        self.compute = self._fp32

    def _unmended_features(
        self, compute: Compute, hashes: Sequence[bytes], inputs: Mapping[bytes, np.ndarray]
    ) -> np.ndarray:
        """In float64, with any overflow left in. NaN if none of the images could be read."""
        found = self.shelf(compute).read(hashes)
        new = ((key, image) for key, image in inputs.items() if key not in found)
        found |= self._shelved(self.runner(compute).run(new, mend_overflow=False), compute)
        return np.array([found.get(key, np.nan) for key in hashes] or [np.nan], np.float64)

    def _shelved(
        self, batches: Iterable[tuple[list[bytes], np.ndarray]], compute: Compute
    ) -> dict[bytes, np.ndarray]:
        shelf, found = self.shelf(compute), {}
        try:
            for keys, batch in _in_blocks(batches):
                for key, features in zip(keys, batch, strict=True):
                    found[key] = features
                    if np.isfinite(features).all():
                        shelf.add(key, features)
        finally:
            shelf.flush()
        return found

    def _on_cluster(self, inputs: Inputs) -> Iterator[tuple[list[bytes], np.ndarray]]:
        options = ExtractorOptions(
            extractor=self.options.extractor,
            weights=self.weights,
            resolution=self.options.resolution,
            device=self.compute.device.type,
            precision=self.compute.precision,
            batch_size=self.options.batch_size,
        )

        def shards() -> Iterator[_Shard]:
            queue = iter(inputs)
            while chunk := list(islice(queue, _SHARD_IMAGES[options.device])):
                yield _Shard(options, self.compile, self.extractor.weights_hash, chunk)

        rest = shards()
        if first := next(rest, None):  # with nothing to extract, no cluster is started
            for _, outcome in self.cluster.completed(_extract_shard, chain([first], rest)):
                yield outcome


@dataclass(frozen=True)
class _Shard:
    options: ExtractorOptions
    compile: bool
    weights_hash: str | None
    inputs: list[tuple[bytes, np.ndarray]]


@lru_cache(maxsize=1)
def _worker_source(options: ExtractorOptions, compile: bool, weights_hash: str | None) -> FeatureSource:
    source = FeatureSource(options, LongRunOptions(compile=compile))
    if source.extractor.weights_hash != weights_hash:
        raise AuditError(
            f"A worker has other weights for {options.extractor} than this machine. Share one copy."
        )
    return source


def _extract_shard(shard: _Shard) -> tuple[list[bytes], np.ndarray]:
    source = _worker_source(shard.options, shard.compile, shard.weights_hash)
    batches = [features for _, features in source.runner(source.compute).run(shard.inputs)]
    return [key for key, _ in shard.inputs], np.concatenate(batches)


def _in_blocks(batches: Iterable[tuple[list[bytes], np.ndarray]]) -> Iterator[tuple[list[bytes], np.ndarray]]:
    """The same batches, copied into a few large arrays.

    Kept where torch allocated them, they would lie between the network's freed buffers, so that those could not be
    used again and the process would grow by megabytes a batch.
    """
    free = np.empty((0, 0), np.float32)
    for keys, batch in batches:
        if len(free) < len(batch):
            free = np.empty((max(_BLOCK_IMAGES, len(batch)), batch.shape[1]), batch.dtype)
        kept, free = free[: len(batch)], free[len(batch) :]
        kept[:] = batch
        yield keys, kept
