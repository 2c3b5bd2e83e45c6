"""Transparent images keep their shapes and match their flattened copies. Equal files are copies, even blank."""

import numpy as np
import pytest
from PIL import Image, ImageDraw

from mismatch_audit import audit_leaks, load_dataset
from mismatch_audit.data.images.converted import laid_over
from mismatch_audit.data.images.decode import Encoded
from tests.copies.pictures import textures
from tests.samples import encoded, put


def icon(seed, colour="white"):
    image = Image.new("RGBA", (96, 96))
    ImageDraw.Draw(image).line(np.random.default_rng(seed).integers(8, 88, 16).tolist(), fill=colour, width=5)
    return image


def cutout(seed):
    mask, angles = Image.new("L", (96, 96)), np.linspace(0, 2 * np.pi, 12, endpoint=False)
    radii = np.random.default_rng(seed).uniform(26, 46, 12)
    corners = zip(48 + radii * np.cos(angles), 48 + radii * np.sin(angles), strict=True)
    ImageDraw.Draw(mask).polygon(list(corners), fill=255)
    return Image.fromarray(np.dstack([textures(1, 96, seed)[0], mask]))


def on(colour, image):
    return Image.alpha_composite(Image.new("RGBA", image.size, colour), image).convert("RGB")


def leaks(root, train, test):
    for split, files in (("train", train), ("test", test)):
        for number, content in enumerate(files):
            put(root / split / f"{number:02}.png", content)
    [entry] = audit_leaks(root).results
    return entry, [(pair["test_index"], pair["train_index"]) for pair in entry["pairs"]]


@pytest.mark.parametrize("background", [255, 0, 128])
def test_laying_over_agrees_with_pillow(background):
    rgba = np.random.default_rng(0).integers(0, 256, (40, 40, 4), np.uint8)
    expected = np.asarray(on((background,) * 3, Image.fromarray(rgba)), int)
    assert np.abs(laid_over(rgba, background) - expected).max() <= 1


@pytest.mark.parametrize("colour", ["white", "black", "#f0f0f0", "#808080", "yellow", "navy"])
@pytest.mark.parametrize(("mode", "format"), [("RGBA", "PNG"), ("LA", "PNG"), ("RGBA", "GIF")])
def test_a_shape_shows_whatever_its_colour(colour, mode, format):
    image = icon(0, colour)
    luma = Image.fromarray(Encoded("icon", encoded(image.convert(mode), format)).decode()).convert("L")
    contrast = np.abs(np.asarray(luma, int) - luma.getpixel((0, 0)))
    assert np.array_equal(contrast >= 25, np.asarray(image)[..., 3] > 0)


def test_a_shape_in_black_and_white_shows_whole():
    image = Image.new("RGBA", (192, 96))
    image.paste(icon(0), (0, 0))
    image.paste(icon(1, "black"), (96, 0))
    pixels = Encoded("icon", encoded(image)).decode()[..., 0]
    assert np.array_equal(pixels != pixels[0, 0], np.asarray(image)[..., 3] > 0)


def test_icons_in_memory_keep_their_shapes():
    icons = [icon(seed) for seed in range(4)]
    for split in (np.stack(icons), [(image, 0) for image in icons]):
        images = load_dataset({"train": split, "test": split}).images
        assert np.array_equal(images[1], np.asarray(on("black", icons[1])))


def test_white_icons_are_copies_only_of_themselves(tmp_path):
    """Icons 110 and 147 resemble each other by chance."""
    train = [encoded(icon(seed)) for seed in (0, 1, 110, *range(2, 10))]
    test = [train[0], encoded(icon(1).resize((48, 48))), *(encoded(icon(seed)) for seed in (147, 20, 21))]
    entry, pairs = leaks(tmp_path, train, test)
    assert pairs == [(0, 0), (1, 1)]
    assert not entry["blank"] and entry["clusters"]["count"] == 2


def test_a_cutout_matches_its_copies_on_white_and_on_black(tmp_path):
    cutouts = [cutout(seed) for seed in range(12)]
    test = [on("black" if k % 3 else "white", cutouts[k]) for k in range(6)] + [on("black", cutout(20))]
    test[1] = test[1].rotate(90)
    entry, pairs = leaks(tmp_path, map(encoded, cutouts), (encoded(x, "JPEG", quality=90) for x in test))
    assert pairs == [(k, k) for k in range(6)]
    assert entry["pairs"][1]["transform"]["turn"] == pytest.approx(90, abs=2)
    assert entry["clusters"]["sizes"] == {"2": 6}


def test_blank_files_are_copies_if_they_are_equal(tmp_path):
    """The dark frames differ, though all become black."""
    frames = np.random.default_rng(0).integers(0, 100, (3, 32, 32), np.uint16)
    scans = [encoded(image[..., 0].astype(np.uint16) * 257) for image in textures(4)]
    dark = [encoded(frame) for frame in frames]
    entry, pairs = leaks(tmp_path, [dark[0], dark[1], *scans[:3]], [dark[2], dark[1], scans[3]])
    assert pairs == [(1, 1)]
    assert entry["blank"] == {"train": [0, 1], "test": [0, 1]}
