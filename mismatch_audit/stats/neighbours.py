"""Each row's nearest rows, a tile of distances at a time."""

from collections.abc import Iterator

import numpy as np
import torch

from mismatch_audit.stats.linear import row_products

_CELLS_A_TILE = 2**24


def squared_distances(rows: torch.Tensor, among: torch.Tensor) -> Iterator[tuple[slice, torch.Tensor]]:
    """Runs of `rows`, each with its squared distances to all of `among`."""
    centre = among.mean(dim=0)  # distances are taken from products, which a large mean would round
    among, size = among - centre, max(1, _CELLS_A_TILE // len(among))
    lengths = torch.linalg.vector_norm(among, dim=1).square()
    for start in range(0, len(rows), size):
        tile = rows[start : start + size] - centre
        squares = row_products(-2 * tile, among).add_(lengths)
        yield slice(start, start + size), squares.add_(tile.square().sum(dim=1, keepdim=True))


def nearest(
    rows: torch.Tensor,
    among: torch.Tensor,
    count: int,
    groups: tuple[np.ndarray, np.ndarray] | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """(rows, count): the distances to the nearest of `among`, ascending, and their numbers.

    `groups` are those of `rows` and of `among`. Two rows of one group count as infinitely far apart.
    """
    sides = None if groups is None else [torch.as_tensor(each, device=rows.device) for each in groups]
    distances, numbers = [], []
    for at, squares in squared_distances(rows, among):
        if sides is not None:
            squares.masked_fill_(sides[0][at, None] == sides[1], torch.inf)
        found = squares.topk(min(count, len(among)), largest=False)
        distances.append(found.values.clamp(min=0).sqrt())
        numbers.append(found.indices)
    return torch.cat(distances), torch.cat(numbers)
