"""Images that hold more than 8-bit RGB: 16-bit and float files, TIFF with bands or pages, and DICOM.

Their values mean nothing until the whole dataset has given them one scale. That scale is a `PixelRule`.
"""

import io
import logging
import math
from dataclasses import dataclass
from typing import BinaryIO

import numpy as np

MAX_PIXELS = 150_000_000
MAX_VALUES = 4 * MAX_PIXELS  # over all bands
HEAD_BYTES = 132
_TIFF_MAGIC = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_RGB, _GREY = 2, (0, 1)  # TIFF's photometric interpretations
RESCALED = "rescaled DICOM"  # the kind of values that have a unit, such as Hounsfield's

logging.getLogger("tifffile").addHandler(logging.NullHandler())  # a damaged file gets one message: ours


Span = tuple[float, float]  # the values that become 0 and 255
Spans = tuple[tuple[str, float, float], ...]  # for each kind of values


@dataclass(frozen=True)
class PixelRule:
    bands: tuple[int, ...] = ()  # of a TIFF, counted from 1
    spans: Spans = ()  # outlying values lie beyond these, and are clipped
    first_spans: Spans = ()  # these hold every value, and give `as_first_read`


@dataclass(frozen=True)
class Deep:
    values: np.ndarray  # (H, W, 1 or 3)
    mode: str  # for the user
    kind: str  # "bytes", "integers", "floats", RESCALED or a `dicom_kind`; each has one scale in a dataset
    inverted: bool = False
    alpha: np.ndarray | None = None  # (H, W, 1) uint8
    first: "Deep | None" = None  # what gives `as_first_read`, if these values do not

    def span(self, spans: Spans) -> Span:
        return next(((low, high) for kind, low, high in spans if kind == self.kind), usual_span(self.kind))

    def scaled(self, span: Span) -> np.ndarray:
        """uint8, with the alpha channel if there is one."""
        values = self.values
        if self.kind != "bytes":
            low, high = span
            above_low = values.astype(np.float32).clip(low, high) - np.float32(low)
            values = np.rint(above_low * np.float32(255 / (high - low or 1))).astype(np.uint8)
        if self.inverted:
            values = 255 - values
        if self.alpha is None:
            return values
        return np.concatenate([np.broadcast_to(values, (*values.shape[:2], 3)), self.alpha], axis=2)


def dicom_kind(bits: int) -> str:
    return f"{bits}-bit DICOM"


def declared_bits(kind: str) -> int | None:
    bits = kind.removesuffix("-bit DICOM")
    return int(bits) if bits != kind else None


def usual_span(kind: str) -> Span:
    if kind == "floats":
        return 0.0, 1.0
    return 0.0, 2.0 ** (8 if kind == "bytes" else declared_bits(kind) or 16) - 1


def kind_of(values: np.ndarray) -> str:
    if values.dtype == np.uint8:
        return "bytes"
    return "floats" if values.dtype.kind == "f" else "integers"


def is_dicom(head: bytes) -> bool:
    return head[128:132] == b"DICM"


def is_tiff(head: bytes) -> bool:
    return head.startswith(_TIFF_MAGIC) and not is_dicom(head)


def is_deep_png(head: bytes) -> bool:
    return head.startswith(b"\x89PNG") and head[24:25] == b"\x10"  # 16 bits a channel


def check_pixels(height: int, width: int) -> None:
    if height * width > MAX_PIXELS:
        raise ValueError(f"{width} x {height} is over the limit of {MAX_PIXELS:,} pixels")


def read_deep(content: bytes, bands: tuple[int, ...]) -> Deep | None:
    """A TIFF or a PNG. None for a file that Pillow reads whole."""
    if is_tiff(content):
        return _tiff(content, bands)
    if is_deep_png(content) and content[25:26] != b"\0":  # not plain grey
        return _colour_png(content)
    return None


@dataclass(frozen=True)
class TiffHeader:
    dtype: np.dtype
    samples: int  # in a pixel of one page
    bands: int  # over all pages
    photometric: int

    @property
    def has_bands(self) -> bool:
        """Whether there is more than one picture in it, so that some must be chosen."""
        return self.bands > self.samples or (self.photometric in _GREY and self.samples > 2)

    @property
    def usual_bands(self) -> tuple[int, ...]:
        return (1, 2, 3) if self.samples >= 3 else (1,)


def tiff_header(stream: BinaryIO) -> TiffHeader:
    import tifffile

    with tifffile.TiffFile(stream) as file:
        series, page = file.series[0], file.series[0].keyframe
        check_pixels(page.imagelength, page.imagewidth)
        bands = math.prod(series.shape) // (page.imagelength * page.imagewidth)
        return TiffHeader(np.dtype(page.dtype), page.samplesperpixel, bands, int(page.photometric))


def _tiff(content: bytes, bands: tuple[int, ...]) -> Deep | None:
    import tifffile

    header = tiff_header(io.BytesIO(content))
    plain_grey = header.samples == 1 and header.dtype.name in ("bool", "uint8", "uint16", "float32")
    plain_colour = header.dtype == np.uint8 and header.photometric not in _GREY and header.samples <= 4
    if not bands and (plain_grey or plain_colour):
        return None
    chosen = bands or header.usual_bands
    if max(chosen) > header.bands:
        raise ValueError(f"--bands asks for band {max(chosen)}, and it has {header.bands}")
    with tifffile.TiffFile(io.BytesIO(content)) as file:
        series = file.series[0]
        if math.prod(series.shape) > MAX_VALUES:
            raise ValueError(f"it is over the limit of {MAX_VALUES:,} values")
        planes = np.moveaxis(series.asarray(), [series.axes.index("Y"), series.axes.index("X")], [0, 1])
    values = planes.reshape(*planes.shape[:2], -1)[..., [band - 1 for band in chosen]]
    colour = header.photometric == _RGB and header.bands == 3
    mode = f"{header.dtype.name} RGB" if colour else f"{header.bands} × {header.dtype.name}"
    return Deep(values, mode, kind_of(values))


def _colour_png(content: bytes) -> Deep:
    """Pillow keeps only the upper byte of these, which leaves 16 levels of a 12-bit image."""
    from imagecodecs import png_decode

    check_pixels(int.from_bytes(content[20:24]), int.from_bytes(content[16:20]))
    values = png_decode(content)
    if values.shape[2] == 3:
        return Deep(values, "uint16 RGB", "integers")
    return Deep(values[..., :-1], "uint16 RGBA", "integers", alpha=(values[..., -1:] >> 8).astype(np.uint8))


def patient_of(stream: BinaryIO) -> str:
    """A DICOM file's PatientID, or nothing."""
    import pydicom

    return str(pydicom.dcmread(stream, specific_tags=["PatientID"]).get("PatientID") or "")


def full_scale(peak: float) -> float:
    """The largest value of the fewest bits that hold this one, among the depths that sensors have."""
    return next((2.0**bits - 1 for bits in (8, 10, 12, 14, 16) if peak < 2**bits), peak)
