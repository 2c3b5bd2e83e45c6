"""Deep, banded, DICOM and HEIC images give the pixels of the 8-bit images that they were made from."""

import io
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image

from mismatch_audit import audit_leaks, load_dataset
from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.sets import to_array
from tests.samples import FAST, encoded, pictures, put

IMAGES = pictures(12)
IMAGES[0, 0, 0], IMAGES[0, 0, 1] = 255, 0
IMAGES[8:] //= 8  # test is dark, and a scale of its own would hide that
GREY = IMAGES[..., :1]


def saved(root, suffix, encode):
    for number, image in enumerate(IMAGES):
        put(root / ("train" if number < 8 else "test") / f"{number:02}.{suffix}", encode(image))
    return root


def widened(image, bits):
    return np.rint(image * ((2**bits - 1) / 255)).astype(np.uint16)


def tiff(values, **options):
    stream = io.BytesIO()
    tifffile.imwrite(stream, values, **options)
    return stream.getvalue()


def colour_png(values):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    rows = b"".join(b"\0" + row.astype(">u2").tobytes() for row in values)
    chunks = [
        b"IHDR" + struct.pack(">IIBBBBB", 16, 16, 16, 2, 0, 0, 0),
        b"IDAT" + zlib.compress(rows),
        b"IEND",
    ]
    return b"\x89PNG\r\n\x1a\n" + b"".join(map(chunk, chunks))


def dicom(values, photometric="MONOCHROME2", **tags):
    import pydicom

    scan, stream = pydicom.Dataset(), io.BytesIO()
    scan.set_pixel_data(values, photometric, 8 * values.itemsize)
    scan.update({"SOPClassUID": pydicom.uid.SecondaryCaptureImageStorage, **tags})
    scan.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def rescaled(image):
    """Each file has an intercept of its own."""
    intercept = -1024 - int(image[3, 3, 0])
    return dicom(
        (image[..., 0] * 4.0 - 1000 - intercept).astype(np.int16), RescaleSlope=1, RescaleIntercept=intercept
    )


@pytest.mark.parametrize(
    ("suffix", "encode", "expected"),
    [
        *(
            ("png", lambda x, bits=bits: encoded(widened(x[..., 0], bits)), GREY)
            for bits in (8, 10, 12, 14, 16)
        ),
        ("png", lambda x: colour_png(widened(x, 12)), IMAGES),
        ("tif", lambda x: tiff(widened(x, 12)), IMAGES),
        (
            "tif",
            lambda x: tiff(widened(x, 14).transpose(2, 0, 1), photometric="rgb", planarconfig="separate"),
            IMAGES,
        ),
        ("tif", lambda x: tiff(x[..., 0].astype(np.float32) * 3 - 100), GREY),
        ("tif", lambda x: tiff(x[..., 0].astype(np.int16) * 3 - 100), GREY),
        ("dcm", lambda x: dicom(widened(x[..., 0], 12)), GREY),
        ("dcm", lambda x: dicom(widened(255 - x[..., 0], 12), "MONOCHROME1"), GREY),
        ("dcm", lambda x: dicom(x, "RGB"), IMAGES),
        ("dcm", rescaled, GREY),
    ],
)
def test_one_scale_serves_the_whole_dataset(tmp_path, suffix, encode, expected):
    assert np.array_equal(to_array(load_dataset(saved(tmp_path, suffix, encode)).images), expected)


def test_the_scale_is_stated_and_a_rerun_decodes_nothing(tmp_path, monkeypatch):
    saved(tmp_path, "png", lambda x: encoded(widened(x[..., 0], 12)))
    first = audit_leaks(tmp_path).results
    assert "0..4095" in first[0]["notes"][0]
    for name in ("values", "picture"):
        monkeypatch.setattr(Encoded, name, lambda self: pytest.fail("decoded"))
    assert audit_leaks(tmp_path).results == first


