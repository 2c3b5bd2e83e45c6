"""Downloads over a bad line."""

import os
import stat
import tarfile
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import chain, repeat

import pytest

from mismatch_audit import AuditError, load_dataset
from mismatch_audit.data import transfer
from mismatch_audit.data.download import fetch
from tests.samples import FAST, put, save_folders, splits

NAME, SIZE = "train_32x32.mat", 2**20


@pytest.fixture
def content(server):
    return put(server.root / NAME, os.urandom(SIZE)).read_bytes()


@pytest.mark.parametrize(
    ("faults", "starts"),
    [
        ([503, 429], [0, 0, 0]),
        (["drop", 503, "drop"], [0, SIZE // 2, SIZE // 2, 3 * SIZE // 4]),
        (["drop", "page"], [0, SIZE // 2, SIZE // 2]),
        (["drop", "no ranges"], [0, SIZE // 2]),
        (["drop", "wrong"], [0, SIZE // 2, 0]),
        (["length twice"], [0]),
    ],
)
def test_it_goes_on_from_the_bytes_that_it_has(server, content, faults, starts):
    server.faults = iter(faults)
    assert fetch(server.remote(NAME), "x").read_bytes() == content
    assert server.starts == starts


def test_drops_that_bring_new_bytes_never_use_up_the_tries(server, content, monkeypatch):
    monkeypatch.setattr(transfer, "FRUITLESS_ROUNDS", 1)
    server.faults = repeat("drop", 5)
    assert fetch(server.remote(NAME), "x").read_bytes() == content


def test_pauses_double_and_the_next_run_resumes(server, content, monkeypatch):
    pauses, remote = [], server.remote(NAME)
    monkeypatch.setattr(transfer, "LONGEST_PAUSE_SECONDS", 30)
    monkeypatch.setattr(time, "sleep", pauses.append)
    server.faults = chain(["drop"], repeat(503))
    with pytest.raises(AuditError, match=r"answered 503 Service Unavailable.\nRun it again .* byte 524,288"):
        fetch(remote, "x")
    assert pauses == [0.5, 1, 2, 4, 8, 16, 30]
    assert not remote.cached("x").exists()
    server.faults = iter(())
    assert fetch(remote, "x").read_bytes() == content
    assert server.starts[-1] == SIZE // 2


@pytest.mark.parametrize("kept", [lambda whole: whole, lambda whole: whole + b"more"])
def test_a_part_that_lacks_nothing_or_is_too_long(server, content, kept):
    remote = server.remote(NAME)
    put(remote.cached("x").with_name(f"{NAME}.part"), kept(content))
    assert fetch(remote, "x").read_bytes() == content


@pytest.mark.parametrize(("fault", "cause"), [(404, "answered 404 Not Found"), ("wrong", "wrong checksum")])
def test_a_lasting_fault_is_named_and_not_repeated(server, audit, cache, fault, cause):
    server.faults = repeat(fault)
    assert audit("fid", "--dataset", "svhn", *FAST).refused(cause, "save it as")
    assert len(server.requests) == 1
    assert not any(file.stat().st_size for file in cache.rglob("*") if file.is_file())


def test_mirrors_take_over_and_a_wrong_one_is_left(server, content):
    server.faults = iter([404, "wrong", "drop"])
    assert fetch(server.remote(NAME, mirrors=3), "x").read_bytes() == content
    assert [path.count("mirror") for path in server.requests] == [0, 1, 2, 3]
    assert server.starts[-1] == SIZE // 2


@pytest.mark.parametrize(("faults", "asked"), [([], [0, 1]), ([None, 404], [0, 1, 0])])
def test_a_slow_host_gives_way_to_a_mirror_once(server, content, monkeypatch, faults, asked):
    monkeypatch.setattr(transfer, "JUDGED_AFTER_SECONDS", 0)
    monkeypatch.setattr(transfer, "TOO_LONG_SECONDS", 0)
    server.faults = iter(faults)
    assert fetch(server.remote(NAME, mirrors=1), "x").read_bytes() == content
    assert [path.count("mirror") for path in server.requests] == asked
    assert all(server.starts[1:])


def test_those_who_share_a_cache_download_once(server, content):
    server.faults = repeat("slow")
    with ThreadPoolExecutor(4) as pool:
        files = list(pool.map(fetch, [server.remote(NAME)] * 4, "xxxx"))
    assert [file.read_bytes() for file in files] == [content] * 4
    assert len(server.requests) == 1


@pytest.mark.skipif(os.name == "nt", reason="Windows has no umask")
@pytest.mark.parametrize("umask", [0o002, 0o077])
def test_all_in_the_cache_honours_the_umask(server, audit, cache, tmp_path, umask):
    with tarfile.open(tmp_path / "d.tar", "w") as tar:
        tar.add(
            save_folders(tmp_path / "d", splits(6, 3)),
            "d",
            filter=lambda each: each.replace(mode=0o600, deep=False),
        )
    before = os.umask(umask)
    try:
        load_dataset(tmp_path / "d.tar")
        assert audit("fid", "--dataset", "svhn", *FAST).status == 0
    finally:
        os.umask(before)
    modes = {(path.is_dir(), stat.S_IMODE(path.stat().st_mode) & 0o777) for path in cache.rglob("*")}
    assert modes == {(True, 0o777 & ~umask), (False, 0o666 & ~umask)}
