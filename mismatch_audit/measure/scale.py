"""One scale for a dataset's deep images, from the values that all of them hold.

A scale for each image would hide a shift in brightness. A fixed one of 16 bits would leave 12-bit images nearly black.
"""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

import numpy as np

from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.deep import Deep, PixelRule, Spans, TiffHeader, usual_span
from mismatch_audit.data.images.sets import FileImages, RuledImages, ScaledImages, Stored, array_values
from mismatch_audit.data.table.dataset import Dataset
from mismatch_audit.measure.spans import RANGE, range_of, robust_spans, whole_spans
from mismatch_audit.measure.store import Shelf
from mismatch_audit.runtime.errors import AuditError, forgiving
from mismatch_audit.runtime.progress import track
from mismatch_audit.runtime.words import counted

_FILES_SAMPLED, _ROWS_SAMPLED = 2000, 200  # of each split


def with_one_scale(dataset: Dataset, bands: tuple[int, ...], skip_unreadable: bool) -> Dataset:
    """The dataset with its `PixelRule`, and notes that state it. Most datasets need none."""
    if dataset.rule is not None:
        return dataset
    deep_files, tiffs = False, list[TiffHeader]()
    for item in _sampled(dataset):
        with suppress(AuditError):  # it is named when it is needed
            deep_files = deep_files or item.is_deep()
            if header := item.tiff_header():
                tiffs.append(header)
    if bands and not tiffs:
        raise AuditError(f"--bands chooses among the bands of TIFF files, and {dataset.name} has none.")
    rule, notes, array_scales = PixelRule(bands), [], _scales_of_deep_arrays(dataset)
    if deep_files or array_scales:
        ranges, first_ranges = _ranges(dataset, bands, skip_unreadable).T
        rule = PixelRule(bands, robust_spans(ranges), whole_spans(first_ranges))
        notes += _scale_notes(rule.spans, ranges)
        if not deep_files and all(low == 0 and array_scales == {255 / high} for _, low, high in rule.spans):
            rule = PixelRule(bands)  # the arrays have that scale already
    if banded := next((header for header in tiffs if header.has_bands or bands), None):
        chosen = ",".join(map(str, bands or banded.usual_bands))
        notes.append(
            f"Of the TIFF files' {banded.bands} bands or pages, only --bands {chosen} were looked at."
        )
    return replace(
        dataset,
        images=dataset.images if rule == PixelRule() else RuledImages(dataset.images, rule),
        rule=rule,
        reduced=deep_files or banded is not None,
        notes=(*dataset.notes, *notes),
    )


def _scale_notes(spans: Spans, ranges: np.ndarray) -> list[str]:
    """Nothing where each kind has the scale that its type declares."""
    stated, clipped = [], 0
    for kind, low, high in spans:
        own = ranges[ranges["kind"] == kind]
        outlying = int(((own["low"] < low) | (own["high"] > high)).sum())
        if outlying or (low, high) != usual_span(kind):
            stated.append(f"{low:g}..{high:g}" + (f" ({kind})" if len(spans) > 1 else ""))
            clipped += outlying
    if not stated:
        return []
    note = f"Pixel values of {' and '.join(stated)} became 0..255, in every split alike."
    return [f"{note} Outlying values in {counted(clipped, 'image')} were clipped." if clipped else note]


def _scales_of_deep_arrays(dataset: Dataset) -> set[float]:
    stored = (part.images for part in dataset.origin.parts.values())
    return {each.scale for each in stored if isinstance(each, ScaledImages) and each.dtype == np.uint16}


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
    """The `_both_ranges` of each deep image. Those of files are stored, so that a rerun decodes nothing."""
    shelf = Shelf("measurements", {"of": list(RANGE.names or ()), "bands": list(bands)})
    stored = shelf.read(set(shelf.hashes()))

    def measure(item: Stored) -> tuple[bytes | None, np.ndarray] | None:
        if not isinstance(item, Encoded):
            values = array_values(item)
            return (None, _both_ranges(values)) if values else None
        with forgiving(skip_unreadable):
            if item.is_deep():
                item = replace(item, content=item.read(), rule=PixelRule(bands))
                key = hashlib.sha256(item.read()).digest()[:16]
                return key, stored[key] if key in stored else _ranges_of_file(item)
        return None

    found = []
    with track("Finding the range of values", len(dataset)) as advance:
        for chunk in dataset.images.scan(measure, chunk=8):
            for key, ranges in filter(None, (outcome for _, outcome in chunk)):
                found.append(ranges.tolist())
                if key is not None and key not in stored:
                    shelf.add(key, ranges)
            advance(len(chunk))
    shelf.flush()
    return np.array(found, RANGE).reshape(-1, 2)


def _ranges_of_file(item: Encoded) -> np.ndarray:
    deep = item.values() or Deep(np.zeros((1, 1, 1), np.uint8), "", "bytes")
    if not np.isfinite([deep.values.min(), deep.values.max()]).all():
        raise AuditError(
            f"{item.name} holds NaN or infinite values.\nRepair or remove it, or pass --skip-unreadable."
        )
    return _both_ranges(deep)


def _both_ranges(deep: Deep) -> np.ndarray:
    """The range of its values, and of those that give `as_first_read`."""
    own = range_of(deep)
    return np.stack([own, range_of(deep.first) if deep.first else own])
