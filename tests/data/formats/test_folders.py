"""Image files as they lie on users' disks."""

import io
import shutil
import struct
import tarfile
import unicodedata
import zipfile
import zlib

import numpy as np
import pytest
from PIL import Image

from mismatch_audit import AuditError, load_dataset
from mismatch_audit.data import archives
from mismatch_audit.data.images.decode import Encoded
from mismatch_audit.data.images.sets import to_array
from mismatch_audit.data.named import CIFAR10_CLASSES
from tests.samples import (
    CLASSES,
    FAST,
    SAVERS,
    encoded,
    figures,
    pictures,
    put,
    save_folders,
    save_listed,
    splits,
)

DATA = splits()


@pytest.mark.parametrize("layout", SAVERS)
def test_every_layout_gives_the_figures_of_the_arrays(tmp_path, layout):
    assert figures(SAVERS[layout](tmp_path / "data", DATA)) == figures(DATA)


def test_a_messy_copy_of_cifar10_gives_the_clean_figures(cifar, tmp_path):
    images, labels = cifar
    data = {"train": (images[:200], labels[:200]), "test": (images[200:300], labels[200:300])}
    clean, messy = (
        save_folders(tmp_path / "clean", data, CIFAR10_CLASSES),
        tmp_path / "my däta 数据" / "inner",
    )
    styles = [
        ("PNG", encoded),
        ("Bmp", lambda x: encoded(x, "BMP")),
        ("webp", lambda x: encoded(x, "WEBP", lossless=True)),
        ("TIF", lambda x: encoded(x, "TIFF")),
        ("png", lambda x: encoded(Image.fromarray(x).convert("RGBA"))),
        ("tiff", lambda x: encoded(Image.fromarray(x).convert("CMYK"), "TIFF")),
        ("jpg", lambda x: encoded(np.rot90(x), exif=orientation(6))),
    ]
    for k, file in enumerate(sorted(clean.rglob("*.png"))):
        side, label = file.parts[-3:-1]
        folder = (
            messy / {"train": "Train", "test": "TEST"}[side] / (label.upper() if side == "test" else label)
        )
        suffix, write = styles[k % len(styles)]
        name = f"{file.stem} 写真.{suffix}" if k % 3 else f"{file.stem} nested/photo.{suffix}"
        content = write(np.asarray(Image.open(file)))
        if k % 10 == 1 and k % 3:
            folder.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(put(tmp_path / "elsewhere" / str(k), content))
        else:
            put(folder / name, content)
    for litter in (
        ".DS_Store",
        "._0001.png",
        "Thumbs.db",
        "notes.txt",
        ".ipynb_checkpoints/a.png",
        "__MACOSX/a.png",
    ):
        for folder in (messy, messy / "Train", messy / "Train" / "cat"):
            put(folder / litter, b"litter")
    (messy / "Train" / "cat" / "loop").symlink_to(messy)
    (messy / "Train" / "cat" / "self").symlink_to("self")
    assert figures(messy.parent) == figures(clean)


def orientation(value):
    exif = Image.Exif()
    exif[0x0112] = value
    return exif


GREY = np.arange(0, 256, 4, np.uint8).reshape(8, 8)
RGB = np.stack([GREY, GREY.T, 255 - GREY], axis=2)


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (encoded(GREY), GREY[..., None]),
        (encoded(GREY.astype(np.uint16) * 257), GREY[..., None]),
        (encoded(GREY.astype(np.uint16) * 257, "TIFF"), GREY[..., None]),
        (encoded(GREY.astype(np.float32) / 255, "TIFF"), GREY[..., None]),
        (encoded(GREY > 100), 255 * (GREY > 100)[..., None]),
        (encoded(Image.fromarray(RGB).quantize(64)), RGB),
        (encoded(np.dstack([RGB, 0 * GREY])), 255),
        (encoded(np.dstack([0 * RGB, GREY])), 255 - GREY[..., None]),
        (encoded(np.dstack([0 * GREY, GREY])), 255 - GREY[..., None]),
        (encoded(Image.fromarray(RGB).convert("CMYK"), "TIFF"), RGB),
        (encoded(RGB[::-1, ::-1], exif=orientation(3)), RGB),
    ],
    ids=[
        "grey",
        "16-bit",
        "16-bit tiff",
        "float",
        "1-bit",
        "palette",
        "clear",
        "rgba",
        "grey alpha",
        "cmyk",
        "exif",
    ],
)
def test_each_image_mode_has_its_rule(content, expected):
    assert np.array_equal(Encoded("x", content).decode(), np.broadcast_to(expected, (8, 8, 3)))


