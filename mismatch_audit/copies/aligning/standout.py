"""The copy of a simple image must stand out from its look-alikes, such as other prints of a digit."""

import numpy as np

from mismatch_audit.copies.aligning.candidates import Candidates, components, ranks
from mismatch_audit.copies.aligning.likeness import LEAST_SIMILARITY

_CLOSER = 0.5  # a copy is at most this share as far from perfect similarity as the look-alikes are
_BEYOND_DOUBT = 0.98
SAME_PICTURE = 0.95  # copies this similar can stand in for each other


def stands_out(found: Candidates, rejected: Candidates, clusters: np.ndarray) -> np.ndarray:
    """Which of the `found` pairs of rows are far more similar than either row is to its look-alikes."""
    # Only a simple image, of which more is asked, has look-alikes this close. For any other, the pair alone decides.
    rejected = rejected[rejected.score >= LEAST_SIMILARITY]
    close = found[found.score >= SAME_PICTURE]
    level = _lookalike_levels(rejected, components(len(clusters), close.a, close.b), clusters)
    needed = 1 - _CLOSER * (1 - np.maximum(level[found.a], level[found.b]))
    return found.score >= np.minimum(needed, _BEYOND_DOUBT)


def _lookalike_levels(rejected: Candidates, pictures: np.ndarray, clusters: np.ndarray) -> np.ndarray:
    """Each row's similarity to the second most similar cluster other than its own, or 0.

    Its own cluster is left out, so that a crowd of copies does not hide itself. The most similar is left out,
    since it may be a copy that was missed. A cluster counts once, so that removing its copies changes little.
    Rows that are the same picture pool their look-alikes, since one crowd can fill a row's shortlist.
    """
    outside = rejected[clusters[rejected.a] != clusters[rejected.b]]
    own = pictures[np.concatenate([outside.a, outside.b])]
    others = clusters[np.concatenate([outside.b, outside.a])]
    scores = np.tile(outside.score, 2)
    order = np.lexsort((-scores, own))
    # Keep each picture's best score with each other cluster, still in that order.
    order = order[np.sort(np.unique(own[order] << 32 | others[order], return_index=True)[1])]
    second = order[ranks(own[order]) == 1]
    levels = np.zeros(len(pictures))
    levels[own[second]] = scores[second]
    return levels[pictures]
