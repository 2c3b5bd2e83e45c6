import gc
import json
import os
import tempfile
from dataclasses import dataclass, replace
from functools import cache as remembered
from functools import cached_property
from importlib import metadata
from pathlib import Path

import pytest
import torch
import typer.main

from benchmarks.shifts import random_pool
from benchmarks.weights import save_random_inception
from mismatch_audit.cli.app import run
from mismatch_audit.copies.by_ssim import SsimSearch
from mismatch_audit.core.audit import Audit
from mismatch_audit.data import transfer
from mismatch_audit.data.named import NAMED
from mismatch_audit.render import figures
from tests import processes
from tests.checks.datasets import QUICK
from tests.official import Server, write_official_layouts


def pytest_configure(config):
    """On inputs this small, two processes of one thread each are faster than one of two threads."""
    if config.getoption("numprocesses"):
        os.environ.setdefault("OMP_NUM_THREADS", "1")


def pytest_collection_finish():
    """Every full collection of garbage would otherwise walk all that the test modules have imported."""
    gc.freeze()


@pytest.fixture(scope="session", autouse=True)
def built_once():
    """typer would build every command for each command line, and each result would look up six versions."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(typer.main, "get_command", remembered(typer.main.get_command))
        patch.setattr("mismatch_audit.core.result.version", remembered(metadata.version))
        yield


@pytest.fixture(autouse=True)
def no_times_said(monkeypatch):
    """What a command prints must not depend on how slow this machine is."""
    monkeypatch.setattr("mismatch_audit.cli.progress.ANNOUNCED_SECONDS", float("inf"))
    monkeypatch.setattr("mismatch_audit.papers.fid.run._LONG_SECONDS", float("inf"))


@pytest.fixture(autouse=True)
def rough_figures(request, monkeypatch):
    """A figure is drawn once, small and with no layout, unless the test uses `real_figures`."""
    saved = figures._saved

    def roughly(canvas, **options):
        if options["format"] == "pdf":
            return b"a figure"
        canvas.set_layout_engine("none")
        return saved(canvas, **options | {"dpi": 30})

    if "real_figures" not in request.fixturenames:
        monkeypatch.setattr(figures, "_saved", roughly)


@pytest.fixture
def real_figures():
    """Figures as users get them."""


@pytest.fixture(scope="session")
def caches(tmp_path_factory):
    return tmp_path_factory.mktemp("caches")


@pytest.fixture(autouse=True)
def cache(caches, monkeypatch):
    """An empty cache for every test."""
    folder = Path(tempfile.mkdtemp(dir=caches))
    monkeypatch.setenv("MISMATCH_AUDIT_CACHE", str(folder))
    return folder


@pytest.fixture
def distinct_images(monkeypatch):
    """The verdict takes every image as distinct. Its search for copies is most of a small audit's time."""
    monkeypatch.setattr(Audit, "_pictures", lambda _, rows: rows)


@pytest.fixture
def exact_copies(monkeypatch):
    """Only equal images are copies, as with `--ssim 1`. For tests of a command that has no such flag."""
    search = cached_property(
        lambda audit: SsimSearch(audit.dataset, audit.measurements, 1, torch.device("cpu"))
    )
    search.__set_name__(Audit, "search")
    monkeypatch.setattr(Audit, "search", search)


@pytest.fixture
def few_patches(monkeypatch):
    """Random features whiten their filters by 2,000 patches."""
    monkeypatch.setattr("mismatch_audit.papers.models.classifiers.random_features.PATCHES", 2000)


@pytest.fixture
def forked_workers(cache):
    """Dask's worker processes come from the server of tests/processes.py."""
    pytest.importorskip("distributed")
    import dask

    processes.status_of(processes.start(int))  # or Dask would start that server, with imports of its own
    environment = dask.config.get("distributed.nanny.environ", {}) | {"MISMATCH_AUDIT_CACHE": str(cache)}
    with dask.config.set(
        {
            "distributed.worker.multiprocessing-method": processes.METHOD,
            "distributed.nanny.environ": environment,
        }
    ):
        yield


@pytest.fixture(scope="session")
def real_data():
    folder = os.environ.get("MISMATCH_AUDIT_TEST_DATA")
    if not folder:
        pytest.skip("MISMATCH_AUDIT_TEST_DATA does not name a folder of real images")
    return Path(folder)


@dataclass
class Outcome:
    status: int
    out: str
    err: str

    @property
    def json(self):
        assert self.status in (0, 3), self.err
        return json.loads(self.out, parse_constant=pytest.fail)

    def refused(self, *phrases):
        """Exit 2, with a short message that holds each phrase."""
        message = self.err[self.err.find("Error: ") :]
        assert self.status == 2, self.out + self.err
        assert not self.out
        assert message.startswith("Error: "), self.err
        assert len(message.splitlines()) <= 2, self.err
        assert all(phrase in message for phrase in phrases), message
        return True


@pytest.fixture
def audit(capsys):
    """Run a command line in this process."""

    def invoke(*arguments):
        capsys.readouterr()
        status = run([str(argument) for argument in arguments])
        return Outcome(status, *capsys.readouterr())

    return invoke


@pytest.fixture
def server(tmp_path, monkeypatch):
    """It takes the place of every named dataset's host and mirrors."""
    write_official_layouts(tmp_path / "served")
    with Server(tmp_path / "served") as host:
        for name, entry in NAMED.items():
            remotes = tuple(host.remote(remote.name) for remote in entry.remotes)
            monkeypatch.setitem(NAMED, name, replace(entry, remotes=remotes))
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(transfer, "LONGEST_PAUSE_SECONDS", 0)
        yield host
        host.shutdown()


@pytest.fixture(scope="session")
def inception_weights(tmp_path_factory):
    return save_random_inception(tmp_path_factory.mktemp("weights") / "random.pth")


@pytest.fixture(scope="session")
def cifar(real_data):
    """3,000 random CIFAR-10 images, and their labels."""
    return random_pool(real_data / "cifar10", seed=0, size=3000)


@pytest.fixture
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def check(audit):
    """The entry of a quick `audit check`."""

    def entry_of(*arguments, status=None):
        outcome = audit("check", *arguments, *QUICK, "--json")
        assert status in (None, outcome.status), outcome.err
        return outcome.json["results"][0]

    return entry_of
