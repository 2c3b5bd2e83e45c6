"""One rule for each kind of stored image, all ending in uint8 RGB of shape (H, W, 3)."""

import io
import warnings
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image, ImageOps

from mismatch_audit.data.images import deep
from mismatch_audit.data.images.converted import as_first_read, converted, flattened
from mismatch_audit.data.images.deep import Deep, PixelRule, TiffHeader
from mismatch_audit.data.images.dicom import MissingDecoderError, read_dicom
from mismatch_audit.runtime.errors import AuditError, import_extra, reading

# Naming the formats keeps Pillow from handing a disguised EPS file to Ghostscript.
FORMATS = {
    ".png": "PNG",
    ".jpg": "JPEG",
    ".jpeg": "JPEG",
    ".jpe": "JPEG",
    ".jfif": "JPEG",
    ".webp": "WEBP",
    ".bmp": "BMP",
    ".tif": "TIFF",
    ".tiff": "TIFF",
    ".gif": "GIF",
    ".ppm": "PPM",
    ".pgm": "PPM",
    ".pbm": "PPM",
    ".avif": "AVIF",
    ".heic": "HEIF",
    ".heif": "HEIF",
    ".dcm": "DICOM",
    ".dicom": "DICOM",
}
_PILLOW_FORMATS = [name for name in dict.fromkeys(FORMATS.values()) if name not in ("HEIF", "DICOM")]
_HEIF_BRANDS = (b"heic", b"heix", b"heim", b"heis", b"hevc", b"mif1", b"msf1")
_MODES = {"1": "1-bit", "L": "grey", "LA": "grey with alpha", "P": "palette"}
_ORIENTATION, _EXIF_TAGS, _TAKEN_AT = 0x0112, 0x8769, 0x9003  # EXIF's tags
# Silently passing over these would audit a part of the dataset and call it the whole.
_UNSUPPORTED_SUFFIXES = (".jp2", ".jxl")
_IMAGE_SUFFIXES = (*FORMATS, *_UNSUPPORTED_SUFFIXES)
_USUAL_RULE = PixelRule()
_STRIP_PIXELS = 2**17
_REMEDY = "Repair or remove it, or pass --skip-unreadable"

# deep.MAX_PIXELS is checked instead, and Pillow's own refusal begins above it.
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)


def is_image_name(name: str) -> bool:
    return name.lower().endswith(_IMAGE_SUFFIXES)


def cause_of(error: AuditError, name: str) -> str:
    """Why the image of this name could not be decoded, on one line, without the name or the usual remedy."""
    cause = str(error).removeprefix(f"Cannot read {name}: ").removesuffix(f".\n{_REMEDY}.")
    return cause.replace("\n", " ")


@dataclass(frozen=True)
class Picture:
    pixels: np.ndarray  # perhaps `Converted`
    mode: str  # how it was stored
    turned: bool = False  # whether its EXIF tag had it turned upright


