"""The features of images that arrive batch by batch. They bypass the cache, which a long training would fill."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from mismatch_audit.data.images.sets import pixel_hash
from mismatch_audit.evaluate.evaluator.batches import Quantiser, Range, images_in
from mismatch_audit.evaluate.samples.given_features import is_features
from mismatch_audit.measure.extract import FeatureSource
from mismatch_audit.runtime.devices import without_autocast
from mismatch_audit.runtime.errors import AuditError


class Collection:
    def __init__(self, source: FeatureSource, width: int | None = None) -> None:
        self.source, self.width, self.quantiser = source, width, Quantiser()
        self.hashes: list[bytes] = []  # of each image that has its features
        self._features = np.empty((0, 0), np.float32)  # with room for more
        self._waiting: list[tuple[bytes, np.ndarray]] = []  # since a short batch costs as much as a whole one

    def add(self, given: Any, value_range: Range | None) -> None:
        """All of it or none, since a loop may catch the error of a batch and go on."""
        count, waiting, quantiser = len(self.hashes), list(self._waiting), replace(self.quantiser)
        try:
            self._add(given, value_range)
        except BaseException:
            del self.hashes[count:]
            self._waiting, self.quantiser = waiting, quantiser
            raise

    def _add(self, given: Any, value_range: Range | None) -> None:
        """A generator is run in the caller's own autocast and gradient mode."""
        if is_features(given):
            features = given.detach().float().cpu().numpy() if torch.is_tensor(given) else given
            self._keep(list(map(pixel_hash, features.astype(np.float32))), features)
            return
        with without_autocast():
            chunk_size = self.source.runner(self.source.compute).chunk_size
        for array in images_in(given):
            for image in self.quantiser.images(array, value_range):
                self._waiting.append((pixel_hash(image), self.source.network_input(image)))
                if len(self._waiting) >= chunk_size:
                    self._extract()

    def finished(self) -> tuple[list[bytes], np.ndarray]:
        """The hashes and features of all that was added."""
        self._extract()
        return self.hashes, self._features[: len(self.hashes)]

    @without_autocast()
    def _extract(self) -> None:
        if self._waiting:
            self._keep([key for key, _ in self._waiting], self.source.extract_unstored(self._waiting))
            self._waiting = []

    def _keep(self, hashes: list[bytes], features: np.ndarray) -> None:
        self.width = self.width or features.shape[1]
        if features.shape[1] != self.width:
            raise AuditError(
                f"These have {features.shape[1]:,} features, and the reference has {self.width:,}. "
                "Use one extractor for both."
            )
        if not np.isfinite(features).all():
            raise AuditError("The features hold NaN or infinite values.")
        start, end = len(self.hashes), len(self.hashes) + len(hashes)
        if end > len(self._features):
            kept, self._features = self._features[:start], np.empty((2 * end, self.width), np.float32)
            self._features[:start] = kept.reshape(start, self.width)
        self._features[start:end] = features
        self.hashes += hashes


def of_all_ranks(hashes: list[bytes], features: np.ndarray, reference: str) -> tuple[list[bytes], np.ndarray]:
    """Every rank's samples. `reference` is a digest of the real images, which all ranks must share."""
    if not (dist.is_available() and dist.is_initialized()):
        return hashes, features
    ranks: list[Any] = [None] * dist.get_world_size()
    dist.all_gather_object(ranks, (hashes, features, reference))
    if any(digest != reference for _, _, digest in ranks):
        raise AuditError(
            "The ranks have different references. Give each the whole of it: "
            "no DistributedSampler, and no random transform."
        )
    filled = [own for _, own, _ in ranks if len(own)]
    return [key for own, _, _ in ranks for key in own], np.concatenate(filled or [features])


def in_random_order(hashes: list[bytes], features: np.ndarray, seed: int) -> np.ndarray:
    """The order depends on the images alone, and not on their batches or ranks."""
    by_hash = np.array(sorted(range(len(hashes)), key=hashes.__getitem__), np.int64)
    return features[np.random.default_rng([seed, 10]).permutation(by_hash)]
