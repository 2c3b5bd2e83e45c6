import io
import pickle
from contextlib import nullcontext

import numpy as np
import pyarrow.parquet as pq
import pytest
import torch
from PIL import Image

from benchmarks.changes import CHANGES, changed, framed, on_white, text_page
from benchmarks.copy_finders import search
from mismatch_audit.copies.aligning import integers
from mismatch_audit.copies.aligning import search as searching
from mismatch_audit.copies.aligning.candidates import Candidates
from mismatch_audit.copies.aligning.search import find_copies
from mismatch_audit.copies.aligning.standout import stands_out
from mismatch_audit.copies.aligning.transform import Transform
from mismatch_audit.runtime.progress import Listener, listening
from tests.copies.pictures import pairs_of, reader, texture, textures

CPU = torch.device("cpu")


def with_copies(images, count, change="two"):
    rng = np.random.default_rng(1)
    return [*images, *(changed(image, change, rng) for image in images[:count])]


@pytest.mark.parametrize("side", [32, 128])
@pytest.mark.parametrize("change", CHANGES)
def test_each_change_is_survived(change, side):
    found = search(with_copies(textures(10, side), 5, change))
    assert pairs_of(found) == {(row, 10 + row) for row in range(5)}


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        (lambda image: image.resize((64, 64)), Transform()),
        (lambda image: image.transpose(Image.FLIP_LEFT_RIGHT), Transform(mirror=True)),
        (lambda image: image.transpose(Image.ROTATE_90), Transform(turn=90)),
        (
            lambda image: image.transpose(Image.FLIP_LEFT_RIGHT).rotate(-12, Image.BICUBIC),
            Transform(True, -12),
        ),
        (lambda image: image.crop((0, 0, 80, 80)), Transform(scale=1.25, shift=(0.125, 0.125))),
        (lambda image: image.crop((-25, -25, 100, 100)), Transform(scale=0.8, shift=(0.1, 0.1))),
        (lambda image: image.rotate(90, translate=(8, -5)), Transform(turn=90, shift=(0.08, -0.05))),
        (
            lambda image: image.transpose(Image.TRANSPOSE).rotate(0, translate=(8, 0)),
            Transform(True, 90, 1, (0.08, 0)),
        ),
    ],
)
def test_the_transform_is_the_one_applied_and_its_inverse_leads_back(change, expected):
    (image,) = textures(1, 100)
    copy = np.asarray(change(Image.fromarray(image)))
    for found in (search([image, copy]).transforms[0], search([copy, image]).transforms[0].inverse()):
        assert found.mirror == expected.mirror
        assert found.turn == pytest.approx(expected.turn, abs=0.5)
        assert found.scale == pytest.approx(expected.scale, abs=0.01)
        assert found.shift == pytest.approx(expected.shift, abs=0.01)


@pytest.mark.parametrize(
    "dress",
    [
        on_white,
        lambda image: image // 16,
        lambda image: framed(image, textures(1, seed=9)[0]),
        lambda image: text_page(np.random.default_rng(image[0, :, 0])),
    ],
    ids=["white", "dark", "frame", "text"],
)
def test_what_distinct_images_share_is_not_a_copy(dress):
    images = [dress(image) for image in textures(25)]
    assert pairs_of(search([*images, images[3][:, ::-1]])) == {(3, 25)}


def test_a_small_subject_on_a_shared_background_is_not_a_copy():
    images = np.repeat(textures(1, 96, seed=9), 20, axis=0)
    images[:, 32:64, 32:64] = textures(20)
    assert not pairs_of(search(images))


def test_blank_images_are_reported_apart():
    blanks = [
        np.full((side, side, 3), level, np.uint8) for side, level in [(32, 0), (32, 1), (1, 9), (200, 255)]
    ]
    found = search(blanks + textures(2))
    assert found.blank.tolist() == [True] * 4 + [False] * 2
    assert not pairs_of(found)


@pytest.mark.parametrize("images", [[], [np.zeros((5, 5, 3), np.uint8)], textures(1)])
def test_too_few_images_have_no_copies(images):
    found = search(images)
    assert not pairs_of(found)
    assert len(found.clusters()) == len(images)


def test_tiny_and_thin_images_are_searched():
    rng = np.random.default_rng(0)
    shapes = [(1, 2), (2, 1), (2, 2), (3, 3), (1, 300), (300, 2)]
    found = search([rng.integers(256, size=(*shape, 3), dtype=np.uint8) for shape in shapes])
    assert np.isfinite(found.similarity).all()


def test_a_crowd_of_augmentations_is_one_cluster():
    images, rng = textures(30), np.random.default_rng(0)
    images += [changed(images[0], "two", rng) for _ in range(20)]
    clusters = search(images).clusters()
    assert np.flatnonzero(clusters == clusters[0]).tolist() == [0, *range(30, 50)]


def test_a_video_that_pauses_is_one_cluster():
    rng = np.random.default_rng(0)
    scene = texture(rng, 32, 80)
    frames = [scene[:, left : left + 32] for left in range(0, 24, 3) for _ in range(30)]
    noisy = [(frame + rng.normal(0, 2, frame.shape)).clip(0, 255).astype(np.uint8) for frame in frames]
    assert len(set(search(noisy).clusters())) == 1