@dataclass(frozen=True)
class Encoded:
    """An image file, on disk or as bytes from a table, that has not been decoded yet."""

    name: str
    content: Path | bytes
    rule: PixelRule = _USUAL_RULE

    def read(self) -> bytes:
        with reading(self.name, _REMEDY):
            return self.content.read_bytes() if isinstance(self.content, Path) else self.content

    def format(self) -> str:
        with reading(self.name, _REMEDY), self.stream() as stream:
            head = stream.read(deep.HEAD_BYTES)
            if deep.is_dicom(head):
                return "DICOM"
            if deep.is_tiff(head):
                return "TIFF"
            with _open(stream) as image:
                return "JPEG" if image.format == "MPO" else str(image.format)

    def tiff_header(self) -> TiffHeader | None:
        with reading(self.name, _REMEDY), self.stream() as stream:
            if not deep.is_tiff(stream.read(deep.HEAD_BYTES)):
                return None
            stream.seek(0)
            return deep.tiff_header(stream)

    def taken_at(self) -> str:
        """EXIF's time of the shot, as 2024:05:31 14:30:00, or nothing. It decodes no pixels."""
        with reading(self.name, _REMEDY), self.stream() as stream, _open(stream) as image:
            if image.format == "PNG" and "exif" not in image.info:  # Pillow would decode it to look further
                return ""
            return str(image.getexif().get_ifd(_EXIF_TAGS).get(_TAKEN_AT, "")).strip("\0 ")

    def is_deep(self) -> bool:
        """Whether its values may have over 8 bits, by its header alone."""
        with reading(self.name, _REMEDY), self.stream() as stream:
            head = stream.read(deep.HEAD_BYTES)
            if head.startswith((b"P2", b"P5")):  # PGM
                return _open(stream).mode == "I"
        if deep.is_tiff(head) and (header := self.tiff_header()):
            return header.dtype.itemsize > 1 or header.dtype.kind == "i"
        return deep.is_dicom(head) or deep.is_deep_png(head)

    def values(self) -> Deep | None:
        """Its values before any scale, or None if they are plain 8-bit ones."""
        with reading(self.name, _REMEDY):
            content = self.read()
            return self._deep(content) or _deep_grey(_upright(content)[0])

    def picture(self) -> Picture:
        with reading(self.name, _REMEDY):
            content = self.read()
            if values := self._deep(content):
                return Picture(deep_to_rgb(values, self.rule), values.mode)
            image, turned = _upright(content)
            if values := _deep_grey(image):
                return Picture(deep_to_rgb(values, self.rule), values.mode, turned)
            return Picture(to_rgb(from_pillow(image)), _MODES.get(image.mode, image.mode), turned)

    def _deep(self, content: bytes) -> Deep | None:
        try:
            return read_dicom(content) if deep.is_dicom(content) else deep.read_deep(content, self.rule.bands)
        except MissingDecoderError as error:
            raise AuditError(f"Cannot read {self.name}: {error}") from None

    def decode(self) -> np.ndarray:
        return np.asarray(self.picture().pixels)

    def stream(self) -> BinaryIO:
        return self.content.open("rb") if isinstance(self.content, Path) else io.BytesIO(self.content)


def _open(stream: BinaryIO) -> Image.Image:
    stream.seek(0)
    head = stream.read(32)
    heif = head[8:12] in _HEIF_BRANDS and b"avif" not in head
    if heif:
        _register_heif()
    try:
        return Image.open(stream, formats=["HEIF"] if heif else _PILLOW_FORMATS)
    except Image.UnidentifiedImageError:
        raise ValueError("it is empty or not an image") from None


@cache
def _register_heif() -> None:
    import_extra("pillow_heif", "heic").register_heif_opener()


def _upright(content: bytes) -> tuple[Image.Image, bool]:
    """The image, and whether it had to be turned."""
    image = _open(io.BytesIO(content))
    deep.check_pixels(image.height, image.width)
    # HEIF's decoder has turned the image already, and keeps the tag apart.
    orientation = image.info.get("original_orientation") or image.getexif().get(_ORIENTATION)
    ImageOps.exif_transpose(image, in_place=True)
    return image, orientation in range(2, 9)


def _deep_grey(image: Image.Image) -> Deep | None:
    """Pillow's own conversion would clip these to white."""
    if not (image.mode.startswith("I") or image.mode == "F"):
        return None
    values = np.asarray(image)[..., None]
    return Deep(values, "float grey" if image.mode == "F" else "16-bit grey", deep.kind_of(values))


def deep_to_rgb(values: Deep, rule: PixelRule) -> np.ndarray:
    first = values.first or values
    span, first_span = values.span(rule.spans), first.span(rule.first_spans)
    if not (first.values.min() >= first_span[0] and first.values.max() <= first_span[1]):
        raise ValueError(f"it holds NaN, or values outside {first_span[0]:g}..{first_span[1]:g}")
    pixels = converted(to_rgb(values.scaled(span)))
    if first is not values or first_span != span:
        pixels.first = as_first_read(to_rgb(first.scaled(first_span)))
    return pixels


def from_pillow(image: Image.Image) -> np.ndarray:
    """uint8 RGB or RGBA."""
    if values := _deep_grey(image):
        return np.asarray(deep_to_rgb(values, _USUAL_RULE))
    if image.has_transparency_data:
        return np.asarray(image.convert("RGBA"))
    return _rgb_pixels(image if image.mode == "RGB" else image.convert("RGB"))


