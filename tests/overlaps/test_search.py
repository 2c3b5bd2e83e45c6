"""The search for overlaps, on textures whose shared parts are known."""

import cv2
import numpy as np
import pytest
from PIL import Image

from benchmarks import overlap_sets
from benchmarks.changes import framed, on_white, text_page
from mismatch_audit.overlaps.index import KeypointIndex
from mismatch_audit.overlaps.keypoints import MIRROR_SIGNS, Keypoints, keypoints_of
from mismatch_audit.overlaps.pairs import masks_of
from mismatch_audit.overlaps.search import find_overlaps
from mismatch_audit.overlaps.tiles import overlapping_tiles
from tests.copies.pictures import texture


def photo(rng, height=128, width=None):
    return texture(rng, height, width, grain=1.5)


def search(images):
    return find_overlaps(len(images), enumerate(np.asarray(image)[..., 1].copy() for image in images))


def ends(pairs):
    return set(map(tuple, pairs["images"].tolist()))


def test_a_mirrored_image_has_the_descriptors_with_their_signs_changed():
    grey = photo(np.random.default_rng(0))[..., 0].copy()
    plain, mirrored = keypoints_of(grey), Keypoints.unpacked(keypoints_of(grey[:, ::-1].copy()).packed())
    cosines = (plain.descriptors * MIRROR_SIGNS / 127) @ (mirrored.descriptors / 127).T
    assert np.median(cosines.max(axis=1)) > 0.99
    assert np.median(np.abs(plain.places[:, 0] + mirrored.places[cosines.argmax(axis=1), 0])) < 0.1


def test_the_index_finds_noisy_and_mirrored_descriptors():
    rng = np.random.default_rng(0)
    first, mirrored = rng.normal(size=(2000, len(MIRROR_SIGNS))), rng.random(2000) < 0.5
    both = np.concatenate([first, np.where(mirrored[:, None], MIRROR_SIGNS, 1) * first])
    both += rng.normal(0, 0.1, both.shape)
    both = (127 * both / np.linalg.norm(both, axis=1, keepdims=True)).astype(np.int8)
    found = KeypointIndex(both, np.arange(4000) // 100).neighbours(slice(2000, 4000))
    right = found.keypoints[:, 0] == np.arange(2000)
    assert right.mean() > 0.9
    assert (found.mirrored[right, 0] == mirrored[right]).all()


SHARES = {
    "tiles_half": (0.5, 0.5),
    "tiles_quarter": (0.25, 0.25),
    "deep_crop": (0.25, 1),
    "mosaic_quarter": (1, 0.25),
    "pasted_over": (2 / 3, 2 / 3),
}


def test_each_kind_is_found_with_its_shares_as_it_is_and_mirrored():
    rng, images = np.random.default_rng(0), []
    for kind in SHARES:
        for mirrored in (False, True):
            source, *others = (Image.fromarray(texture(rng, 160, 200, grain=2.5)) for _ in range(4))
            first, second = overlap_sets.KINDS[kind](source, others, rng)
            images += [first, np.fliplr(second) if mirrored else second]
    pairs, backdrops = search(images)
    assert pairs["images"].tolist() == np.arange(20).reshape(10, 2).tolist()
    assert pairs["mirrored"].tolist() == [False, True] * 5
    assert pairs["shares"] == pytest.approx(np.repeat(list(SHARES.values()), 2, axis=0), abs=0.08)
    assert not backdrops


def test_the_part_is_where_the_tiles_meet():
    whole = photo(np.random.default_rng(0), 96, 144)
    [pair], _ = search([whole[:, :96], whole[:, 48:]])
    first, second = masks_of(pair["parts"])
    assert first[:, 12:].all() and not first[:, :12].any()
    assert (second == first[:, ::-1]).all()


def test_a_close_grid_gives_every_pair_that_shares_a_pixel():
    whole = photo(np.random.default_rng(0), 144)
    corners = np.array([(y, x) for y in range(0, 81, 16) for x in range(0, 81, 16)])
    pairs, _ = search([whole[y : y + 64, x : x + 64] for y, x in corners])
    touching = np.triu(np.abs(corners[:, None] - corners).max(axis=2) < 64, 1)
    assert len(pairs) < touching.sum()
    assert sorted(np.sort(overlapping_tiles(pairs)).tolist()) == np.argwhere(touching).tolist()


BACKDROPS = {
    "banner": lambda image, rng: overlap_sets.under_banner(Image.fromarray(image), rng),
    "logo": lambda image, rng: overlap_sets.under_logo(Image.fromarray(image), rng, moved=True),
    "frame": lambda image, rng: framed(image, photo(np.random.default_rng(9))),
    "white": lambda image, rng: on_white(image),
    "text": lambda image, rng: text_page(rng),
}


@pytest.mark.parametrize("kind", BACKDROPS)
def test_what_many_images_share_is_no_overlap(kind):
    rng = np.random.default_rng(0)
    pairs, backdrops = search([BACKDROPS[kind](photo(rng), rng) for _ in range(20)])
    assert not len(pairs)
    assert not any(each.is_scene for each in backdrops)


def test_tiles_under_a_banner_are_still_found():
    rng = np.random.default_rng(0)
    whole = photo(rng, 128, 192)
    images = [whole[:, :128], whole[:, 64:], *(photo(rng) for _ in range(14))]
    assert ends(search([BACKDROPS["banner"](image, rng) for image in images])[0]) == {(0, 1)}


def test_a_noisy_camera_with_a_plain_sky_is_a_scene():
    rng = np.random.default_rng(0)
    view, frames = photo(rng), []
    view[:56] = 150
    for y, x in rng.integers((50, 0), 100, size=(18, 2)):
        frame = view + rng.normal(0, 4, view.shape)
        frame[y : y + 28, x : x + 28] = photo(rng, 28)
        frames.append(frame.clip(0, 255).astype(np.uint8))
    pairs, [backdrop] = search(frames)
    assert (len(pairs), backdrop.is_scene, len(backdrop.images)) == (0, True, 18)


def test_a_panning_camera_is_no_backdrop():
    rng = np.random.default_rng(0)
    whole, frames = photo(rng, 96, 400), []
    for left in range(0, 300, 12):
        frames.append(whole[:, left : left + 96].copy())
        frames[-1][64:] = photo(rng, 32, 96)  # the road, which changes quickly
    pairs, backdrops = search(frames)
    assert not backdrops
    assert {(k, k + 1) for k in range(len(frames) - 1)} <= ends(pairs)


def test_blank_and_regular_images_are_searched_and_opencv_keeps_its_threads():
    threads, rng = cv2.getNumThreads(), np.random.default_rng(0)
    board = (np.indices((200, 200, 3))[:2] // 4).sum(axis=0) % 2 * 255
    blank = np.zeros((64, 64, 3), np.uint8)
    assert not len(search([blank, blank + 9])[0])
    assert not len(search([blank, board.astype(np.uint8), photo(rng, 16, 224)])[0])
    assert cv2.getNumThreads() == threads
