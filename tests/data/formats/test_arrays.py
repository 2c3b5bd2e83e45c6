"""Arrays and Python objects as users hold them."""

import zipfile

import numpy as np
import pytest
import torch
from torchvision import datasets, transforms

from mismatch_audit import AuditError, load_dataset
from mismatch_audit.data.images.sets import to_array
from tests.samples import CLASSES, FAST, figures, save_folders, save_parquet, splits

DATA = splits()
IMAGES, LABELS = DATA["train"]


def saved(folder, images=lambda x: x, labels=lambda y: y):
    for side, (x, y) in DATA.items():
        np.savez(folder / f"{side}.npz", images=images(x), labels=labels(y))
    return folder


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.transpose(0, 3, 1, 2),
        lambda x: x / 255,
        lambda x: (x / 255).astype(np.float16),
        lambda x: x.astype(np.float32),
        lambda x: x.astype(np.int64),
        lambda x: x.astype(np.uint16) * 257,
        lambda x: np.concatenate([x, np.full_like(x[..., :1], 255)], axis=3),
        np.asfortranarray,
    ],
)
def test_every_layout_and_range_gives_the_same_pixels(tmp_path, change):
    assert np.array_equal(to_array(load_dataset(saved(tmp_path, change)).train.images), IMAGES)


@pytest.mark.parametrize("change", [lambda x: x[..., 0], lambda x: x[..., :1], lambda x: x[:, None, :, :, 0]])
def test_grey_arrays_are_one_channel(tmp_path, change):
    assert np.array_equal(to_array(load_dataset(saved(tmp_path, change)).train.images), IMAGES[..., :1])


@pytest.mark.parametrize(
    "change",
    [
        lambda y: y[:, None],
        lambda y: np.eye(3)[y],
        lambda y: np.array(CLASSES)[y],
        lambda y: np.array(CLASSES, "S")[y],
        lambda y: 7.0 * y - 3,
    ],
)
def test_every_kind_of_label_gives_the_same_classes(tmp_path, change):
    assert np.array_equal(load_dataset(saved(tmp_path, labels=change)).train.labels, LABELS)


def test_16_bit_arrays_with_8_bit_values_are_refused(tmp_path):
    with pytest.raises(AuditError, match="ambiguous: its uint16 values"):
        load_dataset(saved(tmp_path, lambda x: x.astype(np.uint16)))


def test_label_names_align_splits_that_number_their_classes_differently(tmp_path):
    np.savez(tmp_path / "train.npz", images=IMAGES, labels=LABELS, label_names=CLASSES)
    np.savez(
        tmp_path / "test.npz", images=DATA["test"][0], labels=2 - DATA["test"][1], label_names=CLASSES[::-1]
    )
    assert figures(tmp_path) == figures(DATA)


def test_a_medmnist_file_is_read_by_its_train_and_test_keys(tmp_path):
    arrays = {
        f"{s}_{key}": v for s, (x, y) in DATA.items() for key, v in (("images", x), ("labels", y[:, None]))
    }
    np.savez_compressed(tmp_path / "pathmnist.npz", val_images=IMAGES[:5], val_labels=LABELS[:5], **arrays)
    assert figures(tmp_path / "pathmnist.npz", permutations=299) == figures(DATA, permutations=299)


@pytest.mark.parametrize(
    ("changes", "phrase"),
    [
        ({"images": lambda x: x[:, :3]}, "layout"),
        ({"images": lambda x: x.reshape(len(x), -1)}, "layout"),
        ({"images": lambda x: x / 127.5 - 1}, "range"),
        ({"images": lambda x: x / 50}, "range"),
        ({"images": lambda x: np.where(x == x.max(), np.nan, x)}, "NaN"),
        ({"images": lambda x: x.astype(object)}, "pickle"),
        ({"images": lambda x: x[:0], "labels": lambda y: y[:0]}, "empty"),
        ({"labels": lambda y: y[1:]}, "60 images but labels of shape (59,)"),
    ],
)
def test_doubtful_arrays_are_refused_by_name(audit, tmp_path, changes, phrase):
    assert audit("fid", "--dataset", saved(tmp_path, **changes), *FAST).refused(phrase, "train")


