"""Recall, false pairs and time of the search for copies, beside its peers. Prints a line of JSON for each run.

    python -m benchmarks.aligning --data DIR cifair planted-32 lookalikes --finders ours imagehash

DIR holds cifar10/*.parquet, cifair.npz and svhn/crops.npz. Times include making the details or hashes. The peak
memory is that of the whole process, images included, so measure it with one set and one finder a run.
"""

import argparse
import json
import resource
import sys
import time
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks import copy_sets
from benchmarks.copy_finders import PEERS, search
from benchmarks.copy_sets import CopySet, contact_sheet
from mismatch_audit.copies.aligning.candidates import components

SETS = ["cifair", "planted-32", "planted-128", "lookalikes", "milk-jugs", "brain-scans", "blends"]


def load(name: str, arguments: argparse.Namespace) -> dict[str, CopySet]:
    data, rng = arguments.data, np.random.default_rng(arguments.seed)
    match name:
        case "cifair":
            return {name: copy_sets.cifair(data)}
        case "planted-32" | "planted-128":
            return {name: copy_sets.planted(data, int(name.partition("-")[2]), rng)}
        case "lookalikes":
            return copy_sets.lookalikes(data, rng)
        case "milk-jugs":
            return {name: copy_sets.milk_jugs(arguments.published / name)}
        case "brain-scans":
            return {name: CopySet(copy_sets.roboflow_images(arguments.published / name)[1])}
    return {name: copy_sets.blends(data, arguments.size, rng)}


def unlisted(copies: CopySet, pairs: np.ndarray) -> np.ndarray:
    """Which pairs are not among the known ones."""
    known = {frozenset(pair) for kind in copies.known.values() for pair in kind}
    return np.array([frozenset(pair) not in known for pair in pairs.tolist()], bool)


def figures(copies: CopySet, pairs: np.ndarray) -> dict[str, Any]:
    """A copy is `found` if it is paired with its source, and `connected` if it is in its source's cluster."""
    flagged = {frozenset(pair) for pair in pairs.tolist()}
    clusters = components(len(copies.images), *pairs.T)
    result: dict[str, Any] = {"images": len(copies.images), "pairs": len(pairs)}
    result["largest_cluster"] = int(np.bincount(clusters).max())
    if copies.known:
        result["unlisted_pairs"] = int(unlisted(copies, pairs).sum())
        result["found_connected_of"] = {
            kind: [
                len({b for a, b in known if frozenset((a, b)) in flagged}),
                len({b for a, b in known if clusters[a] == clusters[b]}),
                len({b for _, b in known}),
            ]
            for kind, known in copies.known.items()
        }
    if copies.sources is not None:
        false = pairs[copies.sources[pairs[:, 0]] != copies.sources[pairs[:, 1]]]
        result |= {"false_pairs": len(false), "images_in_false_pairs": len(np.unique(false))}
    return result


def save_sheets(copies: CopySet, pairs: np.ndarray, similarity: np.ndarray, stem: Path, seed: int) -> None:
    """Sheets of unlisted pairs: 100 at random, one from each of 100 random clusters, and the 50 least similar."""
    rest = np.flatnonzero(unlisted(copies, pairs))
    if not len(rest):
        return
    shuffled = np.random.default_rng(seed).permutation(rest)
    clusters = components(len(copies.images), *pairs.T)[pairs[shuffled, 0]]
    firsts = shuffled[np.unique(clusters, return_index=True)[1]]
    chosen = {
        "random": shuffled[:100],
        "clusters": np.random.default_rng(seed).permutation(firsts)[:100],
        "weakest": rest[np.argsort(similarity[rest])[:50]],
    }
    for name, rows in chosen.items():
        for start in range(0, len(rows), 50):
            file = stem.with_name(f"{stem.name}-{name}-{start}.png")
            contact_sheet(copies.images, pairs[rows[start : start + 50]], file)


def measure(name: str, copies: CopySet, finder: str, arguments: argparse.Namespace) -> dict[str, Any]:
    start = time.perf_counter()
    if finder == "ours":
        found = search(copies.images, arguments.device)
        pairs = np.stack([found.a, found.b], axis=1)
    else:
        pairs = PEERS[finder](copies.images)
    seconds = time.perf_counter() - start
    if finder == "ours" and arguments.sheets:
        save_sheets(copies, pairs, found.similarity, arguments.sheets / name, arguments.seed)
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    cost = {"seconds": round(seconds, 1), "peak_gb": round(peak / 1e9, 2)}
    return {"set": name, "finder": finder} | cost | figures(copies, pairs)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("sets", nargs="+", choices=SETS)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument(
        "--published", type=Path, default=Path(), help="holds milk-jugs/ and brain-scans/, unpacked"
    )
    parser.add_argument("--finders", nargs="+", choices=["ours", *PEERS], default=["ours"])
    parser.add_argument("--size", type=int, default=30_000, help="of blends")
    parser.add_argument("--sheets", type=Path, help="a folder for contact sheets of the unlisted pairs")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    for chosen in arguments.sets:
        for name, copies in load(chosen, arguments).items():
            for finder in arguments.finders:
                print(json.dumps(measure(name, copies, finder, arguments)), flush=True)


if __name__ == "__main__":
    main()
