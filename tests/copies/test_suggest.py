import re
import zipfile

import numpy as np
import pytest
from PIL import Image

from mismatch_audit.copies.suggest import suggest_groups
from tests.copies.pictures import reader, texture, textures


def suggest(images, **hints):
    return suggest_groups(len(images), reader(images), **hints)


def related(groups, size):
    """Noisy versions of one picture in each group."""
    rng = np.random.default_rng(0)
    images = np.repeat(textures(groups), size, axis=0)
    return (images + rng.normal(0, 20, images.shape)).clip(0, 255).astype(np.uint8)


@pytest.mark.parametrize(
    "name",
    [
        "train/images/IMG_{group}_jpg.rf.{row:x}beef.jpg",
        "my_data/{group}TP_{row:06}.png",
        "scans/patient_{group}_slice_{row}.png",
        "p{group}-{row}.png",
        "videos/clip{group}/{row}.png",
        "clip{group}frame{row}.png",
    ],
)
def test_a_suggested_pattern_captures_the_groups(name):
    paths = [name.format(group=row // 4, row=row) for row in range(120)]
    (found,) = suggest(related(30, 4), paths=paths)
    captures = [re.search(found.option, path)[1] for path in paths]
    assert found.groups.tolist() == [row // 4 for row in range(120)]
    assert captures == np.repeat(captures[::4], 4).tolist()
    assert len(set(captures)) == 30
    assert not suggest(textures(120), paths=paths)


def test_a_pattern_matches_the_odd_name_too():
    paths = [f"v{row // 4}_{row}.png" for row in range(119)] + ["cover.png"]
    (found,) = suggest(related(30, 4), paths=paths)
    assert re.search(found.option, "cover.png")[1] is None
    assert np.sum(found.groups == found.groups[-1]) == 1


def test_only_the_column_that_the_images_bear_out_is_suggested():
    rows = np.arange(120)
    patients = np.array([None, *(f"p{row // 4}" for row in rows[1:])], object)
    columns = {
        "id": rows,
        "batch": rows % 30,
        "weight": rows // 4 + 0.5,
        "box": np.ones((120, 4)),
        "patient": patients,
    }
    assert [found.option for found in suggest(related(30, 4), columns=columns)] == ["patient"]


def test_the_sources_of_a_published_export_with_mosaics_are_suggested(real_data):
    with zipfile.ZipFile(real_data / "published" / "milk-jugs.zip") as archive:
        paths = [name for name in archive.namelist() if name.endswith(".jpg")]
        images = [np.asarray(Image.open(archive.open(path)).convert("RGB")) for path in paths]
    (found,) = suggest(images, paths=paths)
    assert found.groups.max() + 1 == 256


def test_a_class_is_not_a_group():
    paths = [f"c{row // 20}_{row}.png" for row in range(120)]
    assert suggest(related(6, 20), paths=paths)
    assert not suggest(related(6, 20), paths=paths, labels=np.arange(120) // 20)


def test_a_split_is_not_a_group():
    paths = [f"{split}/{split}_{row}.png" for split in ("train", "test") for row in range(40)]
    assert not suggest(related(2, 40), paths=paths)


@pytest.mark.parametrize("name", ["frame{0}.png", "{1}/{2}.png"])
def test_consecutive_frames_form_runs_across_folders(name):
    rng = np.random.default_rng(0)
    scenes = [texture(rng, 64, 128) for _ in range(4)]
    frames = [scene[:, left : left + 64] for scene in scenes for left in range(25)]
    paths = [f"{rng.choice(['train', 'test'])}/{name.format(row, *divmod(row, 50))}" for row in range(100)]
    (found,) = suggest(frames, paths=paths)
    assert found.option is None
    assert found.groups.tolist() == [row // 25 for row in range(100)]


@pytest.mark.parametrize("count", [0, 1, 60])
def test_blank_images_bear_nothing_out(count):
    paths = [f"v{row // 4}_{row}.png" for row in range(count)]
    assert not suggest(
        np.zeros((count, 8, 8, 3), np.uint8), paths=paths, columns={"c": np.arange(count) // 4}
    )


@pytest.mark.parametrize("name", ["{row}.png", "{word}.{row}.jpg", "{word}/{row}.png", "{label}_{row}.png"])
def test_nothing_is_suggested_for_cifar_in_class_order(cifar, name):
    order = np.argsort(cifar[1][:1000], kind="stable")
    read, labels = reader(cifar[0][order]), cifar[1][order]
    codes = np.unique(labels, return_inverse=True)[1]
    paths = [name.format(row=row, label=code, word="abcdefghij"[code] * 3) for row, code in enumerate(codes)]
    assert not suggest_groups(1000, read, paths=paths)
    assert not suggest_groups(1000, read, paths=paths, labels=labels)
