"""Cheap properties of an image, all computed from its pixels and never from its file's format or length."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import scipy.fft

from mismatch_audit.data.images.decode import encode_png

# Each name, and what test images are when they have less of it or more.
PROPERTIES = {
    "brightness": ("are darker", "are brighter"),
    "contrast": ("have less contrast", "have more contrast"),
    "colour saturation": ("are less colourful", "are more colourful"),
    "colour red-green": ("are greener", "are redder"),
    "colour blue-yellow": ("are yellower", "are bluer"),
    "sharpness finest": ("are blurrier", "are sharper or noisier"),
    "sharpness fine": ("are blurrier", "are sharper"),
    "sharpness medium": ("are blurrier", "have more detail"),
    "sharpness coarse": ("are blurrier", "have more coarse detail"),
    "sharpness coarsest": ("have fewer large shapes", "have more large shapes"),
    "chroma detail": ("have smoother colour", "have finer or noisier colour"),
    "edge orientation": ("have more horizontal edges", "have more vertical edges"),
    "edge slant": ("have more upright edges", "have more slanted edges"),
    "blockiness": ("have weaker 8 px block edges", "have stronger 8 px block edges, as JPEG leaves"),
    "top light": ("are darker at the top", "are lighter at the top"),
    "left light": ("are darker on the left", "are lighter on the left"),
    "border light": ("have darker borders", "have lighter borders"),
    "png size": ("compress better without loss", "compress worse without loss"),
    "width": ("are narrower", "are wider"),
    "height": ("are shorter", "are taller"),
}
# What processing leaves behind. These often move more than their cause does, so `explain` lists them apart.
TRACES = {
    "noise floor": ("have smoother flat areas", "have noisier flat areas"),
    "darkest level": ("have deeper blacks", "have lifted blacks"),
    "lightest level": ("have dimmer whites", "have brighter whites"),
    "pure black": ("have less pure black", "have more pure black"),
    "pure white": ("have less pure white", "have more pure white"),
    "histogram comb": ("have smoother histograms", "have combed histograms, as a tone curve leaves"),
}
MEASURES = PROPERTIES | TRACES
_PATCH = 128  # pixels a side, at most, of the unshrunk centre that detail is read from
_BAND_EDGES = {  # as shares of the Nyquist frequency
    "finest": (1.0, 2.0),
    "fine": (0.75, 1.0),
    "medium": (0.5, 0.75),
    "coarse": (0.25, 0.5),
    "coarsest": (0.125, 0.25),
}
_TO_OPPONENT = np.array([[0.299, 0.587, 0.114], [1, -1, 0], [-0.5, -0.5, 1]], np.float32)
_FLOOR = 0.01  # of energy, in squared levels: under what rounding to 8 bits leaves


@dataclass(frozen=True)
class Views:
    """The parts of an image that its properties are read from."""

    overview: np.ndarray
    patch: np.ndarray
    direct: dict[str, float]  # the properties that are measured already


def views_of(image: np.ndarray, overview: np.ndarray) -> Views:
    height, width = image.shape[:2]
    top, left = (max(0, side - _PATCH) // 16 * 8 for side in (height, width))  # on JPEG's grid
    patch = image[top : top + _PATCH, left : left + _PATCH].copy()
    direct = {"png size": 8 * len(encode_png(patch)) / patch.size, "width": width, "height": height}
    return Views(overview, patch, direct)


def properties_of(images: Sequence[Views]) -> np.ndarray:
    """(images, len(MEASURES)) float32. Images of one size are measured together."""
    values = np.empty((len(images), len(MEASURES)), np.float32)
    alike = defaultdict(list)
    for row, views in enumerate(images):
        alike[views.overview.shape, views.patch.shape].append(row)
    for rows in alike.values():
        batch = [images[row] for row in rows]
        overviews, patches = np.stack([v.overview for v in batch]), np.stack([v.patch for v in batch])
        measured = _tone(_opponent(overviews)) | _detail(_opponent(patches)) | _traces(patches)
        measured |= {name: np.array([v.direct[name] for v in batch]) for name in batch[0].direct}
        values[rows] = np.stack([measured[name] for name in MEASURES], axis=1)
    # Ranks would turn rounding error in a constant property into a signal.
    return values.round(4)


def _opponent(images: np.ndarray) -> np.ndarray:
    """(3, N, H, W): luma, red minus green, and blue minus yellow."""
    return np.tensordot(_TO_OPPONENT, images.astype(np.float32), axes=(1, 3))


def _mean(values: np.ndarray) -> np.ndarray:
    """The mean over each image; 0 for an image too small to have any such values."""
    return values.sum(axis=(1, 2), dtype=np.float64) / max(1, values[0].size)


def _tone(planes: np.ndarray) -> dict[str, np.ndarray]:
    luma, red, blue = planes
    centred = luma - _mean(luma)[:, None, None]
    down, across = (np.arange(side) - (side - 1) / 2 for side in luma.shape[1:])
    border = np.ones(luma.shape[1:], bool)
    border[1:-1, 1:-1] = False
    return {
        "brightness": _mean(luma),
        "contrast": np.sqrt(_mean(centred**2)),
        "colour saturation": _mean(np.hypot(red, blue)),
        "colour red-green": _mean(red),
        "colour blue-yellow": _mean(blue),
        "top light": -_mean(centred * np.sign(down)[:, None]),
        "left light": -_mean(centred * np.sign(across)),
        "border light": centred[:, border].mean(axis=1),
    }


def _detail(planes: np.ndarray) -> dict[str, np.ndarray]:
    """Log ratios of energy, so that none depends on contrast. The cosine transform adds no edge at the border."""
    height, width = planes.shape[2:]
    power = scipy.fft.dctn(planes, axes=(2, 3), norm="ortho") ** 2
    luma, chroma = power[0], power[1] + power[2]
    down, across = np.meshgrid(np.arange(height) / height, np.arange(width) / width, indexing="ij")
    radius = np.hypot(down, across)  # 1 is the Nyquist frequency

    def energy(of: np.ndarray, where: np.ndarray) -> np.ndarray:
        return np.log(_mean(of[:, None, where]) + _FLOOR)

    total, edges = energy(luma, radius > 0), (radius >= 0.2) & (radius < 1)
    slanted = 2.5 * np.minimum(down, across) > np.maximum(down, across)
    bands = {name: (radius >= low) & (radius < high) for name, (low, high) in _BAND_EDGES.items()}
    return {
        **{f"sharpness {name}": energy(luma, band) - total for name, band in bands.items()},
        "chroma detail": energy(chroma, radius >= 0.5) - energy(chroma, radius > 0),
        "edge orientation": energy(luma, edges & (across > down)) - energy(luma, edges & (across < down)),
        "edge slant": energy(luma, edges & slanted) - energy(luma, edges & ~slanted),
        "blockiness": _blockiness(planes[0]) + _blockiness(planes[0].transpose(0, 2, 1)),
    }


def _blockiness(luma: np.ndarray) -> np.ndarray:
    """How much larger the steps across every eighth row are than the steps beside them."""
    steps = np.log1p(np.abs(np.diff(luma, axis=1)))
    seams = np.arange(7, steps.shape[1] - 1, 8)
    return _mean(2 * steps[:, seams] - steps[:, seams - 1] - steps[:, seams + 1])


def _traces(patches: np.ndarray) -> dict[str, np.ndarray]:
    flat = patches.reshape(len(patches), -1)
    counts = np.stack([np.bincount(values, minlength=256) for values in flat])
    inner = counts[:, 1:-1]
    around = inner[:, :-2] + inner[:, 2:]
    # Under Poisson counts each term has mean 3/2, whatever the histogram's shape.
    comb = ((inner[:, 1:-1] - around / 2) ** 2 / ((around + inner[:, 1:-1]) / 3 + 1)).sum(axis=1)
    curvature = np.diff(np.diff(patches.astype(np.float32), 2, axis=1), 2, axis=2)
    return {
        # A geometric mean, in which edges count for little.
        "noise floor": _mean(np.log1p(np.abs(curvature)).mean(axis=3)),
        "darkest level": flat.min(axis=1),
        "lightest level": flat.max(axis=1),
        "pure black": counts[:, 0] / flat.shape[1],
        "pure white": counts[:, -1] / flat.shape[1],
        "histogram comb": comb / (1 + np.count_nonzero(around, axis=1)),
    }
