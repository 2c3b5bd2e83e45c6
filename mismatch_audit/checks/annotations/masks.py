"""The faults of segmentation masks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from itertools import count
from statistics import median

import numpy as np

from mismatch_audit.checks.annotations.keys import Fault
from mismatch_audit.data.layout.finder import stem_of
from mismatch_audit.data.layout.mask_classes import MaskClasses
from mismatch_audit.data.names import split_word, words
from mismatch_audit.measure.masks import MaskFacts
from mismatch_audit.runtime.errors import listing

_IGNORED = 255  # the usual value for pixels of no class
_USUAL = 0.1  # a value that more of the masks hold than this
_REGULAR = 0.8  # this share of the masks must hold only usual values, for any other value to be odd
_FEWEST = 10  # masks, for the same
_FEW_VALUES = 3  # more rare ones in one mask come from smoothing or compression
_MOST_CLASSES = 100  # in the median mask. With more, it is a depth map or a matte


def mask_faults(
    rows: Mapping[str, int],
    images: Sequence[str],
    facts: Mapping[str, MaskFacts | str],
    sizes: np.ndarray,
    declared: Sequence[MaskClasses],
) -> Iterator[Fault]:
    """`rows` and `facts` are by a mask's path. `images` and `sizes` give each row's path, and its width and height."""
    series: dict[frozenset[str], dict[str, MaskFacts]] = defaultdict(dict)
    for path, mask in facts.items():
        if isinstance(mask, str):
            yield Fault(rows[path], "unreadable mask", mask.rpartition(": ")[2].rstrip("."), path)
            continue
        if [mask.width, mask.height] != (size := sizes[rows[path]].tolist()):
            detail = f"{mask.width} × {mask.height}, and the image is {size[0]} × {size[1]}"
            yield Fault(rows[path], "mask size", detail, path)
        series[_series_of(path, images[rows[path]])][path] = mask
    for name, masks in series.items():
        if "depth" in name:
            continue
        kind, strange = "undeclared values", _undeclared(masks, declared)
        # Beside its classes, a dataset may have masks of instances, which no list describes.
        if strange is None or (len(series) > 1 and 2 * len(strange) > len(masks)):
            kind, strange = "odd values", _odd(masks)
        for path, values in strange.items():
            spelled = (f"#{value:06x}" if masks[path].is_rgb else value for value in sorted(values))
            yield Fault(rows[path], kind, listing(spelled, 5), path)


def _series_of(mask: str, image: str) -> frozenset[str]:
    """The words that set it apart from its image's other masks, as labelIds and instanceIds do in Cityscapes."""
    own = set(words(mask.rpartition("/")[0]) + words(stem_of(mask))).difference(words(image))
    return frozenset(word for word in own if word.isalpha() and not split_word(word))


def _undeclared(
    masks: Mapping[str, MaskFacts], declared: Sequence[MaskClasses]
) -> dict[str, set[int]] | None:
    """None if no list speaks of such masks."""
    numbers, colours = (
        {value for each in declared for value in getattr(each, key)} for key in ("numbers", "colours")
    )
    if not numbers or (not colours and 2 * sum(mask.is_rgb for mask in masks.values()) > len(masks)):
        return None
    if not any(each.is_numbered for each in declared):
        numbers |= _usual(masks) & {len(numbers)}  # the list has left out the background, or the void
    numbers |= {0, _IGNORED}
    strange = {
        path: {
            value
            for value, colour in zip(mask.values.tolist(), mask.colours.tolist(), strict=True)
            if colour not in colours and (value not in numbers or (mask.is_rgb and value))
        }
        for path, mask in masks.items()
    }
    return {path: values for path, values in strange.items() if values}


def _usual(masks: Mapping[str, MaskFacts]) -> set[int]:
    counts = Counter(value for mask in masks.values() for value in mask.values.tolist())
    return {value for value, holders in counts.items() if holders > _USUAL * len(masks)}


def _odd(masks: Mapping[str, MaskFacts]) -> dict[str, set[int]]:
    """Without a list: where nearly all masks keep to the same few values, those that can hardly be a rare class."""
    if len(masks) < _FEWEST or median(len(mask.values) for mask in masks.values()) > _MOST_CLASSES:
        return {}
    usual = _usual(masks) | {0}
    rare = {path: set(mask.values.tolist()) - usual for path, mask in masks.items()}
    if sum(not values for values in rare.values()) < _REGULAR * len(masks):
        return {}
    classes, seldom = (
        usual - {_IGNORED},
        {value for own in rare.values() if len(own) <= _FEW_VALUES for value in own},
    )
    if 0 < max(classes) < 2 * len(classes):  # they are numbered 0, 1, 2, ..., and rare ones may follow
        plausible = set(range(next(value for value in count(max(classes) + 1) if value not in seldom)))
    else:
        plausible = seldom if len(usual) > _FEW_VALUES else set()
    strange = {}
    for path, values in rare.items():
        # Beside a class, 255 marks pixels to ignore. Alone, it is a mask of 0 and 1 that was saved as 0 and 255.
        ignores = {_IGNORED} if set(masks[path].values.tolist()) & (classes - {0}) else set()
        if odd := values - plausible - ignores:
            strange[path] = odd
    return strange
