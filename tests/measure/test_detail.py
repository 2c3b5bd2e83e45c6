import numpy as np
import pytest

from mismatch_audit.copies.aligning.planes import layers_of
from mismatch_audit.measure.detail import detail
from tests.copies.pictures import textures


@pytest.mark.parametrize("shape", [(1, 1), (1, 2), (2, 2), (1, 900), (900, 1), (7, 5), (50, 70), (700, 1000)])
def test_any_shape_gives_a_small_array(shape):
    stored = detail(np.random.default_rng(0).integers(256, size=(*shape, 3), dtype=np.uint8))
    assert stored.dtype == np.uint8
    assert stored.nbytes <= 10_296
    assert bool(layers_of(stored)) == (shape != (1, 1))


def test_nested_borders_are_trimmed_and_the_whole_is_kept_too():
    (photo,) = textures(1, 96)
    on_white = np.pad(photo, ((10, 20), (30, 5), (0, 0)), constant_values=255)
    stored = detail(np.pad(on_white, ((8, 8), (0, 0), (0, 0))))
    inner, whole = layers_of(stored)
    assert inner.frame.tolist() == [30, 18, 126, 114, 131, 142]
    assert np.array_equal(inner.pixels, photo[..., 0])
    assert whole.frame.tolist() == [0, 0, 131, 142, 131, 142]
    assert stored.nbytes == 10_296


def test_a_dark_image_is_not_blank():
    assert layers_of(detail(textures(1)[0] // 40))
