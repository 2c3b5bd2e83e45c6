"""Small files in the layouts of the named datasets, and a server on loopback that holds them and can misbehave."""

import gzip
import http.server
import io
import pickle
import re
import struct
import tarfile
import threading
import time
from contextlib import suppress

import numpy as np

from mismatch_audit.data.download import Remote
from mismatch_audit.data.images.sets import to_array
from mismatch_audit.data.named import CIFAR10_CLASSES
from mismatch_audit.runtime.files import file_hash
from tests.samples import pictures, put, save_mat

DATA = {
    "train": (pictures(50, 0, 32), np.arange(50) % 10),
    "test": (pictures(20, 1, 32), np.arange(20)[::-1] % 10),
}


def batch(side, rows=slice(None), key="labels", protocol=2):
    images, labels = (values[rows] for values in DATA[side])
    return pickle.dumps(
        {"data": images.transpose(0, 3, 1, 2).reshape(-1, 3072), key: labels.tolist()}, protocol
    )


def cifar10_files(protocol=2):
    train = {
        f"data_batch_{k}": batch("train", slice(10 * k - 10, 10 * k), protocol=protocol)
        for k in (4, 3, 2, 5, 1)
    }
    return train | {
        "test_batch": batch("test"),
        "batches.meta": pickle.dumps({"label_names": CIFAR10_CLASSES}),
    }


def save_tar(file, members):
    with tarfile.open(file, "w:gz") as tar:
        for name, content in members.items():
            member = tarfile.TarInfo(f"folder/{name}")
            member.size = len(content)
            tar.addfile(member, io.BytesIO(content))


def write_official_layouts(root):
    save_mat(root, DATA)
    save_tar(root / "cifar-10-python.tar.gz", cifar10_files())
    meta = pickle.dumps({"fine_label_names": list("abcdefghij")})
    save_tar(
        root / "cifar-100-python.tar.gz", {s: batch(s, key="fine_labels") for s in DATA} | {"meta": meta}
    )
    np.save(root / "cifar10.1_v6_data.npy", DATA["test"][0])
    np.save(root / "cifar10.1_v6_labels.npy", DATA["test"][1].astype(np.int32))
    for side, (images, labels) in DATA.items():
        np.savez(
            root / f"cifar102_{side}.npz",
            images=images,
            labels=labels,
            label_names=CIFAR10_CLASSES,
            ti_indices=labels,
        )
        for kind, array in (("images-idx3", images[..., 0]), ("labels-idx1", labels.astype(np.uint8))):
            header = struct.pack(f">HBB{array.ndim}I", 0, 8, array.ndim, *array.shape)
            put(
                root / f"{side.replace('test', 't10k')}-{kind}-ubyte.gz",
                gzip.compress(header + array.tobytes()),
            )


def assert_holds(dataset, sides=("train", "test"), channels=3):
    for side in sides:
        split, (images, labels) = getattr(dataset, side), DATA[side]
        assert np.array_equal(to_array(split.images), images[..., :channels])
        assert np.array_equal(split.labels, labels)


class Server(http.server.ThreadingHTTPServer):
    """Each request takes the next of `faults`.

    A fault is a status, "drop" (half way), "page" (a login), "wrong" (bytes), "no ranges", "slow", or "length twice"
    (as some proxies send that header).
    """

    def __init__(self, root):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.root, self.faults = root, iter(())
        self.requests, self.starts = [], []  # the path of each, and the first byte that it asked for
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def remote(self, name, mirrors=0):
        url, *others = (
            f"http://127.0.0.1:{self.server_port}{'/mirror' * n}/{name}" for n in range(1 + mirrors)
        )
        return Remote(url, f"sha256:{file_hash(self.root / name)}", tuple(others))


class _Handler(http.server.BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        fault = next(self.server.faults, None)
        start = int(re.sub(r"\D", "", self.headers.get("Range", "0")))
        self.server.requests.append(self.path)
        self.server.starts.append(start)
        content = (self.server.root / self.path.rpartition("/")[2]).read_bytes()
        if isinstance(fault, int) or start >= len(content):
            self.send_error(fault if isinstance(fault, int) else 416)
            return
        if fault in ("no ranges", "page"):
            start = 0
        body = {"page": b"<html>Log in</html>", "wrong": content[start:][::-1]}.get(fault, content[start:])
        self.send_response(206 if start else 200)
        self.send_header("Content-Type", "text/html" if fault == "page" else "application/octet-stream")
        self.send_header("Content-Length", str(len(body)))
        if fault == "length twice":
            self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        with suppress(ConnectionError):
            self.wfile.write(body[: len(body) // 2])
            if fault == "slow":
                time.sleep(0.5)
            if fault != "drop":
                self.wfile.write(body[len(body) // 2 :])
