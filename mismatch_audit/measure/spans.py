"""Which values of a dataset's deep images become 0 and 255, from a few figures about each image."""

import numpy as np

from mismatch_audit.data.images.deep import Deep, Span, Spans, declared_bits, full_scale, usual_span

RANGE = np.dtype(
    [
        ("kind", "U16"),
        *((name, "<f8") for name in ("low", "high", "bulk_low", "bulk_high")),
        ("widened", "?"),  # 8 bits, written twice
    ]
)
_VALUES_SAMPLED = 250_000  # of an image, for its bulk
_SPARED_VALUES, _SPARED_IMAGES = 0.001, 0.01  # the shares at each end that lie outside the bulk
_LEAST_USED = 1 / 16  # of a scale. Values that use less would be left with under 16 grey levels


def range_of(deep: Deep) -> np.ndarray:
    """Its bulk leaves out the two extreme values, however common: they may mark saturation or missing data."""
    values = deep.values.ravel()
    low, high = values.min(), values.max()
    sample = values[:: len(values) // _VALUES_SAMPLED + 1]
    inner = np.sort(sample[(sample > low) & (sample < high)])
    spared = int(_SPARED_VALUES * len(inner))
    bulk = (inner[spared], inner[-1 - spared]) if len(inner) else (np.nan, np.nan)
    widened = values.dtype.kind != "f" and not (values % np.uint16(257)).any()
    return np.array((deep.kind, low, high, *bulk, widened), RANGE)


def whole_spans(ranges: np.ndarray) -> Spans:
    """Spans that hold every value."""
    return tuple((kind, *_rounded_up(kind, _extremes(own), own)) for kind, own in _by_kind(ranges).items())


def robust_spans(ranges: np.ndarray) -> Spans:
    """Spans that no outlying pixel or image can set. Without outliers, they are mostly the `whole_spans`."""
    several_depths = len(np.unique(ranges["kind"])) > 1
    spans = []
    for kind, own in _by_kind(ranges).items():
        low, high = used = _without_outliers(own)
        bits = declared_bits(kind) or 16
        # Files that declare 16 bits often use fewer, so that declaration says nothing.
        declared = bits <= 8 or (bits < 16 and several_depths)
        span = usual_span(kind) if declared else _rounded_up(kind, used, own)
        holds_bytes = own["widened"].all() or (kind != "floats" and span[1] <= 255)
        if 0 < high - low < _LEAST_USED * (span[1] - span[0]) and not holds_bytes:
            span = used
        spans.append((kind, *span))
    return tuple(spans)


def _by_kind(ranges: np.ndarray) -> dict[str, np.ndarray]:
    kinds = np.unique(ranges["kind"]).tolist()
    return {kind: ranges[ranges["kind"] == kind] for kind in kinds if kind != "bytes"}


def _extremes(ranges: np.ndarray) -> Span:
    return float(ranges["low"].min()), float(ranges["high"].max())


def _without_outliers(ranges: np.ndarray) -> Span:
    """The extremes among the values that lie within one width of the dataset's bulk."""
    varied = ranges[~np.isnan(ranges["bulk_low"])]
    if not len(varied):
        return _extremes(ranges)
    spared = int(_SPARED_IMAGES * len(varied))
    low, high = np.sort(varied["bulk_low"])[spared], np.sort(varied["bulk_high"])[-1 - spared]
    if low == high:
        return _extremes(ranges)
    seen = np.concatenate([ranges["low"], ranges["high"], varied["bulk_low"], varied["bulk_high"]])
    near = seen[(seen >= low - (high - low)) & (seen <= high + (high - low))]
    return float(near.min()), float(near.max())


def _rounded_up(kind: str, used: Span, ranges: np.ndarray) -> Span:
    """The conventional range that holds the `used` one. Negative values have no convention."""
    low, high = used
    if low < 0:
        return used
    if kind == "floats":
        return 0.0, 1.0 if high <= 1 else 255.0 if 32 <= high <= 255 else high
    if ranges["widened"].all():  # these are 16-bit, however dark
        high = max(high, 2**15)
    return 0.0, full_scale(high)