@pytest.mark.parametrize("change", [lambda y: y + 0.5, lambda y: 1 - np.eye(3)[y]])
def test_labels_that_are_not_classes_stop_only_a_classifier_and_travel(audit, tmp_path, change):
    source = saved(tmp_path, labels=change)
    assert audit("fid", "--dataset", source, *FAST).status == 0
    assert audit("classifier", "--dataset", source).refused("one class an image")
    new = tmp_path.with_name(f"{tmp_path.name}-new")
    assert audit("remix", source, "-o", new).status == 0
    pooled = change(np.concatenate([labels for _, labels in DATA.values()]))
    assert np.array_equal(np.load(new / "test.npz")["labels"], pooled[np.load(new / "test_index.npy")])


def test_the_one_array_shaped_like_images_is_taken(tmp_path):
    np.savez(tmp_path / "reference.npz", arr_0=IMAGES, mu=np.zeros(8), sigma=np.eye(8))
    np.savez(tmp_path / "samples.npz", *DATA["test"])
    dataset = load_dataset(train=tmp_path / "reference.npz", test=tmp_path / "samples.npz")
    assert np.array_equal(to_array(dataset.train.images), IMAGES)
    assert np.array_equal(dataset.test.labels, DATA["test"][1])


def test_an_array_past_the_limit_is_refused_from_its_header(audit, tmp_path):
    with (
        zipfile.ZipFile(saved(tmp_path) / "train.npz", "w") as archive,
        archive.open("images.npy", "w") as member,
    ):
        header = {"descr": "|u1", "fortran_order": False, "shape": (10**6, 256, 256, 3)}
        np.lib.format.write_array_header_1_0(member, header)
    assert audit("fid", "--dataset", tmp_path, *FAST).refused("over the limit of 32 GiB")


@pytest.mark.parametrize("suffix", ["npz", "npy", "mat", "parquet"])
def test_a_damaged_file_is_named(audit, tmp_path, suffix):
    for side in DATA:
        (tmp_path / f"{side}.{suffix}").write_bytes(b"PK not what it says")
    assert audit("fid", "--dataset", tmp_path, *FAST).refused(f".{suffix}", "Cannot read")


def test_python_objects_give_the_figures_of_the_arrays(tmp_path):
    expected = figures(DATA)
    tensors = [(torch.tensor(x).permute(0, 3, 1, 2) / 255, torch.tensor(y)) for x, y in DATA.values()]
    assert figures(tuple(tensors)) == expected
    assert figures(tuple(torch.utils.data.TensorDataset(*pair) for pair in tensors)) == expected
    assert (
        figures({side: {"images": list(x), "labels": list(y)} for side, (x, y) in DATA.items()}) == expected
    )
    save_folders(tmp_path, DATA)
    for transform in (None, transforms.ToTensor()):
        assert figures(tuple(datasets.ImageFolder(tmp_path / side, transform) for side in DATA)) == expected


def test_a_hugging_face_dataset_gives_the_figures_of_its_files(tmp_path):
    import datasets as hub

    folder = save_parquet(tmp_path / "d", DATA)
    loaded = {
        s: hub.Dataset.from_parquet(str(next(folder.glob(f"{s}*"))), cache_dir=tmp_path / "c") for s in DATA
    }
    assert figures(loaded) == figures(folder)
    assert load_dataset(loaded).class_names == CLASSES


@pytest.mark.parametrize(
    ("transform", "phrase"),
    [(transforms.RandomCrop(8), "random transforms"), (transforms.Normalize(0.5, 0.2), "normalisation")],
)
def test_a_torch_dataset_that_alters_its_pixels_is_refused(tmp_path, transform, phrase):
    folder = datasets.ImageFolder(
        save_folders(tmp_path, DATA) / "train", transforms.Compose([transforms.ToTensor(), transform])
    )
    with pytest.raises(AuditError, match=phrase):
        load_dataset((folder, folder))
