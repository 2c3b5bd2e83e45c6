"""Images through an extractor, as fast as the device allows."""

import copy
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cached_property
from itertools import groupby, islice
from typing import TypeVar

import numpy as np
import torch
from torch import nn

from mismatch_audit.measure.extractors import Extractor
from mismatch_audit.runtime.devices import Compute, out_of_memory, without_tf32
from mismatch_audit.runtime.errors import AuditError
from mismatch_audit.runtime.progress import say

# The batch size at 299 px, and its limit for smaller images. On a CPU, small batches stay in its caches.
_BATCH_SIZES = {"cpu": (8, 64), "mps": (64, 256), "cuda": (256, 1024)}
# Fetching features waits for the device, so it is done rarely.
_BATCHES_A_TRANSFER = {"cpu": 1, "mps": 8, "cuda": 8}
_FP32_BATCH_SIZE = 16  # for the few images that overflow fp16
Key = TypeVar("Key")


class Runner:
    def __init__(self, extractor: Extractor, compute: Compute, batch_size: int | None, compile: bool) -> None:
        self.extractor, self.compute = extractor, compute
        usual, most = _BATCH_SIZES[compute.device.type]
        self.batch_size = batch_size or int(np.clip(usual * (299 // extractor.side) ** 2, usual, most))
        network = copy.deepcopy(extractor.network).requires_grad_(False)
        network.to(compute.device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        for layer in network.modules():
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.to(compute.dtype)  # once, where autocast would do it in every batch
        self.network: Callable[[torch.Tensor], torch.Tensor] = torch.compile(network) if compile else network
        # One for each pixel of a row, since broadcasting along an axis of three is slow.
        self.mean, self.std = (
            (255 * torch.tensor(values, dtype=torch.float32, device=compute.device))
            .repeat(extractor.side, 1)
            .T[:, None]
            for values in (extractor.mean, extractor.std)
        )

    @property
    def chunk_size(self) -> int:
        """How many images `run` takes at a time. Fewer cost as much as a whole batch."""
        return self.batch_size * _BATCHES_A_TRANSFER[self.compute.device.type]

    def run(
        self, inputs: Iterable[tuple[Key, np.ndarray]], *, mend_overflow: bool = True
    ) -> Iterator[tuple[list[Key], np.ndarray]]:
        """From keys and their `network_input` to keys and their float32 features, a few batches at a time.

        With `mend_overflow`, an image whose fp16 features are not finite is computed again in fp32.
        """
        queue = iter(inputs)
        while chunk := list(islice(queue, self.chunk_size)):
            images = [image for _, image in chunk]
            features = self._features(images)
            overflowed = np.flatnonzero(~np.isfinite(features).all(axis=1))
            if len(overflowed) and mend_overflow and self.compute.precision == "fp16":
                features[overflowed] = self._in_fp32._features([images[row] for row in overflowed])
            yield [key for key, _ in chunk], features

    @cached_property
    def _in_fp32(self) -> "Runner":
        say("Some images overflow fp16, whose largest number is 65,504. Those are computed in fp32.")
        return Runner(
            self.extractor, replace(self.compute, precision="fp32"), _FP32_BATCH_SIZE, compile=False
        )

    def _features(self, images: list[np.ndarray]) -> np.ndarray:
        while True:
            starts = range(0, len(images), self.batch_size)
            try:
                batches = [self._forward(images[start : start + self.batch_size]) for start in starts]
                return torch.cat(batches).cpu().numpy()
            except RuntimeError as error:
                if not out_of_memory(error):
                    raise
                if self.batch_size == 1:
                    raise AuditError(
                        f"{self.compute.device} has no memory for one image. Try --device cpu."
                    ) from error
                self.batch_size //= 2
                say(f"Out of memory on {self.compute.device}; going on with batches of {self.batch_size}.")

    @torch.no_grad()
    def _forward(self, images: list[np.ndarray]) -> torch.Tensor:
        count, compute = len(images), self.compute
        # Kernels round differently at each batch size. A full batch gives an image the same features in every run.
        images = images + images[-1:] * (self.batch_size - count)
        resized, on_cuda = [], compute.device.type == "cuda"
        with without_tf32():
            for _, alike in groupby(images, key=lambda image: (image.shape, image.dtype)):
                batch = torch.from_numpy(np.stack(list(alike)))
                batch = batch.pin_memory() if on_cuda else batch
                batch = batch.to(compute.device, non_blocking=on_cuda)
                resized.append(self.extractor.resizing.on_device(batch, self.extractor.side))
        x = (torch.cat(resized) if len(resized) > 1 else resized[0]).sub_(self.mean).div_(self.std)
        x = x.to(compute.dtype, memory_format=torch.channels_last)
        with compute.autocast():
            return self.network(x)[:count].float()
