"""Are the images of a group, or neighbours in a sequence, more alike than other images of their class?"""

import numpy as np
import scipy.stats
import torch

from mismatch_audit.copies.aligning.planes import Read, layers_of, planes_of, resized
from mismatch_audit.runtime.progress import track

_ROWS_A_READ = 2048
_TRAITS = 22  # 6 of tone, and a layout of 4 × 4


def traits_of(count: int, read: Read, classes: np.ndarray) -> np.ndarray:
    """Each image's brightness, contrast, sharpness and layout, as normal scores less the mean of its class.

    The row of a blank image is NaN.
    """
    traits = np.full((count, _TRAITS), np.nan, np.float32)
    with track("Looking for groups", count) as advance:
        for start in range(0, count, _ROWS_A_READ):
            rows = np.arange(start, min(start + _ROWS_A_READ, count))
            stored = [layers_of(detail) for detail in read(rows)]
            whole = [layers[-1].pixels for layers in stored if layers]
            if whole:
                traits[rows[[bool(layers) for layers in stored]]] = _measure(whole)
            advance(len(rows))
    seen = ~np.isnan(traits[:, 0])
    classes = np.unique(classes[seen], return_inverse=True)[1]
    for trait in traits.T:
        scores = scipy.stats.norm.ppf(scipy.stats.rankdata(trait[seen]) / (len(classes) + 1))
        trait[seen] = scores - (np.bincount(classes, scores) / np.bincount(classes))[classes]
    return traits


def _measure(squares: list[np.ndarray]) -> np.ndarray:
    planes = planes_of(squares, 32, torch.device("cpu"))
    pixels = planes.flatten(1)
    mean, spread = pixels.mean(dim=1), pixels.std(dim=1) + 1
    slope = sum(planes.diff(dim=axis).abs().mean(dim=(1, 2)) for axis in (1, 2))
    darkest, brightest = pixels.aminmax(dim=1)
    tones = torch.stack([mean, spread, darkest, brightest, torch.as_tensor(slope), slope / spread], dim=1)
    layout = (resized(planes, 4).flatten(1) - mean[:, None]) / spread[:, None]
    return torch.cat([tones, layout], dim=1).numpy()


def within_groups(traits: np.ndarray, groups: np.ndarray, alpha: float) -> float:
    """The largest intraclass correlation of a trait, from one-way analysis of variance.

    It is 0 unless it is significant at `alpha`, corrected for the number of traits.
    """
    seen = ~np.isnan(traits[:, 0])
    shared = seen & (np.bincount(groups, seen)[groups] > 1)
    groups = np.unique(groups[shared], return_inverse=True)[1]
    sizes = np.bincount(groups)
    n, k = len(groups), len(sizes)
    if k < 2:
        return 0.0
    values = traits[shared] - traits[shared].mean(axis=0)
    between = np.array([(np.bincount(groups, trait) ** 2 / sizes).sum() for trait in values.T])
    within = np.square(values).sum(axis=0, dtype=float) - between
    ratio = float(np.max(between / (k - 1) / np.maximum(within / (n - k), 1e-3)))
    if scipy.stats.f.sf(ratio, k - 1, n - k) * _TRAITS > alpha:
        return 0.0
    size = (n - np.square(sizes).sum() / n) / (k - 1)  # the mean size, corrected for unequal groups
    return float((ratio - 1) / (ratio - 1 + size))


def distances(traits: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Squared distances between pairs of rows; NaN where one is blank."""
    return np.square(traits[a] - traits[b]).sum(axis=1)
