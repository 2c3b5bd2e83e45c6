"""What identifies an image: the hash of its file's bytes, and the facts about the pixels that those hold."""

import hashlib
from collections.abc import Collection
from dataclasses import replace

import numpy as np

from mismatch_audit.data.images.converted import OPAQUE, converted, is_silhouette
from mismatch_audit.data.images.decode import Encoded, Picture
from mismatch_audit.data.images.deep import PixelRule
from mismatch_audit.data.images.sets import Stored, pixel_hash
from mismatch_audit.measure.store import Shelf
from mismatch_audit.runtime.errors import AuditError

_EARLIER_FACTS = [("hash", "V16"), ("height", "<u4"), ("width", "<u4"), ("mode", "U20"), ("turned", "?")]
FACTS = np.dtype([*_EARLIER_FACTS, ("first_hash", "V16"), ("background", "<i2"), ("silhouette", "?")])
_ORDINARY_MODES = ("RGB", "grey", "1-bit", "CMYK")


def file_key(item: Encoded) -> bytes:
    """The same bytes give other pixels under another scale or other bands."""
    content = item.read()
    digest = hashlib.sha256(content)
    if item.rule != PixelRule():
        digest.update(repr((item.rule.bands, item.rule.spans, item.rule.first_spans)).encode())
    # One colour of these may be transparent under an ordinary mode, so an earlier release's facts must not be found.
    if content.startswith(b"GIF8") or (content.startswith(b"\x89PNG") and b"tRNS" in content):
        digest.update(b"colour key")
    return digest.digest()[:16]


def facts_of(picture: Picture) -> np.ndarray:
    image = converted(picture.pixels)
    own = pixel_hash(image)
    first = own if image.first is None else pixel_hash(image.first)
    transparency = image.background, image.rgba is not None and is_silhouette(image.rgba)
    return np.array((own, *image.shape[:2], picture.mode, picture.turned, first, *transparency), FACTS)


def facts_of_earlier_release(keys: Collection[bytes]) -> dict[bytes, np.ndarray]:
    """What 0.2.0 stored about the ordinary ones of these files. Transparent and deep ones are decoded again."""
    shelf = Shelf("measurements", {"of": [name for name, _ in _EARLIER_FACTS]})
    return {
        key: np.array((*facts.item(), facts["hash"], OPAQUE, False), FACTS)
        for key, facts in shelf.stream(keys)
        if facts["mode"] in _ORDINARY_MODES
    }


def decoded_as_hashed(item: Stored, key: bytes) -> Picture:
    """A file that changed after it was hashed would put its new pixels in the store under its old bytes."""
    if not isinstance(item, Encoded):
        return Picture(item, "")
    item = replace(item, content=item.read())
    if file_key(item) != key:
        raise AuditError(f"{item.name} changed while it was being read. Run the command again.")
    return item.picture()