def test_a_weak_pair_must_stand_out_from_two_lookalikes():
    def pairs(*triples):
        a, b, score = map(np.array, zip(*triples, strict=True))
        return Candidates(a, b, np.zeros((len(a), 3, 3)), score)

    clusters, found = np.array([0, 0, 1, 2, 2]), pairs((0, 1, 0.93))
    assert stands_out(found, pairs((0, 3, 0.9), (0, 4, 0.9)), clusters).all()
    assert not stands_out(found, pairs((0, 2, 0.9), (0, 4, 0.9)), clusters).any()
    assert stands_out(pairs((0, 1, 0.96)), pairs((0, 2, 0.9), (0, 4, 0.9)), clusters).all()
    # Those of a detailed image are never so close, and do not count.
    assert stands_out(pairs((0, 1, 0.84)), pairs((0, 2, 0.8), (0, 4, 0.8)), clusters).all()


def test_the_index_finds_copies_whatever_the_order_and_removal_reveals_none():
    images = with_copies(textures(1100), 60)
    pairs = pairs_of(search(images))
    assert len(pairs) >= 57
    assert all(b - a == 1100 for a, b in pairs)

    def among(rows):
        return {tuple(sorted(rows[list(pair)])) for pair in pairs_of(search([images[row] for row in rows]))}

    assert among(np.random.default_rng(0).permutation(len(images))) == pairs
    assert not among(np.setdiff1d(np.arange(len(images)), [b for _, b in pairs]))


def test_integer_products_are_exact_with_and_without_the_cpus_instructions(monkeypatch):
    a, b = np.random.default_rng(0).choice([-127, 126, 127], (2, 70, 576), p=[0.02, 0.49, 0.49])
    for has_them in {False, integers._has_integer_products()}:
        monkeypatch.setattr(integers, "_has_integer_products", lambda has_them=has_them: has_them)
        found = integers.products(*(torch.tensor(each, dtype=torch.int8) for each in (a, b)))
        assert (found.numpy() == a @ b.T).all()


def test_passes_and_threads_change_no_pair(monkeypatch):
    images, threads = with_copies(textures(30), 20), torch.get_num_threads()
    at_once = pairs_of(search(images))
    for name, size in {"_QUERIES_A_PASS": 24, "_QUERIES_A_JOB": 8, "_DETAILS_A_JOB": 8}.items():
        monkeypatch.setattr(searching, name, size)
    assert pairs_of(search(images)) == at_once != set()
    assert torch.get_num_threads() == threads


def test_extra_pairs_are_compared_but_not_trusted(monkeypatch):
    monkeypatch.setattr(searching, "shortlist", lambda *arguments: Candidates.joined([]))
    images = [*with_copies(textures(4), 2, "rotate"), np.zeros((8, 8, 3), np.uint8)]
    extra = (np.array([4, 0, 2, 3]), np.array([0, 1, 2, 6]))
    assert pairs_of(find_copies(7, reader(images), CPU, extra=extra)) == {(0, 4)}


def test_jobs_can_be_pickled_and_may_end_in_any_order(monkeypatch):
    class Backwards:
        remote, jobs = True, 0

        def completed(self, function, jobs):
            sent = [pickle.dumps((function, job)) for job in jobs]
            self.jobs += len(sent)
            for number in reversed(range(len(sent))):
                function, job = pickle.loads(sent[number])
                yield number, function(job)

    images, cluster = with_copies(textures(30), 20), Backwards()
    local = search(images)
    for name in ("_QUERIES_A_JOB", "_SKETCHES_A_JOB", "_DETAILS_A_JOB"):
        monkeypatch.setattr(searching, name, 16)
    remote = find_copies(len(images), reader(images), CPU, cluster=cluster)
    assert cluster.jobs > 5
    assert pairs_of(remote) == pairs_of(local)
    assert remote.similarity == pytest.approx(local.similarity, abs=0.01)


def test_progress_reaches_each_total():
    class Counter(Listener):
        def track(self, label, total, faster):
            steps.append((total, []))
            return nullcontext(steps[-1][1].append)

    steps = []
    with listening(Counter()):
        search(with_copies(textures(10), 3))
    assert len(steps) >= 4
    assert [sum(done) for _, done in steps] == [total for total, _ in steps]


def test_real_copies_that_people_labelled_are_found(real_data):
    labelled = np.load(real_data / "cifair.npz")
    same = labelled["same_shot"]
    cells = pq.read_table(next((real_data / "cifar10").glob("test-*.parquet")))[0].take(
        labelled["test_row"][same]
    )
    tests = [np.asarray(Image.open(io.BytesIO(cell["bytes"])).convert("RGB")) for cell in cells.to_pylist()]
    sources, tests = search([*labelled["source"][same], *tests]).clusters().reshape(2, -1)
    assert np.sum(sources == tests) >= 108


def test_real_photos_are_told_from_their_planted_copies(cifar):
    found = pairs_of(search(with_copies(list(cifar[0][:600]), 100)))
    planted = {(row, 600 + row) for row in range(100)}
    assert len(found & planted) >= 90
    assert len(found - planted) <= 4


def test_digits_of_different_photos_are_not_copies(real_data):
    svhn = np.load(real_data / "svhn" / "crops.npz")
    found = search(svhn["images"][:600])
    assert np.sum(svhn["groups"][found.a] != svhn["groups"][found.b]) <= 3
