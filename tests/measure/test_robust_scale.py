"""No outlier sets the scale of deep images, and a DICOM file is scaled by its own depth."""

import io
import shutil

import numpy as np
import pydicom
import pytest

from mismatch_audit import audit_leaks, load_dataset
from mismatch_audit.data.images.sets import to_array
from tests.copies.pictures import textures
from tests.measure.test_scale import tiff
from tests.samples import encoded, put

GREYS = np.stack(textures(12))[..., 0]
GREYS[:, 0, :2] = 0, 255


def read(root, suffix, files):
    for number, content in enumerate(files):
        put(root / f"{number:03}.{suffix}", content)
    dataset = load_dataset(root)
    return to_array(dataset.images)[..., 0].astype(int), dataset.notes


def at_depth(greys, bits):
    return np.rint(greys * ((2**bits - 1) / 255)).astype(np.uint8 if bits == 8 else np.uint16)


def dicom(values, bits, photometric="MONOCHROME2", **tags):
    scan, stream = pydicom.Dataset(), io.BytesIO()
    scan.set_pixel_data(values, photometric, bits)
    scan.update({"SOPClassUID": pydicom.uid.SecondaryCaptureImageStorage, **tags})
    scan.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


SPOILED = {
    "one pixel": np.s_[0, 5, 5],
    "one pixel of every image": np.s_[:, 5, 5],
    "a region of every image": np.s_[:, 20:],
    "one whole image": np.s_[3],
}


@pytest.mark.parametrize("where", SPOILED.values(), ids=SPOILED)
@pytest.mark.parametrize(
    ("values", "outlier"),
    [
        (at_depth(GREYS, 10), 65535),
        (at_depth(GREYS, 14), 65535),
        (GREYS.astype(np.float32) / 255, 3e38),
        (GREYS.astype(np.int16) * 8 - 1000, -9999),
    ],
    ids=["10 bits", "14 bits", "floats", "signed"],
)
def test_outliers_are_clipped_and_change_no_other_pixel(tmp_path, values, outlier, where):
    values, expected = values.copy(), GREYS.copy()
    values[where], expected[where] = outlier, 255 * (outlier > 0)
    found, [note] = read(tmp_path, "tif", map(tiff, values))
    assert np.array_equal(found, expected)
    assert f"in {(values == outlier).any(axis=(1, 2)).sum()} image" in note


def test_one_image_in_a_hundred_cannot_set_the_scale(tmp_path):
    files = [encoded(at_depth(GREYS[k % 12], 16 if k == 100 else 10)) for k in range(101)]
    assert np.array_equal(read(tmp_path, "png", files)[0][:12], GREYS)


def test_values_far_from_zero_keep_their_contrast(tmp_path):
    found, [note] = read(tmp_path, "png", map(encoded, GREYS.astype(np.uint16) + 29_000))
    assert np.array_equal(found, GREYS) and "29000..29255" in note


def test_a_hot_pixel_does_not_darken_an_array():
    values, expected = at_depth(GREYS, 12), GREYS.copy()
    values[0, 5, 5], expected[0, 5, 5] = 65535, 255
    assert np.array_equal(to_array(load_dataset((values[:8], values[8:])).images)[..., 0], expected)


def test_copies_are_found_beside_a_hot_pixel(tmp_path):
    values = GREYS.astype(np.uint16) * 2
    values[0, 0, 0] = 65535
    for number, image in enumerate(values):
        put(tmp_path / ("train" if number < 8 else "test") / f"{number}.png", encoded(image))
    for number in (1, 2, 3):
        shutil.copy(tmp_path / f"train/{number}.png", tmp_path / f"test/copy{number}.png")
    [entry] = audit_leaks(tmp_path).results
    assert [(pair["train_index"], pair["exact"]) for pair in entry["pairs"]] == [(k, True) for k in (1, 2, 3)]
    assert not entry["blank"]


@pytest.mark.parametrize("dimmed", [1, 5], ids=["bright", "dark"])
def test_one_picture_at_every_dicom_depth_gives_the_same_pixels(tmp_path, dimmed):
    grey = GREYS[0] // dimmed
    files = [
        dicom(at_depth(grey, 12), 12),
        dicom(at_depth(255 - grey, 12), 12, "MONOCHROME1"),
        dicom(at_depth(grey, 14), 14, RescaleSlope=1, RescaleIntercept=0),
        dicom(grey, 8, RescaleSlope=1, RescaleIntercept=0),
        dicom(grey, 8, RescaleSlope=2.5, RescaleIntercept=-100),
        dicom(grey.astype(np.uint16), 8),
    ]
    found, notes = read(tmp_path, "dcm", files)
    assert (found == grey).all() and not notes


def test_ct_has_one_scale_in_hounsfield_units_whatever_each_depth(tmp_path):
    units = GREYS[0].astype(np.int16) * 8 - 1000
    files = [
        dicom(units, 16, Modality="CT"),
        dicom((units + 1024).astype(np.uint16), 12, Modality="CT", RescaleSlope=1, RescaleIntercept=-1024),
    ]
    assert (read(tmp_path, "dcm", files)[0] == GREYS[0]).all()
