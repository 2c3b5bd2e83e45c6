"""Each image is decoded once, and a rerun decodes nothing."""

from collections import Counter
from pathlib import Path

import numpy as np
import psutil
import pytest

from mismatch_audit import AuditError
from mismatch_audit.data.images.decode import Encoded, resize
from mismatch_audit.data.images.sets import FileImages
from mismatch_audit.measure.measurements import Measurements
from mismatch_audit.measure.store import Shelf
from mismatch_audit.measure.thumbnails import shrink
from mismatch_audit.runtime import devices
from tests.samples import FAST, encoded, pictures, put, save_folders, save_parquet, splits


@pytest.fixture
def decoded(monkeypatch):
    counts, decode = Counter(), Encoded.picture

    def counted(item):
        counts[item.name] += 1
        return decode(item)

    monkeypatch.setattr(Encoded, "picture", counted)
    return counts


def shifted(side=80):
    """With a mismatch and a leak, so that the page has galleries and a contact sheet."""
    data = splits(side=side)
    test = data["test"][0] // 2
    test[0] = data["train"][0][0] | 1
    return data | {"test": (test, data["test"][1]), "val": splits(3, 9, seed=1, side=side)["test"]}


@pytest.mark.parametrize("save", [save_folders, save_parquet])
@pytest.mark.parametrize("more", [[], ["--skip-unreadable"]])
def test_a_report_decodes_each_image_once_and_later_commands_none(audit, decoded, tmp_path, save, more):
    data = ["--dataset", save(tmp_path / "d", shifted()), *more]
    [first] = audit("report", *data, *FAST, "--json").json["results"]
    assert first["explain"]["most_test_like"]
    assert first["leaks"]["examples"]["leaks"]
    assert list(decoded.values()) == [1] * 99
    decoded.clear()
    [again] = audit("report", *data, *FAST, "--json").json["results"]
    assert again | {"fid": None} == first | {"fid": None}
    for command in (
        ["leaks"],
        ["fid", *FAST, "--seed", 1],
        ["remix", "-o", tmp_path / "r", "--verify", *FAST],
    ):
        assert audit(*command, *data).status == 0
    assert not decoded


def test_the_precision_check_costs_no_second_decoding(audit, decoded, tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "fastest_precision", lambda device, training: "bf16")
    command = ["fid", "--dataset", save_folders(tmp_path, splits(12, 9)), "--device", "cpu", "--json"]
    runs = [
        audit(*command, "--extractor", "resnet18", "--resolution", 16, "--batch-size", 8).json
        for _ in range(2)
    ]
    assert list(decoded.values()) == [1] * 21
    assert runs[0]["provenance"]["half_precision_error"] == runs[1]["provenance"]["half_precision_error"] > 0


def test_known_pixels_in_a_new_file_format_are_not_extracted_again(audit, tmp_path):
    counts = [
        audit("fid", "--dataset", save_folders(tmp_path / suffix, splits(), suffix=suffix), *FAST, "--json")
        for suffix in ("png", "bmp")
    ]
    assert [outcome.json["results"][0]["extracted"] for outcome in counts] == [90, 0]


def test_damage_anywhere_in_the_store_changes_no_result(audit, cache, tmp_path):
    command = ["report", "--dataset", save_folders(tmp_path, shifted(40)), *FAST, "--json"]
    [expected] = audit(*command).json["results"]
    shards = list(cache.rglob("*.npz"))
    assert len(shards) == 8
    for shard in shards:
        content = bytearray(shard.read_bytes())
        content[-400] ^= 1  # in the values, and not in the hashes before them
        shard.write_bytes(content)
        [found] = audit(*command).json["results"]
        assert found | {"fid": found["fid"]["fid_across"]} == expected | {
            "fid": expected["fid"]["fid_across"]
        }


def test_a_file_that_changes_during_a_run_is_not_stored_under_its_old_bytes(tmp_path, monkeypatch):
    file, identify = put(tmp_path / "a.png", encoded(pictures(1)[0])), Measurements._identify

    def edit_after(*arguments):
        identify(*arguments)
        file.write_bytes(encoded(pictures(1, 1)[0]))

    monkeypatch.setattr(Measurements, "_identify", edit_after)
    with pytest.raises(AuditError, match="changed while"):
        Measurements(FileImages(tmp_path, ["a.png"])).hashes(np.arange(1))


def test_a_shelf_gives_back_values_of_mixed_shapes():
    rng = np.random.default_rng(0)
    values = {
        rng.bytes(15) + b"\0": rng.integers(256, size=(*rng.integers(1, 9, 2), 3), dtype="u1")
        for _ in range(20)
    }
    shelf = Shelf("measurements", {"of": "a test"})
    for key, value in values.items():
        shelf.add(key, value)
    shelf.flush()
    np.testing.assert_equal(Shelf("measurements", {"of": "a test"}).read([*values, bytes(16)]), values)


def test_a_cut_off_shard_is_closed_before_it_is_deleted_as_windows_requires(monkeypatch):
    shelf, unlink = Shelf("measurements", {"of": "a test"}), Path.unlink
    shelf.add(bytes(16), np.zeros(100))
    shelf.flush()
    [shard] = shelf.folder.iterdir()
    shard.write_bytes(shard.read_bytes()[:200])

    def unlink_unless_open(file):
        if str(file.resolve()) in [each.path for each in psutil.Process().open_files()]:
            raise PermissionError("The process cannot access the file")
        unlink(file)

    monkeypatch.setattr(Path, "unlink", unlink_unless_open)
    assert shelf.read([bytes(16)]) == {}
    assert not shard.exists()


def test_a_large_photo_decodes_and_shrinks_as_pillow_does_it():
    photo = resize(pictures(1, side=200)[0], 1500, 2000)
    assert np.array_equal(Encoded("photo", encoded(photo, "BMP")).decode(), photo)
    difference = shrink(photo, 224, 224).astype(int) - resize(photo, 224, 224)
    assert np.abs(difference).max() <= 1
    assert np.count_nonzero(difference) < 0.01 * difference.size
