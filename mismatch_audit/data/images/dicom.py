"""DICOM files of one frame."""

import io
from dataclasses import replace
from typing import Any

import numpy as np

from mismatch_audit.data.images.deep import RESCALED, Deep, check_pixels, dicom_kind

_CALIBRATED = ("CT", "PT")  # modalities whose values have a unit, even where a file states no rescale


class MissingDecoderError(Exception):
    """The file is whole, and needs a package that is not installed."""


def read_dicom(content: bytes) -> Deep:
    """Values in a physical unit are one kind, whatever their depth. Any others are of the kind of their depth."""
    import pydicom
    from pydicom.pixels import apply_color_lut, apply_modality_lut

    scan = pydicom.dcmread(io.BytesIO(content))
    if (frames := int(scan.get("NumberOfFrames") or 1)) > 1:
        raise ValueError(f"it has {frames} frames, and only DICOM files of one frame are read")
    check_pixels(scan.Rows, scan.Columns)
    _check_decoder(scan)
    photometric = str(scan.PhotometricInterpretation)
    stored: Any = scan.pixel_array  # in RGB, if it was stored as YBR
    values, bits = stored, scan.get("BitsStored")
    if photometric == "PALETTE COLOR":
        values = apply_color_lut(stored, scan)
        stored = values = (values >> 8).astype(np.uint8) if values.dtype == np.uint16 else values
        bits = 8
    elif stored.ndim == 2:
        stored, values = stored[..., None], apply_modality_lut(stored, scan)[..., None]
    kind = "bytes" if values.dtype == np.uint8 else RESCALED
    rescaled = Deep(values, f"DICOM {photometric}", kind, inverted=photometric == "MONOCHROME1")
    if stored.dtype.kind != "u" or "ModalityLUTSequence" in scan or (bits > 8 and _has_unit(scan)):
        return rescaled
    own_kind = "bytes" if bits == 8 and stored.dtype == np.uint8 else dicom_kind(bits)
    return replace(rescaled, values=stored, kind=own_kind, first=rescaled)


def _has_unit(scan: Any) -> bool:
    rescale = scan.get("RescaleSlope") or 1, scan.get("RescaleIntercept") or 0
    return rescale != (1, 0) or scan.get("Modality") in _CALIBRATED


def _check_decoder(scan: Any) -> None:
    from pydicom.pixels import get_decoder
    from pydicom.uid import JPEGExtended12Bit

    syntax = scan.file_meta.TransferSyntaxUID
    plugins = set(get_decoder(syntax).available_plugins)
    if syntax == JPEGExtended12Bit and scan.BitsStored > 8:
        plugins.discard("pillow")  # it takes this compression at 8 bits only
    if syntax.is_compressed and not plugins:
        raise MissingDecoderError(
            f"no decoder is installed for {syntax.name.partition(',')[0]}.\n"
            "Run: pip install pylibjpeg pylibjpeg-libjpeg pylibjpeg-openjpeg"
        )
