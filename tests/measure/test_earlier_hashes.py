"""What release 0.2.0 stored about images that are now read otherwise. Each pinned value is one that it wrote."""

import hashlib
import json

import numpy as np
import pytest

from mismatch_audit import audit_leaks, load_dataset, remix
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.store import Shelf
from tests.measure.test_robust_scale import dicom
from tests.samples import encoded, put

# The manifest's hash of all pixels, and the ids of the one pair of copies. Arrays gave the same as files.
PINNED = {
    "12 bits": (
        "5cf65f2c0e6e9df5cc2d8ff0888176ec0fd71a9663bd3d7c8fbeabe38c1b8068",
        "h3b49412dcb43bbe620475352f15a51c5",
        "hb1b76dcb9c13bda07a6c841e1f3ba42f",
    ),
    "DICOM": (
        "e06b97156f81f22d2f4dd9a63e6b89182f99390dcfeac73351e83ca31da20746",
        "h8db55323dffb8d3662748369993d6970",
        "hdec1e6088fc14f6c0bfb815085d63f56",
    ),
    "cut out": (
        "0607d8e400ee187ce283e2160afe99845e79156a92e6f03a64a04b278e9513c3",
        "h02ac1a432d9b52f61eab03d5cf6d582e",
        "h686c19e485a933102d809fae5d46dc8e",
    ),
    "hot pixel": (
        "9045ed2779fa8003d4e1c10c3500b6763890cc7a39b41ac69a7aeeddf69cc4e6",
        "h0c2251aa089454c30ea7001ba6986bb8",
        "h03f791981c57a197d99499a92f601a97",
    ),
    "white": (
        "d93e742117100a53faf61ee8ef1e021cf03edc5cbdb3da0a8e680d322ba9578e",
        "hcfcf57951f3d4efacc51f8798de4e033",
        "h8face0e2c64dd8e9b1a14abd4b19031f",
    ),
}


def grey(seed):
    """Made of integers alone, so that every platform gives the same pixels."""
    noise = np.frombuffer(hashlib.shake_128(bytes([seed])).digest(50 * 50), np.uint8).reshape(50, 50)
    return np.lib.stride_tricks.sliding_window_view(noise.astype(int), (3, 3)).sum(axis=(2, 3)) // 9


def with_hot_pixel(values, number):
    values = (values * 16).astype(np.uint16)
    values[0, 0] = 65535 if number == 2 else 0
    return values


def white_but_for_a_patch(values, _):
    rgba = np.full((48, 48, 4), 255, np.uint8)
    rgba[..., 3] = 255 * (values > 128)
    rgba[14:34, 14:34] = np.dstack([values, values, values, np.full_like(values, 255)])[14:34, 14:34]
    return rgba


def opaque_in_the_middle(values, _):
    return np.dstack([values, values, values, np.pad(np.full((40, 40), 255), 4)]).astype(np.uint8)


FILES = {
    "12 bits": lambda values, _: encoded((values * 16).astype(np.uint16)),
    "hot pixel": lambda values, number: encoded(with_hot_pixel(values, number)),
    "cut out": lambda values, number: encoded(opaque_in_the_middle(values, number)),
    "white": lambda values, number: encoded(white_but_for_a_patch(values, number)),
    "DICOM": lambda values, number: dicom(
        values.astype(np.uint16) << (4, 6)[number % 2], (12, 14)[number % 2]
    ),
}
ARRAYS = {"hot pixel in an array": with_hot_pixel, "white in an array": white_but_for_a_patch}


def write(root, kind):
    """The first test image is the first train image, mirrored."""
    greys = [grey(seed) for seed in range(6)]
    greys[4] = greys[0][:, ::-1]
    if kind in ARRAYS:
        images = np.stack([ARRAYS[kind](values, number) for number, values in enumerate(greys)])
        root.mkdir()
        np.savez(root / "data.npz", x_train=images[:4], x_test=images[4:])
        return root / "data.npz"
    for number, values in enumerate(greys):
        name = f"{'train' if number < 4 else 'test'}/{number}.{'dcm' if kind == 'DICOM' else 'png'}"
        put(root / name, FILES[kind](values, number))
    return root


def pinned(kind):
    return PINNED[kind.removesuffix(" in an array")]


every_kind = pytest.mark.parametrize("kind", [*FILES, *ARRAYS])


@every_kind
def test_a_manifest_has_the_hash_of_pixels_that_it_had(tmp_path, kind):
    remix(write(tmp_path / "data", kind), output=tmp_path / "remix")
    manifest = json.loads((tmp_path / "remix/manifest.json").read_text())
    assert manifest["source"]["sha256"]["pixels"] == pinned(kind)[0]


@every_kind
def test_an_earlier_list_of_false_pairs_still_dismisses_them(tmp_path, kind):
    dataset = load_dataset(write(tmp_path / "data", kind))
    marked = put(
        tmp_path / "not-copies.csv", "format,id,other_id\n1,{},{}\n".format(*pinned(kind)[1:]).encode()
    )
    assert len(audit_leaks(dataset).results[0]["pairs"]) == 1
    assert not audit_leaks(dataset, not_copies=marked).results[0]["pairs"]


def test_cached_facts_serve_ordinary_images_alone(tmp_path):
    shape = (255 * (grey(0) > 128)).astype(np.uint8)
    files = {
        "RGB": encoded(np.dstack([shape] * 3), "BMP"),
        "RGBA": encoded(white_but_for_a_patch(grey(0), 0)),
        "grey": encoded(shape, transparency=0),
        "DICOM MONOCHROME2": dicom(shape, 8),
    }
    fields = [("hash", "V16"), ("height", "<u4"), ("width", "<u4"), ("mode", "U20"), ("turned", "?")]
    shelf = Shelf("measurements", {"of": [name for name, _ in fields]})
    for mode, content in files.items():
        put(tmp_path / mode, content)
        shelf.add(hashlib.sha256(content).digest()[:16], np.array((b"0" * 16, 48, 48, mode, False), fields))
    shelf.flush()
    measurements = Measurements(FileImages(tmp_path, list(files)))
    assert [key == b"0" * 16 for key in measurements.hashes(np.arange(4))] == [True, False, False, False]