@pytest.mark.parametrize("name", ["val", "valid", "Validation"])
def test_validation_stands_in_for_a_missing_test_split(tmp_path, name):
    save_folders(tmp_path, {"training": DATA["train"], name: DATA["test"]})
    assert figures(tmp_path) == figures(DATA)
    assert "validation" in load_dataset(tmp_path).notes[0]
    save_folders(tmp_path, {"test": splits(6, 6)["test"]})
    assert len(load_dataset(tmp_path).test) == 6


def test_classes_align_by_name_when_one_is_missing_or_spelled_as_on_macos(tmp_path):
    save_folders(tmp_path, {"train": DATA["train"]}, ["ant", "bée", "cat"])
    save_folders(tmp_path, {"test": DATA["test"]}, [unicodedata.normalize("NFD", "bée"), "cat", "cat"])
    dataset = load_dataset(tmp_path)
    assert dataset.class_names == ("ant", "bée", "cat")
    assert np.bincount(dataset.test.labels).tolist() == [0, 10, 20]


def test_flat_folders_are_unlabelled_and_may_be_given_apart(tmp_path):
    save_folders(tmp_path, {"old": (DATA["train"][0], None), "new": (DATA["test"][0], None)})
    assert figures(train=tmp_path / "old", test=tmp_path / "new") == figures(
        (DATA["train"][0], DATA["test"][0])
    )


def test_mixed_sizes_are_audited_and_their_difference_is_found(tmp_path):
    larger = [np.asarray(Image.fromarray(x).resize((20 + k, 16))) for k, x in enumerate(DATA["test"][0])]
    assert figures(save_folders(tmp_path, DATA | {"test": (larger, DATA["test"][1])}))["mismatch"]


def test_a_difference_in_file_format_gets_a_note(audit, tmp_path):
    save_folders(save_folders(tmp_path, {"train": DATA["train"]}), {"test": DATA["test"]}, suffix="bmp")
    assert "train as PNG, test as BMP" in audit("fid", "--dataset", tmp_path, *FAST).err
    assert figures(tmp_path) == figures(DATA)


@pytest.mark.parametrize("command", ["fid", "explain", "leaks", "report", "remix", "bpd", "classifier"])
@pytest.mark.parametrize("content", [b"", encoded(pictures(1)[0])[:200]], ids=["empty", "truncated"])
def test_every_command_names_an_unreadable_file(audit, tmp_path, command, content):
    put(save_folders(tmp_path / "d", DATA) / "test" / "cat" / "bad.png", content)
    more = ["--extractor", "pixels"] if command in ("fid", "explain", "report") else []
    outcome = audit(command, "--dataset", tmp_path / "d", *more, "-o", tmp_path / "out")
    assert outcome.refused("bad.png", "--skip-unreadable")
    assert not (tmp_path / "out").exists()


def test_skip_unreadable_counts_them_and_gives_the_clean_figures(tmp_path):
    put(save_folders(tmp_path, DATA) / "train" / "cat" / "bad.png", b"")
    (tmp_path / "test" / "dog" / "gone.png").symlink_to(tmp_path / "nowhere")
    assert figures(tmp_path, skip_unreadable=True) == figures(DATA)
    assert "Skipped 2 unreadable" in load_dataset(tmp_path, skip_unreadable=True).notes[0]


def test_an_image_past_the_pixel_limit_is_refused_from_its_header():
    header = b"IHDR" + struct.pack(">IIBBBBB", 13_000, 13_000, 8, 0, 0, 0, 0)
    small = encoded(GREY)
    with pytest.raises(AuditError, match="over the limit"):
        Encoded("x", small[:12] + header + struct.pack(">I", zlib.crc32(header)) + small[33:]).decode()


