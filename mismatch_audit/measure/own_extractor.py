"""The user's own function or module as the extractor. It takes a uint8 NCHW tensor and gives (N, d) features."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain, groupby, islice
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from torch import nn

from mismatch_audit.measure.resize import PILLOW_UINT8
from mismatch_audit.runtime.devices import Compute
from mismatch_audit.runtime.errors import AuditError, first_line
from mismatch_audit.runtime.words import extractor_name

_BATCH_SIZE = 64
Key = TypeVar("Key")


@dataclass
class OwnExtractor:
    """With the attributes of an `Extractor` that a result records."""

    function: Callable[[torch.Tensor], Any]
    side: int | None  # None leaves each image at its own size
    width: int | None = None  # of its features, once it has given some

    resizing = PILLOW_UINT8
    official = False
    weights_hash = class_weights = distance = published = None


def own_extractor(function: Any, weights: Path | None, resolution: int | None) -> OwnExtractor:
    if not callable(function) or isinstance(function, type):
        raise AuditError(
            f"The extractor must be a name, a function or a module, not {extractor_name(function)}."
        )
    if weights is not None:
        raise AuditError("Your own extractor brings its weights. Leave out `weights`.")
    return OwnExtractor(function, resolution)


def module_of(function: object) -> nn.Module:
    """The module itself, that of a method such as `model.embed`, or else an empty one."""
    owner = getattr(function, "__self__", function)
    return owner if isinstance(owner, nn.Module) else nn.Module()


class OwnRunner:
    """As `Runner`, but the function is neither copied nor moved, and a batch holds images of one size."""

    def __init__(self, extractor: OwnExtractor, compute: Compute, batch_size: int | None) -> None:
        self.extractor, self.compute, self.chunk_size = extractor, compute, batch_size or _BATCH_SIZE
        self.name, self.module = extractor_name(extractor.function), module_of(extractor.function)
        tensors = chain(self.module.parameters(), self.module.buffers())
        self.device = next((each.device for each in tensors), compute.device)

    def run(
        self, inputs: Iterable[tuple[Key, np.ndarray]], *, mend_overflow: bool = True
    ) -> Iterator[tuple[list[Key], np.ndarray]]:
        for _, alike in groupby(inputs, key=lambda each: each[1].shape):
            while batch := list(islice(alike, self.chunk_size)):
                yield [key for key, _ in batch], self._features(np.stack([image for _, image in batch]))

    def _features(self, images: np.ndarray) -> np.ndarray:
        batch = torch.from_numpy(images).to(self.device).permute(0, 3, 1, 2).contiguous()
        try:
            with torch.no_grad(), _in_eval_mode(self.module), self.compute.autocast():
                given = self.extractor.function(batch)
        except Exception as error:
            raise AuditError(
                f"The extractor {self.name} failed: {first_line(error)}.\n"
                f"It was given uint8 images of shape {tuple(batch.shape)} on {self.device}, to scale itself."
            ) from error
        if not isinstance(given, torch.Tensor | np.ndarray):
            raise AuditError(f"The extractor {self.name} gave a {type(given).__name__}, not (N, d) features.")
        features = given.detach().float().cpu().numpy() if torch.is_tensor(given) else given
        self._check(features, len(images))
        return np.array(features, np.float32)  # a copy, since the function may fill the same array again

    def _check(self, features: np.ndarray, count: int) -> None:
        if features.ndim != 2 or len(features) != count or not features.size:
            raise AuditError(
                f"The extractor {self.name} gave shape {features.shape} for {count} images, not ({count}, d)."
            )
        self.extractor.width = self.extractor.width or features.shape[1]
        if features.shape[1] != self.extractor.width:
            raise AuditError(
                f"The extractor {self.name} gave {self.extractor.width:,} features, and then {features.shape[1]:,}. "
                "If the images differ in size, give a `resolution`."
            )
        if not np.isfinite(features).all():
            raise AuditError(f"The extractor {self.name} gave NaN or infinite features.")


@contextmanager
def _in_eval_mode(module: nn.Module) -> Iterator[None]:
    """In training mode, dropout would make the features random, and BatchNorm would learn from our images."""
    modes = {each: each.training for each in module.modules()}
    module.eval()
    try:
        yield
    finally:
        for each, training in modes.items():
            each.training = training
