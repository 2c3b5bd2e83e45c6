"""Telling originals from augmentations."""

import numpy as np
import pytest
from PIL import Image

from mismatch_audit.copies.augmentations import find_augmentations
from mismatch_audit.copies.stems import named_augmentations
from mismatch_audit.copies.traces import wedge_share
from mismatch_audit.core.opening import open_dataset
from mismatch_audit.data.options import SplitOptions
from tests.copies.pictures import textures
from tests.copies.related import mosaic, save_augmented, turned
from tests.samples import encoded, put

ROBOFLOW = "IMG_{0}_jpg.rf.{2}.png"


def augmented_in(root):
    dataset, measurements = open_dataset(root, SplitOptions())
    found = find_augmentations(dataset, measurements, np.arange(len(dataset)), None)
    return found and set(np.array(dataset.images.names())[found.augmented].tolist())


@pytest.mark.parametrize(
    "name",
    [
        "im{0}_aug{1}.jpg",
        "aug_im{0}_{1}.jpg",
        "aug{1}_im{0}.jpg",
        "aug_{1}_im{0}.jpg",
        "im{0}_rot9{1}_blur.jpg",
        "im{0}_horizontal_flip{1}.jpg",
        "im{0}_RandomRotation_{1}.jpg",
    ],
)
def test_a_name_leads_to_its_original(name):
    paths = [f"im{row}.jpg" for row in range(5)] + [name.format(row % 5, row // 5) for row in range(10)]
    found = named_augmentations([f"cats_augmented/{path}" for path in paths], None)
    assert found.augmented.tolist() == [False] * 5 + [True] * 10
    assert found.sources.tolist() == list(range(5)) * 3


@pytest.mark.parametrize(
    "name",
    ["{0}_aug_2023.jpg", "15-Aug-23_{0}.jpg", "{0}_noisy.jpg", "flip_flop_{0}.jpg", "augustine_{0}.jpg"],
)
def test_a_month_a_denoisers_input_and_a_word_are_no_augmentations(name):
    paths = [f"{row}.jpg" for row in range(20)] + [name.format(row) for row in range(20)]
    assert not named_augmentations(paths, None).augmented.any()


@pytest.mark.parametrize("original", ["7_orig.jpg", "original_7.jpg"])
def test_an_original_may_be_named_as_one(original):
    found = named_augmentations([original, "7_flip.jpg", "7_rot90.jpg"], None)
    assert (found.augmented.tolist(), found.sources.tolist()) == ([False, True, True], [0, 0, 0])


@pytest.mark.parametrize("slant", [0.05, 0.15, 0.3])
def test_the_wedge_of_a_shear_has_its_area_and_a_plain_or_framed_photo_has_none(slant):
    photo = Image.fromarray(textures(1, 128)[0][..., 0])
    sheared = photo.transform((128, 128), Image.Transform.AFFINE, (1, slant, -128 * slant, 0, 1, 0))
    assert wedge_share(np.asarray(sheared, np.float32)) == pytest.approx(slant / 2, rel=0.2)
    assert not wedge_share(np.asarray(photo, np.float32))
    assert not wedge_share(np.pad(np.asarray(photo, np.float32), round(100 * slant)))


def test_few_real_photos_have_a_wedge_and_most_do_once_turned(cifar):
    images = cifar[0][:300]
    assert np.mean([wedge_share(image.mean(axis=2)) > 0 for image in images]) < 0.03
    assert np.mean([wedge_share(turned(image, 15).mean(axis=2)) > 0 for image in images]) > 0.9


@pytest.mark.parametrize("name", ["{2}.png", ROBOFLOW])
def test_turned_versions_are_told_by_their_wedges(tmp_path, name):
    augmented = save_augmented(tmp_path, name, name, train=12, val=16, side=64)
    assert augmented_in(tmp_path) == augmented


def test_wedges_in_every_split_are_the_datasets_nature(tmp_path):
    for number, photo in enumerate(textures(60)):
        put(
            tmp_path / ("train", "test")[number % 2] / f"{number}.png",
            encoded(turned(photo, 12 * (number % 3))),
        )
    assert augmented_in(tmp_path) is None


def test_roboflows_mosaics_are_told_by_their_seams_and_its_flips_not_at_all(tmp_path):
    others = [photo // k for k, photo in zip((2, 4, 8), textures(3, 128, seed=9), strict=True)]
    versions = [None, lambda photo: mosaic([photo, *others])]
    augmented = save_augmented(tmp_path / "a", ROBOFLOW, ROBOFLOW, versions, 8, 4, side=128)
    assert augmented_in(tmp_path / "a") == augmented
    save_augmented(tmp_path / "b", ROBOFLOW, ROBOFLOW, [None, np.fliplr], 8, 4)
    assert len(augmented_in(tmp_path / "b")) == 16


@pytest.mark.parametrize(
    ("says", "versions", "count"),
    [
        ("No image augmentation techniques were applied.", [None, np.fliplr], 0),
        ("The following augmentation was applied to create 2 versions of each source image:", [None], 2),
        ("", [None], 0),
    ],
)
def test_roboflows_readme_overrules_the_count_of_versions(tmp_path, says, versions, count):
    save_augmented(tmp_path, ROBOFLOW, ROBOFLOW, versions, 8, 4)
    put(tmp_path / "train/cat/IMG_0_jpg.rf.abc.png", encoded(textures(1, seed=3)[0]))
    put(tmp_path / "README.roboflow.txt", says.encode())
    assert len(augmented_in(tmp_path) or ()) == count
