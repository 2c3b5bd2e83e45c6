import base64
import io

import numpy as np
from PIL import Image, ImageColor

from mismatch_audit.core.outlines import MARKED, box_outline, outlined, tinted
from mismatch_audit.core.result import thumbnail

BLACK = thumbnail(np.zeros((16, 32, 3), np.uint8))


def decoded(picture):
    return np.asarray(Image.open(io.BytesIO(base64.b64decode(picture)))).astype(int)


def marked(picture):
    """The rows and columns that have the colour of an outline, as shares of the picture's sides."""
    image = decoded(picture)
    rows, columns = np.nonzero(np.abs(image - ImageColor.getrgb(MARKED)).max(axis=2) < 60)
    return rows / image.shape[0], columns / image.shape[1]


def test_a_box_is_drawn_where_its_shares_say():
    rows, columns = marked(outlined(BLACK, [box_outline([0.25, 0.5, 0.75, 0.9])]))
    assert np.allclose(
        [columns.min(), rows.min(), columns.max(), rows.max()], [0.25, 0.5, 0.75, 0.9], atol=0.02
    )


def test_a_box_without_area_or_far_outside_is_still_seen():
    rows, columns = marked(outlined(BLACK, [box_outline([0.5, 0.5, 0.5, 0.5])]))
    assert np.allclose([rows.mean(), columns.mean()], 0.5, atol=0.02)
    rows, columns = marked(outlined(BLACK, [box_outline([40, 40, 1e30, np.inf]), box_outline([np.nan] * 4)]))
    assert min(rows.min(), columns.min()) > 0.9


def test_a_mask_tints_only_its_own_pixels():
    image = decoded(tinted(BLACK, np.array([[[0, 0, 0], [0, 200, 0]]], np.uint8)))
    assert np.allclose(image[50, [20, -20]], [[0, 0, 0], [0, 100, 0]], atol=3)
