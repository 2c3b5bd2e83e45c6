"""From whatever a training loop holds to uint8 RGB images. The range of floats is stated, never guessed."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch.utils.data import DataLoader, IterableDataset

from mismatch_audit.data.images.decode import from_pillow, to_rgb
from mismatch_audit.runtime.errors import AuditError, listing

Range = tuple[float, float]
_IMAGE_KEYS = ("images", "image", "img", "pixel_values")
_IMAGES_AT_ONCE = 64  # that are converted, so that a large array is never copied whole
_FAR = 0.1  # of the range's length: generators overshoot by less
_MOST_FAR_OUTSIDE = 0.05  # the share of values
_FEWEST_DARK = 0.001  # the share of values well under mid-grey, in images that reach white
_BLACK = 4  # of 255: values normalised by their mean and deviation stay under it


def is_array(given: Any) -> bool:
    return isinstance(given, torch.Tensor | np.ndarray)


def checked_range(value_range: Any) -> Range | None:
    if value_range is None:
        return None
    if np.shape(value_range) != (2,) or not -np.inf < value_range[0] < value_range[1] < np.inf:
        raise AuditError(f"value_range must be (black, white), such as (-1, 1), not {value_range!r}.")
    return float(value_range[0]), float(value_range[1])


def image_key(batch: Mapping[Any, Any]) -> Any:
    """The key of a dict's images, if it has one."""
    return next((key for key in _IMAGE_KEYS if key in batch), None)


def images_in(given: Any) -> Iterator[Any]:
    """Each array and Pillow image in it. The labels beside them are left out."""
    if is_array(given) or isinstance(given, Image.Image):
        yield given
    elif isinstance(given, Mapping):
        if (key := image_key(given)) is None:
            raise AuditError(f"A batch given as a dict needs the key 'images', and has: {listing(given)}.")
        yield from images_in(given[key])
    elif isinstance(given, DataLoader | IterableDataset):
        for item in given:
            yield from images_in(_input_of(item))
    elif isinstance(given, list | tuple):
        yield from _images_in_each(_without_labels(given))
    elif isinstance(given, str | bytes) or not (isinstance(given, Iterable) or _is_indexed(given)):
        raise AuditError(
            f"Cannot read images from a {type(given).__name__}.\n"
            "Give a tensor, an array, Pillow images, a Dataset, a DataLoader or a generator of batches."
        )
    elif _is_indexed(given):
        for row in range(len(given)):
            item = given[row]
            yield from images_in(item[0] if isinstance(item, list | tuple) else item)
    else:
        yield from _images_in_each(given)


def _images_in_each(items: Iterable[Any]) -> Iterator[Any]:
    """`tqdm(loader)` and `list(loader)` no longer show that the second of a pair is the targets."""
    for item in items:
        if isinstance(item, list | tuple) and _are_two_batches(item):
            raise AuditError(
                "Each item is a pair of image batches, and the second may be the targets.\n"
                "Give the images alone, as (images for images, _ in loader) does."
            )
        yield from images_in(item)


def _are_two_batches(items: Sequence[Any]) -> bool:
    return len(items) == 2 and all(is_array(each) and each.ndim == 4 for each in items)


def _is_indexed(given: Any) -> bool:
    return hasattr(given, "__len__") and hasattr(given, "__getitem__")


def _input_of(item: Any) -> Any:
    """A loader's batch is [inputs, targets], and the targets may be images too."""
    is_collated = isinstance(item, list | tuple) and item and getattr(item[0], "ndim", 0) == 4
    return item[0] if is_collated else item


def _without_labels(items: Sequence[Any]) -> Sequence[Any]:
    """The first of (images, labels, ...), and all of any other list."""
    if items and not is_label(items[0]) and all(map(is_label, items[1:])):
        return items[:1]
    if _are_two_batches(items):
        first, second = map(_channels_last, items)
        if (first.dtype, first.shape[3]) != (second.dtype, second.shape[3]):
            raise AuditError("Of these two batches, one seems to be masks. Give the images alone.")
    return items