def _rgb_pixels(image: Image.Image) -> np.ndarray:
    """np.asarray copies a large image twice. Strips stay in the processor's cache, and take half as long."""
    rows = max(1, _STRIP_PIXELS // image.width)
    if image.height <= 8 * rows:
        return np.asarray(image)
    pixels = np.empty((image.height, image.width, 3), np.uint8)
    for top in range(0, image.height, rows):
        pixels[top : top + rows] = np.asarray(
            image.crop((0, top, image.width, min(top + rows, image.height)))
        )
    return pixels


def to_rgb(values: np.ndarray, scale: float = 1.0) -> np.ndarray:
    """From (H, W, C) values with 1, 3 or 4 channels, which `scale` takes to 0..255."""
    if values.dtype != np.uint8:
        rounded = np.rint(values.astype(np.float32) * np.float32(scale)).clip(0, 255).astype(np.uint8)
        pixels = to_rgb(rounded)
        if values.dtype == np.uint16 and values.shape[2] != 4:
            pixels = converted(pixels)
            pixels.deep = values
        return pixels
    if values.shape[2] == 4:
        return flattened(values)
    return np.repeat(values, 3, axis=2) if values.shape[2] == 1 else np.ascontiguousarray(values)


def value_scale(values: np.ndarray, name: str) -> float:
    """The factor that takes these pixel values to 0..255. A range that could mean two things is refused."""
    if values.dtype == np.uint8 or values.size == 0:
        return 1.0
    if values.dtype.kind not in "biuf":
        raise AuditError(f"{name} holds {values.dtype} values, not pixels. Save the images as uint8.")
    low, high = float(values.min()), float(values.max())
    if not np.isfinite([low, high]).all():
        raise AuditError(f"{name} holds NaN or infinite pixels. Repair or remove those images.")
    if low >= -1e-3:
        if values.dtype.kind in "bf" and high <= 1 + 1e-3:
            return 255.0
        if values.dtype == np.uint16:
            if high > 255:  # a lower peak could be 8-bit values or dark 16-bit ones
                return 255 / deep.full_scale(high)
        elif high <= 255.001 and (values.dtype.kind != "f" or high >= 32):
            return 1.0
    raise AuditError(
        f"The range of {name} is ambiguous: its {values.dtype} values run from {low:g} to {high:g}.\n"
        "Undo any normalisation, and give uint8, or floats in 0..1 or 0..255."
    )


def channels_last(images: np.ndarray, name: str) -> np.ndarray:
    """An NHWC view of NHWC, NCHW or NHW images. A layout that could be two of them is refused."""
    shape = images.shape
    if images.ndim == 3 and shape[2] not in (1, 3) and all(shape[1:]):
        return images[..., None]
    if images.ndim == 4 and all(shape[1:]):
        for channels in ((1, 3), (4,)):
            first, last = shape[1] in channels, shape[3] in channels
            if first != last:
                return images.transpose(0, 2, 3, 1) if first else images
            if first:
                break
    raise AuditError(
        f"The layout of {name} is ambiguous or unknown: its shape is {shape}.\n"
        "Give (N, H, W, C), (N, C, H, W) or (N, H, W), with 1, 3 or 4 channels."
    )


def encode_png(image: np.ndarray) -> bytes:
    """Lossless, and in one channel if the image is grey."""
    buffer = io.BytesIO()
    Image.fromarray(image[..., 0] if is_grey(image) else image).save(buffer, "PNG")
    return buffer.getvalue()


def is_grey(images: np.ndarray) -> bool:
    return all(np.array_equal(images[..., 0], images[..., c]) for c in range(1, images.shape[-1]))


def resize(image: np.ndarray, height: int, width: int) -> np.ndarray:
    """The whole image, antialiased bicubic, without keeping its aspect."""
    if image.shape[:2] == (height, width):
        return image
    return np.asarray(Image.fromarray(image).resize((width, height), Image.Resampling.BICUBIC))
