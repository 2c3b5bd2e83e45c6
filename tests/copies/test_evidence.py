"""Groups from tiles' places, times, stems and folders."""

import numpy as np
import pytest

from mismatch_audit import load_dataset
from mismatch_audit.copies.related import suggestions_for
from mismatch_audit.copies.stems import edited_from
from mismatch_audit.copies.suggest import suggest_groups
from mismatch_audit.core.opening import open_dataset
from mismatch_audit.data.options import SplitOptions
from tests.copies.pictures import reader, textures
from tests.copies.related import save_bursts, save_tiles, shots
from tests.copies.test_suggest import related
from tests.samples import encoded, put, save_folders, splits


def suggested(root):
    dataset, measurements = open_dataset(root, SplitOptions())
    return suggestions_for(dataset, measurements), [
        path.rpartition("/")[2] for path in dataset.images.names()
    ]


def same_partition(groups, truth):
    return len(set(zip(groups, truth, strict=True))) == len(set(groups)) == len(set(truth))


@pytest.mark.parametrize(
    ("name", "stride", "contrast"),
    [
        ("tile_r{r:02}_c{c:02}.png", 12, 1),
        ("tile_r{r:02}_c{c:02}.png", 7, 1),
        ("tile_{r}_{c}.png", 24, 1),
        ("x{x}_y{y}.png", 10, 0.01),
        ("slide ({x}, {y}).png", 10, 1),
        ("scene7_{y}_{x}.png", 10, 0.01),
        ("scene_{x}_{y}_{right}_{bottom}.png", 10, 1),
    ],
)
def test_the_neighbours_in_one_scene_are_the_tiles_that_touch(tmp_path, name, stride, contrast):
    places = save_tiles(tmp_path, name, rows=6, columns=7, stride=stride, contrast=contrast)
    [found], names = suggested(tmp_path)
    corners = np.array([places[each][1:] for each in names])
    apart = np.abs(corners[:, None] - corners).max(axis=2)
    touching = np.argwhere(np.triu((apart < 24) | (apart == stride), 1))
    assert sorted(np.sort(found.neighbours.adjacent).tolist()) == touching.tolist()


def test_the_tiles_of_each_of_several_scenes_are_a_group(tmp_path):
    places = save_tiles(tmp_path, "slide{s}_{x}_{y}.png", scenes=5, rows=3, columns=3)
    [found], names = suggested(tmp_path)
    assert found.neighbours is None
    assert same_partition(found.groups, [places[name][0] for name in names])


@pytest.mark.parametrize(
    "name", ["img_{0}_{1}.png", "p_{0}0_{1}0.png", "sign{2}_c{0}_r{1}.png", "{2}c{0}c{1}f.png"]
)
def test_two_numbers_in_the_names_of_unrelated_images_are_no_places(tmp_path, name):
    for number, image in enumerate(textures(64)):
        image[:4], image[-4:], image[:, :4], image[:, -4:] = 0, 0, 0, 0  # a frame makes any two edges match
        put(tmp_path / name.format(number // 8, number % 8, number // 16), encoded(image))
    assert not suggested(tmp_path)[0]


@pytest.mark.parametrize("in_exif", [False, True])
def test_bursts_are_found_in_a_column_or_in_exif(tmp_path, in_exif):
    truth = save_bursts(tmp_path, in_exif)
    [found], names = suggested(tmp_path)
    assert ("EXIF" if in_exif else "timestamp") in found.description
    assert same_partition(found.groups, [truth[name][1] for name in names])


def test_unrelated_images_that_were_saved_seconds_apart_are_no_bursts():
    seconds = np.array([when.timestamp() for _, when, _ in shots()])
    assert not suggest_groups(120, reader(textures(120)), times={"the column time": seconds})


@pytest.mark.parametrize(
    ("name", "groups"),
    [("case-{0:05}{2}.png", 30), ("MOT-{0}/img1/{1}.png", 30), ("train/seq{0}/a/b/{3}.png", 6)],
)
def test_lettered_views_and_the_folders_of_sequences_are_groups(name, groups):
    paths = [name.format(row // 3, row % 3, "abc"[row % 3], row * 7919 % 997) for row in range(3 * groups)]
    if groups < 20:  # few groups need more images to show
        paths = [name.format(row // 15, 0, "", row * 7919 % 997) for row in range(15 * groups)]
    [found] = suggest_groups(len(paths), reader(related(groups, len(paths) // groups)), paths=paths)
    assert found.groups.tolist() == np.arange(groups).repeat(len(paths) // groups).tolist()
    assert not suggest_groups(len(paths), reader(textures(len(paths))), paths=paths)


def test_a_few_names_that_continue_anothers_are_groups_if_they_look_alike():
    paths = [f"{row // 2}{('', ('b', '_v2', ' (1)')[row % 3])[row % 2]}.png" for row in range(16)]
    paths += [f"{number}.png" for number in np.random.default_rng(0).permutation(200) + 100]
    [found] = suggest_groups(216, reader([*related(8, 2), *textures(200, seed=1)]), paths=paths)
    assert found.groups.tolist() == [*np.arange(8).repeat(2), *range(8, 208)]
    assert not suggest_groups(216, reader(textures(216)), paths=paths)


def test_a_pattern_may_capture_the_split_where_each_counts_from_the_start(tmp_path):
    save_folders(tmp_path, {side: (images, None) for side, (images, _) in splits(60, 30).items()})
    assert len(load_dataset(tmp_path, groups=r"(.+\d)\d").grouping.names) == 9


def test_an_edit_belongs_to_the_image_of_its_stem():
    paths = ["train/a/12.jpg", "train/b/12.jpg", "test/b/12-edited.jpg", "test/a/12 - Copy (2).png"]
    paths += ["train/a/IMG_7.jpg", "test/a/IMG_E7.jpg", "test/a/13-edited.jpg", "test/a/12-editorial.jpg"]
    assert edited_from(paths, np.array([0, 1, 1, 0, 0, 0, 0, 0])).tolist() == [0, 1, 1, 0, 4, 4, 6, 7]


@pytest.mark.parametrize(("prefix", "count"), [("aug", 40), ("night", 66)])
def test_a_prefix_of_augmentations_or_of_most_images_is_no_group(prefix, count):
    images = np.array(textures(120))
    images[:count] //= 3
    numbers = np.random.default_rng(0).permutation(120)
    paths = [f"{prefix if row < count else 'img'}_{numbers[row]}.png" for row in range(120)]
    assert not suggest_groups(120, reader(images), paths=paths)


@pytest.mark.parametrize(
    ("name", "pattern", "corrected"),
    [
        ("slide{s}_{x}_{y}.png", r"(.+)_\d+_\d+", r"([^/]+)_\d+_\d+"),
        ("slide{s}/{x}_{y}.png", r"^(.*)/[^/]+", r"(?:train|test)/(.*)/[^/]+"),
    ],
)
def test_a_pattern_that_captures_the_split_is_refused_with_one_that_does_not(
    audit, tmp_path, name, pattern, corrected
):
    save_tiles(tmp_path, name, scenes=3, rows=3, columns=4)
    assert audit("leaks", tmp_path, "--groups", pattern).refused(
        "train/slide0", f"Pass --groups '{corrected}'"
    )
    assert (
        audit("leaks", tmp_path, "--groups", corrected, "--ssim", 1, "--json").json["results"][0][
            "shared_groups"
        ]
        == 3
    )
