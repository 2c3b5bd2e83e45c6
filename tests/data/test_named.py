"""Every named dataset, from files of its layout that a server on loopback holds."""

import pickle
import socket
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_digits

from mismatch_audit import AuditError, extract_features, load_dataset
from mismatch_audit.data.images.sets import to_array
from mismatch_audit.data.named import NAMED
from mismatch_audit.data.table.assign import draw_remix
from mismatch_audit.data.table.comparison import main_comparison
from mismatch_audit.measure import extractors
from mismatch_audit.runtime.files import file_hash
from tests.official import DATA, assert_holds, cifar10_files
from tests.samples import FAST, pictures, put


@pytest.mark.parametrize("name", sorted(NAMED.keys() - {"digits", "svhn-remix"}))
def test_each_is_downloaded_once_and_read_right(server, name):
    for _ in range(2):
        assert_holds(
            load_dataset(name), ["test"] if name == "cifar10.1" else DATA, 1 if "mnist" in name else 3
        )
    assert len(server.requests) == len(NAMED[name].remotes)


def test_svhn_remix_is_svhn_at_seed_0(server):
    svhn, remix = load_dataset("svhn"), load_dataset("SVHN-Remix")
    assert np.array_equal(
        to_array(remix.test.images),
        to_array(svhn.pool.images)[draw_remix(main_comparison(svhn)).rows["test"]],
    )
    assert len(server.requests) == 2


def test_a_test_only_set_pairs_with_another_train_split(server, audit):
    assert audit("fid", "--dataset", "cifar10.1", *FAST).refused("--train D --test cifar10.1")
    assert_holds(load_dataset(train="cifar10", test="cifar10.1"))


def test_a_download_damaged_later_is_fetched_again(server, cache):
    load_dataset("svhn")
    put(cache / "downloads" / "svhn" / "test_32x32.mat", b"junk")
    assert_holds(load_dataset("svhn"))


def test_offline_the_error_says_what_to_put_where(server, audit, monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        remote = replace(
            NAMED["cifar10"].remotes[0], url=f"http://127.0.0.1:{silent.getsockname()[1]}/c.tar.gz"
        )
        monkeypatch.setitem(NAMED, "cifar10", replace(NAMED["cifar10"], remotes=(remote,)))
        assert audit("fid", "--dataset", "cifar10", *FAST).refused(remote.url, str(remote.cached("cifar10")))
        put(remote.cached("cifar10"), (server.root / "cifar-10-python.tar.gz").read_bytes())
        assert_holds(load_dataset("cifar10"))


def test_data_dir_reuses_torchvisions_layout_and_refuses_another_file(server, tmp_path, monkeypatch):
    root = tmp_path / "torchvision"
    for remote in NAMED["mnist"].remotes:
        put(root / "MNIST" / "raw" / remote.name, (server.root / remote.name).read_bytes())
    sums = {n: file_hash(put(root / "cifar-10-batches-py" / n, c), "md5") for n, c in cifar10_files().items()}
    monkeypatch.setitem(NAMED, "cifar10", replace(NAMED["cifar10"], unpacked=sums))
    assert_holds(load_dataset("mnist", data_dir=root), channels=1)
    assert_holds(load_dataset("cifar10", data_dir=root))
    put(root / "train_32x32.mat", b"another")
    with pytest.raises(AuditError, match="not the official file"):
        load_dataset("svhn", data_dir=root)
    assert not server.requests


def test_inceptions_weights_are_downloaded_by_default(server, inception_weights, monkeypatch):
    (server.root / "w.pth").symlink_to(inception_weights)
    monkeypatch.setattr(extractors, "INCEPTION_WEIGHTS", server.remote("w.pth"))
    assert extract_features(pictures(1), precision="fp32", batch_size=1).shape == (1, 2048)
    assert server.requests == ["/w.pth"]


def test_datasets_and_cache_list_fetch_and_clear(server, audit, cache):
    listed = audit("datasets", "--download", "cifar10", "--json").json["results"]
    assert [entry["dataset"] for entry in listed if entry["downloaded"]] == ["cifar10", "digits"]
    mine = put(cache / "thesis.tex", b"not ours")
    size = (server.root / "cifar-10-python.tar.gz").stat().st_size
    assert audit("cache", "--clear", "--only", "features").status == 0
    assert sum(part["bytes"] for part in audit("cache", "--clear", "--json").json["results"]) == size
    assert list(cache.iterdir()) == [mine]


@pytest.mark.parametrize("protocol", [2, 4, 5])
def test_cifar_batches_open_by_path(tmp_path, protocol):
    for name, content in cifar10_files(protocol).items():
        put(tmp_path / name, content)
    assert_holds(load_dataset(tmp_path))


def test_cifar_binary_batches_open_by_path(tmp_path):
    for name, (images, labels) in zip(("data_batch_1.bin", "test_batch.bin"), DATA.values(), strict=True):
        records = np.column_stack([labels, images.transpose(0, 3, 1, 2).reshape(-1, 3072)])
        put(tmp_path / name, records.astype(np.uint8).tobytes())
    assert_holds(load_dataset(tmp_path))


def test_a_batch_cannot_run_code(tmp_path):
    class Trap:
        def __reduce__(self):
            return (tmp_path / "ran").touch, ()

    for name, content in (cifar10_files() | {"test_batch": pickle.dumps({"data": Trap()})}).items():
        put(tmp_path / name, content)
    with pytest.raises(AuditError, match="test_batch"):
        load_dataset(tmp_path)
    assert not (tmp_path / "ran").exists()


def test_the_digits_are_scikit_learns():
    dataset, expected = load_dataset("digits"), load_digits()
    images = np.concatenate([to_array(side.images) for side in (dataset.train, dataset.test)])
    assert np.array_equal(np.rint(images[..., 0] / 255 * 16), expected.images)
    assert [*dataset.train.labels, *dataset.test.labels] == expected.target.tolist()
