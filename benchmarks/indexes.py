"""Our index of descriptors beside faiss's, on blends of photos with planted copies. Prints a line of JSON for each.

Only the images of planted pairs are looked up, with all their views. faiss knows nothing of flips, so it files each
image in all eight orientations. Needs `pip install faiss-cpu`.
"""

import argparse
import json
from collections.abc import Callable
from pathlib import Path

import faiss
import numpy as np
import torch

from benchmarks import copy_sets
from benchmarks.timing import seconds
from mismatch_audit.copies.aligning.candidates import Candidates
from mismatch_audit.copies.aligning.catalogue import Catalogue, take_catalogue
from mismatch_audit.copies.aligning.shortlist import CANDIDATES, build_index, shortlist
from mismatch_audit.copies.aligning.views import describe, unflipped
from mismatch_audit.measure.detail import detail

CPU = torch.device("cpu")
FAISS = {"IVF{cells},SQ8": "nprobe=3", "IVF{cells},PQ45x4fs": "nprobe=3", "HNSW16,SQ8": "efSearch=16"}
LookUp = Callable[[np.ndarray], Candidates]


def ours(catalogue: Catalogue) -> LookUp:
    index = build_index(catalogue.sketches, CPU)
    return lambda queries: shortlist(index, queries, catalogue.sketches[queries], catalogue.rows, CPU)


def by_faiss(catalogue: Catalogue, kind: str) -> LookUp:
    filed = unflipped(describe(catalogue.sketches, CPU, views=1)[:, 0]).flatten(0, 1).float().numpy()
    cells = 8 * round((3 * len(catalogue) / 8) ** 0.5)  # as many as ours has with its flips
    index = faiss.index_factory(filed.shape[1], kind.format(cells=cells), faiss.METRIC_INNER_PRODUCT)
    index.train(filed[: 50 * cells])
    index.add(filed)
    faiss.ParameterSpace().set_index_parameters(index, FAISS[kind])

    def look_up(queries: np.ndarray) -> Candidates:
        views = describe(catalogue.sketches[queries], CPU)
        scores, places = index.search(views.flatten(0, 1).float().numpy(), 2)  # one may be the image itself
        a = queries.repeat(2 * views.shape[1])
        pairs = Candidates(a, places.ravel() // 8, np.empty(len(a)), scores.ravel())
        pairs = pairs[(pairs.b >= 0) & (catalogue.rows[pairs.a] != catalogue.rows[pairs.b])]
        return pairs[pairs.best_of_each_pair()].best(CANDIDATES)

    return look_up


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds cifar10/*.parquet")
    parser.add_argument("--size", type=int, default=30_000)
    arguments = parser.parse_args()
    copies = copy_sets.blends(arguments.data, arguments.size, np.random.default_rng(7))
    details = list(map(detail, copies.images))
    catalogue = take_catalogue(len(details), lambda rows: [details[row] for row in rows], CPU)
    a, b = np.concatenate(list(copies.known.values())).T
    queries = np.flatnonzero(np.isin(catalogue.rows, [a, b]))
    for kind in ("ours", *FAISS):
        look_up = ours(catalogue) if kind == "ours" else by_faiss(catalogue, kind)
        found = catalogue.by_row(look_up(queries)).keys()
        cost = 1000 * seconds(lambda look_up=look_up: look_up(queries)) / len(queries)
        print(
            json.dumps(
                {"index": kind, "ms_an_image": cost, "shortlisted": np.isin(a << 32 | b, found).mean()}
            )
        )


if __name__ == "__main__":
    main()
