"""Stand-ins for SVHN, CIFAR-10 and CIFAR-10.2, in the official files' formats and sizes.

Each image blends three photos of its class, so that no two are copies and the labels can be learnt.
"""

import io
import pickle
import tarfile
from pathlib import Path

import numpy as np
import scipy.io

from benchmarks.standin import lower_resolution
from mismatch_audit.data.named import CIFAR10_CLASSES, NAMED

Photos = tuple[np.ndarray, np.ndarray]  # 32 px colour images, and their labels from 0 to 9
_TARGET_HEIGHTS = np.arange(
    16, 40
)  # the stand-in for CIFAR-10.2 is blurred, so that it differs from its source


def blended(photos: Photos, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    images = np.empty((len(labels), 32, 32, 3), np.uint8)
    for label in range(10):
        own = photos[0][photos[1] == label].astype(np.float32)
        own -= own.mean(axis=(1, 2, 3), keepdims=True)
        own /= own.std(axis=(1, 2, 3), keepdims=True) + 1
        own = np.concatenate([own, own[:, :, ::-1]])
        for row in np.flatnonzero(labels == label):
            images[row] = (128 + 28 * own[rng.choice(len(own), 3, replace=False)].sum(axis=0)).clip(0, 255)
    return images


def balanced_labels(count: int, rng: np.random.Generator) -> np.ndarray:
    return rng.permutation(np.arange(count) % 10)


def write_svhn(folder: Path, photos: Photos, metadata: Path | None, shrink: int) -> None:
    """With SVHN's `metadata`, it has SVHN's labels and the blur of its digits. Without, its splits match."""
    rng = np.random.default_rng(0)
    for side, count in zip(("train", "test"), NAMED["svhn"].sizes, strict=True):
        count //= shrink
        labels = np.load(metadata)[f"{side}_labels"][:count] if metadata else balanced_labels(count, rng)
        images = blended(photos, labels, rng)
        if metadata:
            images = lower_resolution(images, np.load(metadata)[f"{side}_digit_height"], rng)
        y = np.where(labels == 0, 10, labels).astype(np.uint8)[:, None]
        content = {"X": images.transpose(1, 2, 3, 0), "y": y}
        scipy.io.savemat(folder / f"{side}_32x32.mat", content, do_compression=True)


def write_cifar10(folder: Path, photos: Photos, shrink: int) -> None:
    rng = np.random.default_rng(1)
    members: dict[str, object] = {"batches.meta": {"label_names": list(CIFAR10_CLASSES)}}
    for name in (*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"):
        labels = balanced_labels(10_000 // shrink, rng)
        planes = blended(photos, labels, rng).transpose(0, 3, 1, 2)
        members[name] = {"data": planes.reshape(len(labels), -1), "labels": labels.tolist()}
    with tarfile.open(folder / "cifar-10-python.tar.gz", "w:gz", compresslevel=1) as tar:
        for name, content in members.items():
            member, pickled = tarfile.TarInfo(f"cifar-10-batches-py/{name}"), pickle.dumps(content, 2)
            member.size = len(pickled)
            tar.addfile(member, io.BytesIO(pickled))


def write_cifar10_2(folder: Path, photos: Photos, shrink: int) -> None:
    rng = np.random.default_rng(2)
    for side, count in zip(("train", "test"), NAMED["cifar10.2"].sizes, strict=True):
        labels = balanced_labels(count // shrink, rng)
        images = lower_resolution(blended(photos, labels, rng), _TARGET_HEIGHTS, rng)
        np.savez(folder / f"cifar102_{side}.npz", images=images, labels=labels, label_names=CIFAR10_CLASSES)