def is_label(item: Any) -> bool:
    if isinstance(item, list | tuple):
        return all(map(is_label, item))
    if isinstance(item, Mapping):
        return image_key(item) is None
    return item.ndim < 3 if is_array(item) else item is None or np.isscalar(item)


@dataclass
class Quantiser:
    """Rounds to uint8, as saving a PNG would, and keeps what shows that a range was misstated."""

    values: int = 0  # that were not uint8
    far_outside: int = 0
    dark: int = 0  # farther under mid-grey than an overshoot of 0..1 gets, read as -1..1
    darkest: float = np.inf  # with the stated range as 0..255
    brightest: float = -np.inf

    def images(self, given: Any, value_range: Range | None) -> Iterator[np.ndarray]:
        """Each image of one array or Pillow image, as a uint8 HWC array that the caller cannot change."""
        if isinstance(given, Image.Image):
            yield to_rgb(from_pillow(given))
            return
        batch = _channels_last(given)
        for start in range(0, len(batch), _IMAGES_AT_ONCE):
            part = batch[start : start + _IMAGES_AT_ONCE]
            part = part.detach() if torch.is_tensor(part) else torch.from_numpy(np.array(part))
            if part.dtype != torch.uint8:
                part = self._rounded(part, value_range)
            yield from map(to_rgb, np.array(part.cpu().numpy(), order="C"))

    def _rounded(self, images: torch.Tensor, value_range: Range | None) -> torch.Tensor:
        if images.shape[3] == 4:
            raise AuditError("These floats have 4 channels, as latents do. Decode them to RGB images first.")
        floats = images.float()
        if not floats.isfinite().all():
            raise AuditError("The images hold NaN or infinite values. Has the model diverged?")
        if value_range is None:
            raise AuditError(
                f"The images are {images.dtype}, from {floats.min():.3g} to {floats.max():.3g}, so their range must be "
                "stated.\nPass value_range=(-1, 1), (0, 1) or (0, 255), or give uint8."
            )
        black, white = value_range
        levels = (floats - black) * (255 / (white - black))
        self.values += levels.numel()
        self.far_outside += int(((levels < -255 * _FAR) | (levels > 255 * (1 + _FAR))).sum())
        self.dark += int((levels < 127.5 * (1 - _FAR)).sum())
        self.darkest = min(self.darkest, float(levels.min()))
        self.brightest = max(self.brightest, float(levels.max()))
        return levels.round().clamp(0, 255).to(torch.uint8)

    def doubt(self, *, may_overshoot: bool = False) -> str | None:
        """Why `value_range` seems wrong for all the images so far, as a clause. Samples may overshoot their range."""
        if not self.values:
            return None
        if (share := self.far_outside / self.values) > _MOST_FAR_OUTSIDE:
            return f"{share:.0%} of their values lie far outside value_range, and are clipped"
        hardly_dark = self.dark < _FEWEST_DARK * self.values and self.brightest > 255 * (1 - _FAR)
        if self.darkest >= 127.5 or (may_overshoot and hardly_dark):
            return "their values keep out of the lower half of value_range, as when 0..1 is read as -1..1"
        if self.brightest <= _BLACK:
            return "all their values are black in value_range, as when 0..1 is read as 0..255"
        return None


def _channels_last(images: Any) -> Any:
    """An NHWC view of a batch or of one image. Where the shape allows both, a tensor has its channels first."""
    shape, is_tensor = tuple(images.shape), torch.is_tensor(images)
    if images.ndim in (3, 4) and all(shape[-3:]):
        batch = images if images.ndim == 4 else images[None]
        for channels in ((1, 3), (4,)) if images.ndim == 4 else ((1, 3),):
            first, last = shape[-3] in channels, shape[-1] in channels
            if first and (is_tensor or not last):
                return batch.permute(0, 2, 3, 1) if is_tensor else batch.transpose(0, 2, 3, 1)
            if last:
                return batch
    remedy = "Give (N, C, H, W) or (N, H, W, C), with 1 or 3 channels."
    if images.ndim == 2:
        remedy += " Give features alone, as one (N, d) array of floats a call."
    elif images.ndim == 3:
        remedy += " For grey (N, H, W), that is batch[..., None]."
    raise AuditError(f"The shape {shape} is not that of images.\n{remedy}")
