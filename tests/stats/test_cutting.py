from itertools import combinations

import numpy as np
import pytest
import scipy.sparse

from benchmarks.blocks import SHARES, grid
from mismatch_audit.copies.aligning.candidates import components
from mismatch_audit.stats.cutting import LEFT_OUT, cut_blocks, separated


def crossing(blocks, edges):
    ends = blocks[edges]
    return (ends != LEFT_OUT).all(axis=1) & (ends[:, 0] != ends[:, 1])


@pytest.mark.parametrize("with_places", [True, False])
@pytest.mark.parametrize(("rows", "columns", "reach"), [(14, 19, 1), (30, 30, 2), (1, 200, 5)])
def test_blocks_are_contiguous_and_leave_out_no_more_than_straight_strips(rows, columns, reach, with_places):
    places, edges = grid(rows, columns, reach)
    blocks = cut_blocks(
        np.ones(len(places)), edges, SHARES, np.random.default_rng(0), places if with_places else None
    )
    kept = blocks != LEFT_OUT
    assert not crossing(blocks, edges).any()
    assert (~kept).sum() <= 2 * reach * rows
    assert np.bincount(blocks[kept]) / kept.sum() == pytest.approx(SHARES, abs=0.02)
    assert len(np.unique(components(len(places), *edges[kept[edges].all(axis=1)].T)[kept])) == 3


def test_a_cut_keeps_a_rare_class_on_both_sides_where_it_can():
    places, edges = grid(20, 20, 1)
    is_rare = (places[:, 0] < 2) & (places[:, 1] < 14)
    content = scipy.sparse.csr_array(np.column_stack([is_rare, ~is_rare]).astype(float))
    for seed in range(3):
        blocks = cut_blocks(
            np.ones(400), edges, np.array([0.8, 0.2]), np.random.default_rng(seed), places, content
        )
        assert {0, 1} <= set(blocks[is_rare])


def test_a_clique_has_no_room_for_two_blocks():
    blocks = cut_blocks(
        np.ones(9), np.array(list(combinations(range(9), 2))), SHARES, np.random.default_rng(0)
    )
    assert len(set(blocks) - {LEFT_OUT}) == 1


@pytest.mark.parametrize("seed", range(20))
def test_separating_two_blocks_leaves_out_the_least_weight_that_any_choice_does(seed):
    rng = np.random.default_rng(seed)
    blocks, weights, edges = rng.integers(2, size=9), rng.integers(1, 4, 9), rng.integers(9, size=(12, 2))
    choices = (np.arange(2**9)[:, None] >> np.arange(9) & 1).astype(bool)
    least = min(
        weights @ out for out in choices if not crossing(np.where(out, LEFT_OUT, blocks), edges).any()
    )
    apart = separated(blocks, weights, edges)
    assert not crossing(apart, edges).any()
    assert weights @ (apart != blocks) == least
