"""What cutting a connected whole into 70/15/15 leaves out, beside straight strips. Prints a line of JSON for each.

    python -m benchmarks.blocks

The graphs are grids of tiles, each joined to those within a reach, and a video's frames.
"""

import json
import time

import numpy as np
from scipy.spatial import KDTree

from mismatch_audit.stats.cutting import LEFT_OUT, cut_blocks

SHARES = np.array([0.7, 0.15, 0.15])
GRIDS = [(14, 19, 1), (40, 40, 1), (40, 40, 3), (316, 316, 1), (1, 1000, 10)]  # rows, columns, reach


def grid(rows: int, columns: int, reach: int, seed: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """The tiles' places, in random order, and the pairs within reach."""
    places = np.random.default_rng(seed).permutation(np.indices((rows, columns)).reshape(2, -1).T)
    return places, KDTree(places).query_pairs(reach, p=np.inf, output_type="ndarray")


def main() -> None:
    for rows, columns, reach in GRIDS:
        places, edges = grid(rows, columns, reach)
        figures: dict[str, object] = {"grid": [rows, columns], "reach": reach}
        figures["strips_leave_out"] = 2 * reach * min(rows, columns)
        for name, known in (("with_places", places), ("by_the_graph_alone", None)):
            start = time.process_time()
            blocks = cut_blocks(np.ones(len(places)), edges, SHARES, np.random.default_rng(0), known)
            figures[name] = {
                "left_out": int((blocks == LEFT_OUT).sum()),
                "sizes": np.bincount(blocks[blocks != LEFT_OUT]).tolist(),
                "cpu_seconds": round(time.process_time() - start, 2),
            }
        print(json.dumps(figures), flush=True)


if __name__ == "__main__":
    main()