@pytest.mark.parametrize(
    ("files", "phrase"),
    [
        (["a/1.png", "b/1.png"], "no train and test splits"),
        (["train/a/1.png"], "no test or validation split"),
        (["train/a/1.png", "test/notes.txt"], "no test or validation split"),
        (["train/a/1.png", "train/2.png", "test/a/1.png"], "outside them"),
        (["v1/train/1.png", "v1/test/1.png", "v2/train/1.png", "v2/test/1.png"], "more than one dataset"),
    ],
)
def test_a_doubtful_layout_is_refused(audit, tmp_path, files, phrase):
    for name in files:
        put(tmp_path / name, encoded(GREY))
    assert audit("fid", "--dataset", tmp_path, *FAST).refused(phrase)


@pytest.mark.parametrize("format", ["zip", "tar", "gztar"])
def test_an_archive_gives_the_figures_of_its_folder(tmp_path, format):
    put(save_folders(tmp_path / "in" / "data", DATA).parent / "__MACOSX" / "train" / "._a.png", b"")
    assert figures(shutil.make_archive(tmp_path / "packed", format, tmp_path / "in")) == figures(DATA)


@pytest.mark.parametrize("kind", ["zip", "windows zip", "tar", "link"])
def test_an_archive_cannot_write_outside_its_folder(tmp_path, cache, kind):
    file = tmp_path / ("a.zip" if "zip" in kind else "a.tar")
    if "zip" in kind:
        with zipfile.ZipFile(file, "w") as archive:
            archive.writestr("..\\..\\..\\escaped" if "windows" in kind else "../../../escaped", "x")
    else:
        member = tarfile.TarInfo("escaped" if kind == "link" else "../../../escaped")
        member.type, member.linkname = (
            (tarfile.SYMTYPE, str(tmp_path)) if kind == "link" else (tarfile.REGTYPE, "")
        )
        with tarfile.open(file, "w") as archive:
            archive.addfile(member, io.BytesIO())
    with pytest.raises(AuditError, match="escaped"):
        load_dataset(file)
    assert not list(cache.rglob("escaped"))


@pytest.mark.parametrize("format", ["zip", "gztar"])
def test_an_archive_that_expands_too_far_is_refused(tmp_path, monkeypatch, format):
    monkeypatch.setattr(archives, "FREE_BYTES", 1000)
    put(tmp_path / "in" / "zeros", bytes(2_000_000))
    with pytest.raises(AuditError, match="expands past the limit"):
        load_dataset(shutil.make_archive(tmp_path / "a", format, tmp_path / "in"))


@pytest.mark.parametrize(
    "change",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: "My images;;\n;;\n" + text.replace(",", ";") + "\n;;\n;;",
        lambda text: text.replace(",", "\t").replace("file\tlabel\tsplit", "File Name\tClass\tSPLIT"),
        lambda text: text.replace("images/", ".\\images\\").replace(",test", ", Test "),
        lambda text: text.replace("images/", "").replace("\n", ",\n"),
    ],
)
def test_an_image_list_as_a_spreadsheet_saves_it(tmp_path, change):
    file = save_listed(tmp_path, DATA) / "list.csv"
    file.write_bytes(change(file.read_text()).encode())
    dataset = load_dataset(tmp_path)
    assert dataset.class_names == CLASSES
    assert np.array_equal(dataset.test.labels, DATA["test"][1])
    assert np.array_equal(to_array(dataset.train.images), DATA["train"][0])


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        ("r1.png", "lost.png", "line 3"),
        ("bird,train", "bird,", "no split"),
    ],
)
def test_a_faulty_image_list_is_refused_by_line(audit, tmp_path, old, new, phrase):
    file = save_listed(tmp_path, DATA) / "list.csv"
    file.write_text(file.read_text().replace(old, new, 1))
    assert audit("fid", "--dataset", tmp_path, *FAST).refused("list.csv", phrase)