def test_a_new_depth_changes_the_stored_pixels_of_every_file(tmp_path):
    saved(tmp_path, "png", lambda x: encoded(widened(x[..., 0], 12)))
    first = audit_leaks(tmp_path, ssim=1).provenance["data"]
    file = put(tmp_path / "test/99.png", encoded(widened(GREY[0, ..., 0], 16) // 16 * 15 + 1))
    assert np.array_equal(
        load_dataset(tmp_path).images[0][..., 0], np.rint(widened(GREY[0, ..., 0], 12) / 257)
    )
    audit_leaks(tmp_path, ssim=1)
    file.unlink()
    assert audit_leaks(tmp_path, ssim=1).provenance["data"] == first


def test_arrays_of_12_bits_share_one_scale():
    dataset = load_dataset((widened(IMAGES[:8], 12), widened(IMAGES[8:], 12)))
    assert np.array_equal(to_array(dataset.images), IMAGES)


def bands(image):
    return widened(np.concatenate([image, 255 - image, image[..., :1]], axis=2), 12)


@pytest.mark.parametrize(
    ("encode", "usual"),
    [
        (lambda x: tiff(bands(x), photometric="minisblack", planarconfig="contig"), "1,2,3"),
        (lambda x: tiff(bands(x).transpose(2, 0, 1), photometric="minisblack"), "1"),
    ],
    ids=["bands", "pages"],
)
def test_the_choice_of_bands_is_stated_and_can_be_changed(audit, tmp_path, encode, usual):
    root = saved(tmp_path / "d", "tif", encode)
    dataset = load_dataset(root)
    assert np.array_equal(to_array(dataset.images), IMAGES if usual == "1,2,3" else GREY)
    assert f"7 bands or pages, only --bands {usual} " in dataset.notes[-1]
    assert np.array_equal(to_array(load_dataset(root, bands="6,5,4").images), 255 - IMAGES[..., ::-1])
    assert np.array_equal(to_array(load_dataset(root, bands=[2]).images), IMAGES[..., 1:2])
    assert audit("leaks", "--dataset", root, "--bands", "8").refused("band 8", "it has 7")
    assert audit("leaks", "--dataset", root, "--bands", "1,2").refused("one number or three")
    assert audit("remix", root, "--format", "npz", "-o", tmp_path / "new").refused("8 bits")


def test_dicom_offers_its_patients_as_groups_and_refuses_several_frames(audit, tmp_path):
    saved(tmp_path, "dcm", lambda x: dicom(x[..., 0].copy(), PatientID=f"p{x.sum() % 2}"))
    assert audit("leaks", "--dataset", tmp_path, "--groups", "PatientID", "--json").json["results"][0][
        "shared_groups"
    ]
    put(tmp_path / "test/film.dcm", dicom(GREY[:2, ..., 0].copy()))
    assert audit("leaks", "--dataset", tmp_path).refused("film.dcm", "2 frames")


def test_heic_is_read_upright(tmp_path):
    import pillow_heif

    pillow_heif.register_heif_opener()
    exif, photo = Image.Exif(), pictures(1, side=64)[0, :32]
    exif[0x0112] = 6
    content = encoded(np.rot90(photo), "HEIF", quality=-1, chroma=444, exif=exif.tobytes())
    picture = Encoded("photo.heic", content).picture()
    assert picture.turned
    assert np.abs(picture.pixels - photo.astype(int)).max() <= 3


def test_each_splits_modes_and_rotations_are_counted(audit, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 3
    saved(tmp_path, "png", encoded)
    put(tmp_path / "test/08.png", encoded(GREY[8, ..., 0]))
    put(tmp_path / "test/09.png", encoded(IMAGES[9], exif=exif))
    expected = {"train": {"RGB": 8}, "test": {"RGB": 3, "grey": 1, "rotated": 1}}
    assert audit_leaks(tmp_path).results[0]["modes"] == expected
    assert "test: 3 RGB, 1 grey, 1 rotated" in audit("fid", tmp_path, *FAST, "--verbose").out
