"""Our search and its peers, each from images in memory to pairs of rows."""

import contextlib
import io
import tempfile
from collections.abc import Callable, Iterable, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from mismatch_audit.copies.aligning.search import Copies, find_copies
from mismatch_audit.measure.detail import detail

Images = Sequence[np.ndarray]
HAMMING = 8  # of imagehash's 64 bits; it has no default


def search(images: Images, device: str = "cpu") -> Copies:
    details = [detail(image) for image in images]
    return find_copies(len(details), lambda rows: [details[row] for row in rows], torch.device(device))


def _pairs_in(groups: Iterable[Iterable[int]]) -> np.ndarray:
    pairs = {pair for group in groups for pair in combinations(sorted(group), 2)}
    return np.array(sorted(pairs), np.int64).reshape(-1, 2)


def by_imagehash(images: Images) -> np.ndarray:
    import imagehash

    hashes = np.array([int(str(imagehash.phash(Image.fromarray(image))), 16) for image in images], np.uint64)
    return _pairs_in(
        (row, earlier)
        for row in range(len(hashes))
        for earlier in np.flatnonzero(np.bitwise_count(hashes[:row] ^ hashes[row]) <= HAMMING).tolist()
    )


def by_cleanvision(images: Images) -> np.ndarray:
    """With its defaults. It reads only files, so its time includes writing them, uncompressed."""
    from cleanvision import Imagelab

    kinds = ("exact_duplicates", "near_duplicates")
    with tempfile.TemporaryDirectory() as folder, contextlib.redirect_stdout(io.StringIO()):
        files = [f"{folder}/{row}.bmp" for row in range(len(images))]
        for image, file in zip(images, files, strict=True):
            Image.fromarray(image).save(file)
        lab = Imagelab(filepaths=files, verbose=False)
        lab.find_issues({kind: {} for kind in kinds}, n_jobs=torch.get_num_threads(), verbose=False)
    return _pairs_in(
        [int(Path(file).stem) for file in group] for kind in kinds for group in lab.info[kind]["sets"]
    )


def by_dataeval(images: Images) -> np.ndarray:
    """With all its hashes, among them those that survive flips and quarter turns."""
    from dataeval.flags import ImageStats
    from dataeval.quality import Duplicates

    found = Duplicates(flags=ImageStats.HASH).evaluate([image.transpose(2, 0, 1) for image in images])
    return _pairs_in(found.data()["item_indices"].to_list())


PEERS: dict[str, Callable[[Images], np.ndarray]] = {
    "imagehash": by_imagehash,
    "cleanvision": by_cleanvision,
    "dataeval": by_dataeval,
}
