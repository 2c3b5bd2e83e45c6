"""The numbers that label an image in the place of a class: continuous targets, and the shares of a mask's values."""

from collections import Counter
from collections.abc import Mapping

import numpy as np

from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.masks import MOST_VALUES, MaskFacts, mask_facts, mask_paths
from mismatch_audit.stats.quantities import Quantities

_INSTANCE_WORDS = ("inst", "object")  # as in Cityscapes' _instanceIds.png and VOC's SegmentationObject/
Shares = Mapping[str, float]  # of one image's mask pixels, by the name of their value


def quantities_of(
    dataset: Dataset, rows: np.ndarray, masks_of: np.ndarray | None = None
) -> Quantities | None:
    """Of these rows, or None if they have none. Only the masks of the rows `masks_of` are read, if that is given."""
    targets = _targets(dataset, rows)
    read = np.ones(len(rows), bool) if masks_of is None else np.isin(rows, masks_of)
    shares = dict(zip(np.flatnonzero(read).tolist(), _mask_shares(dataset, rows[read]), strict=True))
    masks = _as_columns({place: own for place, own in shares.items() if own}, len(rows))
    if not targets and not masks:
        return None
    return Quantities(
        (*targets, *masks), np.stack([*targets.values(), *masks.values()], axis=1), len(targets)
    )


def _targets(dataset: Dataset, rows: np.ndarray) -> dict[str, np.ndarray]:
    parts, stored = dataset.origin.parts.values(), dataset.stored_rows[rows]
    return {
        name: np.concatenate([part.targets.get(name, np.full(len(part.images), np.nan)) for part in parts])[
            stored
        ]
        for name in dict.fromkeys(name for part in parts for name in part.targets)
    }


def _mask_shares(dataset: Dataset, rows: np.ndarray) -> list[Shares]:
    """Empty for an image with no mask that can be read, which the check `annotations` names."""
    if any(part.masks is not None for part in dataset.origin.parts.values()):
        arrays = [part.masks for part in dataset.origin.parts.values()]
        places = zip(*dataset.locate(rows), strict=True)
        return [{} if arrays[part] is None else _array_shares(arrays[part][row]) for part, row in places]
    paths = mask_paths(dataset, rows)
    facts = mask_facts(dataset, [path for own in paths for path in own])
    masks = [_of_classes({path: facts[path] for path in own}) for own in paths]
    in_colour = any(mask.is_rgb for own in masks for mask in own)
    return [_file_shares(own, in_colour) for own in masks]


def _array_shares(mask: np.ndarray) -> Shares:
    values, counts = np.unique(mask, return_counts=True)
    return {
        f"mask value {int(value)}": count / mask.size for value, count in zip(values, counts, strict=True)
    }


def _of_classes(masks: Mapping[str, MaskFacts | str]) -> list[MaskFacts]:
    """Of an image's several masks, those that number its classes, and not its instances or a picture of either."""
    readable = {path: mask for path, mask in masks.items() if isinstance(mask, MaskFacts)}
    plain = [
        mask
        for path, mask in readable.items()
        if not mask.is_rgb and not any(word in path.casefold() for word in _INSTANCE_WORDS)
    ]
    return plain or list(readable.values())


def _file_shares(masks: list[MaskFacts], in_colour: bool) -> Shares:
    shares: dict[str, float] = {}
    for mask in masks:
        values = mask.colours if in_colour else mask.values
        for value, count in zip(values.tolist(), mask.counts.tolist(), strict=True):
            name = f"mask colour #{value:06x}" if in_colour else f"mask value {value}"
            shares[name] = shares.get(name, 0) + count / (mask.height * mask.width * len(masks))
    return shares


def _as_columns(shares: Mapping[int, Shares], count: int) -> dict[str, np.ndarray]:
    """The commonest values' shares of each of `count` images, which are NaN where it has no mask."""
    totals = Counter[str]()
    for own in shares.values():
        totals.update(own)
    blank = np.where(np.isin(np.arange(count), list(shares)), 0, np.nan).astype(np.float32)
    columns = {name: blank.copy() for name, _ in totals.most_common(MOST_VALUES)}
    for place, own in shares.items():
        for name in own.keys() & columns.keys():
            columns[name][place] = own[name]
    return columns
