"""One scale for a dataset's deep images, from the values that all of them hold.

A scale for each image would hide a shift in brightness. A fixed one of 16 bits would leave 12-bit images nearly black.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.deep import PixelRule, TiffHeader, full_scale
from mismatch_audit.data.images.sets import FileImages, RuledImages, Stored
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.store import Shelf
from mismatch_audit.runtime.errors import AuditError, forgiving
from mismatch_audit.runtime.progress import track

_FILES_SAMPLED, _ROWS_SAMPLED = 2000, 200  # of each split
_RANGE = np.dtype([("kind", "U8"), ("low", "<f8"), ("high", "<f8"), ("widened", "?")])
_WORDS = {
    "integers": "The values of the images with over 8 bits",
    "floats": "The values of the floating-point images",
    "DICOM": "The rescaled values of the DICOM images",
}


def with_one_scale(dataset: Dataset, bands: tuple[int, ...], skip_unreadable: bool) -> Dataset:
    """The dataset with its `PixelRule`, and notes that state it. Most datasets need none."""
    if dataset.rule is not None:
        return dataset
    deep, tiffs = False, list[TiffHeader]()
    for item in _sampled(dataset):
        with suppress(AuditError):  # it is named when it is needed
            deep = deep or item.is_deep()
            if header := item.tiff_header():
                tiffs.append(header)
    if bands and not tiffs:
        raise AuditError(f"--bands chooses among the bands of TIFF files, and {dataset.name} has none.")
    spans = _spans(_ranges(dataset, bands, skip_unreadable)) if deep else {}
    spans = {kind: span for kind, span in spans.items() if span != PixelRule().span(kind)}
    rule = PixelRule(bands, tuple((kind, *span) for kind, span in sorted(spans.items())))
    notes = [
        f"{_WORDS[kind]} run over {low:g}..{high:g} at most, so that range became 0..255, in every split alike."
        for kind, (low, high) in spans.items()
    ]
    if banded := next((header for header in tiffs if header.has_bands or bands), None):
        chosen = ",".join(map(str, bands or banded.usual_bands))
        notes.append(
            f"Of the TIFF files' {banded.bands} bands or pages, only --bands {chosen} were looked at."
        )
    return replace(
        dataset,
        images=dataset.images if rule == PixelRule() else RuledImages(dataset.images, rule),
        rule=rule,
        reduced=deep or banded is not None,
        notes=(*dataset.notes, *notes),
    )


def _sampled(dataset: Dataset) -> Iterator[Encoded]:
    """Evenly spaced files of each split. JPEG and WebP files and arrays need no rule, and are left out."""
    for part in dataset.origin.parts.values():
        rows = np.arange(len(part.images))
        if isinstance(part.images, FileImages):
            rows = rows[[not path.lower().endswith((".jpg", ".jpeg", ".webp")) for path in part.images.paths]]
        most = _FILES_SAMPLED if isinstance(part.images, FileImages) else _ROWS_SAMPLED
        for _, item in part.images.stored(rows[:: max(1, len(rows) // most)]):
            if not isinstance(item, Encoded):
                break
            yield item


def _ranges(dataset: Dataset, bands: tuple[int, ...], skip_unreadable: bool) -> np.ndarray:
    """Each deep image's least and greatest value. They are stored, so that a rerun decodes nothing."""
    shelf = Shelf("measurements", {"of": "range", "bands": list(bands)})
    stored = shelf.read(set(shelf.hashes()))

    def measure(item: Stored) -> tuple[bytes, np.ndarray] | None:
        with forgiving(skip_unreadable):
            if isinstance(item, Encoded) and item.is_deep():
                item = replace(item, content=item.read(), rule=PixelRule(bands))
                key = hashlib.sha256(item.read()).digest()[:16]
                return key, stored[key] if key in stored else _range_of(item)
        return None

    found: dict[bytes, np.ndarray] = {}
    with track("Finding the range of values", len(dataset)) as advance:
        for chunk in dataset.images.scan(measure, chunk=8):
            found.update(filter(None, (outcome for _, outcome in chunk)))
            advance(len(chunk))
    for key in found.keys() - stored.keys():
        shelf.add(key, found[key])
    shelf.flush()
    return np.array([each.item() for each in found.values()], _RANGE)


def _range_of(item: Encoded) -> np.ndarray:
    deep = item.values()
    if deep is None:
        return np.array(("bytes", 0, 255, False), _RANGE)
    values = deep.values
    if not np.isfinite([values.min(), values.max()]).all():
        raise AuditError(
            f"{item.name} holds NaN or infinite values.\nRepair or remove it, or pass --skip-unreadable."
        )
    widened = values.dtype.kind != "f" and not (values % np.uint16(257)).any()  # 8 bits, written twice
    return np.array((deep.kind, values.min(), values.max(), widened), _RANGE)


def _spans(ranges: np.ndarray) -> dict[str, tuple[float, float]]:
    spans = {}
    for kind in _WORDS:
        own = ranges[ranges["kind"] == kind]
        if not len(own):
            continue
        low, high = float(own["low"].min()), float(own["high"].max())
        if low < 0:
            spans[kind] = low, high
        elif kind == "floats":
            spans[kind] = 0.0, _full_scale_of_floats(high)
        elif own["widened"].all():  # these are 16-bit, however dark
            spans[kind] = 0.0, full_scale(max(high, 2**15))
        else:
            spans[kind] = 0.0, full_scale(high)
    return spans


def _full_scale_of_floats(high: float) -> float:
    """1 or 255 where the values look like either convention, and otherwise their greatest."""
    if high <= 1:
        return 1.0
    return 255.0 if 32 <= high <= 255 else high
