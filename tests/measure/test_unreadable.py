"""Why an image could not be read."""

from pathlib import Path

import numpy as np
import pytest
from pydicom.data import get_testdata_file
from pydicom.pixels import get_decoder
from pydicom.uid import JPEGLSLossless

from mismatch_audit.data.images.decode import Encoded, encode_png
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.measure.measurements import Measurements, Wanted
from mismatch_audit.runtime.errors import AuditError


def causes(root, files):
    for name, content in files.items():
        (root / name).write_bytes(content)
    measurements = Measurements(FileImages(root, [*files, "gone.png"]))
    measurements.prepare(Wanted(np.arange(len(files) + 1)), skip_unreadable=True)
    assert measurements.why_unreadable.keys() == measurements.unreadable.keys()
    return measurements.why_unreadable


def test_each_unreadable_image_keeps_its_cause(tmp_path):
    png = encode_png(np.random.default_rng(0).integers(0, 256, (32, 32, 3), np.uint8))
    found = causes(tmp_path, {"whole.png": png, "a.png": b"", "b.png": b"", "cut.png": png[:500]})
    assert 0 not in found
    assert found[1] == found[2] == "it is empty or not an image"
    assert "truncated" in found[3] and "No such file" in found[4]


@pytest.mark.skipif(get_decoder(JPEGLSLossless).is_available, reason="a decoder is installed")
@pytest.mark.parametrize("sample", ["MR_small_jpeg_ls_lossless.dcm", "JPGExtended.dcm"])
def test_a_missing_dicom_decoder_is_named_with_its_install_command(tmp_path, sample):
    content = Path(get_testdata_file(sample, download=False)).read_bytes()
    with pytest.raises(AuditError, match=r"scan\.dcm: no decoder .* JPEG.*\nRun: pip install pylibjpeg"):
        Encoded("scan.dcm", content).decode()
    assert "pip install pylibjpeg" in causes(tmp_path, {"scan.dcm": content})[0]
