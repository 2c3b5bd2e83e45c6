"""8-bit RGB pixels that remember what they were made from, and the background of a transparent image."""

from collections.abc import Iterator

import numpy as np
from PIL import Image

WHITE, BLACK, GREY = 255, 0, 128
OPAQUE = -1  # in the place of a background
_JUDGED_SIDE = 256  # pixels; a larger image is shrunk before its background is chosen
_FAINT = 0.1  # of the range of grey levels: an outline that differs less from the background is hidden
_MOST_HIDDEN = 0.2  # of an image's edges
_ONE_COLOUR = 8  # levels
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


class Converted(np.ndarray):
    """uint8 RGB. It travels wherever a plain array does; a slice or a copy of it remembers nothing."""

    rgba: np.ndarray | None = None  # if it has transparent pixels
    background: int = OPAQUE  # the grey level that it was laid over
    deep: np.ndarray | None = None  # the values of a 16-bit array
    first: np.ndarray | None = None  # see `as_first_read`


def converted(pixels: np.ndarray) -> Converted:
    return pixels if isinstance(pixels, Converted) else pixels.view(Converted)


def as_first_read(pixels: np.ndarray) -> np.ndarray:
    """The image as releases up to 0.2.0 read it: always over white, and scaled by the dataset's extremes.

    Users' manifests and lists of false pairs hold the hashes of those pixels.
    """
    first = converted(pixels).first
    return pixels if first is None else first


def laid_over(rgba: np.ndarray, background: int) -> np.ndarray:
    alpha = rgba[..., 3:].astype(np.uint16)
    return ((rgba[..., :3] * alpha + background * (255 - alpha) + 127) // 255).astype(np.uint8)


def flattened(rgba: np.ndarray) -> np.ndarray:
    """Over white. If that hides the image's shape, over black; if that does too, over grey."""
    if rgba[..., 3].min() == 255:
        return np.ascontiguousarray(rgba[..., :3])
    hidden = {}
    for background, share in _hidden_shares(rgba):
        hidden[background] = share
        if share <= _MOST_HIDDEN:
            break
    background = min(hidden, key=lambda each: hidden[each])
    pixels = converted(laid_over(rgba, background))
    pixels.rgba, pixels.background = rgba, background
    pixels.first = None if background == WHITE else laid_over(rgba, WHITE)
    return pixels


def is_silhouette(rgba: np.ndarray) -> bool:
    """Whether all that shows is of one colour, so that the image is nothing but its outline."""
    step = max(rgba.shape[:2]) // _JUDGED_SIDE + 1
    sample = rgba[::step, ::step]
    colours = sample[sample[..., 3] > 127, :3]
    return bool(len(colours) and np.ptp(colours, axis=0).max() <= _ONE_COLOUR)


def _hidden_shares(rgba: np.ndarray) -> Iterator[tuple[int, float]]:
    """Each background, and the share of the image's edges that are in its outline and vanish against it."""
    if (factor := max(rgba.shape[:2]) // _JUDGED_SIDE) > 1:
        rgba = np.asarray(Image.fromarray(np.ascontiguousarray(rgba)).reduce(factor))
    luma, opacity = rgba[..., :3] @ _LUMA, rgba[..., 3] / np.float32(255)
    outline = 255 * _steps(opacity)
    for background in (WHITE, BLACK, GREY):
        shown = _steps((luma - background) * opacity)
        hidden = float(outline[shown < _FAINT * outline].sum())
        yield background, hidden / (hidden + float(shown.sum()) + 1)


def _steps(plane: np.ndarray) -> np.ndarray:
    """The difference between every two neighbouring pixels."""
    return np.abs(np.concatenate([np.diff(plane, axis=axis).ravel() for axis in (0, 1)]))
